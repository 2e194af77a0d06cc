"""A feature pyramid laid out as one sequence, so that a head takes all levels in one call."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor


class Pyramid(NamedTuple):
    """The levels end to end, finest first. A masked gap follows each, which keeps convolutions from crossing over.

    Anchors are numbered through the whole batch: ``video * A + position``.

    Attributes:
        features: (B, A, C), zero where masked.
        mask: (B, A, 1).
        sizes: each level's length, without its gap.
    """

    features: Tensor
    mask: Tensor
    sizes: tuple[int, ...]

    @classmethod
    def of(cls, levels: Sequence[tuple[Tensor, Tensor]]) -> Self:
        features, mask = (torch.cat([F.pad(x, (0, 0, 0, 1)) for x in part], 1) for part in zip(*levels, strict=True))
        return cls(features * mask, mask, tuple(x.shape[1] for x, _ in levels))

    def locate(self, anchors: Tensor) -> tuple[Tensor, Tensor]:
        """The level of each anchor, and its step within that level."""
        steps, levels = anchors % self.mask.shape[1], torch.zeros_like(anchors)
        for level, size in enumerate(self.sizes[:-1]):
            further = (levels == level) & (steps > size)
            steps, levels = torch.where(further, steps - (size + 1), steps), levels + further
        return levels, steps


def decode(levels: Tensor, steps: Tensor, offsets: Tensor) -> Tensor:
    """The supplement's equations 2 and 3: offsets (P, 2), in strides of their level, to spans (P, 2) in snippets."""
    return torch.stack([steps - offsets[:, 0], steps + offsets[:, 1]], 1) * (2**levels)[:, None]


@dataclass(frozen=True)
class Anchors:
    """Where one row of a pyramid lies in time, for building targets on the host.

    Attributes:
        starts: (L,) the position of each level's first anchor.
        times: (A,) each anchor's position in snippets.
    """

    starts: np.ndarray
    times: np.ndarray

    @classmethod
    def of(cls, sizes: Sequence[int]) -> Self:
        times = [np.arange(size + 1) << level for level, size in enumerate(sizes)]
        return cls(np.cumsum([0, *map(len, times[:-1])]), np.concatenate(times))
