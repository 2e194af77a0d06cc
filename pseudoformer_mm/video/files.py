"""Finding videos: files that FFmpeg can decode, and folders of frames."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import islice
from pathlib import Path

from ..errors import UserError, examples, warn_of
from ..formats.files import PathLike, files_under, same_name
from .damage import BrokenVideo


def _suffixes(names: str) -> tuple[str, ...]:
    return tuple(f'.{name}' for name in names.split())


VIDEO_SUFFIXES = _suffixes('3gp avi flv m2ts m4v mkv mov mp4 mpeg mpg mts ogv ts webm wmv')
# A file of these kinds is a video too, and so is named if it is broken. Any other is opened to see.
RARER_SUFFIXES = _suffixes('264 265 3g2 asf dav dv f4v h264 h265 hevc ivf m2v mjpeg mjpg mxf nut rm rmvb vob y4m')
PICTURE_SUFFIXES = _suffixes('bmp jpeg jpg pgm png ppm tif tiff webp')
NEVER_VIDEO = (*PICTURE_SUFFIXES, *_suffixes('csv h5 hdf5 html json m3u8 mpd npy npz pkl pt pth py txt xlsx xml'))
NOT_FILMED = ('tty', 'bin', 'xbin', 'adf', 'idf', 'concat', 'hls', 'dash')  # FFmpeg draws text, and follows playlists.
DIGITS = re.compile(r'[0-9]+')


def find_videos(paths: Iterable[PathLike], also: Collection[str] = ()) -> dict[str, Path]:
    """The given files, and the videos at any depth under the given folders, by name. Warns of all that is passed over.

    ``also`` are the suffixes of other files to take.
    """
    found: dict[str, Path] = {}
    rarer, others = defaultdict[str, dict[Path, Path]](dict), list[Path]()
    for path in map(Path, paths):
        if not path.exists():
            raise UserError(f'{path} does not exist. Give a file or a folder of them.')
        usual, unusual, rest = _search(path, (*VIDEO_SUFFIXES, *also)) if path.is_dir() else ([path], [], [])
        if not (usual or unusual):
            held = f', only {examples(file.name for file in rest)}' if rest else ''
            raise UserError(f'{path} holds no video{held}. Give video files, or folders of numbered frames.')
        for file in usual:
            same_name(file.stem, found.setdefault(file.stem, file), file)
        for video in unusual:
            rarer[name_of(video)][video.resolve()] = video
        others += rest
    # A preview, a raw stream or the frames of `a.mp4` often lie beside it under the same name.
    twins = [name for name, videos in rarer.items() if name in found or len(videos) > 1]
    same = {found[name].resolve() for name in twins if name in found}
    passed = [str(video) for name in twins for place, video in rarer.pop(name).items() if place not in same]
    found |= {name: videos.popitem()[1] for name, videos in rarer.items()}
    if not found and passed:
        raise UserError(f'{examples(passed)} would be videos of the same name. Rename them.')
    warn_of('Videos are passed over, since another has the same name', passed)
    warn_of('Files are passed over, since they are neither videos nor one series of frames', {*map(str, others)})
    return found


def name_of(video: Path) -> str:
    """A file's name without its extension, or a folder's whole name."""
    return Path(os.path.normpath(video.absolute())).name if video.is_dir() else video.stem


def is_video(path: PathLike) -> bool:
    if (path := Path(path)).is_dir():
        return bool(numbered_pictures(path)[0])
    if (suffix := path.suffix.lower()) in (*VIDEO_SUFFIXES, *RARER_SUFFIXES, *NEVER_VIDEO):
        return suffix not in NEVER_VIDEO
    if not path.is_file():
        return False
    from .container import opened

    try:
        with opened(path) as file:
            filmed = not file.pictures and file.kind not in NOT_FILMED and file.stream.cctx.width > 0
            return filmed and len([*islice(file.demux(file.stream), 2)]) == 2  # A GIF or a HEIC file may be a photo.
    except BrokenVideo:
        return False


def numbered_pictures(folder: Path) -> tuple[list[str], list[int]]:
    """The names and the numbers of a folder's frames, in order. Empty unless its pictures make one series."""
    series = defaultdict[str, list[tuple[str, list[int]]]](list)
    for file in folder.iterdir():
        if file.suffix.lower() in PICTURE_SUFFIXES and not file.name.startswith('.'):
            series[DIGITS.sub('#', file.stem)].append((file.name, [*map(int, DIGITS.findall(file.stem))]))
    # mmaction2's folders hold optical flow beside the frames.
    long = [rows for pattern, rows in series.items() if len(rows) > 1 and not re.fullmatch('(flow_)?[xy]_#', pattern)]
    if len(long) == 1:
        names, numbers = zip(*sorted(long[0], key=lambda row: row[1]), strict=True)
        for column in zip(*numbers, strict=True):
            if list(column) == sorted(set(column)):
                return list(names), list(column)
    return [], []


def _search(root: Path, suffixes: Collection[str]) -> tuple[list[Path], list[Path], list[Path]]:
    """The files with those suffixes, the other videos, and the files that are neither."""
    files = files_under(root)
    usual = [file for file in files if file.suffix.lower() in suffixes]
    unusual = [file for file in files if file.suffix.lower() not in suffixes and is_video(file)]
    taken = {*usual, *unusual}
    # Pictures that lie beside videos, or have their names, are thumbnails.
    stems, filmed = {file.stem for file in taken}, {file.parent for file in taken}
    for folder in sorted({file.parent for file in files if file.suffix.lower() in PICTURE_SUFFIXES} - filmed):
        frames = [folder / name for name in numbered_pictures(folder)[0]]
        if frames and frames[0].stem not in stems:
            unusual.append(folder)
            taken.update(frames)
    return usual, unusual, [file for file in files if file not in taken]
