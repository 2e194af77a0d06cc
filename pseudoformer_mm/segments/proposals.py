"""From a weak branch's curves to scored proposals."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..errors import UserError
from .segments import Segments

WIDEST = 32  # The widest smoothing, in snippets, which keeps its cost linear in the video's length.
MIN_LENGTH = 1e-6  # In snippets. It bounds the divisor of a mean over an empty run or flank.


@dataclass
class MultiThresholdProposals:
    """Cuts curves at many thresholds, and scores each run by how far it stands out from its flanks.

    Attributes:
        low, high, count: the thresholds, evenly spaced.
        flank, min_flank: the length of each flank, as a share of the run's, and its minimum in snippets.
        video_weight: how much of the class's video-level score is added.
        interpolate: a run ends where the linearly interpolated curve crosses the threshold, not at a snippet's edge.
        margin: snippets added to a run after it is scored: one number for both ends, or (start, end). Attention peaks
            inside an action, so runs tend to be shorter than actions.
    """

    low: float = 0.1
    high: float = 0.9
    count: int = 20
    flank: float = 0.25
    video_weight: float = 0.2
    _: KW_ONLY
    interpolate: bool = False
    min_flank: float = 1.0
    margin: float | Sequence[float] = 0.0

    def __post_init__(self) -> None:
        margins = self.margin if isinstance(self.margin, list | tuple) else [self.margin] * 2
        if len(margins) != 2 or not all(isinstance(value, int | float) and np.isfinite(value) for value in margins):
            raise UserError(
                f'margin must be a number of snippets, or two for the start and the end, got {self.margin!r}.'
            )

    def __call__(self, curves: np.ndarray, evidence: np.ndarray, video_scores: np.ndarray) -> Segments:
        """Proposals in snippets, labelled by column.

        Args:
            curves: (T, K) what is cut, in [0, 1].
            evidence: (T, K) what is averaged for the score.
            video_scores: (K,).
        """
        thresholds = np.linspace(self.low, self.high, self.count)
        labels, levels, edges = np.diff(curves.T[:, None] > thresholds[:, None], prepend=False, append=False).nonzero()
        if self.interpolate:
            edges = interpolate_crossings(curves, labels, edges, thresholds[levels])
        labels, starts, ends = labels[::2], edges[::2], edges[1::2]

        flanks = np.maximum(self.flank * (ends - starts), self.min_flank)
        before, after = (starts - flanks).clip(0), (ends + flanks).clip(max=len(curves))
        if not self.interpolate:
            before, after = np.floor(before), np.floor(after)
        before_sum, start_sum, end_sum, after_sum = integrate_columns(evidence, labels, [before, starts, ends, after])
        inner = end_sum - start_sum
        outer = after_sum - before_sum - inner
        flank_length = (starts - before) + (after - ends)
        contrast = inner / np.maximum(ends - starts, MIN_LENGTH) - outer / np.maximum(flank_length, MIN_LENGTH)
        scores = contrast + self.video_weight * video_scores[labels]
        spans = np.stack([starts, ends], axis=1) - 0.5 + np.multiply(self.margin, (-1, 1))
        return Segments.of(spans, labels, scores)


def interpolate_crossings(
    curves: np.ndarray, columns: np.ndarray, edges: np.ndarray, thresholds: np.ndarray
) -> np.ndarray:
    """Move each edge (N,) to where its column of ``curves`` (T, K), interpolated linearly, crosses its threshold.

    Edge i lies between the snippets i - 1 and i. The edges 0 and T do not move.
    """
    crossings = edges.astype(np.float64)
    interior = (edges > 0) & (edges < len(curves))
    left, right = (curves[edges[interior] + step, columns[interior]].astype(np.float64) for step in (-1, 0))
    crossings[interior] += (thresholds[interior] - left) / (right - left) - 0.5
    return crossings


def integrate_columns(values: np.ndarray, columns: np.ndarray, edges: ArrayLike) -> np.ndarray:
    """The sum of each of ``columns`` (N,) of ``values`` (T, K) from edge 0 to the fractional ``edges`` (..., N)."""
    totals = np.pad(values.cumsum(0, dtype=np.float64), ((1, 0), (0, 0)))
    rows = np.asarray(edges).astype(int)
    return totals[rows, columns] + (edges - rows) * values[rows.clip(max=len(values) - 1), columns]


@dataclass
class RelativeProposals(MultiThresholdProposals):
    """For evidence that is log-odds. It cuts each class's curve relative to that curve's own range in the video.

    So a faint action is still found, and an action stands out even where the scenery alone suggests its class.

    Attributes:
        smoothing: the spread of a Gaussian over time, in snippets.
        run_smoothing: the spread grows to this share of the class's longest run, so that noise splits no long action.
        background: the quantile of a curve that is taken for its background's level.
    """

    count: int = 9
    video_weight: float = 0.0
    smoothing: float = 2.0
    run_smoothing: float = 0.0
    background: float = 0.1

    def __call__(self, curves: np.ndarray, evidence: np.ndarray, video_scores: np.ndarray) -> Segments:
        from scipy.special import expit

        odds = evidence.astype(np.float64)
        level = ((odds.max(0) + np.quantile(odds, self.background, axis=0)) / 2).clip(0)
        curves = expit(odds - level)
        for curve in curves.T:
            curve[:] = smooth(curve, max(self.smoothing, min(self.run_smoothing * longest_run(curve), WIDEST)))
        raised = curves - curves.min(0)
        # A flat curve, as in a clip that is all action, has no background to stand out from.
        raised = np.where(raised.max(0) > 1e-6 * curves.max(0), raised, curves)
        return super().__call__(raised / raised.max(0), raised, video_scores)


def smooth(curve: np.ndarray, spread: float) -> np.ndarray:
    from scipy.ndimage import gaussian_filter1d

    return gaussian_filter1d(curve, spread, mode='nearest')


def longest_run(curve: np.ndarray) -> int:
    """The most snippets in a row in the upper half of the curve's range, passing over brief dips."""
    curve = smooth(curve, 2)
    edges = np.diff(curve > (curve.max() + curve.min()) / 2, prepend=False, append=False).nonzero()[0]
    return (edges[1::2] - edges[::2]).max(initial=0)
