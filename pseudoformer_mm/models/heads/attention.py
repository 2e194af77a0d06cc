"""The attention head, through which the weak branch's snippet predictions shape the encoder."""

from collections.abc import Sequence

import numpy as np
import torch
from mmaction.registry import MODELS
from torch import Tensor, nn

from ..pyramid import Pyramid
from .tower import Tower


@MODELS.register_module()
class AttentionHead(nn.Module):
    """One convolution and three MLP layers on the finest level, with a softmax over the classes and background.

    Args:
        threshold: the paper's τ. Only snippets whose weak attention passes it are taught.
        sure_background: also teach snippets whose weak background probability passes τ.
    """

    def __init__(
        self,
        in_channels: int,
        num_classes: int,
        channels: int | None = None,
        threshold: float = 0.8,
        sure_background: bool = False,
        loss_weight: float = 0.2,
    ) -> None:
        super().__init__()
        self.threshold, self.sure_background, self.loss_weight = threshold, sure_background, loss_weight
        self.tower = Tower(in_channels, channels, num_classes + 1, [3, 1, 1, 1])

    def forward(self, pyramid: Pyramid, anchors: Tensor) -> Tensor:
        """The log of equation 1, (P, num_classes + 1), at some anchors of the finest level."""
        return self.tower.at(pyramid, anchors).log_softmax(1)

    def loss(self, pyramid: Pyramid, targets: Sequence[np.ndarray]) -> Tensor:
        """``L_att``: the mean cross-entropy against each video's Z (T, num_classes + 1), over the sure snippets."""
        anchors = np.concatenate([video * pyramid.mask.shape[1] + np.arange(len(z)) for video, z in enumerate(targets)])
        z = np.concatenate(targets)
        sure = (1 - z[:, -1] > self.threshold) | (self.sure_background & (z[:, -1] > self.threshold))
        predicted = self(pyramid, torch.from_numpy(anchors[sure]))
        total = -(torch.from_numpy(z[sure]).to(predicted.device, non_blocking=True) * predicted).sum()
        return self.loss_weight * total / max(len(predicted), 1)
