"""How a user's mistake is reported."""

import warnings
from collections.abc import Collection, Iterable
from difflib import get_close_matches


class UserError(Exception):
    """A mistake in the input. Its message names the file, the entry and the cure; commands print it plainly."""


class DataWarning(UserWarning):
    """A flaw in the input that is handled by a stated rule."""


def examples(items: Iterable[object], most: int = 5) -> str:
    """The first few items, for a message: ``'a, b, c and 7 more'``."""
    names = [str(item) for item in items]
    return ', '.join(names[:most]) + (f' and {len(names) - most} more' if len(names) > most else '')


def counted(count: int, noun: str) -> str:
    """``'1 class'``, ``'2 classes'``."""
    return f'{count} {noun}' + ('' if count == 1 else 'es' if noun.endswith('s') else 's')


def format_missing(missing_videos: Collection[str]) -> str:
    """The suffix of a video count: ``' (12 more left out: no features)'``, or an empty string if none is missing."""
    return f' ({len(missing_videos)} more left out: no features)' if missing_videos else ''


def did_you_mean(word: str, names: Iterable[str], cutoff: float = 0.55) -> str:
    """A sentence to end a message with, or nothing if no name is that close to ``word``."""
    known = {name.casefold(): name for name in names}
    return ''.join(f' Did you mean `{known[name]}`?' for name in get_close_matches(word.casefold(), known, 1, cutoff))


def warn_of(rule: str, names: Collection[str]) -> None:
    """One counted warning for those that a rule was applied to, if there are any."""
    if names:
        warnings.warn(f'{rule} ({len(names)}): {examples(sorted(names))}.', DataWarning, stacklevel=3)
