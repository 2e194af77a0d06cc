"""Finding an action where the scenery alone gives its tag away."""

import torch
from mmengine.dist import all_reduce
from torch import Tensor, nn

from ..layers import masked_mean

EVERYWHERE = 0.9  # A class that claims this share of a video is taken to have claimed its scenery.
GAIN = 8.0  # The log-odds between a class's usual background and its usual action.


class SceneryContrast(nn.Module):
    """A pool gives away diving throughout a video, so a network's log-odds are high everywhere, and only roughly
    highest at the dives. This measures how the features at those peaks differ from the rest of their own videos, over
    all videos of the class, and scores each snippet along that direction.

    Features are (B, T, width), log-odds (B, T, C) and masks (B, T, 1).
    """

    moments: Tensor

    def __init__(self, width: int, num_classes: int) -> None:
        super().__init__()
        # The sums of a regression of the features on the peaks: their products, then the peaks' squares.
        self.register_buffer('moments', torch.zeros(width + 1, num_classes))

    def observe(self, x: Tensor, odds: Tensor, mask: Tensor, tags: Tensor) -> None:
        highest = torch.where(mask, odds, -torch.inf).amax(1, keepdim=True)
        peaks = (odds - (highest + masked_mean(odds, mask)) / 2).sigmoid()
        peaks = (peaks - masked_mean(peaks, mask)) * mask * tags[:, None]
        moments = torch.cat([x.flatten(0, 1).T @ peaks.flatten(0, 1), peaks.square().sum((0, 1))[None]])
        all_reduce(moments)
        self.moments += moments

    def forward(self, x: Tensor, odds: Tensor, mask: Tensor) -> Tensor:
        """The log-odds, replaced for each class that claims nearly all of a video."""
        products, squares = self.moments[:-1], self.moments[-1]
        along = (x - masked_mean(x, mask)) @ (products * squares / products.square().sum(0).clamp(min=1e-12))
        everywhere = masked_mean((odds > 0).float(), mask) >= EVERYWHERE
        return torch.where(everywhere, masked_mean(odds, mask) + GAIN * along, odds)
