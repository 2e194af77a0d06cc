# `pseudoformer demo` generates the data, and adds its paths.
_base_ = ['../_base_/weak/mil.py', '../_base_/models/pseudoformer.py', '../_base_/default_runtime.py']

data = dict(train_subset='train', test_subset='test')
weak = dict(model=dict(head=dict(channels=32, topk_ratio=8)), train_cfg=dict(max_epochs=30))
model = dict(encoder=dict(channels=32, mlp_channels=64, num_levels=4))
train_dataloader = dict(batch_size=4)
train_cfg = dict(max_epochs=16)
optim_wrapper = dict(optimizer=dict(lr=3e-3))
param_scheduler = dict(warmup=0.1)
