# DELU, at its THUMOS14 size.
_base_ = ['co2.py']

weak = dict(
    model=dict(
        head=dict(
            type='DELUHead',
            guide_weight=0.4,
            evidential_loss='log',
            evidential_ratio=9,
            evidential_weight=1.3,
            curriculum_weight=0.4,
            amplitude=0.7,
        )
    )
)
