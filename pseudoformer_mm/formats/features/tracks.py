"""The files in which DeepLabCut and SLEAP keep where each body part was in each frame."""

import io
import json
import pickletools
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import UserError
from ...segments.resampling import placed
from ..files import check_size
from ..pickles import ArrayUnpickler
from .cells import MAX_BYTES, Cells

LEAST_LIKELIHOOD = 0.3  # DeepLabCut places a point even if it cannot see it. SLEAP leaves it empty.
SCENE = 'single'  # DeepLabCut's name for the points that belong to no animal.
SLEAP_AXES = ('track', 'xy', 'node', 'frame')
type Column = tuple[str, str, str]  # Animal, body part, and x, y, z or likelihood.


@dataclass(frozen=True, eq=False)
class Tracks:
    """``animals`` maps a name, empty if there is none, to its (frames, parts, 2 or 3) points, NaN where hidden."""

    path: Path
    animals: dict[str, np.ndarray]
    parts: tuple[str, ...]
    fps: float | None = None


def tracks_in_csv(cells: Cells) -> Tracks | None:
    """None for a sheet of another kind."""
    top = cells.first_filled()
    rows = [cells.titles(row) for row in range(top, min(top + 4, len(cells.lines)))]
    levels = {row[0]: row[1:] for row in rows if row}
    if levels.keys() >= {'bodyparts', 'coords'}:
        width = len(levels['coords'])
        columns = zip(levels.get('individuals', [''] * width), levels['bodyparts'], levels['coords'], strict=True)
        body = cells.body(top + [row[:1] for row in rows].index(['coords']) + 1, width + 1)
        return _deeplabcut(cells.path, list(columns), body.texts(0), body.numbers([0])[:, 1:])
    if {'track', 'frame_idx'} <= set(header := rows[0]) and any(title.endswith('.x') for title in header):
        body = cells.body(top + 1, len(header))
        names, frames = (np.array(body.texts(header.index(title))) for title in ('track', 'frame_idx'))
        used = [at for at, title in enumerate(header) if title.endswith(('.x', '.y'))]
        values = body.numbers(set(range(len(header))) - set(used))[:, used]
        points = [('', header[at][:-2], header[at][-1]) for at in used]
        animals = {
            '' if name == 'nan' else name: _by_frame(cells.path, frames[names == name], values[names == name])
            for name in dict.fromkeys(names[frames != 'nan'].tolist())
        }
        length = max(map(len, animals.values()))
        padded = [np.pad(rows, [(0, length - len(rows)), (0, 0)], constant_values=np.nan) for rows in animals.values()]
        return _gathered(cells.path, [(name, *point[1:]) for name in animals for point in points], np.hstack(padded))
    return None


def tracks_in_hdf5(file: Any, path: Path) -> Tracks | None:
    """None for a file of another kind."""
    if not holds_tracks(file):
        return None
    if 'node_names' in file:
        stored = json.loads(file['tracks'].attrs.get('dims', json.dumps(SLEAP_AXES)))
        order = [stored.index(axis) for axis in ('frame', 'track', 'node', 'xy')]
        points = _whole(file['tracks'], path).transpose(order)
        names = _texts(file['track_names']) or [f'instance {n}' * (points.shape[1] > 1) for n in range(points.shape[1])]
        columns = [(name, part, axis) for name in names for part in _texts(file['node_names']) for axis in 'xy']
        return _gathered(path, columns, points.reshape(len(points), len(columns)))
    # pandas' own reader would run whatever the pickled titles in the file ask for.
    (group,) = file.values()
    titles: list[Sequence[str]] = []
    if 'table' in group:
        table = _whole(group['table'], path)
        names = list(table.dtype.names or ())[1:]
        frames, blocks = table['index'], [table[name] for name in names]
        for name in names:
            titles += ArrayUnpickler(io.BytesIO(group['table'].attrs[f'{name}_kind'])).load()
    else:
        frames = group['axis1'][()] if 'axis1' in group else np.array(['images'])
        blocks = [_whole(group[f'block{n}_values'], path) for n in range(group.attrs['nblocks'])]
        for items in (f'block{n}_items' for n in range(len(blocks))):
            levels = range(group.attrs[f'{items}_nlevels'])
            words = [np.array(_texts(group[f'{items}_level{n}']))[group[f'{items}_label{n}'][()]] for n in levels]
            titles += np.transpose(words).tolist()
    columns = [(str(title[1]) if len(title) > 3 else '', str(title[-2]), str(title[-1])) for title in titles]
    return _deeplabcut(path, columns, frames, np.hstack(blocks))


