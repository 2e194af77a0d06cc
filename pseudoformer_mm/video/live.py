"""Frames as they come: from a camera, a stream address, a pipe, or a program's own arrays.

No message here quotes an address. Cameras take passwords before the host, in the path and in the query.
"""

import re
import ssl
import sys
import time
import warnings
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from http.client import HTTPException
from itertools import chain
from pathlib import Path
from queue import Empty, Full, Queue
from threading import Event, Thread
from typing import Any

import av
import numpy as np

from ..errors import DataWarning, UserError
from .container import VideoFile
from .damage import SLACK, BrokenVideo
from .decoding import LONGEST_FRAME, check_fps, counting_rate, decoded_frames
from .display import Display, Frame
from .hls import HlsClient, is_https_playlist
from .spec import ExtractorSpec

SCHEMES = ('rtsp', 'rtsps', 'rtmp', 'rtmps', 'http', 'https', 'tcp', 'udp', 'srt')
# An http address may redirect to https.
TLS_SCHEMES = ('rtsps', 'rtmps', 'http', 'https')
CAMERA = re.compile(r'/dev/video\d+')
SILENCE = 10.0  # Seconds without data, after which a connection counts as dropped.
RETRY = 1.0  # Seconds between attempts to connect again.
BEHIND = 30.0  # Seconds by which the frames may lag the clock without a warning.
BUFFER = 64  # Frames that are read ahead, so that a camera loses none while the model runs.
POLL = 0.1


def as_frames(pictures: Iterable[Any], fps: float | None, spec: ExtractorSpec) -> Iterator[Frame]:
    """From (H, W, 3) uint8 RGB arrays."""
    check_fps(fps)
    if not fps:
        raise UserError('Frames carry no times. Give their rate as `fps`.')
    for index, picture in enumerate(map(np.array, pictures)):  # A copy, since the caller may fill its array again.
        if picture.dtype != np.uint8 or picture.shape[2:] != (3,) or not picture.size:
            raise UserError(f'Frame {index} is {picture.dtype} {picture.shape}. Give uint8 RGB, (height, width, 3).')
        frame = av.VideoFrame.from_ndarray(picture, 'rgb24')
        if not index:
            display = Display(Path('the frames'), frame, 1, spec.resize, spec.resample)
        yield Frame(index / fps, (index + 1) / fps, frame, display)


class Connection(VideoFile):
    """Its packets end where reading fails, so that the frames still in the decoder are not lost."""

    failure: Exception | None = None

    def packets(self) -> Iterator[av.Packet]:
        try:
            yield from self.demux(self.stream)
        except (av.FFmpegError, OSError, HTTPException) as error:
            self.failure = error


