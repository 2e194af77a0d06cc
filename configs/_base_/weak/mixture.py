# The default recipe's weak branch. It is ours, not the paper's.
_base_ = 'mil.py'

weak = dict(
    model=dict(
        data_preprocessor=dict(noise=0.0),
        head=dict(_delete_=True, type='MixtureHead'),
        proposals=dict(type='RelativeProposals'),
        class_threshold=0.01,
    ),
    train_dataloader=dict(
        dataset=dict(
            # The mixture loss holds for any part of a video, so long ones can be cropped.
            pipeline=[dict(type='LoadSnippetFeatures'), dict(type='RandomTemporalCrop'), dict(type='PackSnippets')],
        )
    ),
    optim_wrapper=dict(optimizer=dict(lr=3e-3)),
    param_scheduler=dict(warmup=0.1),
)
