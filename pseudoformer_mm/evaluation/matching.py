"""Matching detections to true segments, and average precision, for all videos and classes at once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..segments import Segments, iou
from ..segments.segments import ranges

TOLERANCE = 1e-9  # An overlap that equals the threshold is a hit, whichever way its last bit was rounded.


@dataclass(frozen=True, eq=False)
class Matches:
    """The outcome for all N detections, at T thresholds, over the C classes that have true segments.

    Attributes:
        classes: (C,) names, sorted.
        true_counts: (C,) true segments of each.
        labels: (N,) each detection's class, ascending, and C for any other. Within a class, the best comes first.
        hits: (T, N) whether it took a true segment.
    """

    classes: tuple[str, ...]
    true_counts: np.ndarray
    labels: np.ndarray
    hits: np.ndarray

    def average_precision(self) -> np.ndarray:
        """(C, T) the area under each precision-recall curve, with precision made to fall monotonically."""
        bounds = self.labels.searchsorted(np.arange(len(self.classes) + 1))
        areas = np.zeros((len(self.classes), len(self.hits)))
        for label, threshold in np.ndindex(areas.shape):
            ranks = self.hits[threshold, bounds[label] : bounds[label + 1]].nonzero()[0] + 1
            precision = np.arange(1, len(ranks) + 1) / ranks
            areas[label, threshold] = np.maximum.accumulate(precision[::-1]).sum()
        return areas / self.true_counts[:, None]


def match(truth: dict[str, Segments], found: dict[str, Segments], tious: Sequence[float]) -> Matches:
    """In score order, each detection takes the free true segment of its video and class that it overlaps most.

    Every video of ``found`` must be in ``truth``, which holds at least one segment. Equal scores keep their order.
    """
    numbers = {video: number for number, video in enumerate(truth)}
    (true, true_videos), (detections, videos) = stack(truth, numbers), stack(found, numbers)
    classes, true_labels, true_counts = np.unique(true.labels, return_inverse=True, return_counts=True)
    names = detections.labels.astype(str, copy=False)
    labels = classes.searchsorted(names)
    labels[classes[labels % len(classes)] != names] = len(classes)

    true_groups, groups = true_videos * (len(classes) + 1) + true_labels, videos * (len(classes) + 1) + labels
    detection, segment, overlap = overlapping_pairs(true.spans, true_groups, detections.spans, groups, min(tious))
    order = np.lexsort((-detections.scores, labels))
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order))
    # By rank, then by falling IoU; of equal overlaps the later segment first, as in ActivityNet's evaluator.
    preference = np.argsort(1j * overlap.round(9) - ranks[detection], kind='stable')[::-1]
    detection, segment, overlap = ranks[detection][preference], segment[preference], overlap[preference]

    hits = np.zeros((len(tious), len(detections)), dtype=bool)
    for row, tiou in zip(hits, tious, strict=True):
        close = (overlap >= tiou - TOLERANCE).nonzero()[0]
        take_greedily(detection[close], segment[close], row, len(true))
    return Matches(tuple(classes.tolist()), true_counts, labels[order], hits)


def stack(videos: dict[str, Segments], numbers: dict[str, int]) -> tuple[Segments, np.ndarray]:
    """The segments of all videos, and (N,) the number of the video that each comes from."""
    owners = np.array([numbers[video] for video in videos], dtype=int)
    return Segments.join(videos.values()), owners.repeat([len(segments) for segments in videos.values()])


def overlapping_pairs(
    true_spans: np.ndarray, true_groups: np.ndarray, spans: np.ndarray, groups: np.ndarray, least: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The detection, the true segment and the IoU of every pair within a group whose IoU reaches ``least``."""
    # Complex numbers sort by their real part first, so one search finds both the group and the time.
    keys = true_groups + 1j * true_spans[:, 0]
    order = np.argsort(keys, kind='stable')
    # Only the segments that start in this window can overlap enough, which keeps long videos linear.
    lengths = spans[:, 1] - spans[:, 0]
    first = keys[order].searchsorted(groups + 1j * (spans[:, 1] - 1.001 * lengths / least))
    detection, step = ranges((keys[order].searchsorted(groups + 1j * spans[:, 1]) - first).clip(0))
    segment = order[first[detection] + step]
    overlap = iou(spans.take(detection, axis=0), true_spans.take(segment, axis=0))
    close = ((overlap >= least - TOLERANCE) & (overlap > 0)).nonzero()[0]
    return detection[close], segment[close], overlap[close]


def take_greedily(detection: np.ndarray, segment: np.ndarray, hit: np.ndarray, segments: int) -> None:
    """Go through the pairs in order, take each whose two members are free, and mark its detection in ``hit``.

    No earlier pair can get in the way of one that is the first of both its members, so a round takes all such pairs.
    """
    taken = np.zeros(segments, dtype=bool)
    while len(detection):
        first = np.full(segments, len(hit))
        np.minimum.at(first, segment, detection)
        sure = (first[segment] == detection) & (np.diff(detection, prepend=-1) > 0)
        hit[detection[sure]] = taken[segment[sure]] = True
        free = ~(hit[detection] | taken[segment])
        detection, segment = detection[free], segment[free]
