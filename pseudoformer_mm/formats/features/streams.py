"""Where each video's array lies: in a folder, in one archive, or in W-TALC's joint file.

A stream holds paths and keys alone, never an open file, so it can be pickled and used after a fork.
"""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import UserError, examples
from ..files import current, files_under, reading
from ..ids import Ids, bare_id, may_lie_in
from ..pickles import load_array
from .names import feature_files, video_of
from .single import HDF5_SUFFIXES, SUFFIXES, VERSION_KEY, hdf5_matrix, open_hdf5, read_file
from .tracks import Tracks, holds_tracks
from .values import Features, as_matrix

MODALITIES = ('rgb', 'flow')
MODALITY_SUFFIX = re.compile(r'(.+)[-_](rgb|flow)', re.IGNORECASE)
type Loader = Callable[[Path, Any], np.ndarray]


class Stream:
    """One array for each video, such as all the RGB features.

    Attributes:
        keys: a video's place in ``path``, by its name.
        load: gives the array at a place in an archive. Without it, ``path`` is a folder and the places are files.
    """

    def __init__(self, path: Path, entries: Iterable[tuple[str, Any]], load: Loader | None = None) -> None:
        found = defaultdict(list)
        for name, key in entries:
            found[unicodedata.normalize('NFC', name)].append(key)
        if not found:
            raise UserError(f'{path} holds no features. Feature files end in one of {", ".join(SUFFIXES)}.')
        if twice := [f'{name} ({" and ".join(map(str, keys))})' for name, keys in found.items() if len(keys) > 1]:
            raise UserError(f'{path} holds several entries for one video: {examples(twice, 3)}. Keep one of each.')
        self.path, self.load, self.ids = path, load, Ids(found)
        self.keys = {name: keys[0] for name, keys in found.items()}
        self.by_stem = {} if load else {Path(key).stem: name for name, key in self.keys.items()}

    def find(self, name: str) -> str | None:
        """The name under which a video is stored."""
        stored = self.ids.find(name) or self.by_stem.get(bare_id(name))
        return stored if stored and (self.load or may_lie_in(name, Path(self.keys[stored]).parent.parts)) else None

    def file(self, stored: str) -> Path:
        return self.path if self.load else self.path / self.keys[stored]

    def source(self, stored: str) -> str:
        """How a message refers to one video's array."""
        return f'{stored} in {self.path}' if self.load else str(self.file(stored))

    def read(self, stored: str) -> Features | Tracks:
        if not self.load:
            return read_file(self.file(stored))
        with reading(self.source(stored)):
            return Features(as_matrix(self.load(self.path, self.keys[stored]), self.source(stored)))


def open_streams(path: Path) -> list[Stream]:
    """The one stream at ``path``, or the RGB and the flow stream of a folder that has both."""
    if path.is_dir():
        return _open_folder(path)
    if not path.exists():
        raise UserError(f'There are no features at {path}: it does not exist. Correct the path, or put them there.')
    kinds = {'.npz': _open_npz, '.npy': _open_joint, **dict.fromkeys(HDF5_SUFFIXES, _open_hdf5)}
    with reading(path):
        if path.suffix.lower() in kinds and (stream := kinds[path.suffix.lower()](path)):
            return [stream]
    raise UserError(f'{path} does not hold features for a set of videos. Give the folder that has a file for each.')


def _open_hdf5(path: Path) -> Stream | None:
    with open_hdf5(path) as file:
        return None if holds_tracks(file) else Stream(path, ((name, name) for name in file), _from_hdf5)


def _from_hdf5(path: Path, key: str) -> np.ndarray:
    with open_hdf5(path) as file:
        return hdf5_matrix(file[key], f'{key} in {path}')


def _open_npz(path: Path) -> Stream | None:
    with path.open('rb') as file, np.load(file) as archive:
        return None if VERSION_KEY in archive else Stream(path, ((name, name) for name in archive), _from_npz)


def _from_npz(path: Path, key: str) -> np.ndarray:
    # A forked process needs a handle of its own, or it would share its parent's position in the file.
    return current(np.load, path, os.getpid())[key]


def _open_joint(path: Path) -> Stream | None:
    """W-TALC's array of arrays, in the order of a ``videoname.npy`` that lies beside it or one folder down."""
    arrays = current(load_array, path)
    if arrays.dtype != object and arrays.ndim < 3:
        return None
    files = [*path.parent.glob('videoname.npy'), *path.parent.glob('*/videoname.npy')]
    lists = {tuple(map(os.fsdecode, load_array(file))) for file in files}
    fitting = [names for names in lists if len(names) == len(arrays)]
    if len(fitting) != 1:
        raise UserError(
            f'{path} holds {len(arrays)} videos without their names. Keep exactly one videoname.npy with that many '
            f'names, or the annotation folder that has it, in {path.parent}.'
        )
    return Stream(path, ((name, index) for index, name in enumerate(fitting[0])), _from_joint)


def _from_joint(path: Path, key: int) -> np.ndarray:
    view = np.asarray(current(load_array, path)[key]).view()
    view.flags.writeable = False  # Every later sample of this video is cut from the same memory.
    return view


def _open_folder(root: Path) -> list[Stream]:
    files = [file.relative_to(root) for file in feature_files(files_under(root, SUFFIXES))]
    halves: dict[str, list[tuple[str, str]]] = {modality: [] for modality in MODALITIES}
    for file in files:
        if modality := next((part for part in map(str.lower, file.parts[:-1]) if part in halves), None):
            halves[modality].append((video_of(root / file), str(file)))
        elif match := MODALITY_SUFFIX.fullmatch(file.stem):
            halves[match[2].lower()].append((match[1], str(file)))
    # Most files must say so, since one video may well be called "water_flow".
    if all(halves.values()) and 2 * sum(map(len, halves.values())) > len(files):
        return [Stream(root, entries) for entries in halves.values()]
    return [Stream(root, ((video_of(root / file), str(file)) for file in files))]
