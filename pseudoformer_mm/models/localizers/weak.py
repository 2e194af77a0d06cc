"""The weak branch: a head that learns from tags, and the way from its curves to segments."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch
from mmaction.registry import MODELS, TASK_UTILS
from mmaction.structures import ActionDataSample
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from ...segments import SnippetPredictions
from ..losses.times import time_loss
from ..weak_heads import Activations
from .base import BaseLocalizer, Samples, in_seconds


@MODELS.register_module()
class WeakLocalizer(BaseLocalizer):
    """For a video with tags, it gives all proposals of those classes and the snippet predictions: the full branch's
    raw material. For one without, it chooses the classes itself and suppresses duplicates.

    Args:
        head: a ``WeakHead``.
        class_threshold: without tags, the classes whose video score passes this are kept, and at least the best one.
        shared_attention: every class's proposals are cut from the attention itself, as in DELU. By default they are
            cut from the class's share of it, which separates classes that follow each other.
        time_weight: the weight of the loss on points and segments, for videos that have any.

    Attributes:
        progress: the share of training that is done, which ``ProgressHook`` sets.
    """

    def __init__(
        self,
        in_channels: int,
        num_classes: int,
        head: dict,
        proposals: dict,
        nms: dict | None,
        class_threshold: float = 0.2,
        time_weight: float = 1.0,
        shared_attention: bool = False,
        **base: Any,
    ) -> None:
        super().__init__(in_channels, num_classes, **base)
        sizes = dict(in_channels=self.data_preprocessor.width, num_classes=num_classes)
        self.head = MODELS.build(head, default_args=sizes)
        self.proposals, self.nms = TASK_UTILS.build(proposals), nms and TASK_UTILS.build(nms)
        self.class_threshold, self.time_weight = float(class_threshold), float(time_weight)
        self.shared_attention = shared_attention
        self.progress = 0.0

    def fit(self, videos: Callable[[], Iterable[np.ndarray]], tags: np.ndarray) -> None:
        super().fit(videos, tags)
        preprocessor = self.data_preprocessor
        features = (torch.tensor(values, dtype=torch.float32, device=preprocessor.device) for values in videos())
        self.head.fit(map(preprocessor.normalize, features), torch.from_numpy(tags).float())

    def static_parts(self) -> list[nn.Module]:
        return [self.head]

    def tensor(self, inputs: Tensor, mask: Tensor) -> Activations:
        return self.head.activations(inputs, mask)

    def loss(self, inputs: Tensor, mask: Tensor, samples: Samples) -> dict[str, Tensor]:
        tags = torch.from_numpy(np.stack([sample.tags for sample in samples])).float()
        losses = self.head.loss(inputs, mask, tags.to(inputs.device, non_blocking=True), self.progress)
        if timed := [video for video, sample in enumerate(samples) if 'snippet_truth' in sample]:
            truth = pad_sequence([torch.from_numpy(samples[video].snippet_truth) for video in timed], batch_first=True)
            x, mask = (part[timed, : truth.shape[1]] for part in (inputs, mask))
            loss = time_loss(self.head.probabilities(x, mask), truth.to(x.device, non_blocking=True), mask)
            losses['loss_times'] = self.time_weight * loss
        return losses

    def predict(self, inputs: Tensor, mask: Tensor, samples: Samples) -> Samples:
        activations = [part.cpu() for part in self.tensor(inputs, mask)]
        for sample, logits, attention, evidence, video_scores in zip(samples, *activations, strict=True):
            real = slice(sample.length)
            self._localize(sample, logits[real], attention[real], evidence[real], video_scores.numpy())
        return samples

    def _localize(
        self, sample: ActionDataSample, logits: Tensor, attention: Tensor, evidence: Tensor, video_scores: np.ndarray
    ) -> None:
        likely = (video_scores >= self.class_threshold) | (video_scores == video_scores.max())
        classes = np.flatnonzero(sample.get('tags', likely))
        # With one class this is the attention itself; with several, each class's own share of it.
        curves = (attention * logits[:, classes].softmax(1)).numpy()
        cut_curves = attention.expand(-1, len(classes)).numpy() if self.shared_attention else curves
        found = self.proposals(cut_curves, evidence[:, classes].numpy(), video_scores[classes])
        found = in_seconds(found.replace(labels=classes[found.labels]), sample)
        sample.pred_segments = self.nms(found) if self.nms and 'tags' not in sample else found
        sample.video_scores = video_scores
        z = np.concatenate([curves, 1 - curves.sum(1, keepdims=True)], 1).clip(0, 1)
        sample.pred_snippets = SnippetPredictions(sample.grid, tuple(sample.classes[c] for c in classes), z)
