"""DELU: CO2-Net with two more losses, which read its logits as the evidence of a Dirichlet distribution."""

from typing import Any

import torch
from mmaction.registry import MODELS
from torch import Tensor

from ...errors import UserError
from ..layers import masked_mean
from .co2 import CO2Head, Outputs
from .mil import suppressed, topk_mean


def concentrations(logits: Tensor) -> Tensor:
    return logits.clamp(-10, 10).exp() + 1


def evidential_log_loss(logits: Tensor, tags: Tensor) -> Tensor:
    """(B, C) -> (B,). A video's weaker tags weigh more, an uncertain video less, and one with no tags nothing."""
    alpha = concentrations(logits)
    strength = alpha.sum(1, keepdim=True)
    certainty = 1 - alpha.shape[1] / strength.detach()
    shares = tags / alpha
    shares = shares / shares.sum(1, keepdim=True).clamp(min=1e-12)
    return (certainty * tags.sum(1, keepdim=True) * shares * (strength / alpha).log()).sum(1)


def evidential_squared_loss(logits: Tensor, tags: Tensor) -> Tensor:
    """(B, C) -> (B,) the squared distance of the expected class probabilities from the tags."""
    alpha = logits.relu() + 1
    return ((tags - alpha / alpha.sum(1, keepdim=True)) ** 2).sum(1)


EVIDENTIAL_LOSSES = {'log': evidential_log_loss, 'squared': evidential_squared_loss}


def curriculum(logits: Tensor, mask: Tensor, progress: float, amplitude: float) -> Tensor:
    """Weights (B, T, 1) around one, on a slope over the snippets' order of uncertainty that turns round in training.

    Snippet t's place on the slope is the index of the t-th most certain snippet, not its own rank. That is what the
    authors' code does, and so what their published results come from.
    """
    uncertainty = 1 / concentrations(logits.detach()).sum(2, keepdim=True)
    order = torch.where(mask, uncertainty, torch.inf).argsort(dim=1, stable=True)
    places = 2 * (order + 0.5) / mask.sum(1, keepdim=True) - 1
    return 1 + amplitude * torch.tanh(places * (1 - 2 * progress))


@MODELS.register_module()
class DELUHead(CO2Head):
    """The defaults are DELU's for THUMOS14. See ``CO2Head`` for the other arguments.

    Args:
        evidential_loss: ``'log'``, or ``'squared'`` as DELU has it for ActivityNet.
        evidential_ratio: that loss pools a video's ``length // evidential_ratio`` most attended snippets.
        curriculum_weight, amplitude: of the second guide loss, and of its weights' slope.
    """

    def __init__(
        self,
        evidential_loss: str = 'log',
        evidential_ratio: float = 9,
        evidential_weight: float = 1.3,
        curriculum_weight: float = 0.4,
        amplitude: float = 0.7,
        guide_weight: float = 0.4,
        **co2: Any,
    ) -> None:
        super().__init__(guide_weight=guide_weight, **co2)
        if evidential_loss not in EVIDENTIAL_LOSSES:
            raise UserError(f"evidential_loss is {evidential_loss!r}; use 'log' or 'squared'.")
        self.evidential_loss = EVIDENTIAL_LOSSES[evidential_loss]
        self.evidential_ratio, self.evidential_weight = evidential_ratio, evidential_weight
        self.curriculum_weight, self.amplitude = curriculum_weight, amplitude

    def terms(self, outputs: Outputs, mask: Tensor, tags: Tensor, progress: float) -> dict[str, Tensor]:
        attended = suppressed(outputs.logits, outputs.attention)
        video_logits = topk_mean(attended[..., :-1], mask, self.evidential_ratio, by=outputs.attention)
        errors = outputs.guide_errors() * curriculum(attended, mask, progress, self.amplitude)
        return super().terms(outputs, mask, tags, progress) | dict(
            loss_evidential=self.evidential_weight * self.evidential_loss(video_logits, tags).mean(),
            loss_curriculum=self.curriculum_weight * masked_mean(errors, mask).mean(),
        )
