# TriDet, at its THUMOS14 size, learning from true segments.
model = dict(
    type='PseudoFormer',
    encoder=dict(type='SGPEncoder', channels=512, mlp_channels=768, num_levels=6, window=1, k=5),
    cls_head=dict(type='ClassificationHead'),
    reg_head=dict(type='TridentHead', num_bins=16),
    loss_cls=dict(type='SigmoidFocalLoss'),
    loss_reg=dict(type='TemporalDIoULoss'),
    iou_power=0.2,
    assigner=dict(type='CenterAssigner', radius=1.5, first_range=4),
    nms=dict(type='SoftNMS', sigma=0.5, min_score=0.001, max_segments=2000),
)
