"""Gathers a work dir's files into ``report.html``."""

import json
import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, zip_longest
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from ..datasets.data import Data
from ..datasets.proposals import of_tags
from ..datasets.supervision import listed_kinds
from ..errors import DataWarning
from ..evaluation import Protocol
from ..evaluation.detection import true_segments
from ..evaluation.errors import FOUND, Breakdown, break_down
from ..evaluation.self_check import judge
from ..formats.annotations import Annotations, Video, as_sources
from ..formats.files import PathLike, read_json
from ..formats.ids import match_ids
from ..formats.results import Results, read_results, read_short_list
from ..formats.snippets import read_snippets
from ..pipeline import work_dir
from ..pipeline.record import Record
from ..segments import RickerFusion, Segments, ShortList, UncertaintyMask
from ..video import find_videos
from .html import write_page
from .summary import opening, tag_table
from .timeline import Curves, Timeline, Track


def write_report(folder: PathLike, out: PathLike | None = None, videos: PathLike | None = None) -> Path:
    """Write the report of a finished work dir, and return its path. ``videos`` replaces the config's folder of them."""
    sources = Record.read(folder := Path(folder))
    if not videos and sources.videos and not (videos := sources.find(sources.videos, folder)).exists():
        warnings.warn(f'{videos} is gone, so nothing can be played. Give --videos.', DataWarning, stacklevel=1)
        videos = None
    run = Run(folder, sources, find_videos([videos]) if videos else {})
    out = Path(out or folder / work_dir.REPORT)
    # In turn, so that the first page shows every kind of row.
    timelines = [*filter(None, chain(*zip_longest(run.test_timelines(), run.training_timelines())))]
    stages, tables = [run.summary(name) for name in sources.stages], run.tag_tables()
    write_page(out, folder.resolve().name, timelines, sources.classes, stages, opening(stages[-1], tables), tables)
    return out


