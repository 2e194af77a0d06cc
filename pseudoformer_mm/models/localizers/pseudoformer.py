"""The full branch: a pyramid detector that learns from pseudo labels, or from true segments."""

from functools import partial
from typing import Any

import numpy as np
import torch
from mmaction.registry import MODELS, TASK_UTILS
from mmaction.structures import ActionDataSample
from torch import Tensor, nn

from ...errors import UserError
from ...segments import Segments, covered
from ...segments.parts import Window, best_of, in_parts, is_long
from ..assignment import Positives
from ..encoders import with_registered_type
from ..heads.tower import Tower
from ..losses import offset_iou
from ..pyramid import Anchors, Pyramid, decode
from .base import BaseLocalizer, Samples, in_seconds


def loaded(sample: ActionDataSample, field: str, step: str) -> Any:
    if field not in sample:
        raise UserError(f'The detector gets no {field}. Add {step} to the training pipeline, before PackSnippets.')
    return sample.get(field)


def like(tensor: Tensor, array: np.ndarray) -> Tensor:
    """The array with the tensor's type and device, sent without a wait."""
    return torch.from_numpy(array).to(tensor.dtype).to(tensor.device, non_blocking=True)


def weighted_sum(key: str, losses: Tensor, weights: Tensor) -> Tensor:
    """The weights carry every mask, which a loss that reduces would defeat."""
    if losses.shape != weights.shape:
        raise UserError(
            f'model.{key} gives the shape {tuple(losses.shape)} for {tuple(weights.shape)}. It must not reduce: '
            'padding and uncertain anchors are masked afterwards. Use a loss that gives one value for each element.'
        )
    return (losses * weights).flatten().sum()


