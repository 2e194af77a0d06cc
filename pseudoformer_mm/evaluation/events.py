"""The short list against the truth: its tags, its events, and the counts and durations that it gives."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..formats.annotations import Annotations
from ..formats.results import Results, labels_of
from ..segments import Segments
from .detection import by_true_id, true_segments
from .matching import match
from .scores import as_table

EVENT_TIOU = 0.3


def share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def best_scores(found: Sequence[Segments], classes: Sequence[str]) -> np.ndarray:
    """(N, C) each class's best score in each video, and zero where it has none."""
    best, columns = np.zeros((len(found), len(classes))), {name: column for column, name in enumerate(classes)}
    for row, segments in zip(best, found, strict=True):
        np.maximum.at(row, np.array([columns[label] for label in segments.labels.tolist()], int), segments.scores)
    return best


def tag_scores(truth: Annotations, events: Results, label: str | None = None) -> dict[str, float | None]:
    """The precision and recall, from 0 to 1, of "the video has an event of this class". By default, of all classes."""
    found = {(name, tag) for name, each in by_true_id(truth, events).items() for tag in each.labels.tolist()}
    true = {(name, tag) for name, video in truth.videos.items() for tag in video.tags}
    found, true = ({pair for pair in pairs if label in (None, pair[1])} for pairs in (found, true))
    return dict(precision=share(len(found & true), len(found)), recall=share(len(found & true), len(true)))


@dataclass(frozen=True)
class Tally:
    """Of the events of one class, or of all. A hit is one that took a true segment."""

    true: int
    found: int
    hits: int
    true_seconds: float
    found_seconds: float

    @property
    def scores(self) -> dict[str, float | None]:
        """As shares. An error is positive where too much was found."""
        return dict(
            precision=share(self.hits, self.found),
            recall=share(self.hits, self.true),
            f1=share(2 * self.hits, self.found + self.true),
            count_error=share(self.found - self.true, self.true),
            duration_error=share(self.found_seconds - self.true_seconds, self.true_seconds),
        )

    def to_dict(self) -> dict[str, Any]:
        """With the scores in percent."""
        return vars(self) | {name: value and 100 * value for name, value in self.scores.items()}


@dataclass(frozen=True)
class EventScores:
    tiou: float
    classes: dict[str, Tally]

    @classmethod
    def of(cls, truth: Annotations, events: Results, tiou: float = EVENT_TIOU) -> EventScores:
        """Over the videos that have all their segments."""
        true = true_segments(truth, as_listed=False)
        found = {name: segments for name, segments in by_true_id(truth, events).items() if name in true}
        matches = match(true, found, [tiou])
        hits = dict(zip(matches.classes, np.bincount(matches.labels, matches.hits[0]).tolist(), strict=False))
        sides = [dict(Segments.join(side.values()).by_label()) for side in (true, found)]

        def tally(label: str) -> Tally:
            wanted, got = (side.get(label, Segments.of()).lengths for side in sides)
            return Tally(len(wanted), len(got), int(hits.get(label, 0)), float(wanted.sum()), float(got.sum()))

        return cls(tiou, {label: tally(label) for label in sorted(labels_of(true) | labels_of(found))})

    @property
    def total(self) -> Tally:
        return Tally(*map(sum, zip(*(vars(tally).values() for tally in self.classes.values()), strict=True)))

    def to_dict(self) -> dict[str, Any]:
        return dict(self.total.to_dict(), tiou=self.tiou, classes={k: v.to_dict() for k, v in self.classes.items()})

    def table(self) -> str:
        rows = [['class', 'true', 'found', 'precision', 'recall', 'F1', 'count error', 'duration error']]
        for name, tally in [*self.classes.items(), ('all', self.total)]:
            scores = (percent(value, signed='error' in key) for key, value in tally.scores.items())
            rows.append([name, str(tally.true), str(tally.found), *scores])
        return f'{as_table(rows)}\nEvent F1 {100 * (self.total.scores["f1"] or 0):.1f} at tIoU {self.tiou:g}.'


def percent(value: float | None, signed: bool = False) -> str:
    return '-' if value is None else f'{value:+.0%}' if signed else f'{value:.0%}'
