"""A video as a stream of upright frames, each with the seconds during which a player shows it."""

import warnings
from collections.abc import Iterator, MutableSequence
from contextlib import suppress
from itertools import chain
from pathlib import Path

import av

from ..errors import DataWarning, UserError
from ..formats.files import PathLike
from .container import FAR, VideoFile, opened
from .damage import SLACK, BrokenVideo, Span, needs_fps, no_picture, report_damage
from .display import Display, Frame, Resize
from .pictures import picture_times, read_pictures

LONGEST_FRAME = 3600.0  # Seconds. Screen recordings hold a frame for minutes; beyond this, the timestamp is damaged.
LONGEST_GOP = 17.0  # Seconds between key frames, as x264 sets them at 15 frames a second.


def read_frames(
    path: Path, resize: Resize, since: float = 0.0, resample: int | None = None, fps: float | None = None
) -> Iterator[Frame]:
    """Decode each frame once, in order. Times come from timestamps, never from a nominal frame rate.

    Frames that end before ``since`` seconds may be left out. ``fps`` times a folder of frames or a raw stream.
    """
    check_fps(fps)
    if path.is_dir():
        yield from read_pictures(path, resize, resample, fps)
        return
    # With no index, as in MPEG-TS, a seek lands between key frames, and must begin further back.
    entries = ((aim, _find_entry(path, aim, since)) for aim in (since, since - LONGEST_GOP) if aim > SLACK)
    aim, entry = next(((aim, entry) for aim, entry in entries if entry is not None), (0.0, None))
    with opened(path) as file:
        file.stream.cctx.thread_type = 'AUTO'
        if entry is not None:
            file.seek(aim)
        yield from _timed_frames(file, resize, resample, entry or 0.0, counting_rate(file, fps))


def probe_duration(path: PathLike, fps: float | None = None) -> float:
    """The seconds until the picture ends. Nothing is decoded, and of a file with an index only the end is read."""
    check_fps(fps)
    if (path := Path(path)).is_dir():
        return picture_times(path, fps)[1][-1]
    with suppress(BrokenVideo), opened(path) as file:
        if not file.raw and file.container.duration:
            file.seek(min(file.container.duration / av.time_base, FAR))
            if sum(1 for _ in file.packets()) > 1:
                return file.reached
    with opened(path) as file:
        rate, count = counting_rate(file, fps), sum(1 for _ in file.packets())
        _check_moving(file, count)
        return count / rate if rate else file.reached or count / float(file.stated_rate or 1)


def check_fps(fps: float | None) -> None:
    if fps is not None and not (isinstance(fps, int | float) and 1 / LONGEST_FRAME <= fps <= 1e5):
        raise UserError(f'The frame rate must be a positive number up to 100000, such as 30, not {fps!r}.')


def counting_rate(file: VideoFile, fps: float | None) -> float | None:
    """The rate at which to count the frames of a file that cannot time them itself."""
    if file.raw and not (fps or file.stated_rate):
        raise needs_fps(file.path)
    if file.raw and fps and file.stated_rate and abs(fps / file.stated_rate - 1) > 0.002:
        message = f'{file.path} states {float(file.stated_rate):g} frames a second, but is read at the {fps:g} given.'
        warnings.warn(message, DataWarning, stacklevel=1)
    return fps if file.raw else None


def _check_moving(file: VideoFile, frames: int) -> None:
    if not frames:
        raise BrokenVideo(file.path, 'it has no frames')
    if frames == 1 and (file.pictures or file.container.streams.audio):
        raise no_picture(file.path)


def _find_entry(path: Path, aim: float, since: float) -> float | None:
    """The time of the key frame on which a seek lands. None if it fails, or lands after ``since``."""
    with opened(path) as file, suppress(av.FFmpegError):
        if not file.raw:
            file.seek(aim)
            first = next((frame for packet in file.demux(file.stream) for frame in file.stream.decode(packet)), None)
            start = _start(first, file) if first and first.key_frame else None
            if start is not None and start <= since:
                return start
    return None


def _start(frame: av.VideoFrame, file: VideoFile) -> float | None:
    """Seconds from the start of the file, if the frame has a timestamp."""
    # AVI stores no presentation times, and those that FFmpeg makes up are out of order for H.264.
    stamp = frame.dts if file.kind == 'avi' else frame.pts
    return None if stamp is None else file.seconds(stamp)


def decoded_frames(
    file: VideoFile, damaged: MutableSequence[Span], rate: float | None
) -> Iterator[tuple[av.VideoFrame, float | None]]:
    """Each frame that can be decoded, with its start if that is known. Adds to ``damaged`` as it goes."""
    count = 0
    for index, packet in enumerate(chain(file.packets(), [None])):
        try:  # An empty packet repeats the frame before it.
            frames, lost = file.stream.decode(packet) if packet is None or packet.size else [], False
        except av.FFmpegError:
            frames, lost = [], True
        if lost or (packet and packet.is_corrupt) or any(frame.is_corrupt for frame in frames):
            now = index / float(rate or file.stated_rate or 1) if file.raw else file.reached
            damaged.append((now, now))
        count += lost
        for frame in frames:
            yield frame, count / rate if rate else _start(frame, file)
            count += 1


def _timed_frames(
    file: VideoFile, resize: Resize, resample: int | None, entry: float, rate: float | None
) -> Iterator[Frame]:
    tick, held, count = file.stream.time_base or 0, None, 0
    damaged, pauses = list[Span](), list[Span]()
    for decoded, start in decoded_frames(file, damaged, rate):
        count += 1
        if start is None:
            start = held.end if held else 0.0
        if held is None:
            display = Display(file.path, decoded, float(file.stream.sample_aspect_ratio or 1), resize, resample)
        previous = held.start if held else entry
        if not -SLACK < start - previous < LONGEST_FRAME:
            raise BrokenVideo(file.path, f'its timestamps jump from {previous:.1f} s to {start:.1f} s')
        if held:
            if start <= previous:
                continue
            if start > held.end + SLACK and file.kind != 'mov':  # There an index lists every frame.
                pauses.append((held.end, start))
            held.end = start
            yield held
        # Only the last frame keeps this end, since the others last until their successor.
        length = 1 / rate if rate else decoded.duration * tick if decoded.duration else start - previous
        held = Frame(start, start + float(length), decoded, display)
    _check_moving(file, count + bool(entry and count))
    assert held
    if not file.raw and file.reached > held.end + (0 if damaged else SLACK):
        pauses.append((held.end, file.reached))
        held.end = file.reached
    report_damage(file.path, held.end, damaged, pauses)
    yield held
