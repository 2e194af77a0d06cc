# What pseudoformer_thumos14_cola.py adds to the paper's full branch, off in turn and then all together.
corner = 'additions'
rows = {
    'All': {},
    'No video-level score': {'model.weak_prior.video_power': 0.0},
    'No overlap with the proposals': {'model.weak_prior.overlap_power': 0.0},
    'RGB and flow': {'model.data_preprocessor.channel_range': None},
    'No input noise': {'model.data_preprocessor.noise': 0.0},
    'Unweighted labels': {'train_dataloader.dataset.pipeline.1.weighted': False, 'labeler.min_confidence': 0.3},
    'No background in L_att': {'model.attention_head.sure_background': False},
}
rows['None'] = {key: value for options in rows.values() for key, value in options.items()}
# Of pseudoformer_plus_thumos14_cola.py.
rows['With a snippet head'] = {'model.snippet_head': dict(type='SnippetHead', weight=0.2)}
