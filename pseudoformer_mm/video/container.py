"""What a video file holds: its picture's stream, its clock, and how long it says that it is."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import av
from av.container import InputContainer
from av.format import Flags
from av.stream import Disposition, Stream

from .damage import SLACK, BrokenVideo, blaming, no_picture

STILL = Disposition.attached_pic | Disposition.timed_thumbnails | Disposition.still_image
NO_TIMESTAMPS: Any = Flags.no_timestamps.value
STATE_THEIR_RATE = ('h264', 'hevc', 'mpegvideo')  # Raw streams that may. FFmpeg makes one up for the others.
PLACEHOLDER = 2**30  # An AVI that was written to a pipe has at least this for its number of frames.
FAR = 1e7  # Seconds. A time beyond this is a placeholder, or damage.
CLOCK = re.compile(r'(\d+):(\d+):(\d+\.?\d*)')


class VideoFile:
    """An open file. Its seconds count from its own start, as a player's do.

    Attributes:
        raw: it has no timestamps, as the bare stream of a camera.
        stated_rate: the frame rate that such a stream gives, if any.
        reached: where the latest frame that has been read ends.
    """

    def __init__(self, path: Path, container: InputContainer) -> None:
        self.path, self.container, self.kind = path, container, container.format.name.partition(',')[0]
        known = [each for each in container.streams.video if each.cctx and not each.disposition & STILL]
        if not known:
            raise no_picture(path)
        best = container.streams.best('video')
        self.stream = next((each for each in known if each is best), known[0])
        self.origin = (container.start_time or 0) / av.time_base
        self.pictures = self.kind == 'image2' or self.kind.endswith('_pipe')
        self.raw = self.pictures or bool(container.format.flags & NO_TIMESTAMPS)
        self.stated_rate = self.stream.cctx.framerate if self.kind in STATE_THEIR_RATE else None
        self.reached = 0.0

    def seconds(self, stamp: int, stream: Stream | None = None) -> float:
        return float(stamp * ((stream or self.stream).time_base or 0)) - self.origin

    def seek(self, seconds: float) -> None:
        """To a key frame well before that time, if the file has an index."""
        self.container.seek(round((self.origin + seconds - SLACK) * av.time_base))

    def demux(self, *streams: Stream) -> Iterator[av.Packet]:
        """Without the empty packets that PyAV ends with, which fail if a stream began in the middle of the file."""
        return takewhile(lambda packet: packet.size or packet.dts is not None, self.container.demux(*streams))

    def packets(self) -> Iterator[av.Packet]:
        """The picture's. FFmpeg stops without complaint where a file was cut short, so this checks where they end."""
        ends, latest = defaultdict[int, float](float), -FAR
        for packet in self.demux():
            stamp, own = packet.dts if packet.pts is None else packet.pts, packet.stream_index == self.stream.index
            if stamp is not None and not packet.is_discard and (start := self.seconds(stamp, packet.stream)) < FAR:
                end = self.seconds(stamp + (packet.duration or 0), packet.stream)
                ends[packet.stream_index] = max(ends[packet.stream_index], end)
                if own and start > latest:  # At a variable rate, a reordered frame may have another's duration.
                    latest, self.reached = start, end
            if own:
                yield packet
        # The whole file's length is that of its longest track, so it counts only where the picture has none.
        if declared := self._picture_end():
            reached = ends[self.stream.index]
        else:
            reached, declared = max(ends.values(), default=0), self._file_end()
        if reached + SLACK < declared < FAR:
            raise BrokenVideo(self.path, f'it is cut short at {reached:.1f} s of {declared:.1f} s')

    def _picture_end(self) -> float:
        """Where the header says that the picture ends, or else 0."""
        stream = self.stream
        if self.kind == 'avi':  # FFmpeg fits the duration to the file's size, but not the frame count.
            return self.seconds(stream.frames) if stream.frames < PLACEHOLDER else 0.0
        if self.kind in ('mov', 'mxf') and stream.duration:
            seconds = float(stream.duration * (stream.time_base or 0))
            # An MP4 in fragments lists no frames in its header, and its duration counts from timestamp 0.
            return self.seconds(stream.start_time or 0) + seconds if stream.frames else self._as_end(seconds)
        if self.kind == 'matroska' and (tag := CLOCK.fullmatch(stream.metadata.get('DURATION', ''))):
            return min(self._as_end(3600 * int(tag[1]) + 60 * int(tag[2]) + float(tag[3])), self._file_end())
        return 0.0

    def _file_end(self) -> float:
        """Where the header says that the last track ends, or else 0. FFmpeg's own estimates prove nothing."""
        duration = self.container.duration
        if self.kind == 'asf':  # FFmpeg drops the duration if it can see that the file is too small for it.
            with self.path.open('rb') as file, av.open(SimpleNamespace(read=file.read), 'r') as piped:
                duration = piped.duration
        elif self.kind not in ('matroska', 'flv', 'rm', 'ivf') or (self.kind == 'matroska' and self.stream.duration):
            return 0.0
        return self._as_end((duration or 0) / av.time_base)

    def _as_end(self, duration: float) -> float:
        """Some writers count a duration from the first frame, and some from timestamp 0. This takes the shorter."""
        return duration - self.origin if duration > self.origin else duration


@contextmanager
def opened(path: Path) -> Iterator[VideoFile]:
    # An absolute path, so that FFmpeg takes no file name for a URL. A playlist cannot lead to one either.
    local = {'protocol_whitelist': 'file'}
    with blaming(path), av.open(str(path.absolute()), 'r', container_options=local) as container:
        yield VideoFile(path, container)
