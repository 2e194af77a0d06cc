"""A folder of feature files that follows a set of videos, redoing only what has changed."""

import hashlib
import json
import shutil
import time
import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from mmengine.dist import all_gather_object, get_dist_info
from tqdm import tqdm

from ..errors import DataWarning, UserError, counted, examples
from ..formats.features import Features, extractor_identity, read_features, write_features
from ..formats.files import PathLike, temporaries
from ..progress import create_progress_bar
from .damage import BrokenVideo
from .decoding import check_fps
from .extractor import Extractor
from .stamps import read_stamp, stamp_for, stamping, still_good

ABANDONED = 3600  # Seconds. A younger temporary file may be another run's, which shares the folder.


def extract_videos(
    videos: dict[str, Path], out_dir: PathLike, extractor: Extractor, fps: float | None = None
) -> dict[str, str]:
    """Bring ``out_dir/NAME.npz`` up to date for each video, and return the broken ones' names with the reasons.

    Under ``torch.distributed`` every rank calls this alike and does its share. Each returns, once all are done, the
    failures of all. ``fps`` is the frame rate of those videos that have no times of their own.
    """
    check_fps(fps)
    if unsafe := [name for name in videos if Path(f'{name}.npz').name != f'{name}.npz']:
        raise UserError(f'A video name cannot hold a folder: {examples(unsafe)}. Use the file name alone.')
    targets = {name: Path(out_dir) / f'{name}.npz' for name in videos}
    stamps = {name: read_stamp(target) for name, target in targets.items() if target.exists()}
    if foreign := [targets[name].name for name, stamp in stamps.items() if not stamp]:
        raise UserError(
            f'{out_dir} already holds {examples(foreign)}, which extraction did not write. '
            'Move them away, or choose another folder.'
        )
    maker = hashlib.sha256(json.dumps(extractor_identity(extractor.description), sort_keys=True).encode()).hexdigest()
    rank, ranks = get_dist_info()
    share = sorted(videos)[rank::ranks]
    if others := [name for name in share if name in stamps and stamps[name].get('extractor') != maker]:
        message = f'Replacing the features of {counted(len(others), "video")} in {out_dir}, made by another extractor'
        warnings.warn(f'{message}: {examples(others)}.', DataWarning, stacklevel=2)

    for temporary in temporaries(out_dir, '*.npz'):
        with suppress(FileNotFoundError):
            if time.time() - temporary.stat().st_mtime > ABANDONED:
                temporary.unlink()
    failures, fresh = dict[str, str](), dict[str, dict]()

    def outdated() -> Iterator[tuple[str, Path]]:
        for name in share:
            try:
                if stamp := _outdated(videos[name], targets[name], stamps.get(name, {}), maker, fps):
                    fresh[name] = stamp
                    yield name, videos[name]
                    continue
            except BrokenVideo as error:
                failures[name] = str(error)
            progress.update()

    options: dict = dict(desc='Extracting', unit='video', miniters=0, mininterval=1, enabled=rank == 0)
    with create_progress_bar(total=len(share), **options) as progress:
        for name, result in _results(extractor, outdated(), fps, progress):
            if isinstance(result, BrokenVideo):
                failures[name] = str(result)
            else:
                with stamping(targets[name], fresh[name]) as temporary:
                    write_features(temporary, result)
            progress.update()
    return dict(sorted(failure for part in all_gather_object(failures) for failure in part.items()))


def extractor_of(folder: PathLike) -> dict | None:
    """The description of the extractor that filled a folder. None if extraction has written nothing there."""
    files = {stamp.get('extractor'): path for path in sorted(Path(folder).glob('*.npz')) if (stamp := read_stamp(path))}
    if len(files) > 1:
        raise UserError(
            f'{folder} holds the features of several extractors ({examples(path.name for path in files.values())}). '
            'Name the one to use with --backbone.'
        )
    return read_features(files.popitem()[1]).extractor if files else None


def _outdated(video: Path, target: Path, old: dict, maker: str, fps: float | None) -> dict | None:
    """The stamp for the video's new features, or None if those stamped ``old`` are still good."""
    stamp = stamp_for(video, old, maker, fps)
    if not still_good(old, stamp):
        return stamp
    if stamp != old:  # Or a copied video would be hashed on every run. The folder may be read-only.
        with suppress(OSError), stamping(target, stamp) as temporary:
            shutil.copy(target, temporary)
    return None


def _results(
    extractor: Extractor, videos: Iterator[tuple[str, Path]], fps: float | None, progress: tqdm
) -> Iterator[tuple[str, Features | BrokenVideo]]:
    """Each video's, as it ends. The place in a video is on show, since a single one may take an hour."""
    files, broken = defaultdict[str, IO[bytes]](TemporaryFile), dict[str, BrokenVideo]()
    try:
        for name, part in extractor.stream_all(videos, fps):
            if isinstance(part, BrokenVideo):
                broken[name] = part
            elif part is not None:
                files[name].write(part.tobytes())
                seconds = extractor.grid.duration(files[name].tell() // part[0].nbytes)
                progress.set_postfix_str(f'{name} at {seconds:.0f} s', refresh=False)
                progress.update(0)
            else:
                with files[name]:
                    yield name, broken.pop(name) if name in broken else extractor.read_rows(files[name])
                del files[name]
    finally:
        for file in files.values():
            file.close()
