"""Batches features, and standardises them with statistics that are saved with the model."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from mmaction.registry import MODELS
from mmengine.model import BaseDataPreprocessor
from torch import Tensor

from ..errors import UserError
from .layers import bucket
from .statistics import principal_axes, sample, strays

# In standard deviations. A channel that is nearly dead in training can be thousands of them away in a new video.
LIMIT = 10.0


@MODELS.register_module()
class SnippetPreprocessor(BaseDataPreprocessor):
    """Pads a list of (T, channels) features to (B, T, width), and adds their mask (B, T, 1).

    Args:
        standardize: give each channel zero mean and unit spread. ``FeatureStatisticsHook`` measures both.
        noise: the spread of Gaussian noise added in training, after standardising.
        video_noise: the same, but drawn once for each video and channel.
        robust: measure a sample of the snippets, and leave out stray values, such as a -9999 for "missing".
        max_width: wider features are reduced to this many principal components, before the noise. It needs ``robust``.
        channel_range: (start, stop); the model gets only these channels, such as one stream of two.

    Attributes:
        width: the channels that the model gets.
    """

    mean: Tensor
    std: Tensor
    basis: Tensor | None
    channel_indices: Tensor | None

    def __init__(
        self,
        channels: int,
        standardize: bool = True,
        noise: float = 0.0,
        video_noise: float = 0.0,
        robust: bool = False,
        max_width: int | None = None,
        channel_range: Sequence[int] | None = None,
    ) -> None:
        super().__init__()
        if max_width and not robust:
            raise UserError("The data_preprocessor's max_width needs robust=True. Or set max_width=None.")
        self.standardize, self.noise, self.video_noise, self.robust = standardize, noise, video_noise, robust
        start, stop = channel_range or (0, channels)
        if not 0 <= start < stop <= channels:
            raise UserError(f'channel_range must lie within the {channels} feature channels, got {(start, stop)}.')
        selected_count = stop - start
        # A buffer, so that loaded weights are applied to the channels that they were trained on.
        self.register_buffer('channel_indices', torch.arange(start, stop) if channel_range else None)
        self.width = min(selected_count, max_width) if max_width and standardize else selected_count
        self.register_buffer('mean', torch.zeros(channels))
        self.register_buffer('std', torch.ones(channels))
        self.register_buffer('basis', torch.eye(selected_count, self.width) if self.width < selected_count else None)

    def fit(self, videos: Iterable[np.ndarray]) -> None:
        """Measure each channel over the snippets of ``videos``."""
        if not self.robust:
            self._measure(videos)
            return
        x = sample(videos, len(self.mean))
        x = torch.where(strays(x), x.median(0).values, x)
        self._measure(part.numpy() for part in x.split(1024))
        if self.basis is not None:
            self.basis.copy_(principal_axes(self._standardized(x.to(self.device)), self.width))

    def _measure(self, videos: Iterable[np.ndarray]) -> None:
        count, total, squares = 0, np.zeros(len(self.mean)), np.zeros(len(self.mean))
        for values in videos:
            values = values.astype(np.float64)
            count, total, squares = count + len(values), total + values.sum(0), squares + (values**2).sum(0)
        mean = total / count
        std = np.sqrt((squares / count - mean**2).clip(0))
        varies = std > (1e-6 * abs(mean)).clip(np.finfo(np.float32).tiny)  # As far as float32 can tell.
        self.mean.copy_(torch.from_numpy(mean))
        self.std.copy_(torch.from_numpy(np.where(varies, std, 1)))

    def _standardized(self, x: Tensor) -> Tensor:
        mean, std = self.mean, self.std
        if self.channel_indices is not None:
            x, mean, std = (values.index_select(-1, self.channel_indices) for values in (x, mean, std))
        return (x - mean).div_(std).clamp_(-LIMIT, LIMIT) if self.standardize else x

    def normalize(self, x: Tensor) -> Tensor:
        """(T, channels) -> (T, width)."""
        return self._standardized(x) if self.basis is None else self._standardized(x) @ self.basis

    def forward(self, data: dict[str, Any], training: bool = False) -> dict[str, Any]:
        videos = data['inputs']
        shape = len(videos), bucket(max(map(len, videos)), self.device)
        inputs = torch.zeros(*shape, self.width, device=self.device)
        mask = torch.zeros(*shape, 1, dtype=torch.bool)
        for i, features in enumerate(videos):
            x = self.normalize(features.to(self.device, non_blocking=True))
            if training and self.video_noise:
                x = x + self.video_noise * torch.randn_like(x[0])
            inputs[i, : len(x)] = torch.randn_like(x).mul_(self.noise).add_(x) if training and self.noise else x
            mask[i, : len(x)] = True
        return dict(inputs=inputs, mask=mask.to(self.device, non_blocking=True), data_samples=data['data_samples'])
