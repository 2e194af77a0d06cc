# The paper's method on CoLA's features, sized for a CPU. configs/ablations/additions.py measures what is ours.
_base_ = ['../weak/delu_thumos14_cola.py', '../_base_/detectors/sgp_thumos14_cola.py', '../_base_/pseudo_labels.py']
_base_.merge(_base_.pop('additions'))

# The detector's smoothing lengthens what it learns, so the fusion favours short proposals.
labeler = dict(fusion=dict(power=0.75), min_confidence=0.05)
refinement = dict(begin=0.5, rounds=2)
model = dict(
    # Noisy principal components of the flow stream leave the detector too little to memorise the labels' errors.
    data_preprocessor=dict(robust=True, max_width=128, noise=1.3, channel_range=(1024, 2048)),
    attention_head=dict(loss_weight=0.7, sure_background=True),
    weak_prior=dict(type='WeakPrior'),
)
train_dataloader = dict(
    dataset=dict(
        pipeline=[
            dict(type='LoadSnippetFeatures'),
            dict(type='LoadPseudoLabels', weighted=True, weight_power=0.5),
            dict(type='LoadSnippetPredictions'),
            dict(type='RandomTemporalCrop', min_share=0.9),
            dict(type='PackSnippets'),
        ]
    )
)
