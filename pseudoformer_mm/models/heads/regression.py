"""Heads that give the distances (P, 2) from P anchors to their action's start and end, in strides of their level."""

import torch
from mmaction.registry import MODELS
from torch import Tensor, nn

from ..pyramid import Pyramid
from .classification import PRIOR_LOGIT
from .tower import Tower


@MODELS.register_module()
class RegressionHead(nn.Module):
    """A start and an end offset for each anchor, whatever its class."""

    per_class = False

    def __init__(
        self,
        in_channels: int,
        num_classes: int,
        num_levels: int,
        channels: int | None = None,
        num_layers: int = 3,
        out_channels: int = 2,
    ) -> None:
        super().__init__()
        self.tower = Tower(in_channels, channels, out_channels, [3] * num_layers)
        self.level_scales = nn.Parameter(torch.ones(num_levels))

    def forward(self, pyramid: Pyramid, anchors: Tensor, labels: Tensor) -> Tensor:
        levels = pyramid.locate(anchors)[0].to(self.level_scales.device, non_blocking=True)
        return (self.tower.at(pyramid, anchors) * self.level_scales.index_select(0, levels)[:, None]).relu()


@MODELS.register_module()
class TridentHead(RegressionHead):
    """TriDet's head. An offset is an expectation over ``num_bins + 1`` steps.

    Each step's logit is the anchor's own vote for it, plus how much the anchor at that step looks like a start (or an
    end) of the class.
    """

    per_class = True

    def __init__(
        self,
        in_channels: int,
        num_classes: int,
        num_levels: int,
        channels: int | None = None,
        num_layers: int = 3,
        num_bins: int = 16,
    ) -> None:
        super().__init__(in_channels, num_classes, num_levels, channels, num_layers, 2 * (num_bins + 1))
        self.start, self.end = (Tower(in_channels, channels, num_classes, [3] * num_layers, PRIOR_LOGIT) for _ in 'se')

    def forward(self, pyramid: Pyramid, anchors: Tensor, labels: Tensor) -> Tensor:
        left, right = super().forward(pyramid, anchors, labels).chunk(2, dim=1)
        steps = torch.arange(left.shape[1], device=anchors.device)
        frozen = pyramid._replace(features=pyramid.features.detach())
        starts = self._boundary(self.start, frozen, anchors[:, None] - steps, labels) + left.flip(1)
        ends = self._boundary(self.end, frozen, anchors[:, None] + steps, labels) + right
        return (torch.stack([starts, ends], 1).softmax(2) * steps.to(left.device, non_blocking=True)).sum(2)

    @staticmethod
    def _boundary(tower: Tower, pyramid: Pyramid, neighbours: Tensor, labels: Tensor) -> Tensor:
        """The logits at ``neighbours`` (P, bins + 1), which run outwards; zero from the video's edge on."""
        real = pyramid.mask.flatten()
        neighbours = neighbours % real.shape[0]
        inside = (~real[neighbours.to(real.device, non_blocking=True)]).cumsum(1) == 0
        return tower.at(pyramid, neighbours, labels[:, None]) * inside
