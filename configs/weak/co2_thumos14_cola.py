_base_ = [
    '../_base_/datasets/thumos14_cola.py',
    '../_base_/weak/co2.py',
    '../_base_/weak/narrow.py',
    '../_base_/default_runtime.py',
]
_base_.merge(dict(weak=_base_.pop('narrow_weak')))
