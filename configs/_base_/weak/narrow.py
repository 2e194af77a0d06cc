# Overrides that size CO2-Net and DELU for a CPU. docs/reference/thumos14.md lists them beside the authors' settings.
# mmengine lets only one base define `weak`. So a config that lists this file merges these itself:
#     _base_.merge(dict(weak=_base_.pop('narrow_weak')))
narrow_weak = dict(
    model=dict(
        head=dict(projection_channels=128, channels=256, gate_channels=128, dropout=0.5),
        proposals=dict(interpolate=True, min_flank=0.0, margin=0.4, low=0.15),
        shared_attention=True,
    ),
    train_cfg=dict(max_epochs=80),  # 1,520 steps on 188 videos.
    optim_wrapper=dict(optimizer=dict(lr=5e-4)),
    ema=dict(ema_type='TeacherAverage', momentum=0.005),
)
