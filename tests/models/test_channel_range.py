"""A preprocessor that passes on one stream of two."""

import numpy as np
import pytest
import torch

from pseudoformer_mm.errors import UserError
from pseudoformer_mm.models import SnippetPreprocessor


@pytest.mark.parametrize('options', [{}, dict(standardize=False), dict(robust=True, max_width=2)])
def test_a_range_equals_features_that_hold_only_those_channels(options):
    features = np.random.default_rng(0).normal(3, 2, (200, 7)).astype(np.float32)
    selecting, reference = SnippetPreprocessor(7, channel_range=(2, 6), **options), SnippetPreprocessor(4, **options)
    selecting.fit([features])
    reference.fit([features[:, 2:6]])
    assert selecting.width == reference.width
    inputs = torch.from_numpy(features)
    torch.testing.assert_close(selecting.normalize(inputs), reference.normalize(inputs[:, 2:6]), atol=1e-4, rtol=0)


@pytest.mark.parametrize('channel_range', [(1024, 2048), (3, 3), (-1, 4)])
def test_a_range_outside_the_features_is_refused(channel_range):
    with pytest.raises(UserError, match='channel_range must lie within the 7 feature channels'):
        SnippetPreprocessor(7, channel_range=channel_range)


def test_loaded_weights_keep_their_own_channels():
    preprocessor = SnippetPreprocessor(4, channel_range=(0, 2))
    preprocessor.load_state_dict(SnippetPreprocessor(4, channel_range=(2, 4)).state_dict())
    assert preprocessor.normalize(torch.tensor([[1.0, 2, 3, 4]])).tolist() == [[3, 4]]
