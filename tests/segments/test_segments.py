import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pseudoformer_mm.segments import MultiThresholdProposals, Segments, SnippetPredictions, TimeGrid, iou


class TestSegments:
    @pytest.mark.parametrize(
        ('other', 'expected'),
        [([0, 4], 1), ([2, 6], 1 / 3), ([1, 2], 1 / 4), ([4, 8], 0), ([2, 2], 0), ([3, 1], 0), ([9, -9], 0)],
    )
    def test_iou(self, other, expected):
        assert iou(np.array([0.0, 4]), np.array(other, float)) == pytest.approx(expected)

    def test_iou_of_two_empty_spans_is_zero(self):
        assert iou(np.ones(2), np.ones(2)) == 0

    def test_ranking_breaks_ties_by_time(self):
        ranked = Segments.of([[5, 6], [1, 3], [1, 2], [9, 10]], list('abcd'), [1, 1, 1, 2]).ranked()
        assert ranked.labels.tolist() == list('dcba')

    def test_a_crop_inside_one_long_action_clips_it(self):
        clipped = Segments.of([[0, 100], [1, 2], [20, 30]], list('abc')).clip(10, 20)
        assert (clipped.spans.tolist(), clipped.labels.tolist()) == ([[10, 20]], ['a'])

    def test_scores_relative_to_the_best_of_each_class(self):
        segments = Segments.of([[0, 1]] * 5, list('aaabb'), [4, 1, -1, -2, -3])
        assert segments.relative_scores().tolist() == [1, 0.25, 0, 1, 0]

    def test_joining_keeps_long_names_and_skips_empty_parts(self):
        joined = Segments.join([Segments.of([[0, 1]], ['a']), Segments.of(), Segments.of([[1, 2]], ['longer'])])
        assert joined.labels.tolist() == ['a', 'longer']

    def test_every_method_takes_an_empty_set(self):
        empty = Segments.join([])
        assert empty.spans.shape == (0, 2)
        assert not (empty.ranked() or empty.clip(0, 1) or empty.with_labels('a') or list(empty.by_label()))
        assert empty.relative_scores().shape == (0,)


class TestTimeGrid:
    def test_snippets_that_tile_the_video(self):
        grid = TimeGrid.from_rate(12.5)
        assert grid.to_seconds([-0.5, 0, 24.5]) == pytest.approx([0, 0.04, 2])
        assert grid.duration(25) == pytest.approx(2)

    @pytest.mark.parametrize(
        ('fps', 'centres', 'duration'), [(30, [8 / 30, 48 / 30], 56 / 30), (25, [0.32, 1.92], 2.24)]
    )
    def test_overlapping_windows(self, fps, centres, duration):
        grid = TimeGrid.from_frames(fps, stride=4, window=16)
        assert grid.to_seconds([0, 10]) == pytest.approx(centres)
        assert grid.duration(11) == pytest.approx(duration)

    def test_resampling(self):
        assert TimeGrid.from_rate(2).resampled(first=3, step=2).to_seconds([0, 1]).tolist() == [1.75, 2.75]

    @given(st.floats(1, 240), st.integers(1, 64), st.integers(1, 64), st.floats(0, 36_000))
    def test_seconds_come_back(self, fps, stride, window, seconds):
        grid = TimeGrid.from_frames(fps, stride, window)
        assert grid.to_seconds(grid.to_snippets(seconds)) == pytest.approx(seconds, abs=1e-10)

    def test_predictions_move_to_another_grid(self):
        coarse = SnippetPredictions(TimeGrid.from_rate(1), ('a',), np.array([[0.0, 1], [1, 0]]))
        fine = coarse.on(TimeGrid.from_rate(2), 4)
        assert fine.attention.tolist() == [0, 0.25, 0.75, 1]
        assert fine.values.sum(1).tolist() == [1] * 4


class TestProposals:
    def test_hand_worked_runs_and_scores(self):
        curve = np.array([[0.1], [0.4], [0.8], [0.8], [0.2], [0.0]])
        found = MultiThresholdProposals(low=0.3, high=0.6, count=2)(curve, curve, np.array([0.5]))
        assert found.spans.tolist() == [[0.5, 3.5], [1.5, 3.5]]
        assert found.scores == pytest.approx([2 / 3 - 0.15 + 0.1, 0.8 - 0.3 + 0.1])

    def test_each_class_is_cut_on_its_own_curve_and_may_touch_the_ends(self):
        curves = np.array([[1.0, 0], [1, 0], [0, 0], [0, 1]])
        found = MultiThresholdProposals(0.5, 0.5, 1)(curves, curves * [2, 3], np.array([0, 1.0]))
        assert (found.spans.tolist(), found.labels.tolist()) == ([[-0.5, 1.5], [2.5, 3.5]], [0, 1])
        assert found.scores == pytest.approx([2, 3.2])

    def test_flanks_are_a_quarter_of_the_run(self):
        curve = np.array([0] * 3 + [1] * 8 + [0] * 3, float)[:, None]
        evidence = np.array([9, 1, 2] + [5] * 8 + [3, 4, 9], float)[:, None]
        assert MultiThresholdProposals(0.5, 0.5, 1)(curve, evidence, np.zeros(1)).scores.tolist() == [2.5]

    def test_a_video_of_one_snippet(self):
        found = MultiThresholdProposals(0.5, 0.5, 1)(np.ones((1, 1)), np.ones((1, 1)), np.zeros(1))
        assert (found.spans.tolist(), found.scores.tolist()) == ([[-0.5, 0.5]], [1])

    @pytest.mark.parametrize('classes', [0, 2])
    def test_nothing_above_the_thresholds(self, classes):
        assert len(MultiThresholdProposals()(np.zeros((5, classes)), np.zeros((5, classes)), np.zeros(classes))) == 0
