"""Top-k multiple-instance learning with attention."""

import torch
import torch.nn.functional as F
from mmaction.registry import MODELS
from torch import Tensor, nn

from ..layers import Conv, Dropout, in_float32, masked_mean
from .base import Activations, WeakHead


def topk_mean(x: Tensor, mask: Tensor, ratio: float, by: Tensor | None = None) -> Tensor:
    """(B, T, C) -> (B, C): each channel's mean over a video's best ``length // ratio`` snippets, and at least one.

    ``by`` (B, T, 1) ranks the snippets for all channels; by default each channel ranks its own.
    """
    counts = (mask.sum(1, keepdim=True) // ratio).clamp(min=1)
    keys = torch.where(mask, (x if by is None else by).detach(), -torch.inf)
    best = keys.topk(max(int(x.shape[1] // ratio), 1), dim=1).indices
    chosen = torch.arange(best.shape[1], device=x.device)[:, None] < counts
    return masked_mean(x.gather(1, best.expand(-1, -1, x.shape[2])), chosen)[:, 0]


def mil_loss(video_logits: Tensor, tags: Tensor, background: bool) -> Tensor:
    """Cross-entropy of pooled logits (B, C + 1) against the tags, with ``background`` marked present or absent."""
    targets = F.pad(tags, (0, 1), value=float(background))
    return -(targets / (targets.sum(1, keepdim=True) + 1e-4) * video_logits.log_softmax(1)).sum(1).mean()


def suppressed(logits: Tensor, attention: Tensor) -> Tensor:
    """The logits, drawn towards each snippet's lowest where attention is low."""
    lowest = logits.amin(2, keepdim=True)
    return torch.addcmul(lowest, attention, logits - lowest)


def guide_error(logits: Tensor, attention: Tensor) -> Tensor:
    """(B, T, 1) how far the attention is from one less the background's probability."""
    return (1 - attention - logits.softmax(2)[..., -1:]).abs()


def mil_activations(logits: Tensor, attention: Tensor, mask: Tensor, ratio: float) -> Activations:
    """From logits (B, T, C + 1), whose last class is background."""
    evidence = logits * attention
    video_scores = topk_mean(evidence, mask, ratio).softmax(1)
    return Activations(logits[..., :-1], attention, evidence[..., :-1], video_scores[:, :-1])


@MODELS.register_module()
class MILHead(WeakHead):
    """Two convolutions, then class logits and an attention.

    Args:
        topk_ratio: a video's score pools its best ``length // topk_ratio`` snippets.
    """

    def __init__(
        self,
        in_channels: int,
        num_classes: int,
        channels: int = 96,
        dropout: float = 0.3,
        topk_ratio: float = 7,
        sparsity_weight: float = 0.8,
        guide_weight: float = 0.8,
    ) -> None:
        super().__init__()
        self.topk_ratio, self.sparsity_weight, self.guide_weight = topk_ratio, sparsity_weight, guide_weight
        self.convs = nn.ModuleList([Conv(in_channels, channels, 3), Conv(channels, channels, 3)])
        self.dropout = Dropout(dropout)
        self.out = Conv(channels, num_classes + 2)

    def forward(self, x: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """Logits (B, T, C + 1), the last for background, and attention (B, T, 1)."""
        for conv in self.convs:
            x = self.dropout((conv(x) * mask).relu_())
        outputs = in_float32(self.out, x)
        return outputs[..., :-1], outputs[..., -1:].sigmoid()

    def loss(self, x: Tensor, mask: Tensor, tags: Tensor, progress: float) -> dict[str, Tensor]:
        logits, attention = self(x, mask)
        raw, attended = (topk_mean(z, mask, self.topk_ratio) for z in (logits, suppressed(logits, attention)))
        return dict(
            loss_mil=mil_loss(raw, tags, background=True) + mil_loss(attended, tags, background=False),
            loss_sparsity=self.sparsity_weight * masked_mean(attention, mask).mean(),
            loss_guide=self.guide_weight * masked_mean(guide_error(logits, attention), mask).mean(),
        )

    def activations(self, x: Tensor, mask: Tensor) -> Activations:
        logits, attention = self(x, mask)
        return mil_activations(logits, attention, mask, self.topk_ratio)
