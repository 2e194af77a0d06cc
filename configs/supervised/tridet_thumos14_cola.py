_base_ = [
    '../_base_/datasets/thumos14_cola.py',
    '../_base_/detectors/sgp_thumos14_cola.py',
    '../_base_/default_runtime.py',
]

# True segments support a wider model and a longer schedule than pseudo labels do.
model = dict(encoder=dict(channels=192, mlp_channels=288))
train_dataloader = dict(dataset=dict(max_length=256))
train_cfg = dict(max_epochs=36)
optim_wrapper = dict(optimizer=dict(lr=8e-4))
