"""What the weak and the full branch share."""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from mmaction.registry import MODELS
from mmaction.structures import ActionDataSample
from mmengine.model import BaseModel
from torch import Tensor, nn

from ...errors import UserError
from ...segments import Segments
from ...video.backbones import has_bf16
from ..frames import FramePreprocessor

type Samples = list[ActionDataSample]


def in_seconds(segments: Segments, sample: ActionDataSample) -> Segments:
    """Snippets and class indices to seconds within the video and class names."""
    names = np.array(sample.classes)[segments.labels.astype(int)]
    return Segments(sample.grid.to_seconds(segments.spans), names, segments.scores).clip(0, sample.duration)


def raise_loading_errors(preprocessor: nn.Module, arguments: tuple) -> None:
    """A loader's worker sends its error in place of the sample."""
    for error in (video for data in arguments[:1] for video in data['inputs'] if isinstance(video, UserError)):
        raise error


class BaseLocalizer(BaseModel):
    """A model from snippet features to segments. ``PackSnippets`` describes its data samples.

    Args:
        data_preprocessor: by default a ``SnippetPreprocessor``.
        precision: ``'fp32'``, ``'bf16'``, or ``'auto'`` for bf16 where the hardware has it. An autocast from
            outside, such as ``AmpOptimWrapper``'s, takes its place.
    """

    def __init__(
        self, in_channels: int, num_classes: int, data_preprocessor: dict | None = None, precision: str = 'auto'
    ) -> None:
        # Built here, since mmengine would look for its type in mmaction2's registry only under a Runner's scope.
        preprocessor = {'type': 'SnippetPreprocessor', 'channels': in_channels, **(data_preprocessor or {})}
        super().__init__(MODELS.build(preprocessor))
        self.data_preprocessor.register_forward_pre_hook(raise_loading_errors)
        if precision not in ('auto', 'fp32', 'bf16'):
            raise UserError(f"precision is {precision!r}; use 'auto', 'fp32' or 'bf16'.")
        self.in_channels, self.num_classes, self.precision = in_channels, num_classes, precision

    def init_weights(self) -> None:
        """Every layer initialises itself when it is built. Only a backbone has weights to fetch."""
        if isinstance(self.data_preprocessor, FramePreprocessor):
            self.data_preprocessor.load_pretrained()

    def fit(self, videos: Callable[[], Iterable[np.ndarray]], tags: np.ndarray) -> None:
        """Measure statistics before training. ``videos()`` gives some videos' features; ``tags`` (N, C) is of all."""
        if self.data_preprocessor.standardize:
            self.data_preprocessor.fit(videos())

    def static_parts(self) -> list[nn.Module]:
        """The modules that are worth compiling: only their shapes depend on the data."""
        return []

    def forward(
        self, inputs: Tensor, data_samples: Samples | None = None, mode: str = 'tensor', mask: Tensor | None = None
    ) -> Any:
        """Run ``loss``, ``predict`` or ``tensor`` on preprocessed features (B, T, in_channels) and a mask (B, T, 1)."""
        if mask is None:
            mask = torch.ones_like(inputs[..., :1], dtype=torch.bool)
        device = inputs.device.type
        mixed = self.precision == 'bf16' or (self.precision == 'auto' and has_bf16(inputs.device))
        with nullcontext() if torch.is_autocast_enabled(device) else torch.autocast(device, torch.bfloat16, mixed):
            if mode == 'tensor':
                return self.tensor(inputs, mask)
            return {'loss': self.loss, 'predict': self.predict}[mode](inputs, mask, data_samples or [])

    @abstractmethod
    def tensor(self, inputs: Tensor, mask: Tensor) -> Any:
        """The network's outputs, before any decoding."""

    @abstractmethod
    def loss(self, inputs: Tensor, mask: Tensor, samples: Samples) -> dict[str, Tensor]:
        """The loss terms, weighted, by name."""

    @abstractmethod
    def predict(self, inputs: Tensor, mask: Tensor, samples: Samples) -> Samples:
        """Set each sample's ``pred_segments``, in seconds. A sample with ``tags`` gets those classes alone."""
