# The settings are those of DELU's script for ActivityNet1.2.
_base_ = ['../_base_/datasets/activitynet.py', '../_base_/weak/co2.py', '../_base_/default_runtime.py']

weak = dict(
    model=dict(head=dict(topk_ratio=5, smoothing=13)),
    train_dataloader=dict(dataset=dict(max_length=60)),
    train_cfg=dict(max_epochs=22),  # 22,000 steps on 10,000 videos.
    optim_wrapper=dict(optimizer=dict(lr=3e-5, weight_decay=5e-4)),
    default_hooks=dict(checkpoint=dict(interval=1)),
)
