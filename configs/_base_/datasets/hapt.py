data = dict(
    annotations='data/hapt/annotations.json',
    features=dict(path='data/hapt/features', snippets_per_second=3.125),
    train_subset='train',
    test_subset='test',
)
