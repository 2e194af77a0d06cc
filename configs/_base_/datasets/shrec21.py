data = dict(
    annotations='data/shrec21/annotations.json',
    features=dict(path='data/shrec21/features', snippets_per_second=12.5),
    train_subset='train',
    test_subset='test',
)
