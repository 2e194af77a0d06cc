"""A CSV, TSV or Excel file as a header and rows of text, and the numbers in them."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, Self

from ...errors import UserError, examples, warn_of
from ..files import read_text
from ..parsing import THOUSANDS
from .collector import Collector

type Rows = list[tuple[int, list[str]]]
HEADER_ROWS = 50  # How far down the header may lie.
UNCOMPUTED = '\0formula'  # The text of a formula that no spreadsheet program has computed, as scripts write them.
EXCEL_ERROR = re.compile(r'#(N/A|NV|DIV/0!|[A-Z]{3,}[!?])')
CLOCK = re.compile(r'(?:(\d+):(?=[0-5]?\d:))?(\d+):([0-5]\d(?:\.\d*)?)')
TOTAL = re.compile(r'((?i:(grand )?totals?)|Sum|SUM):?')
GROUPED = re.compile(r"[1-9]\d{0,2}([.,\s'])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")


def plain(title: str) -> str:
    """Titles that agree in this are the same."""
    return re.sub(r'[\W_]', '', title.casefold())


@dataclass(frozen=True)
class Table:
    """``rows`` have their numbers, and are at least as long as the ``titles``. ``above`` are the rows before those."""

    path: Path
    titles: list[str]
    rows: Rows
    above: Rows

    @classmethod
    def of(cls, path: Path, above: Rows, rows: Iterable[tuple[int, list[str]]]) -> Self:
        (_, header), *below = rows
        # Sheets that were joined repeat their header, and one copied from Markdown has a rule or a fence.
        kept = [(number, cells) for number, cells in below if ''.join(cells).strip('`:-') and cells != header]
        if kept and is_total(kept[-1][1]):
            warn_of('A last row of totals is left out', [f'row {kept.pop()[0]} of {path}'])
        titles = header[: max(index for index, title in enumerate(header) if title) + 1]
        return cls(path, titles, [(n, cells + [''] * (len(titles) - len(cells))) for n, cells in kept], above)

    def column(self, *titles: str) -> int | None:
        """The place of the first of these that it has."""
        known = list(map(plain, self.titles))
        for title in titles:
            if title in self.titles or (plain(title) and plain(title) in known):
                return self.titles.index(title) if title in self.titles else known.index(plain(title))
        return None

    def named(self, title: str) -> int:
        """The place of a column that the user has named."""
        if (index := self.column(title)) is None:
            raise UserError(f'{self.path} has no column {title!r}, which --columns names. {self.found()}')
        return index

    def found(self) -> str:
        return f'Its titles are {examples((repr(title[:40]) for title in self.titles if title), 30)}.'

    def cells(self, index: int | None) -> list[str]:
        return [] if index is None else [cells[index] for _, cells in self.rows]

    def read(self, collector: Collector, columns: Mapping[Any, int | None], add: Callable[[Any], None]) -> None:
        """Call ``add`` with each row's cells in these columns, and note its ValueError as that row's problem."""
        for number, cells in self.rows:
            entry = {key: '' if index is None else cells[index] for key, index in columns.items()}
            if not any(entry.values()) and {*cells} <= {'', UNCOMPUTED}:
                continue
            with collector.at(f'row {number}'):
                if {*cells[len(self.titles) :]} - {'', UNCOMPUTED}:
                    cure = 'put ; between tags, and quote a cell that holds the separator of the columns'
                    raise ValueError(f'it has more cells than the header; {cure}')
                for index in sorted({index for index in columns.values() if index is not None}):
                    check_cell(cells[index], index, number)
                add(entry)

    def numbers(self, *columns: int | None, whole: bool = False) -> Callable[[str, str], float | None]:
        """``parse_number`` for these columns, which together show whether a comma marks decimals.

        Where they do not, a point does, unless the numbers are usually ``whole``, as frames and milliseconds are.
        """
        texts = (ungrouped(text) for index in columns for text in self.cells(index))
        clear = [text for text in texts if not THOUSANDS.fullmatch(text)]
        comma = any(',' in text and '.' not in text for text in clear)
        return partial(parse_number, mark=',' if comma else '' if whole and '.' not in ''.join(clear) else '.')


def is_total(cells: list[str]) -> bool:
    first, *rest = filter(None, cells)
    return bool(TOTAL.fullmatch(first)) and all(cell == UNCOMPUTED or re.match(r'-?\d', cell) for cell in rest)


def check_cell(text: str, column: int, row: int) -> None:
    if text == UNCOMPUTED:
        raise ValueError('it has a formula that was never computed; open the workbook in Excel, and save it again')
    if EXCEL_ERROR.fullmatch(text):
        from openpyxl.utils import get_column_letter

        raise ValueError(f"the cell {get_column_letter(column + 1)}{row} holds Excel's error {text}; mend or clear it")


def find_table(path: Path, *tests: Callable[[list[str]], Any]) -> Table | None:
    """The header is the first row to pass the first test that any passes. It tells the separator, or the worksheet."""
    if path.suffix.lower() == '.xlsx':
        from .workbooks import workbook_rows  # Slow to import.

        text, views = None, workbook_rows(path)
    else:
        text = read_text(path)
        views = {mark: list(islice(text_rows(path, text, mark, strict=False), HEADER_ROWS)) for mark in ',;\t|'}
    for test in tests:
        places = {
            key: next((index for index, (_, cells) in enumerate(rows[:HEADER_ROWS]) if test(cells)), None)
            for key, rows in views.items()
        }
        found = {key: index for key, index in places.items() if index is not None}
        if text is None and len(found) > 1 and test is tests[0]:
            raise UserError(f'{path} has tags on the worksheets {examples(found)}. Join them, with a "subset" column.')
        for key, index in sorted(found.items(), key=lambda item: item[1]):
            rows = views[key]
            below = rows[index:] if text is None else text_rows(path, text, key, first=rows[index][0])
            return Table.of(path, rows[:index], below)
    return None


def text_rows(path: Path, text: str, mark: str, strict: bool = True, first: int = 1) -> Iterator[tuple[int, list[str]]]:
    """Each row from the line ``first`` on, with the number of its first line."""
    lines = islice(io.StringIO(text), first - 1, None)
    reader, line = csv.reader(lines, delimiter=mark, skipinitialspace=True, strict=strict), first
    try:
        for cells in reader:
            yield line, [cell.strip() for cell in cells]
            line = reader.line_num + first
    except csv.Error as error:
        if strict:
            raise UserError(f'{path}, row {line}: {error}. Check its quotation marks.') from error


def ungrouped(text: str) -> str:
    """A number without the separators of its thousands, where they cannot be anything else."""
    match = GROUPED.fullmatch(text)
    return text.replace(match[1], '') if match and not THOUSANDS.fullmatch(text) else text


def parse_number(text: str, role: str, mark: str = '.') -> float | None:
    """A number with a decimal point or comma, or a time as ``mm:ss`` or ``h:mm:ss``; None for an empty cell."""
    if not (text := ungrouped(text)):
        return None
    if (match := THOUSANDS.fullmatch(text)) and match[1] != mark:
        whole, fraction = text.replace(match[1], ''), text.replace(',', '.')
        raise ValueError(f'the {role} {text!r} could mean {whole} or {fraction}; write {whole} or {fraction}0')
    if match := CLOCK.fullmatch(text.replace(',', '.')):
        hours, minutes, seconds = (float(part or 0) for part in match.groups())
        if hours >= 24:  # Excel turns a typed 25:30 into 25:30:00.
            raise ValueError(f'the {role} {text!r} is a day or more; write it in seconds')
        return round(3600 * hours + 60 * minutes + seconds, 9)
    try:
        return float(text.replace(',', '.'))
    except ValueError:
        raise ValueError(f'the {role} {text!r} is not a number such as 75.5, or a time such as 1:15.5') from None
