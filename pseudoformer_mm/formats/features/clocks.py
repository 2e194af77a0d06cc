"""Columns that count time: what they read, and in which unit."""

import re
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from ...errors import UserError

UNIT = r'(?:[ _]*(?:in[ _]?)?(?P<unit>[(\[].*|s|secs?|seconds|[mµun]s|msec|millis(?:econds)?|min|minutes|utc))?'
SECONDS_IN = {'s': 1.0, 'ms': 1e-3, 'us': 1e-6, 'ns': 1e-9, 'min': 60.0, 'h': 3600.0}
SPELLINGS = dict(
    s='s|secs?|seconds?', ms='ms(ec)?|milli.*', us='[µμu]s|micro.*', ns='ns|nano.*', min='min.*', h='h|hours?'
)
COUNT = r'[ _.]?(id|idx|index|no|nr|num|number|count|#)?\.?'
TIME = re.compile(rf'((elapsed|date|video|recording|trial)?[ _]?time[ _]?(stamps?)?|date){UNIT}', re.IGNORECASE)
FRAME = re.compile(rf'frames?{COUNT}|time[ _]?[(\[]?frames?[)\]]?', re.IGNORECASE)
# These count time only if they behave like it: an index may be a finger. A capital T is more likely a temperature.
MAYBE_TIME = re.compile(
    rf'((?-i:ts?)|elapsed|(frame|pts|start)[ _]?time(stamp)?|(?P<seconds>sec(ond)?s?)([ _]?elapsed)?){UNIT}',
    re.IGNORECASE,
)
MAYBE_ROW = re.compile(rf'index|idx|(sample|row|snippet|time[ _]?step){COUNT}', re.IGNORECASE)
UNNAMED = re.compile('|unnamed: 0', re.IGNORECASE)  # How pandas writes its row labels, and reads them back.
TIME_OF_DAY = re.compile(
    r'(?P<date>.+[ T])?(?P<clock>\d+(:\d\d){1,2}(\.\d+)?) ?(?P<half>[AP]M)? ?[A-Z]*', re.IGNORECASE
)
DAY = 86400
EPOCH = 1e9, 4e9  # The years 2001 to 2096, in seconds since 1970.
ALIKE = 0.02  # Two rates that differ by less than this share are one.
MOST_REPEATED = 0.1  # A clock that stalls for a larger share of the rows does not merely jitter.
LATEST_START = 3600

type Kind = Literal['time', 'frames', 'rows']


@dataclass(frozen=True, eq=False)
class Clock:
    """A reading for each row of a file, in the file's order.

    Attributes:
        unit: the seconds in one unit of a time, if the file says.
        window: the seconds that a row has seen, where the file says.
    """

    title: str
    kind: Kind
    readings: np.ndarray
    unit: float | None = None
    window: float | None = None

    @property
    def repeats(self) -> int:
        return len(self.readings) - len(np.unique(self.readings, equal_nan=False))

    @property
    def step(self) -> float:
        """The usual advance from row to row, whatever the gaps and the rounding."""
        steps = np.diff(np.unique(self.readings))
        if self.kind != 'time' and steps.min() == 1:
            return 1.0
        usual = np.quantile(steps, 0.5, method='lower')
        return float(steps[(steps > usual / 2) & (steps < usual * 1.5)].mean())

    def seconds(self, expected: float | None, source: object) -> tuple[np.ndarray, float]:
        """Each row's time and the rows in a second. The ``expected`` rate settles a unit that the file leaves open."""
        stamps, counts = np.unique(self.readings, return_counts=True)
        is_coarse = self.repeats > MOST_REPEATED * len(self.readings)
        rows_per_unit = (float(np.median(counts)) if is_coarse else 1) / self.step
        units = [self.unit] if self.unit else SECONDS_IN.values()
        if expected and (fitting := [unit for unit in units if abs(rows_per_unit / unit / expected - 1) < ALIKE]):
            seconds = self.readings * fitting[0]
            if is_coarse:  # Such as whole seconds. The rows under one reading follow each other at the rate.
                order = np.argsort(self.readings, kind='stable')
                seconds[order] += (np.arange(len(order)) - np.repeat(counts.cumsum() - counts, counts)) / expected
            return seconds, expected
        if is_coarse:
            raise self.repeated(source)
        if not self.unit and self.step >= 1:
            raise UserError(
                f'The column {self.title!r} of {source} goes up by {self.step:g} for each row, and has no unit'
                + (f' that agrees with {expected:g} snippets a second' if expected else '')
                + '. Title it `time (s)`, `time (ms)` or `frame`, or give the right --snippets-per-second.'
            )
        return self.readings * (self.unit or 1), float(f'{rows_per_unit / (self.unit or 1):.6g}')

    def repeated(self, source: object) -> UserError:
        readings, counts = np.unique(self.readings, return_counts=True)
        first = (counts > 1).argmax()
        return UserError(
            f'The column {self.title!r} of {source} repeats: {counts[first]} rows read {readings[first]:g}. Does '
            'it hold several animals, tracks or recordings? Save a file for each, with one row for each moment.'
        )


