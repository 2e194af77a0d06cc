# pseudoformer_thumos14_cola.py with a wider, more regularised detector and a snippet head. All of that is ours.
_base_ = 'pseudoformer_thumos14_cola.py'

# An action's start, such as a run-up, gets less attention than its end.
weak = dict(model=dict(proposals=dict(margin=(0.8, 0.4))))
model = dict(
    data_preprocessor=dict(noise=2.0),
    encoder=dict(channels=128, mlp_channels=192),
    snippet_head=dict(type='SnippetHead', weight=0.2),
    max_candidates=2000,
    nms=dict(sigma=0.25),
)
train_cfg = dict(max_epochs=24)
optim_wrapper = dict(optimizer=dict(lr=1.2e-3))
