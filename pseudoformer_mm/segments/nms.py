"""Non-maximum suppression, within each class."""

import heapq
from dataclasses import dataclass

import numpy as np

from ..errors import UserError
from .compiled import compiled
from .segments import Segments


def overlap_groups(segments: Segments) -> np.ndarray:
    """(N,) ids such that segments of one class that overlap, directly or through others, share an id."""
    count = len(segments)
    _, labels = np.unique(segments.labels, return_inverse=True)
    # Sweep over all ends and starts, class by class: a group closes whenever no segment is open.
    opens = np.repeat([-1, 1], count)
    order = np.lexsort((opens, segments.spans[:, ::-1].T.ravel(), np.tile(labels, 2)))
    groups = np.empty(2 * count, dtype=int)
    groups[order] = np.cumsum(np.cumsum(opens[order]) == 0)
    return groups[count:]


def suppress(segments: Segments, sigma: float, min_score: float = -np.inf, most: int | None = None) -> Segments:
    """Take the best segment, lower those that overlap it by ``exp(-IoU² / sigma)``, and repeat.

    A sigma of zero removes them instead. Returns the taken, best first.
    """
    segments = segments[(segments.lengths > 0) & (segments.scores > min_score)].ranked()
    labels = np.unique(segments.labels, return_inverse=True)[1]
    ranks = np.lexsort((segments.spans[:, 0], labels))
    (starts, ends), scores = segments.spans[ranks].T.astype(float, order='C'), segments.scores[ranks].astype(float)
    most = len(segments) if most is None else int(most)
    taken = compiled(_take)(labels[ranks], starts, ends, scores, ranks, float(sigma), float(min_score), most)
    return segments[ranks[taken]].replace(scores=scores[taken]).ranked()


def _take(
    labels: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    scores: np.ndarray,
    ranks: np.ndarray,
    sigma: float,
    floor: float,
    most: int,
) -> np.ndarray:
    """Which segments, in order of class and start, are taken. It lowers ``scores`` in place; ``ranks`` break ties."""
    count = len(scores)
    waiting, taken, furthest = np.ones(count, np.bool_), np.zeros(count, np.bool_), ends.copy()
    for i in range(1, count):
        if labels[i] == labels[i - 1]:
            furthest[i] = max(ends[i], furthest[i - 1])
    queue = [(-scores[i], ranks[i], i) for i in range(count)]
    heapq.heapify(queue)
    while queue and most:
        priority, rank, best = heapq.heappop(queue)
        if not waiting[best]:
            continue
        if -priority > scores[best]:  # It has been lowered since it was queued.
            heapq.heappush(queue, (-scores[best], rank, best))
            continue
        waiting[best], taken[best], most = False, True, most - 1
        i, label, start, end = best, labels[best], starts[best], ends[best]
        while i and labels[i - 1] == label and furthest[i - 1] > start:
            i -= 1
        while i < count and labels[i] == label and starts[i] < end:
            if waiting[i] and ends[i] > start:
                overlap = (min(end, ends[i]) - max(start, starts[i])) / (max(end, ends[i]) - min(start, starts[i]))
                factor = np.exp(-(overlap**2) / sigma) if sigma else 0.0
                scores[i] *= 2 - factor if scores[i] < 0 else factor  # A negative score must fall too.
                waiting[i] = factor > 0 and scores[i] > floor
            i += 1
    return taken


@dataclass
class SoftNMS:
    """Gaussian soft-NMS: a score falls by ``exp(-IoU² / sigma)`` for each better segment of its class.

    Attributes:
        min_score: segments that fall to this score are dropped; None keeps all.
        max_segments: how many to keep of each video; None keeps all.
    """

    sigma: float = 0.5
    min_score: float | None = None
    max_segments: int | None = None

    def __post_init__(self) -> None:
        if self.sigma <= 0:
            raise UserError(f'Soft-NMS needs a sigma above 0, not {self.sigma}.')
        if self.max_segments is not None and self.max_segments < 1:
            raise UserError(f'Soft-NMS must keep at least one segment, not {self.max_segments}.')

    def __call__(self, segments: Segments) -> Segments:
        floor = -np.inf if self.min_score is None else self.min_score
        return suppress(segments, self.sigma, floor, self.max_segments)
