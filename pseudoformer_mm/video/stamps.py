"""What a feature file was made from. It is stamped in the archive's comment, so that one rename publishes both."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from ..formats.files import atomic
from .container import opened
from .damage import blaming
from .decoding import probe_duration
from .display import HDR
from .pictures import picture_times
from .weights import file_hash

PREFIX = b'pseudoformer extract '


def read_stamp(path: Path) -> dict:
    """Empty for a file that something else wrote."""
    try:
        with ZipFile(path) as archive:
            return dict(json.loads(archive.comment[len(PREFIX) :])) if archive.comment.startswith(PREFIX) else {}
    except BadZipFile, OSError, ValueError, TypeError:
        return {}


@contextmanager
def stamping(path: Path, stamp: dict) -> Iterator[Path]:
    """Like ``atomic``, for an archive that then gets the stamp."""
    with atomic(path) as temporary:
        yield temporary
        with ZipFile(temporary, 'a') as archive:
            archive.comment = PREFIX + json.dumps(stamp).encode()


def stamp_for(video: Path, old: dict, maker: str, fps: float | None) -> dict:
    """An untouched video is not opened again: a rerun on terabytes should take seconds.

    ``video`` in it is the content's hash, and ``file`` tells whether it has been touched. ``reading`` holds what else
    decides the pictures and their times, and is empty for an ordinary video.
    """
    with blaming(video):
        files = [video / name for name in picture_times(video, fps)[0]] if video.is_dir() else [video]
        states = [[each.st_ino, each.st_size, each.st_mtime_ns, each.st_ctime_ns] for each in map(Path.stat, files)]
        state = _digest(files, states) if video.is_dir() else states[0]
        if old.get('file') == state:
            content = old.get('video')
        else:
            content = _digest(files, [*map(file_hash, files)]) if video.is_dir() else file_hash(video)
    if old.get('video') != content or 'reading' not in old:
        reading = _reading(video, fps)
    else:
        reading = {name: fps if name == 'fps' else value for name, value in old['reading'].items()}
    return {'video': content, 'file': state, 'extractor': maker, 'reading': reading}


def still_good(old: dict, new: dict) -> bool:
    """A stamp of 0.2.0 has no ``reading``. That release read every video as an ordinary one."""
    return {'reading': {}, **old, 'file': None} == {**new, 'file': None}


def _reading(video: Path, fps: float | None) -> dict:
    if video.is_dir():
        return {'fps': fps}
    with opened(video) as file:
        if file.raw:
            return {'fps': fps}
        hdr = file.stream.cctx.color_trc in HDR
    probe_duration(video)  # It refuses a file that is cut short, of which there may be features from 0.2.0.
    return {'hdr': True} if hdr else {}


def _digest(files: list[Path], values: list) -> str:
    return hashlib.sha256(json.dumps([[file.name for file in files], values]).encode()).hexdigest()
