_base_ = ['../_base_/datasets/thumos14.py', '../_base_/weak/co2.py', '../_base_/default_runtime.py']

weak = dict(data=dict(features=dict(path='data/thumos14/Thumos14reduced-I3D-JOINTFeatures.npy', stride=16, fps=25)))
