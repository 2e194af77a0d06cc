"""Means and spreads over seeds, as terminal, Markdown and LaTeX tables."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from terminaltables import AsciiTable, GithubFlavoredMarkdownTable

from .notes import describe_scores, format_descriptions

EMPTY_MARK = '†'
LATEX = {
    **{character: '\\' + character for character in '&%$#_{}'},
    '\\': r'\textbackslash{}', '~': r'\textasciitilde{}', '^': r'\textasciicircum{}', '<': '$<$', '>': '$>$',
    '|': '$|$', '±': r'$\pm$', 'α': r'$\alpha$', 'β': r'$\beta$', 'τ': r'$\tau$', '†': r'$\dagger$',
}  # fmt: skip


@dataclass
class Table:
    """``values[row][column]`` holds one value for each seed. Rows and columns keep the order in which they came.

    Attributes:
        descriptions: what was scored, by the name of the cell.
        empty_runs: the seeds whose runs detected nothing, by row and column. The column is empty if a run fills a row.
    """

    corner: str
    values: dict[str, dict[str, list[float]]] = field(default_factory=lambda: defaultdict(lambda: defaultdict(list)))
    descriptions: dict[str, str] = field(default_factory=dict)
    empty_runs: dict[tuple[str, str], list[int]] = field(default_factory=dict)

    def add(self, row: str, cells: dict[str, float]) -> None:
        for column, value in cells.items():
            self.values[row][column].append(value)

    def describe_run(self, row: str, column: str, seed: int, scores: dict[str, Any]) -> None:
        """Record the videos and the protocol of a run, and whether it detected anything."""
        self.descriptions[format_cell_name(row, column)] = describe_scores(scores)
        if scores['detection_count'] == 0:
            self.empty_runs.setdefault((row, column), []).append(seed)

    def format_notes(self) -> list[str]:
        notes = format_descriptions(self.descriptions)
        for (row, column), seeds in self.empty_runs.items():
            seed_list = ', '.join(map(str, seeds))
            notes.append(
                f'{EMPTY_MARK} {format_cell_name(row, column)}: no detections with seed {seed_list}, counted as 0.'
            )
        return notes

    def format_cell(self, row: str, column: str) -> str:
        text = summary(self.values[row].get(column, []))
        if text and self.empty_runs.keys() & {(row, column), (row, '')}:
            return f'{text} {EMPTY_MARK}'
        return text

    def cells(self) -> list[list[str]]:
        columns = list(dict.fromkeys(column for cells in self.values.values() for column in cells))
        rows = [[row, *(self.format_cell(row, column) for column in columns)] for row in self.values]
        return [[self.corner, *columns], *rows]

    def terminal(self) -> str:
        return '\n'.join([AsciiTable(self.cells()).table, *self.format_notes()])

    def markdown(self) -> str:
        cells = [[escape_markdown(cell) for cell in row] for row in self.cells()]
        return '\n\n'.join([GithubFlavoredMarkdownTable(cells).table, *map(escape_markdown, self.format_notes())])

    def latex(self) -> str:
        cells = self.cells()
        head, *body = (' & '.join(cell.translate(str.maketrans(LATEX)) for cell in row) + r' \\' for row in cells)
        columns = 'l' + 'c' * (len(cells[0]) - 1)
        notes = [
            rf'\multicolumn{{{len(cells[0])}}}{{l}}{{\footnotesize {note.translate(str.maketrans(LATEX))}}} \\'
            for note in self.format_notes()
        ]
        lines = [r'\hline', head, r'\hline', *body, r'\hline', *notes]
        return '\n'.join([rf'\begin{{tabular}}{{{columns}}}', *lines, r'\end{tabular}'])


def format_cell_name(row: str, column: str) -> str:
    return f'{row}, {column}' if column else row


def escape_markdown(text: str) -> str:
    return re.sub(r'([\\|<*_`\[])', r'\\\1', text)


def summary(values: list[float]) -> str:
    """The mean, and the sample standard deviation where there are several values."""
    if not values:
        return ''
    return f'{np.mean(values):.1f}' + (f' ± {np.std(values, ddof=1):.1f}' if len(values) > 1 else '')
