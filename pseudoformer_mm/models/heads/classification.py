"""The classification head."""

import math

from mmaction.registry import MODELS
from torch import Tensor, nn

from ..pyramid import Pyramid
from .tower import Tower

# Outputs start at a probability of 0.01, so that the many negatives do not swamp the first steps.
PRIOR_LOGIT = math.log(0.01 / 0.99)


@MODELS.register_module()
class ClassificationHead(nn.Module):
    """Independent logits (B, A, num_classes) for every anchor."""

    def __init__(self, in_channels: int, num_classes: int, channels: int | None = None, num_layers: int = 3) -> None:
        super().__init__()
        self.tower = Tower(in_channels, channels, num_classes, [3] * num_layers, PRIOR_LOGIT)

    def forward(self, pyramid: Pyramid) -> Tensor:
        return self.tower(pyramid.features, pyramid.mask)
