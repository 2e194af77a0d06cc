"""Loops that arrays cannot express, or only with many temporaries, compiled by Numba."""

from collections.abc import Callable
from functools import cache
from typing import Any


@cache
def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Call this where the loop is needed, since importing Numba takes a while. The code is kept for later runs."""
    import numba

    try:
        return numba.njit(function, cache=True)
    except RuntimeError:  # Neither the package's folder nor the user's cache can be written.
        return numba.njit(function)
