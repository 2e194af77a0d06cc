# The supplement's Table 1: each pseudo-label strategy, judged by the detector that it trains.
corner = 'strategy'
# Refinement and the mask would blur the comparison.
common = {'refinement': None, 'model.uncertainty_mask': None}
# RickerFusion keeps the config's own settings. The other strategies' scores lie in a narrower range, so they weight
# the loss linearly and have their own min_confidence.
rows = {
    name: {
        'labeler.fusion': dict(fusion, _delete_=True),
        'labeler.min_confidence': min_confidence,
        'train_dataloader.dataset.pipeline.1.weighted': True,
        'train_dataloader.dataset.pipeline.1.weight_power': 1.0,
    }
    for name, fusion, min_confidence in [
        ('Hard', dict(type='HardFusion'), 0.2),
        ('Hard, best of each class', dict(type='BestFusion'), 0.0),
        ('Soft', dict(type='SoftFusion'), 0.2),
        ('Top-K', dict(type='TopKFusion', k=20), 0.0),
        ('Threshold', dict(type='ThresholdFusion', threshold=0.2), 0.0),
        ('Gauss', dict(type='GaussFusion'), 0.2),
    ]
} | {'RickerFusion': {'labeler.fusion.type': 'RickerFusion'}}
