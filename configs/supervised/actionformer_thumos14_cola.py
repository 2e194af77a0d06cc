_base_ = 'tridet_thumos14_cola.py'

model = dict(
    encoder=dict(
        _delete_=True,
        type='LocalTransformerEncoder',
        channels=192,
        heads=4,
        window=19,
        num_levels=5,
        embed_layers=1,
        stem_blocks=0,
    ),
    reg_head=dict(_delete_=True, type='RegressionHead'),
    iou_power=0.0,
)
