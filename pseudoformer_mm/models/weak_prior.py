"""Rescoring of a detector's candidates by the weak branch. It is ours, not the paper's."""

from itertools import batched

import numpy as np
import torch
from mmaction.registry import MODELS
from mmaction.structures import ActionDataSample
from torch import Tensor, nn

from ..errors import UserError
from ..segments import Segments, iou
from .localizers.weak import WeakLocalizer

MIN_OVERLAP = 0.01  # A candidate that no proposal overlaps is ranked lower, but is not dropped.
CHUNK_SIZE = 1024  # Candidates in one IoU matrix, which bounds the memory for long videos.


def compute_overlaps(candidates: Segments, proposals: Segments) -> np.ndarray:
    """(N,) each candidate's highest IoU with a proposal of its class, weighted by the root of the relative score."""
    overlaps = np.zeros(len(candidates))
    for label, group in proposals.by_label():
        weights = np.sqrt(group.relative_scores())
        for rows in map(list, batched(np.flatnonzero(candidates.labels == label), CHUNK_SIZE, strict=False)):
            overlaps[rows] = (iou(candidates.spans[rows, None], group.spans) * weights).max(1)
    return overlaps


@MODELS.register_module()
class WeakPrior(nn.Module):
    """A frozen copy of the weak branch inside the detector, which multiplies each candidate's score by two factors.

    A detector classifies each anchor from its neighbourhood, so it lacks the video-level class score. The weak
    branch's proposals also give a second estimate of the boundaries.

    Args:
        precision: the detector's, which replaces the weak model's own.
        weak_model: the config of a ``WeakLocalizer``. The pipeline sets it, and ``WeakPriorHook`` loads its weights.
        video_power: the exponent of the class's video-level score, relative to the video's best class.
        overlap_power: the exponent of the candidate's overlap with the weak proposals; see ``compute_overlaps``.
    """

    def __init__(
        self,
        in_channels: int,
        num_classes: int,
        precision: str,
        weak_model: dict,
        video_power: float = 0.5,
        overlap_power: float = 0.3,
    ) -> None:
        super().__init__()
        if video_power < 0 or overlap_power < 0:
            raise UserError(f'video_power and overlap_power must be at least 0, got {video_power} and {overlap_power}.')
        self.video_power, self.overlap_power = video_power, overlap_power
        overrides = dict(in_channels=in_channels, num_classes=num_classes, precision=precision, nms=None)
        self.weak_model = MODELS.build(dict(weak_model, **overrides)).requires_grad_(False)
        if not isinstance(self.weak_model, WeakLocalizer):
            raise UserError(f'weak_prior needs a WeakLocalizer, got a {type(self.weak_model).__name__}.')

    def forward(self, candidates: Segments, features: Tensor, sample: ActionDataSample) -> Segments:
        """Rescore ``candidates``, in seconds and class names, from the video's raw ``features`` (T, in_channels)."""
        with torch.autocast(self.weak_model.data_preprocessor.device.type, enabled=False):  # As when it runs alone.
            (prediction,) = self.weak_model.test_step(dict(inputs=[features], data_samples=[sample.clone()]))
        return self.rescore_candidates(candidates, prediction)

    def rescore_candidates(self, candidates: Segments, prediction: ActionDataSample) -> Segments:
        """``prediction`` is the weak model's, with ``video_scores`` and ``pred_segments``."""
        class_indices = np.array([prediction.classes.index(label) for label in candidates.labels.tolist()], dtype=int)
        video_scores = prediction.video_scores.clip(np.finfo(np.float32).tiny)
        video_factors = (video_scores / video_scores.max())[class_indices] ** self.video_power
        overlap_factors = compute_overlaps(candidates, prediction.pred_segments).clip(MIN_OVERLAP) ** self.overlap_power
        return candidates.replace(scores=candidates.scores * video_factors * overlap_factors)
