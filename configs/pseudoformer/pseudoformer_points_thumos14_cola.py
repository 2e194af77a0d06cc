# Point supervision: one moment in each action. Both further files are in HR-Pro's dataset/THUMOS14.
_base_ = 'pseudoformer_thumos14_cola.py'

data = dict(
    annotations=[
        'data/THUMOS14/gt.json',
        # The points are frame numbers, and gt.json has no frame rates. Only those are read from gt_full.json.
        dict(path='data/THUMOS14/point_labels/point_gaussian.csv', fps_file='data/THUMOS14/gt_full.json'),
    ],
    supervision='points',
)
# With points, a narrower weak branch and a shorter schedule suffice.
weak = dict(
    model=dict(
        head=dict(
            projection_channels=64,
            channels=128,
            gate_channels=64,
            gate_dropout=0.4,
            sparsity_weight=0.5,
            evidential_weight=0.0,
        ),
        proposals=dict(margin=(0.4, 0.1)),
    ),
    train_dataloader=dict(dataset=dict(max_length=240)),
    train_cfg=dict(max_epochs=55),
    optim_wrapper=dict(optimizer=dict(lr=1e-3)),
)
# The labels are more precise than those from tags, so the detector reads all channels of both streams.
model = dict(
    data_preprocessor=dict(_delete_=True, noise=1.3),
    encoder=dict(channels=128, mlp_channels=192),
)
train_dataloader = dict(dataset=dict(max_length=256))
train_cfg = dict(max_epochs=24)
optim_wrapper = dict(optimizer=dict(lr=1e-3))
