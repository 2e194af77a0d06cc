"""An extractor's backbone in front of a localizer."""

import json
from collections.abc import Iterable
from itertools import batched
from typing import Any, Self

import numpy as np
import torch
from mmaction.registry import MODELS
from mmaction.structures import ActionDataSample
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from ..errors import UserError
from ..video.backbones import batch_size, build_backbone, embed
from ..video.spec import ExtractorSpec
from ..video.weights import load_pretrained
from .preprocessor import SnippetPreprocessor


@MODELS.register_module()
class FramePreprocessor(SnippetPreprocessor):
    """Holds the extractor's backbone, and computes its columns of the features anew from each sample's ``frames``.

    Motion cues have no weights, and stay as they were extracted. Where ``frames`` is None, the features have come from
    this very backbone already.

    Args:
        extractor: ``Extractor.description`` as JSON, which the staged run fills in. As text, it is out of every
            registry's reach until ``build_backbone`` has vetted it.
        fine_tune: train the backbone, apart from any ``frozen_stages`` of its own config.
    """

    def __init__(self, channels: int, extractor: str, fine_tune: bool = False, **options: Any) -> None:
        super().__init__(channels, **options)
        self.spec, self.fine_tune = ExtractorSpec.from_description(json.loads(extractor)), fine_tune
        self.backbone = build_backbone(self.spec.backbone, "The model's extractor")
        if not fine_tune:
            self.backbone.requires_grad_(False)

    def load_pretrained(self) -> None:
        load_pretrained(self.backbone, self.spec)

    def train(self, mode: bool = True) -> Self:
        """The backbone keeps its batch norm statistics, or a snippet's features would depend on its companions."""
        self.training = mode
        return self

    def forward(self, data: dict[str, Any], training: bool = False) -> dict[str, Any]:
        inputs = list(map(self._renew, data['inputs'], data['data_samples'], strict=True))
        return super().forward(dict(data, inputs=inputs), training)

    def _renew(self, features: Tensor, sample: ActionDataSample) -> Tensor:
        if 'frames' not in sample:
            raise UserError('FramePreprocessor needs LoadSnippetFrames in the training and in the test pipeline.')
        if sample.frames is None:
            return features
        embedded = self.embed(sample.frames)
        sample.frames = None  # Predictions keep their samples.
        return torch.cat([embedded, features[:, embedded.shape[1] :].to(self.device)], dim=1)

    def embed(self, frames: Iterable[np.ndarray]) -> Tensor:
        """Each snippet's (views, frames, H, W, 3) pictures -> (T, D), with the feature maps of one chunk at a time."""
        rows = []
        for chunk in batched(frames, batch_size(self.spec, self.device), strict=False):
            views = torch.from_numpy(np.stack(chunk)).to(self.device)
            rows.append(checkpoint(embed, self.backbone, views, self.spec, use_reentrant=False))
        return torch.cat(rows)
