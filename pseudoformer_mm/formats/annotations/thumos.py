"""Folders of annotations: THUMOS14's own text files, and W-TALC's arrays."""

import re
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import UserError
from ..files import PathLike, read_text
from ..parsing import Problems, as_span
from ..pickles import load_array
from .collector import Collector

SUBSETS = {'val': 'validation', 'test': 'test'}
DEPTH = 4  # The test download keeps its files three folders down, and may be unpacked into one more.
METAS = ('[!.]*meta.mat', 'validation_set_meta/validation_set.mat')  # As seen from the folder above a split's.


def class_files(folder: Path) -> list[Path]:
    """A file ``CLASS_val.txt`` or ``CLASS_test.txt`` for each class, with two times on a line, at any likely depth."""
    files = [file for split in SUBSETS for file in below(folder, f'*_{split}.txt')]
    return files if any(re.match(r'\s*\S+\s+[\d.]+\s+[\d.]+', read_text(file)) for file in files) else []


def below(folder: Path, pattern: str) -> list[Path]:
    return [file for depth in range(DEPTH + 1) for file in sorted(folder.glob('*/' * depth + f'[!.]{pattern}'))]


def read_thumos(collector: Collector) -> None:
    files = class_files(folder := collector.file)
    if len({file.name for file in files}) < len(files):
        raise UserError(f"{folder} holds several copies of THUMOS14's text files. Name the folder of one.")
    read_class_files(collector, files)
    beside = {file.resolve().parent.parent for file in files}
    metas = [meta for pattern in ('*meta.mat', '*alidation_set.mat') for meta in below(folder.resolve(), pattern)]
    metas += [meta for place in beside for pattern in METAS for meta in place.glob(pattern)]
    for meta in sorted(set(metas)):
        read_meta(collector, meta)


def read_class_files(collector: Collector, files: list[Path]) -> None:
    for file in sorted(files, key=lambda file: file.name.startswith('Ambiguous_')):
        label, _, split = file.stem.rpartition('_')
        for number, line in enumerate(read_text(file).splitlines(), 1):
            name, *times = line.split() or ['']
            # Ambiguous spans alone do not put a video in the benchmark.
            if name and (label != 'Ambiguous' or name in collector.drafts):
                with collector.at(f'{file.name}, line {number}'):
                    video = collector.video(name)
                    video.add(label, *as_span(times))
                    if label != 'Ambiguous':
                        video.describe(SUBSETS[split])


def read_ambiguous_file(path: PathLike) -> dict[str, np.ndarray]:
    """Each video's (M, 2) spans in seconds, from ``Ambiguous_test.txt``, whose lines are ``VIDEO START END``."""
    problems, spans = Problems(path), defaultdict(list)
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if not (cells := line.split()):
            continue
        with problems.at(f'line {number}'):
            if len(cells) != 3:
                raise ValueError(f'expected a video, a start and an end, separated by spaces; got {line[:60]!r}')
            spans[cells[0]].append(as_span(cells[1:]))
    problems.raise_if_any()
    return {name: np.array(video_spans, dtype=np.float64) for name, video_spans in spans.items()}


def read_meta(collector: Collector, path: Path) -> None:
    """Durations and frame rates from the organisers' MATLAB table."""
    from scipy.io import loadmat  # Slow to import, and needed only here.

    try:
        (table,) = (value for key, value in loadmat(path, squeeze_me=True).items() if not key.startswith('__'))
        rows = np.atleast_1d(table)[['video_name', 'video_duration_seconds', 'frame_rate_FPS']].tolist()
    except Exception as error:  # SciPy has no one type for a damaged file.
        raise UserError(f"{path} is not THUMOS14's table of videos: {error}. Replace or remove it.") from error
    for name, duration, fps in rows:
        if name in collector.drafts:
            with collector.at(f'{path.name}, video {name!r}'):
                collector.video(name).describe(duration=duration, fps=fps)


def read_wtalc(collector: Collector) -> None:
    """An array for each field, with an element for each video. Without segments.npy, the tags alone."""
    folder = collector.file
    timed = (folder / 'segments.npy').exists()
    required = ['videoname', 'subset', *(['labels', 'segments'] if timed else ['labels_all'])]
    optional = [field for field in ('duration', 'original_fps', 'labels_all') if (folder / f'{field}.npy').exists()]
    arrays = {field: np.atleast_1d(load_array(folder / f'{field}.npy')) for field in required + optional}
    if len({len(array) for array in arrays.values()}) > 1:
        counts = ', '.join(f'{field}.npy {len(array)}' for field, array in arrays.items())
        raise UserError(f'The arrays in {folder} disagree on the number of videos: {counts}.')

    for values in zip(*arrays.values(), strict=True):
        entry = dict(zip(arrays, values, strict=True))
        with collector.at(f'video {plain(entry["videoname"])!r}'):
            video = collector.video(plain(entry['videoname']))
            duration, fps = (np.ravel(entry.get(field, 0)).item() for field in ('duration', 'original_fps'))
            video.describe(plain(entry['subset']), duration, fps)
            labels = np.ravel(entry['labels' if timed else 'labels_all']).tolist()
            spans = np.reshape(entry['segments'], (-1, 2)).tolist() if timed else [()] * len(labels)
            if len(spans) != len(labels):
                raise ValueError(f'labels.npy gives {len(labels)} labels for {len(spans)} segments')
            for label, span in zip(labels, spans, strict=True):
                video.add(plain(label), *span)
            if timed and 'labels_all' in entry:
                tags = {video.named(plain(label)) for label in np.ravel(entry['labels_all']).tolist()}
                video.facts['listed_tags'] = tuple(sorted(tags))
    read_class_files(collector, sorted(folder.glob('Ambiguous_test.txt')))


def plain(value: Any) -> Any:
    """Python 2 saved its text as bytes."""
    value = value.item() if isinstance(value, np.generic) else value
    return value.decode(errors='replace') if isinstance(value, bytes) else value
