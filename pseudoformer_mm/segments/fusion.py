"""The paper's pseudo-label strategies. Each is a callable: one video's scored proposals in, segments out."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from ..errors import UserError
from .nms import SoftNMS, overlap_groups, suppress
from .ricker import RickerFusion
from .segments import Segments, intersection

type Fusion = Callable[[Segments], Segments]


@dataclass
class HardFusion:
    """Within a class, keep the best proposal, drop all that overlap it, and repeat."""

    def __call__(self, proposals: Segments) -> Segments:
        return suppress(proposals, sigma=0)


@dataclass
class BestFusion:
    """Keep only the best proposal of each class. This reading of "Hard" reproduces the supplement's Table 2."""

    def __call__(self, proposals: Segments) -> Segments:
        ranked = proposals[proposals.lengths > 0].ranked()
        return Segments.join(group[:1] for _, group in ranked.by_label()).ranked()


@dataclass
class SoftFusion:
    """Gaussian soft-NMS. Labels may overlap, so their scores should weight the loss."""

    sigma: float = 0.3

    def __call__(self, proposals: Segments) -> Segments:
        return SoftNMS(self.sigma)(proposals)


@dataclass
class TopKFusion(SoftFusion):
    """The ``k`` best of the video after soft-NMS."""

    k: int = 20

    def __call__(self, proposals: Segments) -> Segments:
        return SoftNMS(self.sigma, max_segments=self.k)(proposals)


@dataclass
class ThresholdFusion(SoftFusion):
    """Those above ``threshold`` after soft-NMS."""

    threshold: float = 0.2

    def __call__(self, proposals: Segments) -> Segments:
        return SoftNMS(self.sigma, min_score=self.threshold)(proposals)


@dataclass
class GaussFusion:
    """Average the best proposal with those that overlap it, weighted by a softmax of their scores, and repeat.

    Attributes:
        overlap: a proposal joins when more than this share of its own length lies inside the best one.
    """

    overlap: float = 0.25
    temperature: float = 0.1

    def __post_init__(self) -> None:
        if self.temperature <= 0:
            raise UserError(f'Gauss fusion needs a temperature above 0, not {self.temperature}.')

    def __call__(self, proposals: Segments) -> Segments:
        proposals = proposals[proposals.lengths > 0].ranked()
        groups = overlap_groups(proposals)
        order = np.argsort(groups, kind='stable')
        parts = np.split(order, np.diff(groups[order]).nonzero()[0] + 1)
        return Segments.join(label for part in parts for label in self._fuse(proposals[part])).ranked()

    def _fuse(self, ranked: Segments) -> Iterator[Segments]:
        while len(ranked):
            joins = intersection(ranked.spans, ranked.spans[0]) > self.overlap * ranked.lengths
            joins[0] = True
            group, ranked = ranked[joins], ranked[~joins]
            weights = np.exp((group.scores - group.scores[0]) / self.temperature)
            weights /= weights.sum()
            yield Segments.of(weights @ group.spans, group.labels[:1], [weights @ group.scores])


STRATEGIES: dict[str, type] = {
    'hard': HardFusion,
    'best': BestFusion,
    'soft': SoftFusion,
    'topk': TopKFusion,
    'threshold': ThresholdFusion,
    'gauss': GaussFusion,
    'ricker': RickerFusion,
}
