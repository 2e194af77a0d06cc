_base_ = [
    '../_base_/datasets/shrec21.py',
    '../_base_/models/tridet.py',
    '../_base_/schedules/cosine.py',
    '../_base_/default_runtime.py',
]

model = dict(
    in_channels=105,
    num_classes=17,
    data_preprocessor=dict(noise=0.3, video_noise=0.3),
    encoder=dict(channels=64, mlp_channels=128, num_levels=5),
)
train_dataloader = dict(
    batch_size=4,
    dataset=dict(
        pipeline=[
            dict(type='LoadSnippetFeatures'),
            dict(type='RandomTimeStretch', most=1.25),
            dict(type='RandomTemporalCrop', min_share=0.9),
            dict(type='PackSnippets'),
        ]
    ),
)
train_cfg = dict(max_epochs=60)
optim_wrapper = dict(optimizer=dict(lr=3e-3))
param_scheduler = dict(warmup=0.1)
