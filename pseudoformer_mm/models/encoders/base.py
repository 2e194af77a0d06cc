"""What all encoders share: an embedding, stem blocks, then blocks that halve the length."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from ..layers import ConvNormReLU


def position_encoding(mask: Tensor, channels: int, longest: int) -> Tensor:
    """Sinusoids (B, T, channels). A video longer than ``longest`` is squeezed into the range seen in training."""
    squeeze = (longest / mask.sum(1, keepdim=True)).clamp(max=1)
    positions = (torch.arange(mask.shape[1], device=mask.device)[:, None] + 0.5) * squeeze - 0.5
    angles = positions * 1e-4 ** (torch.arange(0, channels, 2, device=mask.device) / channels)
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(-2) * mask / channels**0.5


class PyramidEncoder(nn.Module):
    """Features (B, T, in_channels) and their mask to ``num_levels`` pairs (features, mask), halving in length.

    Args:
        block: builds a block from the pyramid level that it outputs; level 0 is the stem. A block maps
            ``(features, mask)`` to the same, halves the length at every level but 0, and leaves zeros at padding.
        position_range: adds absolute position encoding for this many snippets; None adds none.
    """

    def __init__(
        self,
        block: Callable[[int], nn.Module],
        in_channels: int,
        channels: int = 512,
        num_levels: int = 6,
        embed_layers: int = 2,
        stem_blocks: int = 2,
        position_range: int | None = None,
    ) -> None:
        super().__init__()
        self.channels, self.num_levels, self.position_range = channels, num_levels, position_range
        self.embed = nn.ModuleList(ConvNormReLU(channels if i else in_channels, channels) for i in range(embed_layers))
        self.stem = nn.ModuleList(block(0) for _ in range(stem_blocks))
        self.branch = nn.ModuleList(block(level) for level in range(1, num_levels))
        self.norms = nn.ModuleList(nn.LayerNorm(channels) for _ in range(num_levels))

    def forward(self, x: Tensor, mask: Tensor) -> list[tuple[Tensor, Tensor]]:
        for layer in self.embed:
            x = layer(x, mask)
        if self.position_range:
            x = x + position_encoding(mask, self.channels, self.position_range).to(x.dtype)
        for block in self.stem:
            x, mask = block(x, mask)
        levels = [(x, mask)]
        for block in self.branch:
            levels.append(block(*levels[-1]))
        return [(norm(x), mask) for norm, (x, mask) in zip(self.norms, levels, strict=True)]
