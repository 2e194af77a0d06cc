"""The uncertainty mask."""

from dataclasses import dataclass, field

import numpy as np

from .segments import covered


@dataclass
class UncertaintyMask:
    """Keeps anchors near a pseudo label's ends out of the classification and regression losses.

    For a label (s, e) of length d, the bands are [s - αd, s + βd] and [e - βd, e + αd].

    Attributes:
        scale: multiplies α and β. ``RefinementHook`` takes it from one to zero.
    """

    alpha: float = 0.1
    beta: float = 0.0
    scale: float = field(default=1.0, init=False)

    def bands(self, spans: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The outer and the inner bands (2N, 2) of spans (N, 2), in the spans' own unit."""
        starts, ends = spans[:, :1], spans[:, 1:]
        outwards, inwards = (ratio * self.scale * (ends - starts) for ratio in (self.alpha, self.beta))
        return (
            np.block([[starts - outwards, starts], [ends, ends + outwards]]),
            np.block([[starts, starts + inwards], [ends - inwards, ends]]),
        )

    def __call__(self, spans: np.ndarray, times: np.ndarray, positives: np.ndarray) -> np.ndarray:
        """Which anchors at ``times`` (A,) to ignore. An outer band spares the ``positives`` (indices)."""
        outer, inner = (covered(times, bands) for bands in self.bands(spans))
        outer[positives] = False
        return outer | inner
