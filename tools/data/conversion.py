"""What the converters share: their command line, and the layout that they write."""

import argparse
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
import numpy as np

from pseudoformer_mm.errors import UserError
from pseudoformer_mm.formats.files import atomic, write_json

type Span = tuple[str, int, int]


@dataclass(frozen=True)
class Recording:
    """``features`` is (T, D). ``spans`` are (label, start, end) in frames from 0, with the end left out."""

    name: str
    subset: str
    frames: int
    features: np.ndarray
    spans: list[Span]

    def write(self, out: Path, fps: int) -> None:
        with atomic(out / 'features' / f'{self.name}.npy') as temporary, temporary.open('wb') as file:
            np.save(file, self.features)

    def entry(self, fps: int) -> dict[str, Any]:
        return timed_entry(self.subset, self.frames, self.spans, fps)


@dataclass(frozen=True)
class Footage:
    """``pictures`` is (frames, H, W, 3) RGB, and ``quality`` is H.264's rate factor. ``spans`` are as a recording's."""

    name: str
    subset: str
    pictures: np.ndarray
    spans: list[Span]
    quality: int

    def write(self, out: Path, fps: int) -> None:
        with atomic(out / 'videos' / f'{self.name}.mp4') as temporary, av.open(str(temporary), 'w', 'mp4') as container:
            stream = container.add_stream('libx264', fps, options={'crf': str(self.quality), 'preset': 'veryfast'})
            stream.cctx.height, stream.cctx.width = self.pictures.shape[1:3]
            for picture in self.pictures:
                container.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), 'rgb24')))
            container.mux(stream.encode())

    def entry(self, fps: int) -> dict[str, Any]:
        return timed_entry(self.subset, len(self.pictures), self.spans, fps)


def timed_entry(subset: str, frames: int, spans: list[Span], fps: int) -> dict[str, Any]:
    """A video's entry in annotations.json, to the millisecond."""
    segments = [{'label': label, 'segment': [round(frame / fps, 3) for frame in span]} for label, *span in spans]
    return {'subset': subset, 'duration': round(frames / fps, 3), 'fps': fps, 'annotations': segments}


def find(source: Path, pattern: str) -> Path:
    """The one file of the download that matches ``pattern``."""
    matches = sorted(source.glob(pattern))
    if len(matches) != 1:
        raise UserError(
            f'Expected one {source / pattern} and found {len(matches)}. '
            'SOURCE should be the whole unpacked download; --help shows what it holds.'
        )
    return matches[0]


def read_table(path: Path, columns: int, **options: Any) -> np.ndarray:
    """The first ``columns`` columns of a text file, as (rows, columns)."""
    if not path.stat().st_size:
        raise UserError(f'{path} is empty. Download it again.')
    try:
        return np.loadtxt(path, usecols=range(columns), ndmin=2, **options)
    except ValueError as error:
        raise UserError(f'{path} is not a table of {columns} columns ({error}). Download it again.') from error


def read_pictures(path: Path, width: int, height: int, fps: int) -> np.ndarray:
    """A short video's (frames, height, width, 3) RGB pictures, repeated or dropped to give ``fps`` a second."""
    try:
        with av.open(str(path)) as container:
            step = float(container.streams.video[0].guessed_rate or fps) / fps
            frames = container.decode(video=0)
            pictures = np.stack([frame.to_ndarray(width=width, height=height, format='rgb24') for frame in frames])
    except (av.FFmpegError, IndexError, ValueError) as error:
        raise UserError(f'Cannot decode {path}. Download it again.') from error
    return pictures[np.arange(0, len(pictures) - 1e-6, step).astype(int)]


def convert(description: str, read: Callable[[Path], Iterator[Recording | Footage]], fps: int) -> None:
    """Run a converter's command line, which fills OUT/features or OUT/videos, and then writes OUT/annotations.json."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument('source', metavar='SOURCE', type=Path, help='the unpacked download')
    parser.add_argument('out', metavar='OUT', type=Path, help='the folder to write')
    args = parser.parse_args()
    database = {}
    try:
        for recording in read(args.source):
            recording.write(args.out, fps)
            database[recording.name] = recording.entry(fps)
        write_json(args.out / 'annotations.json', {'database': database})
    except (UserError, OSError) as error:
        sys.exit(f'error: {error}')
    print(f'Wrote {len(database)} videos to {args.out}.')
