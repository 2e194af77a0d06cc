import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pseudoformer_mm.segments import (
    STRATEGIES,
    BestFusion,
    GaussFusion,
    HardFusion,
    PseudoLabeler,
    RickerFusion,
    Segments,
    SoftFusion,
    ThresholdFusion,
    TopKFusion,
)

seeds, counts, powers = st.integers(0, 9999), st.integers(1, 30), st.sampled_from([0, 0.5, 1])
THREE = Segments.of([[0, 4], [0, 2], [10, 12]], list('aaa'), [0.9, 0.8, 0.1])


def scatter(seed, count, labels='ab'):
    rng = np.random.default_rng(seed)
    starts = rng.uniform(0, 60, count)
    spans = np.stack([starts, starts + np.exp(rng.uniform(-1, 3, count))], axis=1)
    return Segments.of(spans, rng.choice(list(labels), count), rng.uniform(0.05, 1, count))


@pytest.mark.parametrize('name', STRATEGIES)
class TestEveryStrategy:
    def test_nothing_gives_nothing(self, name):
        assert len(STRATEGIES[name]()(Segments.of())) == 0
        assert len(STRATEGIES[name]()(Segments.of([[2, 2], [3, 1]], list('aa')))) == 0

    def test_one_span_keeps_both_its_labels(self, name):
        labels = STRATEGIES[name]()(Segments.of([[3, 7], [3, 7]], ['CliffDiving', 'Diving'], [0.9, 0.8]))
        assert labels.labels.tolist() == ['CliffDiving', 'Diving']
        np.testing.assert_allclose(labels.spans, [[3, 7], [3, 7]])
        np.testing.assert_allclose(labels.scores, [0.9, 0.8])

    def test_class_indices_stay_integers(self, name):
        assert STRATEGIES[name]()(Segments.of([[3, 7]], [4])).labels.dtype.kind == 'i'

    @given(seed=seeds, count=counts)
    def test_the_order_of_proposals_does_not_matter(self, name, seed, count):
        proposals = scatter(seed, count)
        proposals = proposals.replace(scores=proposals.scores.round(1))  # So that scores tie.
        first, second = (STRATEGIES[name]()(given) for given in (proposals, proposals[::-1]))
        assert first.labels.tolist() == second.labels.tolist()
        np.testing.assert_array_equal(first.spans, second.spans)
        np.testing.assert_array_equal(first.scores, second.scores)


@pytest.mark.parametrize(
    ('fusion', 'scores'),
    [
        (HardFusion(), [0.9, 0.1]),
        (BestFusion(), [0.9]),
        (SoftFusion(), [0.9, 0.8 * math.exp(-0.25 / 0.3), 0.1]),
        (TopKFusion(k=1), [0.9]),
        (ThresholdFusion(threshold=0.2), [0.9, 0.8 * math.exp(-0.25 / 0.3)]),
        (ThresholdFusion(threshold=0.4), [0.9]),
    ],
)
def test_hand_worked_selections(fusion, scores):
    assert fusion(THREE).scores == pytest.approx(scores)


def test_gauss_averages_by_a_softmax():
    share = 1 / (1 + math.exp(-1))
    labels = GaussFusion()(THREE)
    np.testing.assert_allclose(labels.spans, [[0, 2 + 2 * share], [10, 12]])
    np.testing.assert_allclose(labels.scores, [0.8 + 0.1 * share, 0.1])


def test_gauss_measures_overlap_on_the_other_proposal():
    assert len(GaussFusion()(Segments.of([[0, 100], [1, 2]], list('aa'), [0.9, 0.8]))) == 1
    assert len(GaussFusion()(Segments.of([[0, 100], [1, 2]], list('aa'), [0.8, 0.9]))) == 2


