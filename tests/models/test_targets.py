"""The assignment, the uncertainty mask, and equations 2 and 3."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pseudoformer_mm.models import CenterAssigner
from pseudoformer_mm.models.pyramid import Anchors, Pyramid, decode
from pseudoformer_mm.segments import Segments, UncertaintyMask

SIZES = (32, 16, 8)


def assign(spans, labels, length=32, **options):
    """{(level, step, label): offsets}"""
    anchors = Anchors.of(SIZES)
    found = CenterAssigner(**options)(Segments.of(spans, labels), anchors, length)
    levels = anchors.starts.searchsorted(found.anchors, 'right') - 1
    keys = list(zip(levels, found.anchors - anchors.starts[levels], found.labels, strict=True))
    assert len(set(keys)) == len(keys)
    return dict(zip(keys, map(tuple, found.offsets.tolist()), strict=True))


def assign_densely(spans, labels, length, radius):
    """Every anchor against every segment, as the method states it."""
    found = {}
    for level, (size, low, high) in enumerate(zip(SIZES, (0, 4, 8), (4, 8, np.inf), strict=True)):
        stride = 2**level
        for step in range(size):
            t = step * stride
            fitting = [
                (end - start, label, ((t - start) / stride, (end - t) / stride))
                for (start, end), label in zip(spans, labels, strict=True)
                if t < length
                and start < t < end
                and abs(t - (start + end) / 2) < radius * stride
                and low <= max(t - start, end - t) <= high
            ]
            for span, label, offsets in fitting:
                if span == min(fitting)[0]:
                    found.setdefault((level, step, label), offsets)
    return found


def test_a_short_segment_goes_to_the_finest_level():
    assert assign([(8, 12)], [1]) == {(0, 9, 1): (1, 3), (0, 10, 1): (2, 2), (0, 11, 1): (3, 1)}


def test_a_segment_can_straddle_two_levels():
    # The times 8, 10 and 12 have the longer offsets 9, 7 and 9. Level 1 takes 4 to 8, and level 2 the rest.
    assert assign([(3, 17)], [0]) == {(1, 5, 0): (3.5, 3.5), (2, 2, 0): (1.25, 2.25), (2, 3, 0): (2.25, 1.25)}


def test_the_shortest_segment_wins_an_anchor():
    assert set(assign([(8, 12), (9.5, 11.5)], [0, 1])) == {(0, 9, 0), (0, 10, 1), (0, 11, 1)}


def test_equal_spans_share_anchors_and_a_duplicate_counts_once():
    assert set(assign([(8, 12)] * 3, [0, 2, 2])) == {(0, step, label) for step in (9, 10, 11) for label in (0, 2)}


def test_no_segments_give_no_positives():
    assert assign([], []) == {}


@given(st.data(), st.integers(1, 32), st.sampled_from([0.5, 1, 1.25, 1.5, 2]))
def test_assignment_equals_a_dense_search(data, length, radius):
    edge = st.integers(-2, 4 * length - 2).map(lambda quarters: quarters / 4)
    spans = data.draw(st.lists(st.lists(edge, min_size=2, max_size=2, unique=True).map(sorted), max_size=8))
    labels = [data.draw(st.integers(0, 2)) for _ in spans]
    assert assign(spans, labels, length, radius=radius) == assign_densely(spans, labels, length, radius)


def ignored(mask, spans, positives=()):
    return np.flatnonzero(mask(np.array(spans, float).reshape(-1, 2), np.arange(40), np.array(positives, int))).tolist()


@pytest.mark.parametrize(
    ('alpha', 'beta', 'expected'),
    [(0, 0, []), (0.1, 0, [8, 9, 10, 30, 31, 32]), (0.05, 0.1, [9, 10, 11, 12, 28, 29, 30, 31])],
)
def test_mask_bands(alpha, beta, expected):
    assert ignored(UncertaintyMask(alpha, beta), [(10, 30)]) == expected


def test_mask_shrinks_with_its_scale():
    mask = UncertaintyMask(0.2, 0)
    mask.scale = 0.25
    assert ignored(mask, [(10, 30)]) == [9, 10, 30, 31]
    mask.scale = 0
    assert ignored(mask, [(10, 30)]) == ignored(UncertaintyMask(), []) == []


def test_only_an_inner_band_removes_a_positive():
    assert ignored(UncertaintyMask(0.1, 0.05), [(10, 30)], positives=[11, 31]) == [8, 9, 10, 11, 29, 30, 32]


def test_equations_2_and_3():
    offsets = torch.tensor([[1.5, 2.0], [1.5, 2.0], [0.25, 0.0]])
    assert decode(torch.tensor([0, 2, 1]), torch.tensor([5, 5, 0]), offsets).tolist() == [[3.5, 7], [14, 28], [-0.5, 0]]


def test_decoding_the_targets_gives_the_segment_back():
    pyramid = Pyramid.of([(torch.zeros(2, size, 1), torch.ones(2, size, 1, dtype=torch.bool)) for size in SIZES])
    for span in ([8.5, 11.25], [3, 17], [-0.5, 31.5]):
        found = CenterAssigner()(Segments.of([span], [0]), Anchors.of(SIZES), 32)
        in_second_video = torch.from_numpy(found.anchors) + pyramid.mask.shape[1]
        spans = decode(*pyramid.locate(in_second_video), torch.from_numpy(found.offsets))
        assert len(spans) and spans.tolist() == [span] * len(spans)