def holds_tracks(file: Any) -> bool:
    return 'node_names' in file or (len(file) == 1 and _has_levels(*file.values()))


def _has_levels(group: Any) -> bool:
    """Whether this is a table of pandas' with DeepLabCut's rows of titles."""
    names = [node.attrs.get('name', b'') for node in group.values()] if 'axis0_nlevels' in group.attrs else []
    return b'coords' in b''.join([group.attrs.get('info', b''), *names])


def _whole(dataset: Any, path: Path) -> np.ndarray:
    check_size(path, dataset.nbytes, MAX_BYTES)
    return dataset[()]


def _texts(dataset: Any) -> list[str]:
    return [name.decode() for name in dataset[()]]


def _deeplabcut(path: Path, columns: list[Column], frames: Any, values: np.ndarray) -> Tracks:
    values = _by_frame(path, frames, values)
    kept = [at for at, column in enumerate(columns) if column[0] != SCENE] or list(range(len(columns)))
    return _gathered(path, [columns[at] for at in kept], values[:, kept], _analysed_fps(path))


def _by_frame(path: Path, frames: Any, values: np.ndarray) -> np.ndarray:
    """The rows in their frames' places, from frame 0."""
    try:
        frames = np.asarray(frames).astype(np.float64)
    except ValueError as error:
        raise UserError(
            f'The rows of {path} are not numbered by frame. Give the tracks of a whole video, not labelled images.'
        ) from error
    filled = ~np.isnan(frames) | ~np.isnan(values).all(axis=1)
    frames, values = frames[filled], values[filled]
    if not ((frames >= 0) & (frames % 1 == 0)).all() or (frames.max() + 1) * values[0].nbytes > MAX_BYTES:
        raise UserError(f'{path} has frames from {frames.min():g} to {frames.max():g}. Number each row by its frame.')
    numbers, counts = np.unique(frames, return_counts=True)
    if counts.max() > 1:
        raise UserError(
            f'{path} has {counts.max()} rows for frame {numbers[counts.argmax()]:.0f}, and no track that tells them '
            'apart. Track the animals, so that each has a name, and export the file again.'
        )
    return placed(values, frames.astype(int))


def _gathered(path: Path, columns: list[Column], values: np.ndarray, fps: float | None = None) -> Tracks:
    names, parts, axes = (tuple(dict.fromkeys(titles)) for titles in zip(*columns, strict=True))
    found, hidden = dict(zip(columns, values.T, strict=True)), np.full(len(values), np.nan, np.float32)
    if len(found) < len(columns) or not {'x', 'y'} <= set(axes):
        raise UserError(f'{path} should have one x and one y column for each body part. Export the tracks again.')
    animals = {}
    for name in names:
        points = np.array([[found.get((name, part, k), hidden) for k in 'xyz' if k in axes] for part in parts])
        likelihoods = np.array([found.get((name, part, 'likelihood'), hidden) for part in parts])
        seen = np.isfinite(points).all(axis=1) & ~(likelihoods < LEAST_LIKELIHOOD)
        if seen.any():
            animals[name] = np.where(seen[:, None], points, np.nan).transpose(2, 0, 1).astype(np.float32)
    if not animals:
        raise UserError(f'{path} has no point with a likelihood of {LEAST_LIKELIHOOD} or more. Track the video again.')
    return Tracks(path, animals, parts, fps)


def _analysed_fps(path: Path) -> float | None:
    """From the notes that DeepLabCut pickles beside the tracks. Their text is searched, and nothing in it is run."""
    stem = re.sub('(_(el|bx|sk|tr|ctd))*(_filtered)?$', '', path.stem)
    with suppress(OSError, ValueError), path.with_name(f'{stem}_meta.pickle').open('rb') as file:
        words = (word for code, word, _ in pickletools.genops(file) if not re.search('PUT|MEMOIZE|FRAME', code.name))
        fps = next((value for key, value in pairwise(words) if key == 'fps'), None)
        return float(fps) if isinstance(fps, int | float) and 0 < fps < np.inf else None
    return None
