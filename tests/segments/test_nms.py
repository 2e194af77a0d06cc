import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pseudoformer_mm import UserError
from pseudoformer_mm.segments import HardFusion, Segments, SoftNMS
from pseudoformer_mm.segments.nms import overlap_groups


def scatter(seed, count):
    rng = np.random.default_rng(seed)
    starts = rng.integers(0, 60, count)
    spans = np.stack([starts, starts + rng.integers(1, 12, count)], axis=1)
    return Segments.of(spans, rng.choice(['a', 'b'], count), rng.uniform(-0.3, 1, count))


def sequential_nms(segments, decay, floor=-math.inf):
    """One segment at a time, on plain lists."""
    waiting = list(zip(segments.scores.tolist(), segments.labels.tolist(), *segments.spans.T.tolist(), strict=True))
    taken = []
    while waiting := sorted(item for item in waiting if item[0] > floor):
        taken.append(waiting.pop())
        _, best_label, first, last = taken[-1]
        rest, waiting = waiting, []
        for score, label, start, end in rest:
            shared = max(min(end, last) - max(start, first), 0) * (label == best_label)
            if factor := decay(shared / (end - start + last - first - shared)):
                waiting.append((score - abs(score) * (1 - factor), label, start, end))
    return taken


def assert_same(segments, expected):
    assert segments.labels.tolist() == [row[1] for row in expected]
    assert segments.spans.tolist() == [list(row[2:]) for row in expected]
    assert segments.scores == pytest.approx([row[0] for row in expected])


@given(st.integers(0, 999), st.integers(0, 60), st.sampled_from([None, 0.0, 0.2]), st.sampled_from([None, 1, 7]))
def test_soft_nms_equals_the_sequential_algorithm(seed, count, floor, most):
    segments = scatter(seed, count)
    expected = sequential_nms(segments, lambda x: math.exp(-x * x / 0.5), -math.inf if floor is None else floor)
    assert_same(SoftNMS(0.5, floor, most)(segments), expected[:most])


@given(st.integers(0, 999), st.integers(0, 60))
def test_hard_fusion_equals_the_sequential_algorithm(seed, count):
    segments = scatter(seed, count)
    assert_same(HardFusion()(segments), sequential_nms(segments, lambda overlap: overlap == 0))


def test_hand_worked_decay():
    kept = SoftNMS(sigma=0.5)(Segments.of([[0, 4], [0, 2], [4, 6]], list('aaa'), [0.9, 0.8, 0.6]))
    assert kept.spans.tolist() == [[0, 4], [4, 6], [0, 2]]
    assert kept.scores == pytest.approx([0.9, 0.6, 0.8 * math.exp(-0.5)])


def test_one_span_keeps_both_its_labels():
    kept = SoftNMS()(Segments.of([[0, 4], [0, 4]], ['CliffDiving', 'Diving'], [0.9, 0.8]))
    assert kept.scores.tolist() == [0.9, 0.8]


def test_empty_and_reversed_segments_are_dropped():
    assert SoftNMS()(Segments.of([[1, 1], [3, 2], [0, 4]], list('aaa'))).spans.tolist() == [[0, 4]]


def test_groups_chain_but_do_not_join_by_touching():
    groups = overlap_groups(Segments.of([[0, 2], [1, 4], [3, 5], [5, 6], [0, 6]], list('aaaab')))
    assert groups.tolist() == [0, 0, 0, 1, 2]


@pytest.mark.parametrize('options', [dict(sigma=0), dict(max_segments=0)])
def test_options_without_meaning_are_refused(options):
    with pytest.raises(UserError, match='Soft-NMS'):
        SoftNMS(**options)
