"""One video's feature file."""

import json
import math
import os
import struct
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import ZIP_STORED, ZipInfo

import numpy as np

from ...errors import UserError, examples
from ...segments import TimeGrid
from ..files import PathLike, atomic, check_version, reading
from ..pickles import load_pickle, load_torch_file
from .cells import Cells
from .clocks import Clock
from .names import timestamps_of
from .sheets import read_sheet
from .tracks import Tracks, tracks_in_csv, tracks_in_hdf5
from .values import Features, as_matrix, time_major

VERSION = 1
VERSION_KEY = 'pseudoformer_features'


def read_features(path: PathLike, width: int | None = None) -> Features:
    """Read one video's file. Given the ``width`` D, a (D, T) array is turned round and any other shape is refused."""
    if isinstance(content := read_file(path, width), Tracks):
        raise UserError(f'{path} holds tracks, which become features only with a frame rate. Load it in a FeatureSet.')
    return content


def read_file(path: PathLike, width: int | None = None) -> Features | Tracks:
    """The same, for a file that may hold tracks."""
    path = Path(path)
    if path.suffix.lower() not in READERS:
        raise UserError(f'{path} is not a feature file: its name should end in one of {", ".join(SUFFIXES)}.')
    with reading(path):
        content = READERS[path.suffix.lower()](path)
    if isinstance(content, Tracks):
        return content
    features = replace(content, values=as_matrix(content.values, path))
    if stamps := timestamps_of(path):
        features = _stamped(features, stamps)
    return features if width is None else time_major(features, width, path)


def _stamped(features: Features, path: Path) -> Features:
    """video_features gives the time of a single frame, or that of the last frame in a stack, which is then not 0."""
    with reading(path):
        seconds = np.array(READERS[path.suffix.lower()](path).values, np.float64) / 1000
    if seconds.shape != features.values.shape[:1] or not np.isfinite(seconds).all():
        raise UserError(f'{path} should hold a time for each of {len(features.values)} rows. Extract the video again.')
    window, known = float(seconds[0]), np.trim_zeros(seconds, 'b')  # OpenCV gives 0 for the last frames of some files.
    if len(np.unique(known)) < 2:
        return replace(features, grid=TimeGrid.from_rate(1 / window) if window > 0 else None)
    step = np.median(np.diff(known))
    seconds[len(known) :] = known[-1] + step * np.arange(1, len(seconds) - len(known) + 1)
    return replace(features, clock=Clock(path.name, 'time', seconds - window, 1.0, window))


def write_features(path: PathLike, features: Features) -> None:
    """Write an .npz file that keeps the time grid and the extractor with the values."""
    entries: dict[str, Any] = {VERSION_KEY: VERSION, 'values': features.values}
    if features.grid is not None:
        entries.update(rate=features.grid.rate, offset=features.grid.offset)
    if features.extractor is not None:
        entries.update(extractor=json.dumps(features.extractor))
    with atomic(path) as temporary, temporary.open('wb') as file:
        np.savez(file, **entries)


def only_matrix(arrays: Iterable[tuple[str, Any]], source: object) -> Any:
    """The one two-dimensional array among named ones; scalars and vectors beside it, such as times, are left alone."""
    named = dict(arrays)
    matrices = [array for array in named.values() if getattr(array, 'ndim', 0) == 2]
    matrices = matrices or [array for array in named.values() if getattr(array, 'ndim', 0) > 2]
    if len(matrices) != 1:
        found = examples(f'{name} {tuple(getattr(array, "shape", ()))}' for name, array in named.items())
        raise UserError(f'{source} should hold one (snippets, channels) array, but holds {found or "nothing"}.')
    return matrices[0]


def hdf5_matrix(node: Any, source: object) -> np.ndarray:
    """An HDF5 data set, or the one in a group."""
    return (node if hasattr(node, 'shape') else only_matrix(node.items(), source))[()]


def _read_npy(path: Path) -> Features:
    return Features(np.load(path, mmap_mode='r'))


def _read_npz(path: Path) -> Features:
    with path.open('rb') as file, np.load(file) as archive:
        if VERSION_KEY not in archive:
            return Features(only_matrix(archive.items(), path))
        check_version(path, int(archive[VERSION_KEY]), VERSION)
        grid = TimeGrid(float(archive['rate']), float(archive['offset'])) if 'rate' in archive else None
        if grid and not (0 < grid.rate < math.inf and math.isfinite(grid.offset)):
            raise UserError(f'{path} has the impossible time grid {grid}. Extract it again.')
        extractor = json.loads(archive['extractor'].item()) if 'extractor' in archive else None
        if not isinstance(extractor, dict | None):
            raise ValueError('not a description')
        member = archive.zip.getinfo('values.npy')
        values = _map_member(file, member) if member.compress_type == ZIP_STORED else archive['values']
        return Features(values, grid, extractor)


def _map_member(file: BinaryIO, member: ZipInfo) -> np.ndarray:
    """A view of an uncompressed array in an .npz file. NumPy would read hours of video for every crop."""
    file.seek(member.header_offset + 26)  # A ZIP entry's header ends with the sizes of two fields that follow it.
    file.seek(sum(struct.unpack('<2H', file.read(4))), os.SEEK_CUR)
    np.lib.format.read_magic(file)
    shape, fortran, dtype = np.lib.format.read_array_header_1_0(file)
    if dtype.hasobject or math.prod(shape) * dtype.itemsize > member.file_size:
        raise ValueError('not a whole array of numbers')
    return np.memmap(file, dtype, 'r', file.tell(), shape, 'F' if fortran else 'C')


def _read_torch(path: Path) -> Features:
    return _only_array(load_torch_file(path), path)


def _read_pickle(path: Path) -> Features:
    return _only_array(load_pickle(path), path)


def _only_array(content: Any, path: Path) -> Features:
    array = only_matrix(content.items(), path) if isinstance(content, dict) else content
    if hasattr(array, 'detach'):  # A tensor, of a type that NumPy may lack.
        array = (array.float() if str(array.dtype) == 'torch.bfloat16' else array).detach().numpy()
    if not isinstance(array, np.ndarray):
        raise UserError(f'{path} should hold one (snippets, channels) array, but holds a {type(array).__name__}.')
    return Features(array)


def open_hdf5(path: Path) -> Any:
    try:
        import h5py
    except ModuleNotFoundError as error:
        raise UserError(f'Reading {path} needs h5py. Run: pip install h5py') from error

    return h5py.File(path)


def _read_hdf5(path: Path) -> Features | Tracks:
    with open_hdf5(path) as file:
        return tracks_in_hdf5(file, path) or Features(hdf5_matrix(file, path))


def _read_csv(path: Path) -> Features | Tracks:
    cells = Cells.read(path)
    return tracks_in_csv(cells) or read_sheet(cells)


HDF5_SUFFIXES = ('.h5', '.hdf5')
READERS: dict[str, Callable[[Path], Any]] = {
    '.npy': _read_npy,
    '.npz': _read_npz,
    '.pt': _read_torch,
    '.pkl': _read_pickle,
    '.csv': _read_csv,
    **dict.fromkeys(HDF5_SUFFIXES, _read_hdf5),
}
SUFFIXES = tuple(READERS)
