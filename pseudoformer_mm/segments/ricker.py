"""RickerFusion: all proposals of a class vote, in one shared space, on where its actions lie."""

from dataclasses import dataclass

import numpy as np

from .compiled import compiled
from .segments import Segments, ranges

REACH = 8  # In half-widths from its centre; further out a wavelet is below 1e-12 of its peak.
SAMPLED = 4  # In half-widths. A narrow wavelet's negative lobes, deepest at 1.73, can split a wide label.
SAMPLES = 8  # The fewest samples to a half-width.
ROOT_STEPS = 5
RESOLUTION = 1e-10  # As a share of the latest time. A shorter proposal is rounding noise, too narrow to sample.
QUADRATURE = np.linspace(-0.8, 0.8, 5)


def ricker_sum(times: np.ndarray, centres: np.ndarray, widths: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """Wavelets without their constant factor, which moves no zero crossing. Each visits only the times in its reach."""
    total = np.zeros(len(times))
    for i, centre in enumerate(centres):
        reach = REACH * widths[i]
        for sample in range(np.searchsorted(times, centre - reach), np.searchsorted(times, centre + reach)):
            u = (times[sample] - centre) / widths[i]
            total[sample] += heights[i] * ((1 - u * u) * np.exp(-0.5 * u * u))
    return total


@dataclass(frozen=True)
class RickerCurve:
    """A sum of wavelets, each given by its centre, half-width and height (N,)."""

    centres: np.ndarray
    widths: np.ndarray
    heights: np.ndarray

    def __call__(self, times: np.ndarray) -> np.ndarray:
        """The sum at ascending ``times``."""
        return compiled(ricker_sum)(times, self.centres, self.widths, self.heights)

    def sample_times(self) -> np.ndarray:
        """Ascending times that cover every wavelet's three lobes, at a spacing that suits its width.

        The spacings are powers of two of one unit, so wavelets that overlap share most of their samples.
        """
        origin, unit = (self.centres - self.widths).min(), self.widths.min() / SAMPLES
        spacing = 2 ** np.floor(np.log2(self.widths / self.widths.min()) + 1e-9)
        first = np.floor((self.centres - SAMPLED * self.widths - origin) / unit / spacing)
        wavelet, step = ranges((2 * SAMPLED * self.widths / unit / spacing + 1e-9).astype(int) + 2)
        times = origin + unit * np.unique((first[wavelet] + step) * spacing[wavelet])
        # Beyond the outermost proposals the sum is negative, so two samples there are enough.
        start, end = times.searchsorted([origin, (self.centres + self.widths).max()])
        return times[start - 2 : end + 2]

    def positive_spans(self) -> np.ndarray:
        """(M, 2) the stretches above zero, in order."""
        times = self.sample_times()
        floor = 1e-11 * self.heights.max()  # Rounding noise must not join two stretches that only touch.
        values = self(times) - floor
        crossings = np.diff(values > 0).nonzero()[0]
        (a, at_a), (b, at_b) = ((times[i], values[i]) for i in (crossings, crossings + 1))
        for _ in range(ROOT_STEPS):  # Regula falsi, on all crossings at once.
            roots = (a + (b - a) * at_a / (at_a - at_b)).clip(a, b)
            at_roots = self(roots) - floor
            left = (at_roots > 0) == (at_a > 0)
            a, at_a = np.where(left, roots, a), np.where(left, at_roots, at_a)
            b, at_b = np.where(left, b, roots), np.where(left, at_b, at_roots)
        return roots.reshape(-1, 2)


UNIT = RickerCurve(np.zeros(1), np.ones(1), np.ones(1))


@dataclass
class RickerFusion:
    """Each proposal adds a Ricker wavelet, positive inside it and negative beside it; what stays above zero is a label.

    A label's score is the curve's mean over it, scaled so that a lone proposal keeps its score. Proposals that agree
    add up, so scores can pass one. Proposals whose score is not positive have no vote.

    Attributes:
        power: a wavelet's height is ``score / half-width ** power``. The textbook's 0.5 favours short proposals.
    """

    power: float = 0.0

    def __call__(self, proposals: Segments) -> Segments:
        sliver = RESOLUTION * np.abs(proposals.spans).max(initial=RESOLUTION)
        voters = proposals[(proposals.scores > 0) & (proposals.lengths > sliver)].ranked()
        return Segments.join(self._fuse(label, group) for label, group in voters.by_label()).ranked()

    def curve(self, proposals: Segments) -> RickerCurve:
        widths = proposals.lengths / 2
        return RickerCurve(proposals.spans.mean(1), widths, proposals.scores.clip(0) / widths**self.power)

    def _fuse(self, label: object, proposals: Segments) -> Segments:
        curve = self.curve(proposals)
        spans = curve.positive_spans()
        widths = (spans[:, 1] - spans[:, 0]) / 2
        inside = spans.mean(1, keepdims=True) + widths[:, None] * QUADRATURE
        heights = curve(inside.ravel()).reshape(inside.shape).sum(1) / UNIT(QUADRATURE).sum()
        labels = Segments(spans, np.full(len(spans), label), heights * widths**self.power)
        return labels[(widths > 0) & (heights > 0)]