class Run:
    """A finished run's files. ``files`` are its videos, by their names."""

    def __init__(self, folder: Path, sources: Record, files: dict[str, Path]) -> None:
        self.folder, self.sources = folder, sources
        self.data = Data(
            [each.setting(lambda path: str(sources.find(path, folder))) for each in as_sources(sources.annotations)],
            {},
            sources.train_subset,
            sources.test_subset,
        )
        self.train = self.data.train.drop_missing(sources.missing_videos)
        self.test = self.data.test.drop_missing(sources.missing_videos)
        self.stages = {name: sources.find(path, folder) for name, path in sources.stages.items()}
        self.files = {name: files[stored] for name, stored in match_ids(self.data.listed.videos, files).items()}
        self.rankings = {
            name: read_results(path / work_dir.PREDICTIONS)
            for name, path in self.stages.items()
            if self.test.videos and (path / work_dir.PREDICTIONS).exists()
        }
        lists = {name: read_short_list(self.stages[name] / work_dir.PREDICTIONS) for name in self.rankings}
        self.shown = {name: {v: lists[name](s) for v, s in found.items()} for name, found in self.rankings.items()}

    def summary(self, name: str) -> dict[str, Any]:
        """A stage, as ``write_page`` takes it."""
        path, errors = self.stages[name], self._errors(self.shown.get(name, {}))
        metrics = read_if_any(path / work_dir.METRICS) if self.test.has_segments else None
        return dict(
            name=name,
            metrics=metrics,
            learned_from=metrics and learned_from(metrics),
            errors=errors
            and dict(
                kinds=errors.kinds,
                durations=errors.durations.tolist(),
                found=errors.actions[:, FOUND].tolist(),
                actions=errors.actions.sum(1).tolist(),
            ),
            losses=read_losses(path),
            label_quality=read_if_any(path / work_dir.LABEL_QUALITY),
        )

    def tag_tables(self) -> list[dict[str, Any]]:
        """The final model's tag scores on the test videos, unless all of those are timed; and the run's self-check."""
        tables, test, final = [], self.test, [*self.stages][-1]
        if final in self.shown and test.classes and any(video.segments is None for video in test.videos.values()):
            learned = learned_from(read_json(self.stages[final] / work_dir.PREDICTIONS))
            tables.append(tag_table(dict(judge(test, self.shown[final], test.classes, learned), notes=[]), 'test'))
        if check := read_if_any(self.folder / work_dir.SELF_CHECK):
            tables.append(tag_table(check, 'held-out training'))
        return tables

    def test_timelines(self) -> list[Timeline]:
        timelines, errors = [], self._errors(self.shown.get([*self.stages][-1], {}))
        for name, video in self.test.videos.items():
            rows = [Track(f'{stage} detections', found[name]) for stage, found in self.shown.items() if name in found]
            ends = [found[name].spans.max(initial=0) for found in self.rankings.values() if name in found]
            timeline = self._timeline(video, 'test', rows, ends)
            timelines.append(replace(timeline, mistakes=errors.mistakes.get(name) if errors else None))
        return timelines

    def training_timelines(self) -> list[Timeline]:
        sources, videos, timelines = self.sources, self.train.videos, []
        tags = {name: video.tags for name, video in videos.items()}
        proposals = (
            of_tags(read_results(sources.find(sources.proposals, self.folder)), tags) if sources.proposals else {}
        )
        snippets = read_snippets(sources.find(sources.snippets, self.folder)) if sources.snippets else {}
        label_file = self.folder / work_dir.PSEUDO_LABELS
        labels = read_results(label_file) if label_file.exists() else {}
        for name, video in videos.items():
            rows: list[Track | Curves] = []
            ends = [found[name].spans.max(initial=0) for found in (proposals, labels) if name in found]
            if z := snippets.get(name):
                rows.append(Curves.activation(z))
                ends = [z.grid.duration(len(z.values))]
            if name in proposals and sources.fusion is not None:
                rows.append(Curves.ricker(RickerFusion(**sources.fusion), proposals[name]))
            if name in labels:
                rows.append(Track('pseudo labels', labels[name], bands=self._bands(labels[name])))
            elif name in proposals:
                rows.append(Track('weak detections', ShortList()(proposals[name])))
            timelines.append(self._timeline(video, 'train', rows, ends))
        return timelines

    def _timeline(self, video: Video, split: str, rows: Sequence[Track | Curves], ends: list[float]) -> Timeline:
        """``ends`` are times that the video reaches, for when its duration is not listed."""
        if video.segments is not None:
            truth = video.usable_segments()
            rows, ends = [Track('truth', truth, scored=False), *rows], [*ends, truth.spans.max(initial=0)]
        elif given := Segments.join([video.timed, video.points]):
            rows, ends = [Track('times given', given, scored=False), *rows], [*ends, given.spans.max()]
        duration = video.duration or max(ends, default=0) or 1
        return Timeline(video.name, duration, list(rows), split, video.tags, self.files.get(video.name))

    def _bands(self, labels: Segments) -> np.ndarray:
        if self.sources.mask is None:
            return np.empty((0, 2))
        bands = np.concatenate(UncertaintyMask(**self.sources.mask).bands(labels.spans))
        return bands[bands[:, 1] > bands[:, 0]]

    def _errors(self, found: Results) -> Breakdown | None:
        test, excluded = self.test, Protocol.of(self.sources.protocol).exclude
        if not (found and test.has_segments):
            return None
        scored = Annotations(test.path, {name: video for name, video in test.videos.items() if name not in excluded})
        truth = true_segments(scored, as_listed=False)
        return break_down(truth, {name: segments for name, segments in found.items() if name in truth})


def learned_from(results: dict[str, Any]) -> str:
    return results.get('learned_from') or listed_kinds(None)


def read_if_any(path: Path) -> Any:
    return read_json(path) if path.exists() else None


def read_losses(folder: Path) -> dict[str, dict[int, float]]:
    """Each loss term's mean by epoch, or by step without epochs. A later start replaces the log from there on."""
    logged: list[dict[str, Any]] = []
    for path in sorted(folder.glob('*/vis_data/scalars.json')):
        lines = path.read_text().split('\n')[:-1]  # A kill may have cut the last line short.
        if rows := [{'epoch': row.get('step')} | row for row in map(json.loads, lines) if 'loss' in row]:
            logged = [row for row in logged if row['epoch'] < rows[0]['epoch']] + rows
    terms: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    for row in logged:
        for term in filter(lambda key: key.startswith('loss'), row):
            terms[term][row['epoch']].append(row[term])
    return {term: {epoch: round(fmean(at), 5) for epoch, at in values.items()} for term, values in terms.items()}
