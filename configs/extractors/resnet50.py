_base_ = ['resnet18.py']

model = dict(backbone=dict(depth=50))
load_from = 'timm/resnet50.a1_in1k@767268603ca0cb0bfe326fa87277f19c419566ef'
