# CO2-Net, at its THUMOS14 size.
weak = dict(
    model=dict(
        type='WeakLocalizer',
        data_preprocessor=dict(standardize=False),
        head=dict(type='CO2Head', streams=(1024, 1024), topk_ratio=7, pairs=3, guide_weight=0.8),
        proposals=dict(type='MultiThresholdProposals'),
        nms=dict(type='SoftNMS', sigma=0.3),
    ),
    train_dataloader=dict(
        batch_size=10,
        sampler=dict(type='DefaultSampler', shuffle=True),
        batch_sampler=dict(type='PairedClassBatchSampler', pairs=3),
        dataset=dict(
            type='SnippetDataset',
            max_length=320,
            pipeline=[dict(type='LoadSnippetFeatures'), dict(type='RandomSnippetSampling'), dict(type='PackSnippets')],
        ),
    ),
    train_cfg=dict(by_epoch=True, max_epochs=250),  # 5,000 steps on 200 videos.
    optim_wrapper=dict(type='AsyncOptimWrapper', optimizer=dict(type='Adam', lr=5e-5, weight_decay=1e-3, fused=True)),
    default_hooks=dict(checkpoint=dict(interval=25)),
)
