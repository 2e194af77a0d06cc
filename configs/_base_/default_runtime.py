# Not by custom_imports, which a config that inherits this one may replace.
__import__('pseudoformer_mm').register_all_modules(init_default_scope=False)
default_scope = 'mmaction'
runner_type = 'PseudoFormerRunner'

default_hooks = dict(
    runtime_info=dict(type='LossLogHook'),
    seed=dict(type='EpochSeedHook'),
    progress=dict(type='ProgressHook'),
    statistics=dict(type='FeatureStatisticsHook'),
    logger=dict(type='LoggerHook', interval=100),
    # The hook deletes before it writes, so keeping two means that one is always whole.
    checkpoint=dict(type='CheckpointHook', interval=5, max_keep_ckpts=2),
    visualization=dict(type='DetectionVisualizationHook', enable=False),  # For --show-dir and --show.
)
env_cfg = dict(dist_cfg=dict(backend='nccl'))
log_processor = dict(window_size=20)
visualizer = dict(type='Visualizer', vis_backends=[dict(type='LocalVisBackend')])

# Whole videos: the test split, and the training split when it is labelled.
test_dataloader = dict(
    batch_size=1,
    sampler=dict(type='DefaultSampler', shuffle=False),
    dataset=dict(type='SnippetDataset', pipeline=[dict(type='LoadSnippetFeatures'), dict(type='PackSnippets')]),
)
test_cfg = dict(type='TestLoop')
test_evaluator = dict(type='DetectionMAP')
