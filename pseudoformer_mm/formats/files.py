"""Finding files, reading them with a plain message on failure, and writing them atomically."""

import json
import os
import shutil
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import Any

from ..errors import UserError, examples

type PathLike = str | os.PathLike[str]
TIMELINE_SUFFIXES = ('.csv', '.vtt', '.html')  # The short lists that `predict` writes for people.
MAX_JSON_BYTES = 2000 * 10**6  # 400,000 detections take 40 MB.
MAX_TEXT_BYTES = 200 * 10**6  # A sheet of ActivityNet's 23,000 segments takes 2 MB.


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yields a temporary path to write, which replaces ``path`` only if the block ends well.

    A pipe or a device, such as /dev/stdout, is simply written to. A link is replaced, since its target may be shared.
    """
    path = Path(path)
    if path.exists() and (not path.is_file() or path.parent in (Path('/dev'), Path('/dev/fd'))):
        yield path
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f'.{path.name}.{os.getpid()}.tmp')
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def as_paths(paths: PathLike | Iterable[PathLike]) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else list(map(Path, paths))


def keep_copy(path: Path, content: bytes) -> Path | None:
    """Copy a file that may hold the user's edits, if ``content`` is about to change it. Returns the copy."""
    if not path.is_file() or path.read_bytes() == content:
        return None
    return Path(shutil.copy(path, next(c for n in count(1) if not (c := Path(f'{path}.{n}.bak')).exists())))


def temporaries(folder: PathLike, pattern: str) -> list[Path]:
    """The unfinished writes of the files whose names match. A process that is killed leaves its own behind."""
    return list(Path(folder).glob(f'.{pattern}.*.tmp'))


def current(read: Callable[[Path], Any], path: PathLike, *valid_for: int) -> Any:
    """``read(path)``, kept until the file is replaced: for one that is too slow to open for each sample."""
    status = (path := Path(path)).stat()
    return _kept(read, path, status.st_ino, status.st_mtime_ns, status.st_size, *valid_for)


@lru_cache(maxsize=8)
def _kept(read: Callable[[Path], Any], path: Path, *version: int) -> Any:
    return read(path)


def check_size(path: PathLike, size: int, limit: int) -> None:
    if size > limit:
        raise UserError(
            f'{path} holds {size // 10**6} MB, past the limit of {limit // 10**6} MB. Is it the right file?'
        )


def read_json(path: PathLike) -> Any:
    """A key given twice is refused, since a parser keeps only the last."""

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(content := dict(pairs)) < len(pairs):
            repeated = [repr(key) for key, times in Counter(key for key, _ in pairs).items() if times > 1]
            raise UserError(f'{path} gives {examples(repeated)} more than once in one object. Merge those entries.')
        return content

    try:
        return json.loads(read_text(path, MAX_JSON_BYTES), object_pairs_hook=unique)
    except RecursionError as error:
        raise UserError(f'{path} is nested too deeply to be read. Is it the right file?') from error
    except ValueError as error:
        raise UserError(f'{path} is not valid JSON: {error}.') from error


def read_text(path: PathLike, limit: int = MAX_TEXT_BYTES) -> str:
    try:
        check_size(path, Path(path).stat().st_size, limit)
        return Path(path).read_text(encoding='utf-8-sig')
    except OSError as error:
        raise UserError(f'Cannot read {path}: {error.strerror}.') from error
    except UnicodeDecodeError as error:
        raise UserError(f'{path} is not UTF-8 text. Save it as UTF-8 (a sheet as "CSV UTF-8" or .xlsx).') from error


def write_json(path: PathLike, content: Any, indent: int | None = None) -> None:
    write_bytes(path, (json.dumps(content, indent=indent, allow_nan=False) + '\n').encode())


def write_bytes(path: PathLike, content: bytes | memoryview) -> None:
    with atomic(path) as temporary:
        temporary.write_bytes(content)


@contextmanager
def reading(source: object) -> Iterator[None]:
    """Turns whatever a library raises on a damaged file into a plain message."""
    try:
        yield
    except UserError, ImportError, MemoryError:
        raise
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise UserError(f'Cannot read {source}: {error.strerror}.') from error
    except Exception as error:  # The libraries' own words are left out, since they advise loading pickles unsafely.
        raise UserError(
            f'Cannot read {source}: it is cut short, is of another format, or holds something other than plain data. '
            'Copy or save it again.'
        ) from error


def check_version(path: PathLike, found: int, newest: int) -> None:
    if found > newest:
        raise UserError(f'{path} has format version {found}; this release reads up to {newest}. Upgrade the package.')


def find_files(paths: Iterable[PathLike], suffixes: Collection[str]) -> dict[str, Path]:
    """The given files, and those with the suffixes at any depth under the given folders, by name without extension."""
    found: dict[str, Path] = {}
    for path in map(Path, paths):
        if not path.exists():
            raise UserError(f'{path} does not exist. Give a file or a folder of them.')
        files = files_under(path, suffixes) if path.is_dir() else [path]
        if not files:
            raise UserError(f'{path} holds no video. Its files must end in one of {" ".join(sorted(suffixes))}.')
        for file in files:
            same_name(file.stem, found.setdefault(file.stem, file), file)
    return found


def same_name(name: str, first: Path, second: Path) -> None:
    """Refuse two different files for one video."""
    if first != second and first.resolve() != second.resolve():
        raise UserError(f'{first} and {second} would both be the video {name!r}. Rename one of them.')


def files_under(root: Path, suffixes: Collection[str] | None = None) -> list[Path]:
    """In order, through links too. Hidden entries are left out: macOS puts a `._clip.mp4` beside each `clip.mp4`."""
    files, seen = [], set()
    for folder, subfolders, names in os.walk(root, followlinks=True):
        if (place := Path(folder).resolve()) in seen:  # A link can lead back.
            subfolders.clear()
            continue
        seen.add(place)
        subfolders[:] = sorted(name for name in subfolders if not name.startswith('.'))
        files += [Path(folder, name) for name in names if not name.startswith('.')]
    return sorted(file for file in files if suffixes is None or file.suffix.lower() in suffixes)


def check_output(out: PathLike | None, inputs: Iterable[PathLike | None]) -> None:
    """Refuse, before any work, to write over a folder or an input. None stands for a file that was not given."""
    if not (out and Path(out).exists()):
        return
    if Path(out).is_dir():
        raise UserError(f'{out} is a folder. Give the name of a file to write.')
    if any(path and Path(path).exists() and Path(out).samefile(path) for path in inputs):
        raise UserError(f'{out} is one of the inputs, and would be overwritten. Write to another file.')
