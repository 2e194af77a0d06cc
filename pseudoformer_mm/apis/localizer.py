"""A trained model, ready to use."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from threading import Event
from typing import Any

import numpy as np
import torch

from ..datasets import PackSnippets
from ..device import get_default_device
from ..errors import UserError
from ..formats.features import SUFFIXES, Features
from ..formats.features.batches import read_lines
from ..formats.features.inputs import Entry, find_features
from ..formats.features.preparation import check_number
from ..formats.features.single import read_file
from ..formats.features.tracks import Tracks
from ..formats.features.values import as_matrix, in_order, time_major
from ..formats.files import PathLike
from ..formats.results import to_entries
from ..pipeline.model_file import ModelFile, check_extractor
from ..segments import Calibration, Segments, ShortList, TimeGrid
from ..segments.live import final_events, live_windows
from ..segments.parts import Window, in_parts
from ..video import find_videos, is_video
from .analysis import Analysis

type Source = PathLike | np.ndarray | torch.Tensor | Features
STREAM = 'The stream'
PATIENCE = 10.0  # Seconds for which a gap in live features holds them up. Then the last values stand in.


class Localizer:
    """Finds actions in videos or in their features. It needs no config and no annotations.

    >>> Localizer('work_dirs/my/model.pth')('new.npy')[0]
    {'label': 'wave', 'segment': [3.2, 5.9], 'score': 0.93}

    Args:
        model: a ``model.pth``.
        device: by default a CUDA GPU, if there is one.
        precision: ``'fp32'`` or ``'bf16'``; by default as in the model's config.
        weights: where the feature backbone's weights are now, if not where they were in training.
        animals: those to take from tracks, if they have other names than in training.
    """

    def __init__(
        self,
        model: PathLike,
        device: str | None = None,
        precision: str | None = None,
        weights: PathLike | None = None,
        animals: str | Sequence[str] | None = None,
    ) -> None:
        self.file, self.weights, self.precision, self.animals = ModelFile.read(model), weights, precision, animals
        options = {'precision': precision} if precision else {}
        self.model = self.file.build(model, **options).to(device or get_default_device())
        self.classes = tuple(self.file.classes)
        self.calibration = Calibration(**self.file.calibration or {})
        self.short_list = ShortList(**self.file.short_list or {})

    def __call__(
        self,
        source: Source,
        snippets_per_second: float | None = None,
        fps: float | None = None,
        duration: float | None = None,
    ) -> list[dict[str, Any]]:
        """All detections, best first, each with a ``label``, a ``segment`` in seconds and a ``score``.

        Args:
            source: a video file, a folder of frames, a file of features or tracks, or (T, D) features.
            snippets_per_second: the features' rate, if it is not that of the training features.
            fps: the video's frame rate, for frames, raw streams, tracks, and features taken every so many frames.
            duration: the video's seconds, at which detections are cut. Needed for features resized to one length.
        """
        return to_entries(self.detect(source, snippets_per_second, fps, duration))

    def detect(
        self,
        source: Source,
        snippets_per_second: float | None = None,
        fps: float | None = None,
        duration: float | None = None,
    ) -> Segments:
        """The same detections, as arrays."""
        return self.analyze(source, snippets_per_second, fps, duration).ranking

    def analyze(
        self,
        source: Source,
        snippets_per_second: float | None = None,
        fps: float | None = None,
        duration: float | None = None,
        **options: Any,
    ) -> Analysis:
        """The detections, and with them the events, their summary and the curves.

        ``options`` are those of a ``ShortList``: ``min_score``, ``min_duration``, ``merge_gap`` and ``exclusive``.
        """
        short_list, length = replace(self.short_list, **options), 0
        check_number('duration', duration)
        name = os.fspath(source) if isinstance(source, str | os.PathLike) else 'The array'
        if isinstance(source, str | os.PathLike) and not isinstance(source, Entry) and is_video(source):
            from ..video import probe_duration

            self._check_takes_video(name)
            duration, rows = duration or probe_duration(source, fps), self._extractor.stream(source, fps)
            batches, grid = self.file.as_trained.prepare_batches(rows, self._extractor.grid, name, None, None)
        else:
            batches, grid = self._prepare(self._streams(source, name), name, snippets_per_second, fps, duration)

        def detect(window: Window) -> Segments:
            nonlocal length
            length = window.first + len(window.rows)
            return self._detect(name, duration, window)

        found = Segments.join(in_parts(batches, grid, detect))
        seconds = duration or grid.duration(length)
        ranking = self.calibration(found, min(seconds, grid.duration(length)))
        return Analysis(self.classes, ranking, short_list(ranking), grid.to_seconds(np.arange(length)), seconds)

    def stream(
        self,
        items: Iterable[Any],
        snippets_per_second: float | None = None,
        fps: float | None = None,
        delay: float | None = None,
        **options: Any,
    ) -> Iterator[dict[str, Any]]:
        """Each event once it is final, from a source that may have no end. ``options`` are those of ``analyze``.

        Args:
            items: features, (D,) or (T, D) at a time; or (H, W, 3) uint8 RGB frames, at ``fps``.
            delay: about how many seconds after its end an event comes. Less makes it less exact.
        """
        if isinstance(items, str | os.PathLike):
            raise UserError('`stream` takes features or frames. Give a camera, an address or a file to `follow`.')
        items = iter([items] if isinstance(items, Features) else items)
        if (first := next(items, None)) is None:
            return
        items, grid = chain([first], items), first.grid if isinstance(first, Features) else None
        if np.ndim(first) == 3:
            from ..video.live import as_frames

            self._check_takes_video(STREAM)
            rows, grid = (
                self._extractor.stream_frames(as_frames(items, fps, self._extractor.spec)),
                self._extractor.grid,
            )
        else:
            rows = (self._rows(item) for item in items if not hasattr(item, '__len__') or len(item))
        batches, grid = self.file.as_trained.prepare_batches(rows, grid, STREAM, snippets_per_second, fps, PATIENCE)
        yield from self._events(batches, grid, delay, replace(self.short_list, **options))

    def follow(
        self,
        source: PathLike,
        snippets_per_second: float | None = None,
        fps: float | None = None,
        delay: float | None = None,
        stop: Event | None = None,
        **options: Any,
    ) -> Iterator[dict[str, Any]]:
        """``stream`` for a camera, an address, a file, or ``-`` for standard input. Setting ``stop`` ends the source.

        A dropped connection is made again. A model that takes no video reads lines of CSV from standard input.
        """
        from ..video.live import LiveSource, ahead

        source, stop = os.fspath(source), stop or Event()
        if not self.file.extractor:
            if source != '-':
                raise UserError(
                    'The model takes no video. Send its features as lines of CSV, and give - as the source.'
                )
            # Not sys.stdin itself: Python cannot exit while a thread waits there.
            lines = open(sys.stdin.fileno(), encoding='utf-8-sig', errors='replace', closefd=False)  # noqa: SIM115
            rows = ahead(read_lines(lines, 'standard input'), stop)
            yield from self.stream(rows, snippets_per_second, fps, delay, **options)
            return
        for start, frames in LiveSource(source, self._extractor.spec, fps, stop):
            batches = self._extractor.stream_frames(frames)
            batches, grid = self.file.as_trained.prepare_batches(batches, self._extractor.grid, STREAM, None, None)
            yield from self._events(batches, grid, delay, replace(self.short_list, **options), start)

    def _events(
        self, batches: Iterable[np.ndarray], grid: TimeGrid, delay: float | None, rules: ShortList, start: float = 0.0
    ) -> Iterator[dict[str, Any]]:
        if not hasattr(self.model, 'encoder'):
            raise UserError(f"A {type(self.model).__name__} cannot follow a stream. Give the full branch's model.")
        windows = live_windows(self.model.encoder.num_levels, grid.rate, delay)(batches, grid)

        def detect(window: Window) -> Segments:  # Only the last window ends where the source does.
            return self.calibration(self._detect(STREAM, None, window), window.end if window.is_last else np.inf)

        for events in final_events(windows, detect, rules):
            yield from to_entries(events.replace(spans=(events.spans + start).round(3)))

    @torch.inference_mode()
    def _detect(self, name: str, duration: float | None, window: Window) -> Segments:
        video = dict(video=name, classes=self.classes, duration=window.duration(duration), frames=None)
        packed = PackSnippets()(dict(video, features=window.rows, grid=window.grid))
        if not packed['inputs'].isfinite().all():
            raise UserError(f'{name} holds infinite values, or a channel of NaN alone. Extract its features again.')
        return self.model.test_step({key: [value] for key, value in packed.items()})[0].pred_segments

    def _prepare(
        self,
        streams: list[Features | Tracks],
        name: str,
        snippets_per_second: float | None,
        fps: float | None,
        duration: float | None,
    ) -> tuple[Iterator[np.ndarray], TimeGrid]:
        trained, width = self.file.as_trained, self.model.in_channels
        fits = sum(each.values.shape[1] for each in streams if isinstance(each, Features)) == width
        if fits and (long := trained.prepare_long(streams, name, snippets_per_second, fps)):
            return long
        features = trained.prepare(streams, name, snippets_per_second, fps, duration, self.animals)
        assert features.grid
        return iter([time_major(features, width, name).values]), features.grid

    def _rows(self, item: Any) -> np.ndarray:
        """One item of a stream, as a (T, D) copy: the caller may fill its array again."""
        if np.ndim(item) == 1:
            item = item[None] if isinstance(item, torch.Tensor) else [item]
        features = self._features(item, STREAM)
        if (width := features.values.shape[1]) != self.model.in_channels:
            raise UserError(
                f'{STREAM} has {width} values for a snippet, but the model takes {self.model.in_channels}. '
                'Give the features of training, with no column of times.'
            )
        return np.array(in_order(features, self.file.channels, STREAM).values, np.float32)

    def _streams(self, source: Source, name: str) -> list[Features | Tracks]:
        if not isinstance(source, str | os.PathLike):
            features = self._features(source, name)
            return [features if isinstance(source, Features) else time_major(features, self.model.in_channels, name)]
        self._check_takes_features(name)
        streams = source.read() if isinstance(source, Entry) else [read_file(source, self.model.in_channels)]
        check_extractor(self.file.extractor, getattr(streams[0], 'extractor', None), name)
        return streams

    def _features(self, source: Any, name: str) -> Features:
        self._check_takes_features(name)
        if isinstance(source, Features):
            check_extractor(self.file.extractor, source.extractor, name)
            return source
        return Features(as_matrix(source.detach().float().cpu() if isinstance(source, torch.Tensor) else source, name))

    def _check_takes_features(self, name: str) -> None:
        if getattr(self.model.data_preprocessor, 'fine_tune', False):
            raise UserError(f'{name} is not a video, but the model has fine-tuned its own backbone. Give the video.')

    def _check_takes_video(self, name: str) -> None:
        if not self.file.extractor:
            raise UserError(f'{name} is a video, but the model was trained on features made elsewhere. Give those.')

    @cached_property
    def _extractor(self) -> Any:
        from ..video import Extractor

        backbone = getattr(self.model.data_preprocessor, 'backbone', None)
        state = None if backbone is None else backbone.state_dict()
        moved = {'weights': str(self.weights)} if self.weights else {}
        precision = 'fp32' if state else self.precision or 'auto'  # The model's own backbone computes as in training.
        return Extractor((self.file.extractor or {}) | moved, state, self.model.data_preprocessor.device, precision)

    def find_inputs(self, paths: Iterable[PathLike], join: bool = False) -> Mapping[str, PathLike]:
        """What this model can read in files and folders, by video. ``join`` takes them as streams of features."""
        if join or not self.file.extractor:
            return find_features(paths, self.model.in_channels, join)
        # Beside videos, a .csv file is a sheet of tags or of detections.
        return find_videos(paths, also={*SUFFIXES} - {'.csv', '.pkl'})
