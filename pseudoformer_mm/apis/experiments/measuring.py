"""A grid file, and how each kind of grid is measured."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...errors import UserError, counted, format_missing
from ...evaluation import evaluate
from ...evaluation.snippet_accuracy import accuracy_by_attention
from ...formats.files import read_json
from ...formats.results import read_results
from ...formats.snippets import read_snippets
from ...mistakes import building
from ...pipeline import work_dir
from ...pipeline.labels import build_labeler
from ...segments import PseudoLabeler
from ..config import load_config
from .runs import Options, Runs
from .tables import Table, format_cell_name


@dataclass(frozen=True)
class Grid:
    """The keys of a grid file.

    Attributes:
        kind: ``'train'`` trains and tests each cell. ``'postprocess'`` applies each row's ``labeler`` to the weak
            branch's test proposals. ``'snippets'`` measures the snippet predictions on the training videos.
        rows, columns: names, each with its config options. Without columns, the table shows mAP by threshold.
        common: options for every cell.
    """

    corner: str = ''
    kind: str = 'train'
    rows: dict[str, Options] = field(default_factory=dict)
    columns: dict[str, Options] = field(default_factory=dict)
    common: Options = field(default_factory=dict)

    @classmethod
    def read(cls, path: str) -> Grid:
        try:
            grid = cls(**load_config(path).to_dict())
        except TypeError as error:
            raise UserError(f'{path} is not a grid. Its keys may be corner, kind, rows, columns and common.') from error
        if grid.kind not in ('train', 'postprocess', 'snippets'):
            raise UserError(f"The kind of {path} is {grid.kind!r}; use 'train', 'postprocess' or 'snippets'.")
        if grid.kind != 'snippets' and not grid.rows:
            raise UserError(f'{path} is not a grid: it has no rows. Set rows = {{"NAME": {{"OPTION": VALUE}}}}.')
        for key, entries in dict(rows=grid.rows, columns=grid.columns, common={'': grid.common}).items():
            if not isinstance(entries, dict) or not all(isinstance(options, dict) for options in entries.values()):
                expected = 'a dict of config options' if key == 'common' else 'a dict from names to dicts of options'
                raise UserError(f'`{key}` in {path} must be {expected}.')
        return grid

    def list_cells(self) -> list[tuple[str, str, Options]]:
        """The row, the column and the options of each cell to train. Without columns, the column is empty."""
        return [
            (row, column, {**self.common, **row_options, **column_options})
            for row, row_options in self.rows.items()
            for column, column_options in (self.columns or {'': {}}).items()
        ]

    def check_cells(self, runs: Runs, seed: int) -> None:
        """Raise a ``UserError`` for the first invalid cell, before any cell is trained."""
        if self.kind == 'train':
            store: dict[Any, Any] = {}
            for row, column, options in self.list_cells():
                with prefix_errors(format_cell_name(row, column)):
                    runs.check_cell(options, seed, store)
        elif self.kind == 'postprocess':
            for row in self.rows:
                with prefix_errors(row):
                    self._build_labeler(runs, row)

    def run(self, runs: Runs, seeds: Sequence[int], proposals: str | None = None) -> Table:
        """``proposals`` is a file that takes the place of the weak branch's in post-processing."""
        table = Table(self.corner)
        if proposals and self.kind != 'postprocess':
            raise UserError('--proposals is for post-processing. To train on them, use --cfg-options proposals=FILE.')
        if self.kind == 'snippets' and not runs.data.train.has_segments:
            raise UserError(
                f'This grid needs true segments of the training videos, and {runs.data.annotations} has none.'
            )
        if self.kind != 'snippets' and not (runs.data.test_subset and runs.data.test.has_segments):
            raise UserError(f'This grid needs a test split with segments, and {runs.config} has none.')
        self.check_cells(runs, seeds[0])
        for seed in seeds[:1] if proposals else seeds:
            if self.kind == 'train':
                self._train(table, runs, seed)
            elif self.kind == 'postprocess':
                self._postprocess(table, runs, proposals or runs.raw_proposals(seed), seed)
            else:
                z = read_snippets(runs.weak(seed) / work_dir.SNIPPETS)
                for row, cells in accuracy_by_attention(runs.data.train, z).items():
                    table.add(row, cells)
                train = runs.data.drop_missing(runs.data.train)
                videos = counted(len(z), 'training video') + format_missing(train.missing_videos)
                table.descriptions[''] = f'Snippets of {videos}'
        return table

    def _train(self, table: Table, runs: Runs, seed: int) -> None:
        for row, column, options in self.list_cells():
            scores = read_json(runs.train(options, seed) / work_dir.METRICS)
            cells = by_threshold(scores)
            if self.columns:
                cells = {column: scores['average']}
                if scores['plain']:
                    cells[f'{column}, plain'] = scores['plain']['average']
            table.add(row, cells)
            table.describe_run(row, column, seed, scores)

    def _postprocess(self, table: Table, runs: Runs, path: str | Path, seed: int) -> None:
        proposals, data = read_results(path), runs.data
        for row in self.rows:
            labeler = self._build_labeler(runs, row)
            labels = {video: labeler(found) for video, found in proposals.items()}
            kept = 100 * sum(map(len, labels.values())) / max(sum(map(len, proposals.values())), 1)
            scores = evaluate(data.drop_missing(data.test), labels, data.protocol).to_dict()
            table.add(row, by_threshold(scores) | {'% kept': kept})
            table.describe_run(row, '', seed, scores)

    def _build_labeler(self, runs: Runs, row: str) -> PseudoLabeler:
        options = {**self.rows[row], **self.common}
        runs.check_option_names(options)
        cfg = load_config(runs.config, {**runs.options, **options}).to_dict()
        if not cfg.get('labeler'):
            raise UserError(f'This grid needs a labeler, and {runs.config} has none.')
        with building('The labeler', {'labeler': cfg['labeler']}, labeler=PseudoLabeler):
            return build_labeler(cfg['labeler'])


@contextmanager
def prefix_errors(cell_name: str) -> Iterator[None]:
    """Add the name of a cell to any ``UserError``."""
    try:
        yield
    except UserError as error:
        raise UserError(f"In the grid's cell {cell_name!r}: {error}") from error


def by_threshold(scores: dict[str, Any]) -> dict[str, float]:
    cells = {**scores['mAP'], 'average': scores['average']}
    if scores['plain']:
        cells['plain average'] = scores['plain']['average']
    return cells
