"""The one place where snippets become seconds."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True)
class TimeGrid:
    """Snippet ``i`` is centred at ``offset + i / rate`` seconds, and spans the positions ``i - 0.5`` to ``i + 0.5``.

    ::

        position  -0.5    0    0.5    1    1.5    2    2.5
                    |  snippet  |  snippet  |  snippet  |
        seconds         offset   offset + 1 / rate
    """

    rate: float
    offset: float

    @classmethod
    def from_rate(cls, rate: float) -> Self:
        """Snippets that tile the video from its start, ``rate`` to a second."""
        return cls(rate, 0.5 / rate)

    @classmethod
    def from_frames(cls, fps: float, stride: float, window: float) -> Self:
        """Snippets of ``window`` frames, one every ``stride`` frames."""
        return cls(fps / stride, 0.5 * window / fps)

    def to_seconds(self, positions: ArrayLike) -> np.ndarray:
        return self.offset + np.asarray(positions, dtype=np.float64) / self.rate

    def to_snippets(self, seconds: ArrayLike) -> np.ndarray:
        return (np.asarray(seconds, dtype=np.float64) - self.offset) * self.rate

    def duration(self, length: int) -> float:
        """The seconds that ``length`` snippets cover, up to the end of the last one's window."""
        return float(self.to_seconds(length - 1)) + max(self.offset, 0.5 / self.rate)

    def resampled(self, first: float, step: float = 1.0) -> TimeGrid:
        """The grid of snippets taken from this one at the positions ``first``, ``first + step`` and so on."""
        return TimeGrid(self.rate / step, float(self.to_seconds(first)))
