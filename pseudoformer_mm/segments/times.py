"""What the user has said of when a video's actions occur, and how that binds its labels."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from .segments import Segments, intersection


@dataclass(frozen=True, eq=False)
class Times:
    """In seconds.

    Attributes:
        segments: true segments.
        points: moments at which an action is going on, as spans of no length.
        complete: the classes of which these are all the instances in the video.
    """

    segments: Segments = field(default_factory=Segments.of)
    points: Segments = field(default_factory=Segments.of)
    complete: frozenset[str] = frozenset()

    @property
    def exact(self) -> set[str]:
        """The classes whose every instance has its segment."""
        return set(self.complete) - set(self.points.labels.tolist())

    def only_points(self) -> Times:
        return Times(points=self.points, complete=self.complete - set(self.segments.labels.tolist()))

    def unsettled(self, labels: Segments) -> Segments:
        """Those that the true segments leave room for."""
        true = self.segments
        clashes = (intersection(labels.spans[:, None], true.spans) > 0) & (labels.labels[:, None] == true.labels)
        return labels[~clashes.any(1)].with_labels(set(labels.labels.tolist()) - self.exact) if labels else labels

    def at_points(self, found: Segments) -> np.ndarray:
        """(N,) which hold a point of their class."""
        spans, moments = found.spans[:, None], self.points.spans[:, 0]
        holds = (spans[..., 0] <= moments) & (moments <= spans[..., 1])
        return (holds & (found.labels[:, None] == self.points.labels)).any(1)

    def bind(self, proposals: Segments, fuse: Callable[[Segments], Segments]) -> Segments:
        """A video's labels: the true segments, one round each point, and fused proposals wherever more may be."""
        proposals = self.unsettled(proposals)
        known = Segments.join([self.segments, *self._round_points(proposals, fuse)])
        others = fuse(proposals.with_labels(set(proposals.labels.tolist()) - self.complete))
        return Segments.join([known, Times(known).unsettled(others)])

    def _round_points(self, proposals: Segments, fuse: Callable[[Segments], Segments]) -> Iterator[Segments]:
        """Each point is one instance, so its label ends before the next point of its class."""
        for label, points in self.points.by_label():
            moments, own = np.unique(points.spans[:, 0]), proposals.with_labels([label])
            for before, moment, after in zip([-np.inf, *moments], moments, [*moments[1:], np.inf], strict=False):
                votes, middles = holding(own, moment), ((before + moment) / 2, (moment + after) / 2)
                alone = votes[(votes.spans[:, 0] > before) & (votes.spans[:, 1] < after)]
                found = holding(fuse(alone or votes.clip(*middles)), moment).ranked()[:1]
                if not found:  # No proposal has seen it. It is taken to last as long as they do, or else a second.
                    half = (np.median(own.lengths) if own else 1.0) / 2
                    found = Segments.of([(max(moment - half, 0), moment + half)], [label]).clip(*middles)
                yield replace(found, scores=np.ones(len(found)))


def holding(segments: Segments, moment: float) -> Segments:
    return segments[(segments.spans[:, 0] <= moment) & (moment <= segments.spans[:, 1])]
