"""What the readers of annotations and results share: numbers, names, and one message for all of a file's problems."""

import json
import math
import re
import reprlib
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..errors import UserError
from .files import PathLike

MOST_PROBLEMS = 10
THOUSANDS = re.compile(r'[1-9]\d{0,2}([.,])\d{3}')  # Or are they decimals?
INVISIBLE = re.compile(r'[\s\x00-\x1f\u200b\ufeff]')


class Problems:
    """Collects what is wrong with a file, so that the user can mend it all at once."""

    def __init__(self, path: PathLike) -> None:
        self.path = path
        self.found: list[str] = []

    @contextmanager
    def at(self, entry: str) -> Iterator[None]:
        """Note a ValueError as a problem of this entry, and go on after the block."""
        try:
            yield
        except ValueError as error:
            self.found.append(f'{entry}: {error}')

    def raise_if_any(self) -> None:
        if len(self.found) == 1:
            raise UserError(f'{self.path}, {self.found[0]}.')
        if self.found:
            lines = [f'{self.path} has {len(self.found)} problems:', *self.found[:MOST_PROBLEMS]]
            rest = len(self.found) - MOST_PROBLEMS
            raise UserError('\n  '.join(lines + [f'and {rest} more'] * (rest > 0)))


@contextmanager
def shaped(path: PathLike, what: str) -> Iterator[None]:
    """For a block that takes a tool's file to have the parts that the tool writes."""
    try:
        yield
    except (LookupError, TypeError, AttributeError, OverflowError, ValueError) as error:
        raise UserError(f'{path} is not {what} ({type(error).__name__}: {error}). Save or export it again.') from error


def as_json(cell: str) -> Any:
    try:
        return json.loads(cell)
    except ValueError, RecursionError:
        raise ValueError(f'{reprlib.repr(cell)} is not valid JSON, or is nested too deeply') from None


def as_number(value: Any, what: str) -> float:
    """A finite number, which may be stored as text."""
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except TypeError, ValueError, OverflowError:
        number = math.nan
    if not math.isfinite(number):
        raise ValueError(f'{what} must be a finite number such as 12.5, not {reprlib.repr(value)}')
    return number


def as_span(value: Any) -> tuple[float, float]:
    if not isinstance(value, list | tuple) or len(value) != 2:
        raise ValueError(f'the segment must be [start, end] in seconds, not {reprlib.repr(value)}')
    return as_number(value[0], 'the start'), as_number(value[1], 'the end')


def as_name(value: Any, what: str) -> str:
    """Text without stray spaces; a whole number stands for its digits."""
    if isinstance(value, bool) or not isinstance(value, str | int) or not str(value).strip():
        raise ValueError(f'{what} must be a name, not {reprlib.repr(value)}')
    return str(value).strip()


def as_label(value: Any, what: str = 'the label') -> str:
    """A name without the differences that nobody can see: kinds of space, control codes, decomposed accents."""
    name = as_name(value, what)
    if not (name.isascii() and name.isprintable()):
        name = as_name(unicodedata.normalize('NFC', INVISIBLE.sub(' ', name)), what)
    return name
