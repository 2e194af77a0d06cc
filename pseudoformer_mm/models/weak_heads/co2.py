"""CO2-Net: each stream is gated by its consensus with the other, and their attentions teach each other."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from mmaction.registry import MODELS
from torch import Tensor, nn

from ...errors import UserError
from ..layers import Conv, Dropout, in_float32, masked_mean
from .base import Activations, WeakHead
from .mil import guide_error, mil_activations, mil_loss, suppressed, topk_mean

MARGIN = 0.5


class Outputs(NamedTuple):
    """What the network gives. All but the features are float32.

    Attributes:
        features: (B, T, channels) the fused streams.
        logits: (B, T, C + 1), the last for background.
        attentions: (B, T, streams) each stream's own.
    """

    features: Tensor
    logits: Tensor
    attentions: Tensor

    @property
    def attention(self) -> Tensor:
        return self.attentions.mean(2, keepdim=True)

    def guide_errors(self) -> Tensor:
        """(B, T, 1) the mean of the guide error over the streams' attentions and their mean."""
        return guide_error(self.logits, torch.cat([self.attention, self.attentions], 2)).mean(2, keepdim=True)


def activate(x: Tensor) -> Tensor:
    return F.leaky_relu(x, 0.2)


def moving_average(x: Tensor, mask: Tensor, window: int) -> Tensor:
    """Along time, with zeros beyond a video's ends."""
    return F.avg_pool1d((x * mask).transpose(1, 2), window, 1, window // 2).transpose(1, 2) if window > 1 else x


def coactivity_loss(features: Tensor, logits: Tensor, mask: Tensor, tags: Tensor) -> Tensor:
    """Videos 2i and 2i + 1 are a pair. For each class that both have, one's attended features should be nearer to the
    other's attended features than to its unattended ones, by ``MARGIN`` in cosine. Zero if no pair shares a class.

    Args:
        features: (2N, T, D).
        logits: (2N, T, C), whose softmax over time attends.
        tags: (2N, C).
    """
    weights = torch.where(mask, logits, -torch.inf).softmax(1)
    with torch.autocast(features.device.type, enabled=False):
        pooled = torch.cat([weights, (1 - weights) * mask], 2).transpose(1, 2) @ features.float()
    attended, unattended = F.normalize(pooled, dim=2).unflatten(0, (-1, 2)).chunk(2, dim=2)
    violations = ((attended * (unattended - attended).flip(1)).sum(3) + MARGIN).relu().mean(1)
    shared = tags[::2] * tags[1::2]
    return (violations * shared).sum() / shared.sum().clamp(min=1)


class ConsensusGate(nn.Module):
    """Gates a stream's channels by its own mean over time and the other stream's local features, then attends."""

    def __init__(self, channels: int, other_channels: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.context, self.local = Conv(channels, channels), Conv(other_channels, channels, 3)
        self.first, self.second, self.out = Conv(channels, hidden, 3), Conv(hidden, hidden, 3), Conv(hidden, 1)
        self.dropout = Dropout(dropout)

    def forward(self, x: Tensor, other: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """The gated stream, and its attention (B, T, 1)."""
        context = self.dropout(activate(self.context(masked_mean(x, mask))))
        gate = (self.dropout(activate(self.local(other))) * context).sigmoid_()
        gated = gate * x.to(gate.dtype)
        hidden = activate(self.second(self.dropout(activate(self.first(gated))) * mask))
        return gated, self.dropout(in_float32(self.out, hidden)).sigmoid()


@MODELS.register_module()
class CO2Head(WeakHead):
    """The defaults are CO2-Net's for THUMOS14.

    Args:
        streams: the widths of the two streams, such as RGB and flow, in the order that the features hold them.
            By default the features are one stream, which gates itself.
        channels, gate_channels: the widths of the classifier and of each stream's attention.
        dropout, gate_dropout: the rates in the same two.
        smoothing: logits and attentions are averaged over this odd number of snippets.
        topk_ratio, score_ratio: a video's score pools its best ``length // ratio`` snippets, in the loss and in tests.
        pairs: how many pairs of videos lead a batch, as ``PairedClassBatchSampler`` draws them.
        projection_channels: ours. A linear layer first reduces each stream to this width, which makes the gates cheap.
    """

    def __init__(
        self,
        in_channels: int,
        num_classes: int,
        streams: Sequence[int] | None = None,
        channels: int = 2048,
        gate_channels: int = 512,
        dropout: float = 0.7,
        gate_dropout: float = 0.5,
        smoothing: int = 1,
        topk_ratio: float = 7,
        score_ratio: float = 10,
        pairs: int = 3,
        coactivity_weight: float = 1.0,
        mutual_weight: float = 1.0,
        sparsity_weight: float = 0.8,
        guide_weight: float = 0.8,
        projection_channels: int | None = None,
    ) -> None:
        super().__init__()
        self.streams = widths = list(streams or [in_channels])
        if len(widths) > 2 or min(widths) < 1 or sum(widths) != in_channels:
            raise UserError(
                f"The weak head's streams are {widths}, but the features have {in_channels} channels. "
                'Give two widths with that sum, or None for one stream.'
            )
        if smoothing < 1 or smoothing % 2 == 0:
            raise UserError(f"The weak head's smoothing is {smoothing}; use a positive odd number.")
        self.smoothing, self.topk_ratio, self.score_ratio, self.pairs = smoothing, topk_ratio, score_ratio, pairs
        self.coactivity_weight, self.mutual_weight = coactivity_weight, mutual_weight
        self.sparsity_weight, self.guide_weight = sparsity_weight, guide_weight

        self.projections = None
        if projection_channels:
            self.projections = nn.ModuleList(nn.Linear(width, projection_channels) for width in widths)
            widths = [projection_channels] * len(widths)
        gates = [ConsensusGate(*pair, gate_channels, gate_dropout) for pair in zip(widths, widths[::-1], strict=True)]
        self.gates = nn.ModuleList(gates)
        self.fusion, self.hidden = Conv(sum(widths), channels), Conv(channels, channels, 3)
        self.out = Conv(channels, num_classes + 1)
        self.dropout = Dropout(dropout)
        for layer in self.modules():
            if isinstance(layer, Conv):
                nn.init.kaiming_uniform_(layer.weight)
        for gate in gates:  # The authors' layer has three taps, of which only one meets data. Start as theirs does.
            gate.context.weight.data /= 3**0.5

    def forward(self, x: Tensor, mask: Tensor) -> Outputs:
        streams = x.split(self.streams, 2)
        if self.projections:
            streams = [project(stream) * mask for project, stream in zip(self.projections, streams, strict=True)]
        streams = [stream.contiguous() for stream in streams]
        results = (gate(*pair, mask) for gate, *pair in zip(self.gates, streams, streams[::-1], strict=True))
        gated, attentions = (torch.cat(parts, 2) for parts in zip(*results, strict=True))
        features = self.dropout(activate(self.fusion(gated)))
        logits = in_float32(self.out, self.dropout(activate(self.hidden(self.dropout(features) * mask))))
        return Outputs(features, *(moving_average(curves, mask, self.smoothing) for curves in (logits, attentions)))

    def loss(self, x: Tensor, mask: Tensor, tags: Tensor, progress: float) -> dict[str, Tensor]:
        return self.terms(self(x, mask), mask, tags, progress)

    def terms(self, outputs: Outputs, mask: Tensor, tags: Tensor, progress: float) -> dict[str, Tensor]:
        features, logits, attentions = outputs
        attended = suppressed(logits, outputs.attention)
        raw_scores, attended_scores = (topk_mean(z, mask, self.topk_ratio) for z in (logits, attended))
        paired = (part[: 2 * min(self.pairs, len(tags) // 2)] for part in (features, attended[..., :-1], mask, tags))
        return dict(
            loss_mil=mil_loss(raw_scores, tags, background=True) + mil_loss(attended_scores, tags, background=False),
            loss_coactivity=self.coactivity_weight * coactivity_loss(*paired),
            loss_mutual=self.mutual_weight * masked_mean((attentions - attentions.detach().flip(2)) ** 2, mask).mean(),
            loss_sparsity=self.sparsity_weight * masked_mean(attentions, mask).mean(),
            loss_guide=self.guide_weight * masked_mean(outputs.guide_errors(), mask).mean(),
        )

    def activations(self, x: Tensor, mask: Tensor) -> Activations:
        outputs = self(x, mask)
        return mil_activations(outputs.logits, outputs.attention, mask, self.score_ratio)