@MODELS.register_module()
class PseudoFormer(BaseLocalizer):
    """With no attention head and no uncertainty mask, this is TriDet or ActionFormer, by its encoder and its head.

    Args:
        iou_power: a positive's classification loss is weighted by its IoU to this power, as TriDet does.
        normalizer: where the running mean of the positive count, which divides both losses, starts.
        max_candidates, min_score: how many of a video's anchor-class pairs are decoded, and above which score.
        candidate_density: a long video has this many candidates for each snippet, if that is more.
        snippet_head: a ``SnippetHead``, which takes part in each detection's score.
        max_density: a video keeps at most this many detections for each snippet, or 100 if that is more.
        weak_prior: a ``WeakPrior``, which rescores the candidates before NMS.
    """

    normalizer: Tensor

    def __init__(
        self,
        in_channels: int,
        num_classes: int,
        encoder: dict,
        cls_head: dict,
        reg_head: dict,
        loss_cls: dict,
        loss_reg: dict,
        assigner: dict,
        nms: dict,
        attention_head: dict | None = None,
        uncertainty_mask: dict | None = None,
        iou_power: float = 0.0,
        normalizer: float = 100.0,
        max_candidates: int = 2000,
        min_score: float = 0.001,
        max_density: float | None = None,
        candidate_density: int = 0,
        snippet_head: dict | None = None,
        weak_prior: dict | None = None,
        **base: Any,
    ) -> None:
        super().__init__(in_channels, num_classes, **base)
        width = self.data_preprocessor.width
        self.encoder = MODELS.build(with_registered_type(encoder), default_args=dict(in_channels=width))
        sizes = dict(in_channels=self.encoder.channels, num_classes=num_classes)
        self.cls_head = MODELS.build(cls_head, default_args=sizes)
        self.reg_head = MODELS.build(reg_head, default_args=dict(sizes, num_levels=self.encoder.num_levels))
        self.attention_head = attention_head and MODELS.build(attention_head, default_args=sizes)
        self.snippet_head = snippet_head and MODELS.build(snippet_head, default_args=dict(sizes, in_channels=width))
        prior_arguments = dict(in_channels=in_channels, num_classes=num_classes, precision=self.precision)
        self.weak_prior = weak_prior and MODELS.build(weak_prior, default_args=prior_arguments)
        self.loss_cls, self.loss_reg = MODELS.build(loss_cls), MODELS.build(loss_reg)
        self.assigner, self.nms = TASK_UTILS.build(assigner), TASK_UTILS.build(nms)
        self.uncertainty_mask = uncertainty_mask and TASK_UTILS.build(uncertainty_mask)
        # Converted now, or a mistyped value would show only once training is over.
        self.iou_power, self.max_candidates, self.min_score = float(iou_power), int(max_candidates), float(min_score)
        self.max_density, self.candidate_density = float(max_density or 0), int(candidate_density)
        self.register_buffer('normalizer', torch.tensor(float(normalizer)))

    def static_parts(self) -> list[nn.Module]:
        return [self.encoder, *(module for module in self.modules() if isinstance(module, Tower))]

    def tensor(self, inputs: Tensor, mask: Tensor) -> tuple[Pyramid, Tensor]:
        """The pyramid, and its class logits (B, A, num_classes)."""
        pyramid = Pyramid.of(self.encoder(inputs, mask))
        return pyramid, self.cls_head(pyramid)

    def spans(self, pyramid: Pyramid, pairs: Tensor) -> Tensor:
        """The spans (P, 2), in snippets, of anchor-class pairs given as indices into the flattened logits."""
        anchors = pairs // self.num_classes
        return decode(*pyramid.locate(anchors), self.reg_head(pyramid, anchors, pairs % self.num_classes))

    def candidates(
        self, inputs: Tensor, mask: Tensor, pyramid: Pyramid, pairs: Tensor, scores: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The spans, labels and final scores of anchor-class ``pairs`` whose class probabilities are ``scores``."""
        spans, labels = self.spans(pyramid, pairs), pairs % self.num_classes
        if self.snippet_head:
            videos = pairs // self.num_classes // pyramid.mask.shape[1]
            scores = self.snippet_head.rescore(inputs, mask, videos, labels, spans, scores)
        return spans, labels, scores

    def candidate_count(self, length: int) -> int | torch.SymInt:
        """How many anchor-class pairs of a video of ``length`` snippets are decoded, at most."""
        return torch.sym_max(self.max_candidates, self.candidate_density * length)

    def labels(self, sample: ActionDataSample) -> tuple[Segments, Segments]:
        """One video's true segments, and its pseudo labels."""
        if 'gt_segments' in sample and 'pseudo_segments' not in sample:
            return sample.gt_segments, Segments.of()
        return sample.get('gt_segments', Segments.of()), loaded(sample, 'pseudo_segments', 'LoadPseudoLabels')

    def targets(self, sample: ActionDataSample, anchors: Anchors) -> tuple[Positives, np.ndarray]:
        """One video's positives, and which pairs (A, num_classes) the classification loss counts."""
        true, guessed = self.labels(sample)
        positives = self.assigner(Segments.join([true, guessed]), anchors, sample.length)
        taught = np.ones((len(anchors.times), self.num_classes), dtype=bool)
        for label, unsure in sample.get('unsure_segments', Segments.of()).by_label():
            taught[covered(anchors.times, unsure.spans), label] = False
        for label, sure in true.by_label():
            taught[covered(anchors.times, sure.spans), label] = True
        if self.uncertainty_mask:  # A supervised config may mask its true segments. Beside pseudo labels none is.
            masked, kept = (guessed, true) if 'pseudo_segments' in sample else (true, guessed)
            ignored = self.uncertainty_mask(masked.spans, anchors.times, positives.anchors)
            if kept:
                ignored[self.assigner(kept, anchors, sample.length).anchors] = False
            taught[ignored] = False
            positives = Positives(*(part[~ignored[positives.anchors]] for part in positives))
        return positives, taught

    def loss(self, inputs: Tensor, mask: Tensor, samples: Samples) -> dict[str, Tensor]:
        """The B videos have A anchors each, and P positive pairs of anchor and class in all."""
        pyramid, logits = self.tensor(inputs, mask)  # The logits are (B, A, C).
        positives, taught = self.batch_targets(samples, Anchors.of(pyramid.sizes))
        self.normalizer.mul_(0.9).add_(0.1 * max(len(np.unique(positives.anchors)), 1))

        loss_reg, ious = self.regression_loss(pyramid, positives)
        counted = like(pyramid.mask, taught) & pyramid.mask
        loss_cls = self.classification_loss(logits, positives, ious, counted)
        losses = dict(loss_cls=loss_cls / self.normalizer, loss_reg=loss_reg / self.normalizer)
        if self.attention_head:
            z = [loaded(sample, 'snippet_targets', 'LoadSnippetPredictions') for sample in samples]
            losses['loss_att'] = self.attention_head.loss(pyramid, z)
        if self.snippet_head:  # The first anchors are the snippets.
            labels = [Segments.join(self.labels(sample)) for sample in samples]
            losses['loss_snippet'] = self.snippet_head.loss(inputs, labels, counted[:, : inputs.shape[1]])
        return losses

    def batch_targets(self, samples: Samples, row: Anchors) -> tuple[Positives, np.ndarray]:
        """All positives, their anchors numbered through the batch, and which pairs (B, A, C) are taught."""
        positives, taught = zip(*(self.targets(sample, row) for sample in samples), strict=True)
        in_batch = (p._replace(anchors=p.anchors + video * len(row.times)) for video, p in enumerate(positives))
        return Positives(*map(np.concatenate, zip(*in_batch, strict=True))), np.stack(taught)

    def regression_loss(self, pyramid: Pyramid, positives: Positives) -> tuple[Tensor, Tensor]:
        """``L_reg`` as a sum, and the IoU (P,) of each positive's span with its label."""
        anchors, labels, distances, weights = positives
        offsets = self.reg_head(pyramid, torch.from_numpy(anchors), torch.from_numpy(labels))  # (P, 2)
        targets = like(offsets, distances)
        if not self.reg_head.per_class:  # It answers once for an anchor, however many classes share it.
            weights = weights / np.bincount(anchors)[anchors]
        total = weighted_sum('loss_reg', self.loss_reg(offsets, targets), like(offsets, weights))
        return total, offset_iou(offsets, targets)

    def classification_loss(self, logits: Tensor, positives: Positives, ious: Tensor, taught: Tensor) -> Tensor:
        """``L_cls`` as a sum over the ``taught`` pairs (B, A, C). A positive counts by its label's weight and IoU."""
        pairs = torch.from_numpy(positives.anchors * self.num_classes + positives.labels)  # (P,) in the flat logits.
        pairs = pairs.to(logits.device, non_blocking=True)
        quality = like(logits, positives.weights) * ious.clamp(min=1e-8) ** self.iou_power
        weights = taught.flatten().float().scatter(0, pairs, quality).view_as(logits)
        present = logits.new_zeros(logits.numel()).scatter_(0, pairs, 1.0).view_as(logits)
        return weighted_sum('loss_cls', self.loss_cls(logits, present), weights)

    def test_step(self, data: dict[str, Any]) -> Samples:
        """The weak prior has its own preprocessor, so each sample carries its ``raw_features`` until it is scored."""
        if self.weak_prior:
            for features, sample in zip(data['inputs'], data['data_samples'], strict=True):
                if isinstance(features, Tensor):  # Otherwise it is a loader's error, which the preprocessor raises.
                    sample.raw_features = features
        return super().test_step(data)

    def val_step(self, data: dict[str, Any]) -> Samples:
        return self.test_step(data)

    def predict(self, inputs: Tensor, mask: Tensor, samples: Samples) -> Samples:
        if self.weak_prior and not all('raw_features' in sample for sample in samples):
            raise UserError("A model with a weak_prior needs the raw features. Call test_step, not mode='predict'.")
        if not any(is_long(sample.length) for sample in samples):
            return self._predict(inputs, mask, samples)
        for video, sample in enumerate(samples):
            detect = partial(self._predict_part, inputs[video], sample.pop('raw_features', None), sample)
            sample.pred_segments = Segments.join(in_parts([np.arange(sample.length)], sample.grid, detect)).ranked()
        return samples

    def _predict_part(
        self, features: Tensor, raw_features: Tensor | None, sample: ActionDataSample, window: Window
    ) -> Segments:
        rows = slice(window.first, window.first + len(window.rows))
        inputs, part = features[None, rows], sample.clone()
        if raw_features is not None:
            part.raw_features = raw_features[rows]
        part.set_metainfo(dict(grid=window.grid, length=inputs.shape[1], duration=window.duration(sample.duration)))
        return self._predict(inputs, torch.ones_like(inputs[..., :1], dtype=torch.bool), [part])[0].pred_segments

    def _predict(self, inputs: Tensor, mask: Tensor, samples: Samples) -> Samples:
        pyramid, logits = self.tensor(inputs, mask)
        wanted = np.stack([sample.get('tags', np.ones(self.num_classes, dtype=bool)) for sample in samples])
        scores = (logits.sigmoid() * (pyramid.mask & torch.from_numpy(wanted).to(logits.device)[:, None])).flatten(1)
        counts = np.array([min(self.candidate_count(sample.length), scores.shape[1]) for sample in samples])
        best, pairs = scores.topk(counts.max(), sorted=bool(counts.min() < counts.max()))
        allowed = torch.from_numpy(np.arange(counts.max()) < counts[:, None]).to(best.device)
        videos, ranks = (allowed & (best > self.min_score)).nonzero(as_tuple=True)
        pairs = pairs[videos, ranks] + videos * scores.shape[1]
        found = self.candidates(inputs, mask, pyramid, pairs, best[videos, ranks])
        candidates, owners = Segments.of(*(part.cpu().numpy() for part in found)), videos.cpu().numpy()
        for video, sample in enumerate(samples):
            detections = in_seconds(candidates[owners == video], sample)
            if self.weak_prior:
                detections = self.weak_prior(detections, sample.pop('raw_features'), sample)
            sample.pred_segments = best_of(self.nms(detections), sample.length, self.max_density)
        return samples
