"""Windows with context. They serve long videos and live sources, in bounded memory, and no limit starves them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from .segments import Segments, iou
from .time_grid import TimeGrid

# In snippets: a file's longest window, and its least context on either side. THUMOS14's longest video is one window.
LONGEST, CONTEXT = 13000, 1024
SAME = 0.5  # The IoU from which two windows have found one action.
FEW = 100  # Detections that even the shortest video may keep.


@dataclass(frozen=True, eq=False)
class Window:
    """Some snippets of a video.

    Attributes:
        rows: the snippets, from the video's ``first`` on.
        grid: their times in the video.
        since, until: the seconds for which this window answers. The rest is context. They are infinite at the ends.
        end: the seconds that the video has lasted by its last snippet.
    """

    rows: np.ndarray
    first: int
    grid: TimeGrid
    since: float
    until: float
    end: float

    @property
    def is_last(self) -> bool:
        return self.until == np.inf

    def duration(self, known: float | None) -> float:
        """Where to cut its detections, in a video whose length may be ``known``."""
        return (known or self.end) if self.is_last else min(known or np.inf, self.end)


@dataclass(frozen=True)
class Windows:
    """How a video is cut, in snippets. The windows do not depend on the batches in which the rows come.

    Attributes:
        size: the most in a window.
        opening, step: the first window ends after so many, and each later one so many further.
        ahead: the context at a window's end.
        stride: windows begin at its multiples, so that a pyramid pools the same snippets as in the whole video.
    """

    size: int
    opening: int
    step: int
    ahead: int
    stride: int

    @classmethod
    def for_files(cls) -> Self:
        stride = CONTEXT // 2
        return cls(LONGEST, LONGEST, LONGEST - 2 * CONTEXT - stride, CONTEXT, stride)

    def __call__(self, batches: Iterable[np.ndarray], grid: TimeGrid) -> Iterator[Window]:
        """Each window, as soon as a row beyond it shows that it is not the last."""
        held: list[np.ndarray] = []
        first, count, due, since = 0, 0, self.opening, -np.inf

        def cut(last: int, until: float) -> Window:
            nonlocal first, since
            start = max(-((self.size - last) // self.stride) * self.stride, 0)
            held[:] = [(np.concatenate(held) if len(held) > 1 else held[0])[start - first :]]
            window = Window(held[0][: last - start], start, grid.resampled(start), since, until, grid.duration(last))
            first, since = start, until
            return window

        for batch in batches:
            held.append(batch)
            count += len(batch)
            while count > due:
                yield cut(due, float(grid.to_seconds(due - self.ahead - 0.5)))
                due += self.step
        if count:
            yield cut(count, np.inf)


def is_long(length: int) -> bool:
    return length > LONGEST


def best_of(ranking: Segments, length: int, density: float | None) -> Segments:
    """Best first, and at most ``density`` for each of ``length`` snippets, or ``FEW`` if that is more."""
    return ranking.ranked()[: max(round(density * length), FEW) if density else None]


def in_parts(batches: Iterable[np.ndarray], grid: TimeGrid, detect: Callable[[Window], Segments]) -> Iterator[Segments]:
    """A file's detections, window by window. ``detect`` gives seconds.

    A window keeps what has its centre there, or nearly: two may not quite agree on an action at their cut.
    """
    before, margin = Segments.of(), CONTEXT / 8 / grid.rate
    for window in Windows.for_files()(batches, grid):
        found = detect(window)
        (starts, ends), centres = found.spans.T, found.spans.mean(1)
        whole = (starts > window.grid.to_seconds(-0.5) + margin) & (ends < window.end - margin)
        reach = margin * whole  # What runs to the window's edge was seen better from the other side.
        found = found[(centres >= window.since - reach) & (centres <= window.until + reach)]
        done, before = _without_repeats(before, found)
        yield done
    yield before


def _without_repeats(a: Segments, b: Segments) -> tuple[Segments, Segments]:
    """Of an action that both have found, the better detection stays. ``a`` is the earlier window's."""
    if not (len(a) and len(b)):
        return a, b
    near_a, near_b = a.spans[:, 1] > b.spans.min(), b.spans[:, 0] < a.spans.max()
    x, y = a[near_a], b[near_b]
    overlap = iou(x.spans[:, None], y.spans) * (x.labels[:, None] == y.labels)
    # Each has one twin, its nearest: a ranking holds several spans for an action, and they must not oust each other.
    twins = overlap >= np.maximum(overlap.max(0, initial=SAME), overlap.max(1, initial=SAME, keepdims=True))
    better = x.scores[:, None] >= y.scores
    near_a[near_a], near_b[near_b] = (twins & ~better).any(1), (twins & better).any(0)
    return a[~near_a], b[~near_b]
