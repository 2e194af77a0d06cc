"""From a decoded frame to the picture that a player shows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from threading import Lock
from typing import Any

import av
import av.filter
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter
from PIL import Image

from .damage import blaming

type Resize = Callable[[float, float], tuple[int, int]]  # The displayed width and height -> the wanted ones.

# Codes of ITU-T H.273.
HDR = (16, 18)  # The transfer functions PQ and HLG.
UNSPECIFIED, RESERVED, YCGCO, BT2020 = 2, 3, 8, 9  # Colour matrices. FFmpeg's scaler knows none beyond the last.
# The perceptual intent would darken the whole picture to make room for highlights.
FROM_HDR = 'scale=out_transfer=bt709:out_primaries=bt709:intent=relative_colorimetric'
FROM_YCGCO = 'colorspace=all=bt709:iprimaries=bt709:itrc=bt709'


@dataclass(eq=False)
class Frame:
    """A picture shown from ``start`` to ``end`` seconds. It is converted on first use, since most are never used."""

    start: float
    end: float
    _decoded: Any
    _display: Callable[[Any], np.ndarray]

    @cached_property
    def rgb(self) -> np.ndarray:
        """(H, W, 3) uint8."""
        image = self._display(self._decoded)
        self._decoded = None  # A clip of 4K frames holds a gigabyte.
        return image

    @cached_property
    def gray(self) -> np.ndarray:
        """(H, W) uint8."""
        return cv2.cvtColor(self.rgb, cv2.COLOR_RGB2GRAY)


class Display:
    """Turns a video's frames into RGB arrays of one size, the way round that a player shows them.

    ``resample`` is Pillow's filter to scale with. Without one, FFmpeg scales.
    """

    def __init__(self, path: Path, first: av.VideoFrame, pixel_aspect: float, resize: Resize, resample: int | None):
        # A stored point (x, y) is shown at (a x + c y, b x + d y). Phones store quarter turns and mirroring this way.
        matrix = first.side_data.get('DISPLAYMATRIX')
        a, b, _, c, d = (1, 0, 0, 0, 1) if matrix is None else np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        self.transposed = abs(b) > abs(a)
        self.steps = (-1 if b + d < 0 else 1), (-1 if a + c < 0 else 1)
        order = -1 if self.transposed else 1
        self.width, self.height = resize(*(first.width * pixel_aspect, first.height)[::order])[::order]
        self.path, self.reformatter, self.resample = path, VideoReformatter(), resample

    def __call__(self, frame: av.VideoFrame) -> np.ndarray:
        with blaming(self.path):
            if self.resample is None:
                image = self._rgb(frame, self.width, self.height)
            else:
                whole = Image.fromarray(self._rgb(frame, frame.width, frame.height))
                image = np.asarray(whole.resize((self.width, self.height), self.resample))
        image = image.swapaxes(0, 1) if self.transposed else image
        return np.ascontiguousarray(image[:: self.steps[0], :: self.steps[1]])

    def _rgb(self, frame: av.VideoFrame, width: int, height: int) -> np.ndarray:
        """Scaling and colour conversion in one pass: the full-size RGB picture never exists."""
        if frame.colorspace == RESERVED or frame.colorspace > BT2020:
            frame.colorspace = UNSPECIFIED if frame.colorspace == RESERVED else BT2020
        if frame.colorspace != YCGCO and frame.color_trc not in HDR:
            return self.reformatter.reformat(frame, width, height, 'rgb24', threads=1).to_ndarray()
        source = f'buffer=video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}:time_base=1'
        source += f':colorspace={frame.colorspace}:range={frame.color_range}'
        scale = f'scale={width}:{height}:flags=bilinear'
        steps = (FROM_YCGCO, scale) if frame.colorspace == YCGCO else (scale, 'format=rgb48le', FROM_HDR)
        graph, lock = _filters(frame.color_trc, source, *steps, 'format=rgb24', 'buffersink')
        with lock:
            graph.vpush(frame)
            return graph.vpull().to_ndarray()


@lru_cache(maxsize=8)
def _filters(transfer: int, *steps: str) -> tuple[av.filter.Graph, Lock]:
    """Videos of one kind share their filters, since FFmpeg takes seconds to tabulate a ``transfer`` function."""
    graph = av.filter.Graph()
    graph.link_nodes(*(graph.add(*step.split('=', 1)) for step in steps)).configure()
    return graph, Lock()
