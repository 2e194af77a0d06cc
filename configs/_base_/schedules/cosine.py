train_dataloader = dict(
    batch_size=2,
    sampler=dict(type='DefaultSampler', shuffle=True),
    batch_sampler=dict(type='LengthBucketBatchSampler'),
    dataset=dict(
        type='SnippetDataset',
        supervision='segments',
        max_length=2304,
        pipeline=[
            dict(type='LoadSnippetFeatures'),
            dict(type='RandomTemporalCrop', min_share=0.9),
            dict(type='PackSnippets'),
        ],
    ),
)
train_cfg = dict(by_epoch=True, max_epochs=40)
optim_wrapper = dict(
    constructor='DecayGroupsConstructor',
    optimizer=dict(type='AdamW', lr=1e-4, weight_decay=0.025, fused=True),
    clip_grad=dict(max_norm=1.0),
)
param_scheduler = dict(type='WarmupCosineLR', warmup=0.5, by_epoch=False)
ema = dict(ema_type='TeacherAverage', momentum=0.001)
