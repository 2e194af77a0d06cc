"""Writing H.264 MP4 files that browsers play, on the same clock as the detections."""

import math
import warnings
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
import av.filter
from av.video.reformatter import Colorspace, VideoReformatter

from ..errors import DataWarning, UserError
from ..formats.files import PathLike, atomic, check_output
from .container import opened
from .damage import SLACK
from .decoding import read_frames
from .display import Frame

TICKS = 90_000  # In a second. The usual frame rates divide it.
SAMPLE_RATE = 48_000
MARK = 'Written by pseudoformer'
# Without B-frames a file needs no edit list, which players follow differently. Frequent key frames make seeking quick.
X264 = dict(preset='veryfast', crf='21', bf='0', g='60', colorspace='bt709', color_primaries='bt709', color_trc='bt709')


def write_playable(
    source: PathLike,
    target: PathLike,
    fps: float | None = None,
    span: tuple[float, float] = (0.0, math.inf),
    edit: Callable[[Iterator[Frame]], Iterator[Frame]] = iter,
) -> None:
    """Convert any video that can be decoded, upright and with its sound. ``target`` appears whole or not at all.

    Args:
        fps: the frame rate of a source that has no times of its own.
        span: the seconds of the source to keep. Their start is the result's second 0.
        edit: changes the frames, but not their size.
    """
    check_output(target, [source])
    frames = edit(_within(read_frames(Path(source), _even, span[0], fps=fps), *span))
    if (first := next(frames, None)) is None:
        raise UserError(f'{source} has no picture from {span[0]:g} s to {span[1]:g} s.')
    with (
        atomic(target) as temporary,
        av.open(str(temporary.absolute()), 'w', 'mp4', {'movflags': 'faststart'}) as container,
        closing(_sound(Path(source), *span)) as sound,
    ):
        container.metadata['comment'] = MARK
        video = container.add_stream('libx264', options=X264)
        video.cctx.height, video.cctx.width = first.rgb.shape[:2]
        video.cctx.time_base = Fraction(1, TICKS)
        # Only a hint to the encoder. Each frame has its own time.
        video.cctx.framerate = Fraction(min(max(round(1 / max(first.end - first.start, 1e-3)), 1), 120))
        audio = container.add_stream('aac', SAMPLE_RATE, layout='stereo') if (heard := next(sound, None)) else None
        reformatter, lengths, clock = VideoReformatter(), dict[int | None, int](), 0

        def mux_picture(image: av.VideoFrame | None) -> None:
            for packet in video.encode(image):
                packet.duration = lengths.pop(packet.pts)
                container.mux(packet)

        def mux_sound(until: float) -> None:
            nonlocal heard
            while audio and heard and (heard.time or 0) < until:
                container.mux(audio.encode(heard))
                heard = next(sound, None)

        for frame in chain([first], frames):
            image = av.VideoFrame.from_ndarray(frame.rgb, format='rgb24')
            image = reformatter.reformat(image, format='yuv420p', dst_colorspace=Colorspace.ITU709)
            image.pts, image.time_base = clock, Fraction(1, TICKS)
            lengths[clock] = max(round((min(frame.end, span[1]) - span[0]) * TICKS) - clock, 1)
            clock += lengths[clock]
            mux_picture(image)
            mux_sound(clock / TICKS)
        mux_picture(None)
        if audio:
            container.mux(audio.encode())


def _even(width: float, height: float) -> tuple[int, int]:
    """Browsers play only colour at half the resolution, which needs even sides."""
    return max(2 * round(width / 2), 2), max(2 * round(height / 2), 2)


def _within(frames: Iterator[Frame], start: float, end: float) -> Iterator[Frame]:
    """The frames on show for at least a tick of that time. The first is on show before its own time too."""
    for frame in frames:
        if frame.end > start + 1 / TICKS:
            yield frame
        if frame.end > end - 1 / TICKS:
            return


def _sound(path: Path, start: float, end: float) -> Generator[av.AudioFrame]:
    """The sound of that time, counted from ``start``, with silence in its gaps."""
    if path.is_dir():
        return
    with opened(path) as file:
        stream = file.container.streams.best('audio')
        if not isinstance(stream, av.AudioStream) or stream.cctx is None:
            return
        try:
            if start > SLACK:
                file.seek(start)
            frames = _decodable(stream, file.demux(stream))
            if (first := next(frames, None)) is None:
                return
            graph = av.filter.Graph()
            graph.link_nodes(
                graph.add_abuffer(None, first.rate, first.format.name, first.layout.name, time_base=stream.time_base),
                graph.add('asetpts', f'PTS-({file.origin + start})/TB'),
                graph.add('aresample', f'{SAMPLE_RATE}:async=1:min_hard_comp=0.02:first_pts=0'),
                graph.add('aformat', 'sample_fmts=fltp:channel_layouts=stereo'),
                graph.add('atrim', f'end={min(end - start, 1e9):f}'),
                graph.add('abuffersink'),
            ).configure()
            for decoded in chain([first], frames, [None]):
                graph.push(decoded)
                yield from _pulled(graph)
        except av.EOFError:
            return
        except av.FFmpegError as error:
            warnings.warn(f'The sound of {path} cannot be kept whole: {error.strerror}.', DataWarning, stacklevel=1)


def _decodable(stream: av.AudioStream, packets: Iterator[av.Packet]) -> Iterator[av.AudioFrame]:
    for packet in packets:
        with suppress(av.InvalidDataError):
            yield from stream.decode(packet)


def _pulled(graph: av.filter.Graph) -> Iterator[av.AudioFrame]:
    try:
        while isinstance(frame := graph.pull(), av.AudioFrame):
            yield frame
    except av.BlockingIOError:
        return