class TestRicker:
    @given(st.floats(0, 36_000), st.floats(0.01, 3600), st.floats(1e-6, 1e3), powers)
    def test_a_lone_proposal_comes_back(self, start, length, score, power):
        labels = RickerFusion(power)(Segments.of([[start, start + length]], ['a'], [score]))
        np.testing.assert_allclose(labels.spans, [[start, start + length]], rtol=0, atol=1e-6 * length)
        np.testing.assert_allclose(labels.scores, [score], rtol=1e-6)

    @given(seeds, counts, powers)
    def test_labels_of_one_class_never_overlap(self, seed, count, power):
        for _, labels in RickerFusion(power)(scatter(seed, count)).by_label():
            edges = labels.spans[labels.spans[:, 0].argsort()].ravel()
            assert (np.diff(edges) >= 0).all()
            assert (labels.lengths > 0).all() and (labels.scores > 0).all()

    @given(seeds, counts, powers, st.sampled_from([1e-3, 1 / 60, 29.97, 1000]), st.sampled_from([0, 36_000]))
    def test_the_unit_and_origin_of_time_do_not_matter(self, seed, count, power, unit, shift):
        proposals = scatter(seed, count)
        expected = RickerFusion(power)(proposals)
        labels = RickerFusion(power)(proposals.replace(spans=(proposals.spans + shift) * unit))
        np.testing.assert_allclose(labels.spans / unit - shift, expected.spans, atol=1e-6)
        np.testing.assert_allclose(labels.scores, expected.scores, atol=1e-6)

    @given(seeds, counts, powers)
    def test_labels_are_where_the_textbook_sum_is_positive(self, seed, count, power):
        proposals, times = scatter(seed, count, 'a'), np.arange(-1, 82, 0.005)
        sigma = proposals.lengths / 2
        u = (times[:, None] - proposals.spans.mean(1)) / sigma
        curve = 2 / (3**0.5 * np.pi**0.25 * sigma**power) * (1 - u**2) * np.exp(-(u**2) / 2) @ proposals.scores
        spans = RickerFusion(power)(proposals).spans
        inside = ((times[:, None] > spans[:, 0]) & (times[:, None] < spans[:, 1])).any(1)
        # Only a graze of zero, between two of the fusion's samples, may go unseen.
        assert np.abs(curve[inside != (curve > 0)]).max(initial=0) < 0.002 * np.abs(curve).max()

    def test_proposals_that_agree_add_up(self):
        labels = RickerFusion()(Segments.of([[2, 6], [2, 6]], list('aa'), [0.5, 0.25]))
        np.testing.assert_allclose(labels.spans, [[2, 6]])
        np.testing.assert_allclose(labels.scores, [0.75])

    def test_a_faint_neighbour_is_voted_down(self):
        assert len(RickerFusion()(Segments.of([[0, 10], [12, 14]], list('aa'), [1, 0.1]))) == 1

    def test_negative_scores_have_no_vote(self):
        labels = RickerFusion()(Segments.of([[2, 6], [3, 9], [20, 30]], list('aab'), [0.5, -4, -1]))
        np.testing.assert_allclose(labels.spans, [[2, 6]])

    def test_empty_time_costs_nothing(self):
        near, far = (Segments.of([[0, 1], [gap, gap + 1]], list('aa')) for gap in (100, 1e8))
        assert len(RickerFusion().curve(far).sample_times()) == len(RickerFusion().curve(near).sample_times())
        np.testing.assert_allclose(np.sort(RickerFusion()(far).spans, axis=0), far.spans, rtol=0, atol=1e-6)

    @pytest.mark.parametrize('power', [0, 0.5, 1])
    @pytest.mark.parametrize('sliver', [[0, 5e-324], [0, 1e-30], [0.3, 0.1 + 0.2], [500, np.nextafter(500, 501)]])
    def test_a_sliver_left_by_rounding_does_no_harm(self, sliver, power):
        labels = RickerFusion(power)(Segments.of([sliver, [100, 110]], list('aa'), [0.5, 1]))
        np.testing.assert_allclose(labels.spans[0], [100, 110])
        assert len(RickerFusion(power)(Segments.of([sliver], ['a']))) <= 1


class TestPseudoLabeler:
    PROPOSALS = Segments.of([[0, 1], [5, 6], [0, 1], [0, 1]], list('aabc'), [0.8, 0.1, 0.01, 0.9])

    def test_only_tagged_classes_stay(self):
        assert PseudoLabeler(HardFusion())(self.PROPOSALS, ['a', 'b']).labels.tolist() == list('aab')
        assert len(PseudoLabeler(HardFusion())(self.PROPOSALS, [])) == 0

    def test_confidence_is_relative_to_each_class(self):
        assert PseudoLabeler(HardFusion(), 0.5)(self.PROPOSALS).scores.tolist() == [0.9, 0.8, 0.01]
