"""A file that the browser plays on the same clock as ``predict``, and the times of its frames."""

import hashlib
from pathlib import Path
from typing import Any

import av
from filelock import FileLock

from ..video.encoding import write_playable

# By suffix: the codecs of picture and sound that all browsers play.
MP4 = {'h264'}, {'aac', 'mp3'}
PLAYABLE = {'.mp4': MP4, '.m4v': MP4, '.webm': ({'vp8', 'vp9'}, {'opus', 'vorbis'})}


def _open(path: Path) -> Any:
    return av.open(str(path.absolute()), 'r')


def plays_as_it_is(path: Path) -> bool:
    """Browsers count time from different origins, so only a file that starts at zero will do."""
    if path.suffix.lower() not in PLAYABLE or not path.is_file():
        return False
    pictures, sounds = PLAYABLE[path.suffix.lower()]
    try:
        with _open(path) as file:
            return (
                path.suffix.lower().replace('m4v', 'mp4')[1:] in file.format.name.split(',')
                and bool(file.duration and not file.start_time and len(file.streams.video) == 1)
                and all(_is(stream, sounds) for stream in file.streams.audio)
                and _is(picture := file.streams.video[0], pictures)
                and picture.cctx.pix_fmt in ('yuv420p', 'yuvj420p')
                and not picture.start_time
            )
    except av.FFmpegError:
        return False


def _is(stream: Any, codecs: set[str]) -> bool:
    return stream.cctx is not None and stream.cctx.codec.canonical_name in codecs


def playable(path: Path, cache: Path, fps: float | None = None, convert: bool = False) -> Path:
    """The video itself, or else a converted copy in ``cache``. ``fps`` is for a source with no times of its own."""
    if not convert and plays_as_it_is(path):
        return path
    identity = repr((path.resolve(), path.stat().st_mtime_ns, path.stat().st_size, fps))
    copy = cache / f'{hashlib.sha256(identity.encode()).hexdigest()[:24]}.mp4'
    cache.mkdir(parents=True, exist_ok=True)
    with FileLock(copy.with_suffix('.lock')):
        if not copy.exists():
            write_playable(path, copy, fps)
    return copy


def frame_times(path: Path) -> list[float]:
    """The second at which each frame of a ``playable`` file appears. Nothing is decoded."""
    with _open(path) as file:
        tick = float((stream := file.streams.video[0]).time_base)
        stamps = {packet.pts for packet in file.demux(stream) if packet.pts is not None and packet.pts >= 0}
    return [round(stamp * tick, 4) for stamp in sorted(stamps)]