def is_about_time(title: str) -> bool:
    return any(pattern.fullmatch(title) for pattern in (TIME, FRAME, MAYBE_TIME, MAYBE_ROW))


def read_clock(title: str, cells: list[str], path: Path) -> Clock | None:
    """What a column reads, with NaN for an empty cell. None if it is no clock, or holds text that is not a time."""
    filled = [cell for cell in cells if cell != 'nan']
    times = TIME.fullmatch(title) or MAYBE_TIME.fullmatch(title)
    kind: Kind = 'frames' if FRAME.fullmatch(title) else 'time' if times else 'rows'
    is_certain = TIME.fullmatch(title) or kind == 'frames'
    try:
        numbers, unit = np.array(filled, np.float64), _unit(times) if times else None
    except ValueError:
        try:
            (numbers, unit), kind = _from_text(filled), 'time'
        except ValueError as error:
            if is_certain and any(re.fullmatch(r'-?\d+(\.\d*)?|.*\d:\d\d.*', cell) for cell in filled):
                raise UserError(
                    f'The column {title!r} of {path} should hold times: {error}. Correct it, or take it out.'
                ) from error
            return None
    if is_certain and not np.isfinite(numbers).all():
        raise UserError(f'The column {title!r} of {path} should hold times, but one is infinite.')
    if not (len(numbers) and np.isfinite(numbers).all()):
        return None
    if UNNAMED.fullmatch(title) and (numbers % 1).any():
        kind = 'time'
    if kind == 'time' and not unit:
        unit = next((unit for unit in SECONDS_IN.values() if EPOCH[0] < numbers[0] * unit < EPOCH[1]), None)
    if (MAYBE_TIME.fullmatch(title) or MAYBE_ROW.fullmatch(title)) and not _counts(numbers):
        return None
    readings = np.full(len(cells), np.nan)
    readings[[cell != 'nan' for cell in cells]] = numbers
    return Clock(title, kind, readings, unit)


def _unit(title: re.Match) -> float | None:
    word = (title['unit'] or title.groupdict().get('seconds') or '').strip('()[] ').lower()
    return next((SECONDS_IN[unit] for unit, spelling in SPELLINGS.items() if re.fullmatch(spelling, word)), None)


def _counts(numbers: np.ndarray) -> bool:
    """They rise, or would do so in even steps if the rows were in order."""
    if (np.diff(numbers) >= 0).all():
        return len(numbers) == 1 or numbers[-1] > numbers[0]
    steps = np.diff(np.sort(numbers))
    return len(steps) > 4 and steps.min() > 0 and np.isclose(steps, np.median(steps), rtol=0.1).mean() > 0.8


def _from_text(cells: list[str]) -> tuple[np.ndarray, float | None]:
    """Dates and times of day, and their unit: 01:30 alone may be minutes and seconds, or hours and minutes."""
    if re.match(r'\d{4}-\d\d-\d\d', cells[0]):
        with warnings.catch_warnings():
            warnings.simplefilter('ignore')  # NumPy turns a time zone into UTC, and says so.
            moments = np.array(cells, 'datetime64[us]')
        return (moments - moments.min()) / np.timedelta64(1, 's'), 1.0
    seconds: list[float] = []
    for cell in cells:
        if not (match := TIME_OF_DAY.fullmatch(cell)):
            odd = next((each for each in cells if not re.fullmatch(r'-?[\d.]+', each)), cell)  # Among plain numbers.
            raise ValueError(f'{cell if seconds else odd!r} is not one')
        fields = [float(field) for field in match['clock'].split(':')]
        if match['half']:
            fields[0] = fields[0] % 12 + 12 * (match['half'].upper() == 'PM')
        fields += [0] * (len(fields) == 2 and bool(match['date'] or match['half']))
        seconds.append(sum(field * 60**place for place, field in enumerate(reversed(fields))))
    readings = np.unwrap(seconds, period=DAY if len(fields) == 3 else 3600)  # Past midnight, or Excel's 59:59.9.
    return readings - readings.min() * bool(match and match['date']), 1.0 if len(fields) == 3 else None
