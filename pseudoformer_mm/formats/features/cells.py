"""A CSV file of numbers under one or more rows of titles."""

import csv
import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from ...errors import UserError
from ..files import read_text
from ..parsing import THOUSANDS

MAX_BYTES = 2000 * 10**6
MISSING = r' *(|""|NA|#?N/A|null|None) *'  # As pandas, R and Excel write it.


@dataclass(frozen=True)
class Cells:
    """The lines of a file. A blank line is no row, but one of empty cells is."""

    path: Path
    lines: list[str]
    separator: str

    @classmethod
    def read(cls, path: Path) -> Self:
        lines = read_text(path, MAX_BYTES).splitlines()
        filled = [line for line in lines if line.strip(',;\t "')]
        if not filled:
            raise UserError(f'{path} is empty. Save a header, and then one row for each snippet.')
        marks = [mark for mark in '\t;,' if mark in filled[0] and mark in filled[-1]]
        if marks:  # In a single column, a blank line is an empty cell.
            lines = [line for line in lines if line.strip(' ')]
        return cls(path, lines, next(iter(marks), ','))

    def is_empty(self, row: int) -> bool:
        return not self.lines[row].strip(',;\t "')

    def first_filled(self) -> int:
        return next(row for row in range(len(self.lines)) if not self.is_empty(row))

    def titles(self, row: int) -> list[str]:
        line = self.lines[row].rstrip(',;\t ')
        return [cell.strip() for cell in next(csv.reader([line], delimiter=self.separator, skipinitialspace=True), [])]

    def body(self, first: int, width: int) -> Self:
        """The rows from ``first`` to the last filled one, with ``width`` cells each and ``nan`` in the empty ones."""
        end = next((row + 1 for row in reversed(range(first, len(self.lines))) if not self.is_empty(row)), None)
        if end is None:
            raise UserError(f'{self.path} has no row below its header. Save one row for each snippet.')
        mark, rows = self.separator, []
        missing = re.compile(f'(?<={mark}){MISSING}(?={mark})')
        for number, line in enumerate(self.lines[first:end], 1):
            row = line.rstrip(f'{mark} ')
            filled, written = (text.count(mark) + 1 for text in (row, line))
            if '"' in row:
                written += (quoted := len(next(csv.reader([row], delimiter=mark)))) - filled
                filled = quoted
            if filled > width or (row and written < width):
                raise UserError(
                    f'{self.path} has {filled} cells in data row {number}, but {width} columns. Start with the header '
                    'row, and give each row a cell for each column.'
                )
            rows.append(missing.sub('nan', f'{mark}{row}{mark * (width - filled + 1)}')[1:-1])
        return replace(self, lines=rows)

    def texts(self, column: int) -> list[str]:
        """A column of a ``body``, with a decimal comma as a point."""
        rows = csv.reader(self.lines, delimiter=self.separator, skipinitialspace=True)
        return [row[column].strip().replace(',', '.').replace('NaN', 'nan') for row in rows]

    def numbers(self, unread: Collection[int] = ()) -> np.ndarray:
        """(T, D) of a ``body``. The ``unread`` columns may hold anything, and give NaN."""
        rows = self.lines
        if self.separator != ',' and self._has_decimal_commas(unread):
            rows = [row.replace(',', '.') for row in rows]
        blanks: dict[int | str, Any] = dict.fromkeys(unread, lambda text: np.nan)
        try:
            return np.loadtxt(rows, np.float32, None, self.separator, blanks, quotechar='"', ndmin=2)
        except ValueError as error:
            # Where it names a cell, NumPy counts rows from zero and columns from one.
            reason = re.sub(r'row (\d+)(?=, column)', lambda row: f'data row {int(row[1]) + 1}', str(error))
            raise UserError(
                f'{self.path} should hold a header and then rows of numbers, with decimal points: '
                f'{reason.split(";")[0].rstrip(".")}.'
            ) from error

    def _has_decimal_commas(self, unread: Collection[int]) -> bool:
        """Some comma cannot be that of a thousand, and no number has a point."""

        def cells(mark: str) -> Any:
            marked = (enumerate(row.split(self.separator)) for row in self.lines if mark in row)
            return (cell.strip('" -') for row in marked for at, cell in row if mark in cell and at not in unread)

        return not all(map(THOUSANDS.fullmatch, cells(','))) and not any(cells('.'))
