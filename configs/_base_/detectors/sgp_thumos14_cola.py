# TriDet for features at a stride of 16 frames, sized for a CPU.
# docs/reference/thumos14.md lists these settings beside the authors'.
_base_ = ['../models/tridet.py', '../schedules/cosine.py']

model = dict(
    data_preprocessor=dict(noise=1.0),
    encoder=dict(channels=64, mlp_channels=96, num_levels=5, embed_layers=1, stem_blocks=0),
    max_candidates=1000,
    nms=dict(sigma=0.3),
)
train_dataloader = dict(batch_size=4, dataset=dict(max_length=192))
train_cfg = dict(max_epochs=16)
optim_wrapper = dict(optimizer=dict(lr=2e-3, weight_decay=0.05))
param_scheduler = dict(warmup=0.1)
