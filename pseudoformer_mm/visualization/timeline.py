"""What is drawn of one video. Times are seconds."""

from base64 import b64encode
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from ..segments import RickerFusion, Segments, SnippetPredictions, TimeGrid
from ..segments.snippet_predictions import interpolate

COMPONENTS, FITTED_ROWS = 3, 500
# Tableau 20, the strong shades first. Classes take them in turn.
PALETTE = (
    '#4e79a7', '#f28e2b', '#59a14f', '#e15759', '#b07aa1', '#499894', '#b6992d', '#d37295', '#9d7660', '#79706e',
    '#a0cbe8', '#ffbe7d', '#8cd17d', '#ff9d9a', '#d4a6c8', '#86bcb6', '#f1ce63', '#fabfd2', '#d7b5a6', '#bab0ac',
)  # fmt: skip


@dataclass(frozen=True, eq=False)
class Track:
    """A row of segments.

    Attributes:
        scored: whether the scores mean anything.
        bands: (M, 2) stretches to mark as uncertain.
    """

    name: str
    segments: Segments
    scored: bool = True
    bands: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))

    def lanes(self) -> np.ndarray:
        """(N,) a lane for each segment, from 0, such that none hides another. A slight overlap takes no new lane."""
        lanes, free_from = np.zeros(len(self.segments), dtype=int), []  # type: ignore[var-annotated]
        for index in np.argsort(self.segments.spans[:, 0], kind='stable').tolist():
            start, end = self.segments.spans[index].tolist()
            margin = 0.1 * (end - start)
            lane = next((lane for lane, time in enumerate(free_from) if time <= start + margin), len(free_from))
            lanes[index], free_from[lane : lane + 1] = lane, [end - margin]
        return lanes


@dataclass(frozen=True, eq=False)
class Curves:
    """A row with a curve for each of K classes.

    Attributes:
        at: from ascending times (T,) to values (T, K) between ``low`` and one.
    """

    name: str
    labels: tuple[str, ...]
    at: Callable[[np.ndarray], np.ndarray]
    low: float = 0.0

    @classmethod
    def activation(cls, z: SnippetPredictions) -> Self:
        return cls('weak activation', z.labels, lambda times: interpolate(z.values[:, :-1], z.grid.to_snippets(times)))

    @classmethod
    def ricker(cls, fusion: RickerFusion, proposals: Segments) -> Curves:
        """Each class is scaled to its own extreme, since a label must be confident only within its class."""
        curves = {label: fusion.curve(group) for label, group in proposals[proposals.lengths > 0].by_label()}

        def at(times: np.ndarray) -> np.ndarray:
            values = np.array([curve(times) for curve in curves.values()]).reshape(-1, len(times)).T
            return values / np.abs(values).max(0).clip(1e-12)

        return cls('Ricker curve', tuple(curves), at, low=-1.0)

    @classmethod
    def signal(cls, features: np.ndarray, grid: TimeGrid) -> Self:
        """The first principal components of (T, D) features, one above the other. They belong to no class."""
        sample = np.asarray(features[:: len(features) // FITTED_ROWS + 1], dtype=np.float32)
        spread = sample.std(0) + 1e-12
        axes = np.linalg.svd((sample - sample.mean(0)) / spread, full_matrices=False).Vh[:COMPONENTS]
        values = features @ (axes / spread).T
        low, high = np.quantile(values, [0.005, 0.995], axis=0)
        values = (((values - low) / (high - low + 1e-12)).clip(0, 1) + np.arange(len(axes))[::-1]) / len(axes)
        return cls('features', ('',) * len(axes), lambda times: interpolate(values, grid.to_snippets(times)))

    def packed(self, duration: float, count: int) -> dict[str, Any]:
        """For a page: each sample as a byte, of which 127 is the middle."""
        values = (254 * self.sampled(duration, count)).round().astype(np.uint8)
        return dict(name=self.name, low=self.low, values=b64encode(values.tobytes()).decode())

    def sampled(self, duration: float, count: int) -> np.ndarray:
        """(K, count) the values at even steps from zero to ``duration``, as shares of the row's height."""
        return ((self.at(np.linspace(0, duration, count)).T - self.low) / (1 - self.low)).clip(0, 1)


@dataclass(frozen=True, eq=False)
class Timeline:
    """One video's rows, from the top.

    Attributes:
        file: the video itself, to play.
        mistakes: how many the final model makes here, where that is known.
    """

    name: str
    duration: float
    rows: list[Track | Curves]
    split: str | None = None
    tags: tuple[str, ...] = ()
    file: Path | None = None
    mistakes: int | None = None

    @property
    def labels(self) -> set[str]:
        drawn = (row.segments.labels.tolist() if isinstance(row, Track) else row.labels for row in self.rows)
        return set(self.tags).union(*drawn)
