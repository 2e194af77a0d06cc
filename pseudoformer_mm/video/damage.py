"""Which faults of a video are bridged, and which make it unusable."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import DataWarning, UserError, examples

SLACK = 1.0  # Seconds by which the timestamps and the declared duration of an intact file may be off.
LONGEST_DAMAGE = 10.0  # Seconds. One lost key frame can cost that much.

type Span = tuple[float, float]


class BrokenVideo(UserError):
    """A video that cannot be read from start to end."""

    def __init__(self, path: Path, reason: str, cure: str = 'Replace it, or rewrite it with `ffmpeg -i IN OUT.mp4`'):
        super().__init__(f'Cannot decode {path}: {reason}. {cure}.')


def needs_fps(path: Path) -> BrokenVideo:
    return BrokenVideo(path, 'its frames carry no times', 'Give their rate with --fps, or in a config as data.fps')


def no_picture(path: Path) -> BrokenVideo:
    return BrokenVideo(path, 'it has no video stream of a known kind', 'Give a file with a moving picture')


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Whatever a library raises on one video names that video, so that the others can go on."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        raise BrokenVideo(path, (getattr(error, 'strerror', None) or repr(error)).lower()) from error


def report_damage(path: Path, length: float, damaged: list[Span], pauses: Iterable[Span] = ()) -> None:
    """Warn of brief damage, and refuse the rest. ``pauses`` lack frames, which alone may be as it was recorded."""
    stretches: list[Span] = []
    for start, end in sorted([*damaged, *pauses]):
        if stretches and start < stretches[-1][1] + SLACK:
            start, end = stretches[-1][0], max(stretches.pop()[1], end)
        stretches.append((start, end))
    for start, end in stretches:
        brief = end - start <= min(LONGEST_DAMAGE, max(length / 2, SLACK))
        if not brief and any(start <= time <= end for time, _ in damaged):
            raise BrokenVideo(path, f'it is damaged from {start:.1f} s to {end:.1f} s')
    if stretches:
        times = (f'{start:.1f} s' + f' to {end:.1f} s' * (end - start > SLACK / 2) for start, end in stretches)
        message = f'{path} is damaged or lacks frames at {examples(times)}. Neighbouring frames fill in.'
        warnings.warn(message, DataWarning, stacklevel=1)
