"""Proposals with boundaries finer than a snippet."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pseudoformer_mm.errors import UserError
from pseudoformer_mm.segments import MultiThresholdProposals

CURVE = np.array([0.0, 0.2, 1.0, 1.0, 0.0, 0.0])[:, None]


def cut_at_half(curve, **options):
    return MultiThresholdProposals(0.5, 0.5, 1, interpolate=True, **options)(curve, curve, np.zeros(1))


def test_boundaries_lie_where_the_interpolated_curve_crosses_the_threshold():
    np.testing.assert_allclose(cut_at_half(CURVE).spans, [[1 + 3 / 8, 3.5]])


def test_a_run_that_reaches_an_end_of_the_video_keeps_that_end():
    np.testing.assert_allclose(cut_at_half(np.array([[1.0], [0.0], [1.0]])).spans, [[-0.5, 0.5], [1.5, 2.5]])
    proposals = cut_at_half(np.ones((1, 1)), min_flank=0)
    assert (proposals.spans.tolist(), proposals.scores.tolist()) == ([[-0.5, 0.5]], [1])


@pytest.mark.parametrize(
    ('min_flank', 'outer_mean'),
    [(0, 0.2 / 2), (1, 0.2 * 7 / 8 / 2)],  # Flanks of 17/32 lie in one snippet each; flanks of 1 reach a zero.
)
def test_the_score_weights_snippets_by_their_covered_share(min_flank, outer_mean):
    inner_mean = (0.2 / 8 + 2) / (2 + 1 / 8)
    assert cut_at_half(CURVE, min_flank=min_flank).scores == pytest.approx([inner_mean - outer_mean])


@pytest.mark.parametrize(('margin', 'expected_change'), [(0.4, [-0.4, 0.4]), ((0.8, 0.25), [-0.8, 0.25])])
def test_a_margin_extends_the_span_and_keeps_the_score(margin, expected_change):
    plain, extended = cut_at_half(CURVE), cut_at_half(CURVE, margin=margin)
    np.testing.assert_allclose(extended.spans - plain.spans, [expected_change])
    assert extended.scores.tolist() == plain.scores.tolist()


@pytest.mark.parametrize('margin', [(1, 2, 3), 'wide', float('nan')])
def test_an_invalid_margin_is_refused(margin):
    with pytest.raises(UserError, match='margin must be'):
        MultiThresholdProposals(margin=margin)


@given(seed=st.integers(0, 9999), length=st.integers(1, 30))
def test_interpolation_agrees_with_cutting_a_densely_upsampled_curve(seed, length):
    curve, factor = np.random.default_rng(seed).random(length), 10_000
    positions = (np.arange(length * factor) + 0.5) / factor - 0.5
    above = np.interp(positions, np.arange(length), curve) > 0.5
    expected_spans = np.diff(above, prepend=False, append=False).nonzero()[0].reshape(-1, 2) / factor - 0.5
    np.testing.assert_allclose(cut_at_half(curve[:, None]).spans, expected_spans, atol=1 / factor)
