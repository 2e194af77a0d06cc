"""The weak branch's snippet predictions, the paper's Z."""

from dataclasses import dataclass

import numpy as np

from .time_grid import TimeGrid


@dataclass(frozen=True, eq=False)
class SnippetPredictions:
    """Z for one video. Only the tagged classes have a column, since all others are zero.

    Attributes:
        grid: where the rows lie in time.
        labels: the K tagged classes.
        values: (T, K + 1) rows that sum to one. The last column is background, ``1 - attention``.
    """

    grid: TimeGrid
    labels: tuple[str, ...]
    values: np.ndarray

    @property
    def attention(self) -> np.ndarray:
        return 1 - self.values[:, -1]

    def on(self, grid: TimeGrid, length: int) -> SnippetPredictions:
        """The same predictions, interpolated at ``length`` snippets of another grid."""
        positions = self.grid.to_snippets(grid.to_seconds(np.arange(length)))
        return SnippetPredictions(grid, self.labels, interpolate(self.values, positions))


def interpolate(rows: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """(T, D) rows at fractional positions (N,), linearly; the first and the last row extend outwards."""
    positions = positions.clip(0, len(rows) - 1)
    before = positions.astype(int)
    share = (positions - before).astype(np.float32)[:, None]
    return rows[before] * (1 - share) + rows[np.minimum(before + 1, len(rows) - 1)] * share
