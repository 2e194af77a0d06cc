"""From a video file to snippet features."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from itertools import batched, islice
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, NamedTuple, Self

import cv2
import numpy as np
import torch

from ..device import get_default_device
from ..errors import UserError
from ..formats.features import Features
from ..formats.files import PathLike
from ..segments.time_grid import TimeGrid
from . import motion
from .backbones import batch_size, build_backbone, embed, number_type, speed_up
from .configs import read_spec
from .damage import BrokenVideo, blaming
from .decoding import read_frames
from .display import Frame
from .sampling import centred_offsets, sample_clips
from .spec import ExtractorSpec
from .weights import load_pretrained

MOST_WORKERS = {'cpu': 4, 'cuda': 16}  # Videos decoded at once. On a CPU the backbone needs most of the cores.


class Snippets(NamedTuple):
    views: np.ndarray  # (snippets and any that fill their last group, views, frames, H, W, 3)
    cues: np.ndarray  # (snippets, motion.WIDTH or 0)


class Extractor:
    """A pretrained backbone and the way to feed it. Call it with a video's path for that video's ``Features``.

    ``description`` is plain JSON data that determines the features. It may come from a stranger: rebuilding from it
    imports nothing, runs no config, and takes weights only from a local file, Hugging Face or mmaction2's zoo, checked
    against a hash. ``state`` replaces those weights, as for a model that holds its own backbone.
    ``device`` is a GPU by default. ``precision`` is ``'fp32'``, ``'bf16'``, or ``'auto'`` for 16 bits where the
    hardware has them. It changes the features only by rounding, and is no part of the description.
    """

    def __init__(
        self, description: dict, state: dict | None = None, device: torch.device | None = None, precision: str = 'auto'
    ) -> None:
        self.spec = spec = ExtractorSpec.from_description(description)
        self.description = spec.to_description()
        self.grid = TimeGrid.from_rate(spec.snippets_per_second)
        self.device = torch.device(device or get_default_device())
        self.dtype = number_type(precision, self.device)
        self.workers = min(
            cv2.getNumberOfCPUs(), MOST_WORKERS.get(self.device.type, 4)
        )  # It knows a container's share.
        self.backbone = build_backbone(spec.backbone, 'The extractor')
        if state is None:
            load_pretrained(self.backbone, spec)
        else:
            self.backbone.load_state_dict(state)
        speed_up(self.backbone, self.dtype)
        self.backbone.to(self.device)

        width, height = spec.crop or spec.resize(4, 3)
        self.batch_size = batch_size(spec, self.device)
        try:
            blank = self._embed(np.zeros((1, 1, spec.clip_frames, height, width, 3), dtype=np.uint8))
        except (RuntimeError, ValueError, AssertionError) as error:
            raise UserError(
                f'{spec.backbone["type"]} cannot take {spec.clip_frames} frames of {width} x {height} ({error}). '
                "Correct the clip length or the crop in its config's test pipeline."
            ) from error
        self.width = blank.shape[1] + (motion.WIDTH if spec.motion else 0)

    @classmethod
    def from_config(
        cls,
        backbone: str | None = None,
        weights: str | None = None,
        snippets_per_second: float | None = None,
        precision: str = 'auto',
    ) -> Self:
        """The arguments are those of ``pseudoformer extract``."""
        return cls(read_spec(backbone, weights, snippets_per_second).to_description(), precision=precision)

    def __call__(self, path: PathLike, fps: float | None = None) -> Features:
        """``fps`` is the frame rate of a folder of frames or of a raw stream. Other videos have their own times."""
        return self.collect(self.stream(path, fps))

    def stream(self, path: PathLike, fps: float | None = None) -> Iterator[np.ndarray]:
        """The video's features in order, as (snippets, width) batches. The next is decoded while this one runs."""
        for _, part in self.stream_all([(None, Path(path))], fps):
            if isinstance(part, BrokenVideo):
                raise part
            if part is not None:
                yield part

    def stream_all[Key](
        self, videos: Iterable[tuple[Key, Path]], fps: float | None = None
    ) -> Iterator[tuple[Key, np.ndarray | BrokenVideo | None]]:
        """``stream`` for several videos at once, each part with its video's key.

        A video's last part is None. Before that comes its error, if it has one. Short clips share a batch, and the
        batches are the same on every run, since the videos take turns.
        """
        waiting: list[tuple[Key, Snippets | BrokenVideo | None]] = []
        count, shape = 0, None
        for key, part in in_turns(((key, self._snippets(path, fps)) for key, path in videos), self.workers):
            if isinstance(part, Snippets):
                if count + len(part.views) > self.batch_size or part.views.shape[1:] != shape:
                    yield from self._embed_together(waiting)
                    waiting, count = [], 0
                count, shape = count + len(part.views), part.views.shape[1:]
            waiting.append((key, part))
            if count in (0, self.batch_size):
                yield from self._embed_together(waiting)
                waiting, count = [], 0
        yield from self._embed_together(waiting)

    def collect(self, batches: Iterable[np.ndarray]) -> Features:
        with TemporaryFile() as rows:
            rows.writelines(batch.tobytes() for batch in batches)
            return self.read_rows(rows)

    def read_rows(self, rows: IO[bytes]) -> Features:
        """From a file of the batches' bytes. They wait on disk, so that memory stays flat however long the video is."""
        rows.seek(0)
        values = np.fromfile(rows, dtype=np.float32).reshape(-1, self.width)
        return Features(values=values, grid=self.grid, extractor=self.description)

    def stream_frames(self, frames: Iterable[Frame]) -> Iterator[np.ndarray]:
        """The features of frames as they come, about a second of them at a time."""
        size = self.spec.group * max(round(self.grid.rate / self.spec.group), 1)
        for snippets in self._sample(frames, min(size, self.batch_size)):
            yield from (rows for _, rows in self._embed_together([(None, snippets)]))

    def _snippets(self, path: Path, fps: float | None) -> Iterator[Snippets | BrokenVideo]:
        frames = read_frames(path, self.spec.resize, resample=self.spec.resample, fps=fps)
        try:
            with blaming(path):
                yield from self._sample(frames, self.batch_size)
        except BrokenVideo as error:
            yield error

    def _sample(self, frames: Iterable[Frame], size: int) -> Iterator[Snippets]:
        spec, length, cues = self.spec, self.spec.clip_frames, motion.MotionCues()
        offsets = np.append(centred_offsets(length, spec.frame_seconds), motion.OFFSETS if spec.motion else [])
        clips = sample_clips(frames, self.grid, offsets)
        for batch in batched(clips, size, strict=False):
            views = [spec.cut_views(np.stack([frame.rgb for frame in clip[:length]])) for clip in batch]
            yield Snippets(
                np.stack(views + views[-1:] * (-len(views) % spec.group)),  # No group spans two videos.
                np.array([cues(clip[length:]) if spec.motion else [] for clip in batch], dtype=np.float32),
            )

    def _embed_together[Key](self, parts: list[tuple[Key, Any]]) -> Iterator[tuple[Key, Any]]:
        """The same parts, with features in place of ``Snippets``."""
        if views := [part.views for _, part in parts if isinstance(part, Snippets)]:
            rows = self._embed(np.concatenate(views))
        for key, part in parts:
            if isinstance(part, Snippets):
                yield key, np.concatenate([rows[: len(part.cues)], part.cues], axis=1)
                rows = rows[len(part.views) :]
            else:
                yield key, part

    @torch.inference_mode()
    def _embed(self, views: np.ndarray) -> np.ndarray:
        with torch.autocast(self.device.type, self.dtype) if self.dtype != torch.float32 else nullcontext():
            return embed(self.backbone, torch.from_numpy(views).to(self.device), self.spec).cpu().numpy()


def in_turns[Key, Item](
    sources: Iterable[tuple[Key, Iterator[Item]]], workers: int
) -> Iterator[tuple[Key, Item | None]]:
    """The items of several sources in turn, each source ending with None. Threads make the next item of each."""
    sources, turns = iter(sources), deque[tuple[Key, Iterator[Item], Future]]()
    with ThreadPoolExecutor(workers) as threads:
        while True:
            for key, source in islice(sources, workers - len(turns)):
                turns.append((key, source, threads.submit(next, source, None)))
            if not turns:
                return
            key, source, upcoming = turns.popleft()
            if (item := upcoming.result()) is not None:
                turns.append((key, source, threads.submit(next, source, None)))
            yield key, item
