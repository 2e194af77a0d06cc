"""Progress bars on a terminal, or JSON progress records for a parent process."""

import io
import json
import os
import sys
from collections.abc import Iterable
from threading import RLock
from typing import Any

from tqdm import tqdm

JSON_PROGRESS_VARIABLE = 'PSEUDOFORMER_JSON_PROGRESS'
RECORD_PREFIX = 'progress: '


class ProgressBar(tqdm):
    """Uses a thread lock. tqdm's default is a named semaphore, which Python reports as leaked after SIGTERM."""

    _lock = RLock()


class JsonProgressBar(ProgressBar):
    """Prints each update as one line that ``parse_progress_record`` reads.

    Like any other bar it uses stderr, since the self-check trains with ``sys.stdout`` set to None.
    """

    def display(self, msg: str | None = None, pos: int | None = None) -> bool:
        record = {'step': self.desc, 'share': self.n / max(self.total, 1)}
        sys.stderr.write(f'{RECORD_PREFIX}{json.dumps(record)}\n')
        sys.stderr.flush()
        return False


def create_progress_bar(iterable: Iterable | None = None, *, enabled: bool = True, **options: Any) -> tqdm:
    """A bar that is drawn only on a terminal, or prints records if ``JSON_PROGRESS_VARIABLE`` is set.

    ``options`` are tqdm's.
    """
    if not enabled:
        return ProgressBar(iterable, disable=True, **options)
    if os.environ.get(JSON_PROGRESS_VARIABLE):
        return JsonProgressBar(iterable, file=io.StringIO(), **{'mininterval': 0.5} | options)
    return ProgressBar(iterable, disable=None, **options)


def parse_progress_record(line: str) -> tuple[str, float] | None:
    """The step's name, which may be empty, and its completed fraction. None if ``line`` is not a whole record."""
    if not line.startswith(RECORD_PREFIX):
        return None
    try:
        record = json.loads(line.removeprefix(RECORD_PREFIX))
        return record['step'], record['share']
    except ValueError, KeyError, TypeError:
        return None
