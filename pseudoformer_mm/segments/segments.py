"""The value type that carries true segments, proposals, pseudo labels and detections."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True, eq=False)
class Segments:
    """Labelled, scored stretches of one video.

    Attributes:
        spans: (N, 2) float64 starts and ends. They are seconds everywhere but inside a model, which counts snippets.
        labels: (N,) class names; class indices inside a model.
        scores: (N,) float64.
    """

    spans: np.ndarray
    labels: np.ndarray
    scores: np.ndarray

    @classmethod
    def of(cls, spans: ArrayLike = (), labels: ArrayLike = (), scores: ArrayLike | None = None) -> Self:
        """Build from lists. Scores default to one; with no arguments, the result is empty."""
        spans = np.asarray(spans, dtype=np.float64).reshape(-1, 2)
        scores = np.ones(len(spans)) if scores is None else np.asarray(scores, dtype=np.float64)
        return cls(spans, np.asarray(labels), scores)

    @classmethod
    def join(cls, parts: Iterable[Segments]) -> Self:
        filled = [(part.spans, part.labels, part.scores) for part in parts if len(part)]
        return cls(*map(np.concatenate, zip(*filled, strict=True))) if filled else cls.of()

    def __len__(self) -> int:
        return len(self.spans)

    def __getitem__(self, index: np.ndarray | slice) -> Segments:
        return Segments(self.spans[index], self.labels[index], self.scores[index])

    @property
    def lengths(self) -> np.ndarray:
        return self.spans[:, 1] - self.spans[:, 0]

    def replace(self, **fields: np.ndarray) -> Self:
        return replace(self, **fields)

    def ranked(self) -> Segments:
        """Best first. Ties go by time, so that the order of the input does not matter."""
        return self[np.lexsort((self.labels, self.spans[:, 1], self.spans[:, 0], -self.scores))]

    def by_label(self) -> Iterator[tuple[Any, Segments]]:
        for label in np.unique(self.labels).tolist():
            yield label, self[self.labels == label]

    def with_labels(self, wanted: Iterable[Any]) -> Segments:
        keep = set(wanted)
        return self[np.array([label in keep for label in self.labels.tolist()], dtype=bool)]

    def clip(self, start: float, end: float) -> Segments:
        """Cut to a window, dropping what is then empty."""
        clipped = self.replace(spans=self.spans.clip(start, end))
        return clipped[clipped.lengths > 0]

    def relative_scores(self) -> np.ndarray:
        """(N,) each score as a share of its class's best, in [0, 1]. The best always has 1, whatever its sign."""
        _, group = np.unique(self.labels, return_inverse=True)
        best = np.full(len(self), -np.inf)
        np.maximum.at(best, group, self.scores)
        best = best[group]
        return np.divide(self.scores.clip(0), best, out=(self.scores == best).astype(float), where=best > 0)


def intersection(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The length that spans (..., 2) share. Broadcasts: pass ``a[:, None]`` for all pairs."""
    return np.maximum(np.minimum(a[..., 1], b[..., 1]) - np.maximum(a[..., 0], b[..., 0]), 0)


def iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Temporal intersection over union of spans (..., 2); 0 where either is empty or reversed. Broadcasts."""
    shared = intersection(a, b)
    union = (a[..., 1] - a[..., 0]) + (b[..., 1] - b[..., 0]) - shared
    return shared / np.maximum(union, np.finfo(float).tiny)


def covered(times: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """Which of ``times`` lie in any of the closed ``spans`` (N, 2). A span of no length covers nothing."""
    starts, ends = np.sort(spans[spans[:, 1] > spans[:, 0]], axis=0).T
    return starts.searchsorted(times, 'right') > ends.searchsorted(times, 'left')


def ranges(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """``range(n)`` for every n in ``counts``, end to end: each element's owner, and its value."""
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) - (counts.cumsum() - counts)[owners]
