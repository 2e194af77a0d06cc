"""The full branch's losses. Each gives one value for each element; the detector weights and sums them."""

import torch
import torch.nn.functional as F
from mmaction.registry import MODELS
from torch import Tensor, nn

EPS = 1e-8


def offset_iou(a: Tensor, b: Tensor) -> Tensor:
    """The IoU (P,) of spans given as distances (P, 2) from one anchor."""
    return torch.minimum(a, b).sum(1) / torch.maximum(a, b).sum(1).clamp(min=EPS)


@MODELS.register_module()
class SigmoidFocalLoss(nn.Module):
    """``L_cls``, on logits and 0/1 targets (..., num_classes)."""

    def __init__(self, alpha: float = 0.25, gamma: float = 2.0, label_smoothing: float = 0.0) -> None:
        super().__init__()
        self.alpha, self.gamma, self.label_smoothing = alpha, gamma, label_smoothing

    def forward(self, logits: Tensor, targets: Tensor) -> Tensor:
        targets = targets * (1 - self.label_smoothing) + self.label_smoothing / (logits.shape[-1] + 1)
        missed = torch.addcmul(targets, logits.sigmoid(), 1 - 2 * targets)
        balance = (1 - self.alpha) + (2 * self.alpha - 1) * targets
        return F.binary_cross_entropy_with_logits(logits, targets, balance, reduction='none') * missed**self.gamma


@MODELS.register_module()
class TemporalDIoULoss(nn.Module):
    """``L_reg``, on offsets (P, 2): 1 - IoU, plus the square of the centres' distance over the joint length."""

    def __init__(self, loss_weight: float = 1.0) -> None:
        super().__init__()
        self.loss_weight = loss_weight

    def forward(self, offsets: Tensor, targets: Tensor) -> Tensor:
        shift = (offsets - targets).diff(dim=1)[:, 0] / 2
        extent = torch.maximum(offsets, targets).sum(1).clamp(min=EPS)
        return self.loss_weight * (1 - offset_iou(offsets, targets) + (shift / extent) ** 2)
