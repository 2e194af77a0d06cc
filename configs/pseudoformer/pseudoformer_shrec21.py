# The paper's fusion and full branch, narrowed to fit a small set, on our own weak branch.
_base_ = [
    '../_base_/datasets/shrec21.py',
    '../_base_/weak/mixture.py',
    '../_base_/models/pseudoformer.py',
    '../_base_/default_runtime.py',
]

weak = dict(
    model=dict(in_channels=105, num_classes=17), train_dataloader=dict(batch_size=8), train_cfg=dict(max_epochs=58)
)
model = dict(
    in_channels=105,
    num_classes=17,
    data_preprocessor=dict(noise=0.3, video_noise=0.5),
    encoder=dict(channels=64, mlp_channels=128, num_levels=5),
)
train_dataloader = dict(batch_size=4)
train_cfg = dict(max_epochs=30)
optim_wrapper = dict(optimizer=dict(lr=3e-3))
param_scheduler = dict(warmup=0.1)
