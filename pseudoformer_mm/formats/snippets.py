"""The file of snippet predictions that the weak stage leaves for the full one."""

import json

import numpy as np

from ..errors import UserError
from ..segments import SnippetPredictions, TimeGrid
from .files import PathLike, atomic, check_version, reading

VERSION = 1


def write_snippets(path: PathLike, predictions: dict[str, SnippetPredictions]) -> None:
    """An .npz of all values end to end, and a JSON index: ``[video, rate, offset, labels, length]`` for each video."""
    index = [[video, z.grid.rate, z.grid.offset, z.labels, len(z.values)] for video, z in predictions.items()]
    values = np.concatenate([z.values.ravel() for z in predictions.values()], dtype=np.float32)
    with atomic(path) as temporary, temporary.open('wb') as file:
        np.savez(file, version=VERSION, index=json.dumps(index), values=values)


def read_snippets(path: PathLike) -> dict[str, SnippetPredictions]:
    with reading(path), np.load(path) as archive:
        if 'index' not in archive:
            raise UserError(f'{path} holds no snippet predictions. Give the snippets.npz of a weak run.')
        check_version(path, int(archive['version']), VERSION)
        index, values = json.loads(archive['index'].item()), archive['values']
        if not np.isfinite(values).all():
            raise UserError(f'{path} holds NaN or infinite values. Run its weak stage again.')
        parts = np.split(values, np.cumsum([length * (len(labels) + 1) for *_, labels, length in index])[:-1])
        return {
            video: SnippetPredictions(TimeGrid(rate, offset), tuple(labels), part.reshape(length, -1))
            for (video, rate, offset, labels, length), part in zip(index, parts, strict=True)
        }
