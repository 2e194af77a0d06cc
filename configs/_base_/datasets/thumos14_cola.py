# CoLA's release of the two-stream I3D features, as it unpacks into data/THUMOS14: gt.json and
# features/{train,test}/{rgb,flow}/*.npy. The streams are joined as RGB, then flow.
data = dict(
    annotations='data/THUMOS14/gt.json',
    features=dict(path='data/THUMOS14/features', stride=16, window=16, fps=25, width=2048),
    train_subset='train',
    test_subset='test',
    # For DELU's protocol: dict(name='thumos14-delu', ambiguous_file='data/THUMOS14/Ambiguous_test.txt').
    protocol=dict(name='default'),
    # A video that lacks either stream is left out of training and of the ground truth. Each score states the count.
    skip_missing=True,
    score_missing=False,
)
