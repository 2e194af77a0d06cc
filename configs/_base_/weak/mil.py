# A small top-k multiple-instance network.
weak = dict(
    model=dict(
        type='WeakLocalizer',
        data_preprocessor=dict(noise=0.3),
        head=dict(type='MILHead', channels=96, topk_ratio=16),
        proposals=dict(type='MultiThresholdProposals'),
        nms=dict(type='SoftNMS', sigma=0.3),
    ),
    train_dataloader=dict(
        batch_size=8,
        sampler=dict(type='DefaultSampler', shuffle=True),
        batch_sampler=dict(type='LengthBucketBatchSampler', pool=4),
        dataset=dict(type='SnippetDataset', pipeline=[dict(type='LoadSnippetFeatures'), dict(type='PackSnippets')]),
    ),
    train_cfg=dict(by_epoch=True, max_epochs=60),
    optim_wrapper=dict(
        constructor='DecayGroupsConstructor', optimizer=dict(type='AdamW', lr=2e-3, weight_decay=0.05, fused=True)
    ),
    param_scheduler=dict(type='WarmupCosineLR', warmup=0.05, by_epoch=False),
)
