"""Everything that determines an extractor's features, as plain data."""

import math
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from mmcv import rescale_size

from ..errors import UserError

VERSION = 2  # Raise it whenever the same spec would give other features, as when the motion cues change.
# What version 1 left unsaid. A spec with these values is still written as version 1, so that its features stay valid.
VERSION_1 = {'resample': None, 'group': 1}


@dataclass(frozen=True)
class ExtractorSpec:
    backbone: dict
    weights: str  # An absolute path, Hugging Face's OWNER/NAME@COMMIT, or mmaction::NAME.
    weights_sha256: str
    layout: str  # 'NCHW' for a backbone that takes frames, 'NCTHW' for one that takes clips.
    mean: list[float]  # On the scale 0 to 255, in the backbone's channel order.
    std: list[float]
    bgr: bool
    scale: list[int]  # As in mmaction2's Resize: bounds on the two sides (-1 for none), or else width and height.
    keep_ratio: bool
    crop: list[int] | None  # Width and height.
    views: int  # Crops, spread along the longer side.
    clip_frames: int
    frame_seconds: float  # From one frame of a clip to the next.
    snippets_per_second: float
    motion: bool
    resample: int | None  # Pillow's filter, to resize as transformers does. None lets FFmpeg scale, which is faster.
    group: int  # Consecutive snippets that the backbone sees together.

    @classmethod
    def from_description(cls, description: Any, source: str = 'The extractor') -> Self:
        fields = dict(description) if isinstance(description, dict) else {}
        if (version := fields.pop('version', None)) not in (1, VERSION):
            raise UserError(
                f'{source} has version {version!r}, but this release reads up to {VERSION}. Upgrade pseudoformer_mm.'
            )
        if version == 1:
            fields = VERSION_1 | fields
        wrong = [name for name in fields if name not in RULES]
        wrong += [name for name, (holds, _) in RULES.items() if name not in fields or not holds(fields[name])]
        if wrong:
            needed = RULES[wrong[0]][1] if wrong[0] in RULES else 'left out'
            raise UserError(f'{source}: {wrong[0]} is {fields.get(wrong[0])!r}, but must be {needed}.')
        return cls(**fields)

    def to_description(self) -> dict:
        fields = asdict(self)
        if all(fields[name] == value for name, value in VERSION_1.items()):
            return {'version': 1, **{name: value for name, value in fields.items() if name not in VERSION_1}}
        return {'version': VERSION, **fields}

    def resize(self, width: float, height: float) -> tuple[int, int]:
        """The size to which a picture is scaled before cropping."""
        if self.keep_ratio and self.resample is not None and min(self.scale) < 0:  # transformers rounds down.
            width, height = (max(self.scale) * side / min(width, height) for side in (width, height))
        elif self.keep_ratio:
            width, height = rescale_size((width, height), tuple(math.inf if side < 0 else side for side in self.scale))
        else:
            width, height = self.scale
        least = self.crop or (1, 1)
        return max(int(width), least[0]), max(int(height), least[1])

    def cut_views(self, clip: np.ndarray) -> np.ndarray:
        """(frames, H, W, 3) -> (views, frames, h, w, 3)."""
        if self.crop is None:
            return clip[None]
        width, height = self.crop
        spare = np.array([clip.shape[1] - height, clip.shape[2] - width])
        corners = np.tile(spare // 2, (self.views, 1))
        if self.views == 3:
            corners[:, spare.argmax()] *= np.arange(3)
        return np.stack([clip[:, top : top + height, left : left + width] for top, left in corners])


def _number(value: Any, low: float, high: float, kinds: tuple[type, ...] = (int, float)) -> bool:
    return type(value) in kinds and low <= value <= high


def _numbers(values: Any, count: int, low: float, high: float, kinds: tuple[type, ...] = (int, float)) -> bool:
    return isinstance(values, list) and len(values) == count and all(_number(v, low, high, kinds) for v in values)


RULES = {
    'backbone': (lambda v: isinstance(v, dict) and 'type' in v, 'a dict with a type'),
    'weights': (lambda v: isinstance(v, str), 'text'),
    'weights_sha256': (lambda v: isinstance(v, str), 'text'),
    'layout': (lambda v: v in ('NCHW', 'NCTHW'), 'NCHW or NCTHW'),
    'mean': (lambda v: _numbers(v, 3, -1e4, 1e4), 'three numbers'),
    'std': (lambda v: _numbers(v, 3, 1e-4, 1e4), 'three positive numbers'),
    'bgr': (lambda v: isinstance(v, bool), 'true or false'),
    'scale': (lambda v: _numbers(v, 2, -1, 4096, (int,)) and max(v) > 0 and 0 not in v, 'two sides up to 4096, or -1'),
    'keep_ratio': (lambda v: isinstance(v, bool), 'true or false'),
    'crop': (lambda v: v is None or _numbers(v, 2, 1, 4096, (int,)), 'two sides up to 4096'),
    'views': (lambda v: type(v) is int and v in (1, 3), '1 or 3'),
    'clip_frames': (lambda v: _number(v, 1, 1024, (int,)), 'from 1 to 1024'),
    'frame_seconds': (lambda v: _number(v, 0, 10), 'from 0 to 10'),
    'snippets_per_second': (lambda v: _number(v, 0.01, 240), 'from 0.01 to 240'),
    'motion': (lambda v: isinstance(v, bool), 'true or false'),
    'resample': (lambda v: v is None or _number(v, 0, 5, (int,)), "one of Pillow's filters, from 0 to 5"),
    'group': (lambda v: _number(v, 1, 256, (int,)), 'from 1 to 256'),
}