class LiveSource:
    """Iterating gives each connection: the seconds at which it began, and its frames, timed from then.

    Args:
        source: ``-`` for standard input, a camera such as ``/dev/video0``, an address, or a file or named pipe.
        stop: ends the frames once it is set.
    """

    def __init__(self, source: str, spec: ExtractorSpec, fps: float | None, stop: Event) -> None:
        check_fps(fps)
        self.spec, self.fps, self.stop, self.format = spec, fps, stop, None
        self.endless, self.reached = False, 0.0
        scheme, _, rest = source.partition('://')
        if source == '-':
            self.name, self.url, protocols = 'standard input', f'pipe:{sys.stdin.fileno()}', 'pipe'
        elif scheme.lower() in SCHEMES and rest:
            self.name, self.url, self.endless = 'the stream', f'{scheme.lower()}://{rest}', True
            protocols = ','.join([*SCHEMES, 'rtp', 'tls', 'crypto', 'httpproxy'])  # No playlist leads to a file.
        elif not rest and (path := Path(source)).exists():
            self.name, self.url, protocols = source, str(path.absolute()), 'file'
            if CAMERA.fullmatch(str(path.resolve())):
                self.format, self.endless = 'v4l2', True
        else:
            raise UserError(
                'There is no such source to follow. Give - for standard input, a camera such as /dev/video0, a file, '
                f'or an address that begins with one of {" ".join(f"{each}://" for each in SCHEMES)}'
            )
        self.options = {'protocol_whitelist': protocols, **get_protocol_options(self.url)}

    def __iter__(self) -> Iterator[tuple[float, Iterator[Frame]]]:
        began, start = None, 0.0
        while not self.stop.is_set():
            earliest, frames = start + self.reached, ahead(self._frames(), self.stop)
            try:
                first = next(frames, None)
            except BrokenVideo:
                if began is None:  # A mistyped address is not waited for.
                    raise
                first = None
            if first:
                if began is None:
                    began = time.monotonic()
                else:
                    start = max(time.monotonic() - began, earliest)
                    warn(f'Connected to {self.name} again at {start:.1f} s.')
                yield start, self._until_lost(chain([first], frames), start)
            if not self.endless:
                return
            self.stop.wait(RETRY)

    def _until_lost(self, frames: Iterator[Frame], start: float) -> Iterator[Frame]:
        began, warned = time.monotonic(), False
        try:
            for frame in frames:
                self.reached = frame.end
                if self.endless and not warned and (warned := time.monotonic() - began > frame.end + BEHIND):
                    warn(f'The frames of {self.name} are {BEHIND:g} s late. The machine or the network is too slow.')
                yield frame
        except BrokenVideo:
            if not self.endless:
                raise
        if self.endless and not self.stop.is_set():
            warn(f'Lost {self.name} at {start + self.reached:.1f} s. Trying again.')

    def _frames(self) -> Iterator[Frame]:
        name, timeout = Path(self.name), SILENCE if self.endless else None
        io_open = HlsClient(timeout).open_url if is_https_playlist(self.url) else None
        try:
            with av.open(self.url, 'r', self.format, None, self.options, timeout=timeout, io_open=io_open) as container:
                file = Connection(name, container)
                # A recording has an end, and connecting again would repeat it.
                listed, size = file.kind in ('hls', 'dash', 'rtsp'), 0 if self.format else container.size or 0
                self.endless &= not (container.duration if listed else size > 0)
                yield from self._timed(file)
                if file.failure:
                    raise file.failure
        except (av.FFmpegError, OSError, HTTPException) as error:
            reason = (getattr(error, 'strerror', None) or 'it does not answer').lower()
            raise BrokenVideo(name, reason, 'Check that it is on, and sends video in a form for streaming') from None

    def _timed(self, file: VideoFile) -> Iterator[Frame]:
        """Where the timestamps jump, as when a camera's clock is set, time goes on from the frame before."""
        file.stream.cctx.thread_type = 'AUTO'
        held, shift = None, 0.0
        for decoded, stamp in decoded_frames(file, deque(maxlen=0), rate := counting_rate(file, self.fps)):
            if held is None:
                aspect = float(file.stream.sample_aspect_ratio or 1)
                display = Display(file.path, decoded, aspect, self.spec.resize, self.spec.resample)
            previous, expected = (held.start, held.end) if held else (0.0, 0.0)
            start = expected if stamp is None else stamp + shift
            if not -SLACK < start - previous < LONGEST_FRAME:
                shift, start = shift + expected - start, expected
            if held:
                if start <= previous:
                    continue
                held.end = start
                yield held
            length = 1 / rate if rate else (decoded.duration or 0) * (file.stream.time_base or 0) or start - previous
            held = Frame(start, start + float(length), decoded, display)
        if held is None:
            raise BrokenVideo(file.path, 'it has no frames', 'Send video in a form for streaming, such as MPEG-TS')
        yield held


def get_protocol_options(url: str) -> dict[str, str]:
    """FFmpeg's options for the scheme of ``url``. PyAV warns about any option that a source does not use."""
    if is_https_playlist(url):
        return {'http_persistent': '0'}  # FFmpeg can reuse only its own connections, not those of HlsClient.
    scheme, options = url.partition('://')[0], {}
    if scheme in ('rtsp', 'rtsps'):
        options['rtsp_flags'] = 'prefer_tcp'  # RTSP over UDP loses packets whenever the reader is busy.
    if scheme in TLS_SCHEMES:
        options['tls_verify'] = '1'
        if ca_file := ssl.get_default_verify_paths().cafile:
            options['ca_file'] = ca_file
    if scheme == 'http':  # Without a redirect, the TLS options are unused.
        warnings.filterwarnings('ignore', '.*tls_verify', av.error.UnusedOptionWarning, re.escape(__name__))
    return options


def warn(message: str) -> None:
    warnings.warn(message, DataWarning, stacklevel=1)


def ahead(items: Iterator[Any], stop: Event) -> Iterator[Any]:
    """The items, made by a thread. It ends on ``stop`` even while that thread waits for a silent source."""
    queue, left, end = Queue[Any](BUFFER), Event(), object()

    def put(item: Any) -> bool:
        while not left.is_set():
            with suppress(Full):
                queue.put(item, timeout=POLL)
                return True
        return False

    def fill() -> None:
        try:
            all(map(put, chain(items, [end])))
        except Exception as error:
            put(error)

    (thread := Thread(target=fill, daemon=True)).start()
    try:
        while not stop.is_set():
            try:
                item = queue.get(timeout=POLL)
            except Empty:
                continue
            if isinstance(item, Exception):
                raise item
            if item is end:
                return
            yield item
    finally:
        left.set()
        thread.join(5 * POLL)
