_base_ = ['co2_activitynet.py']

weak = dict(
    model=dict(
        head=dict(
            type='DELUHead',
            evidential_loss='squared',
            evidential_ratio=5,
            evidential_weight=1.2,
            curriculum_weight=0.2,
            amplitude=0.2,
        )
    )
)
