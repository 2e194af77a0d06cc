"""Which anchors learn from which segments. It runs on the host, on a few candidate anchors for each segment."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from mmaction.registry import TASK_UTILS

from ..segments import Segments
from .pyramid import Anchors


class Positives(NamedTuple):
    """One entry for each positive pair of anchor and class.

    Attributes:
        anchors, labels: (P,).
        offsets: (P, 2) distances to the segment's start and end, in strides.
        weights: (P,) the segment's score.
    """

    anchors: np.ndarray
    labels: np.ndarray
    offsets: np.ndarray
    weights: np.ndarray


@TASK_UTILS.register_module()
@dataclass
class CenterAssigner:
    """An anchor is positive near a segment's centre, on the level whose range holds its longer offset.

    The shortest segment wins an anchor, and segments of equal span share it.

    Attributes:
        radius: how near, in strides.
        first_range: level 0 takes offsets up to this many snippets. Each level doubles it, and the last has no limit.
    """

    radius: float = 1.5
    first_range: float = 4

    def __call__(self, segments: Segments, anchors: Anchors, length: int) -> Positives:
        """``segments`` are in snippets, with class indices, in a video of ``length`` snippets."""
        # Candidates have the axes (segment, level, step).
        strides = 2 ** np.arange(len(anchors.starts))[:, None]
        limits = np.concatenate([[[0]], self.first_range * strides[:-1], [[np.inf]]])
        starts, ends = segments.spans.T[..., None, None]
        centres = (starts + ends) / 2 / strides
        steps = np.floor(centres - self.radius).astype(int) + np.arange(1, int(2 * self.radius) + 2)
        times = steps * strides
        offsets = np.stack([times - starts, ends - times], -1)
        longer = offsets.max(-1)
        fits = (abs(steps - centres) < self.radius) & (offsets.min(-1) > 0) & (times >= 0) & (times < length)
        fits &= (longer >= limits[:-1]) & (longer <= limits[1:])

        owners, levels, _ = fits.nonzero()
        found, lengths = anchors.starts[levels] + steps[fits], segments.lengths[owners]
        shortest = np.full(len(anchors.times), np.inf)
        np.minimum.at(shortest, found, lengths)
        wins = (lengths <= shortest[found] + 1e-3).nonzero()[0]
        labels = segments.labels[owners].astype(int)
        _, once = np.unique(labels[wins] * len(shortest) + found[wins], return_index=True)
        wins = wins[once]
        offsets = offsets[fits] / strides[levels]
        return Positives(found[wins], labels[wins], offsets[wins], segments.scores[owners][wins])
