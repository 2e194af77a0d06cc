"""What an annotation file says, whatever its layout."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import repeat
from pathlib import Path
from typing import Self

import numpy as np

from ...errors import UserError, examples
from ...segments import Segments, Times

type Row = tuple[str, float | None, float | None]  # Label, start and end: a tag has no times, and a point has no end.


@dataclass(frozen=True, eq=False)
class Video:
    """One video's annotations, in seconds.

    Attributes:
        tags: the classes that occur, sorted. They never depend on the segments' times.
        segments: as the file lists them; None where it gives tags only, and empty where no action occurs.
        ambiguous: (M, 2) the spans labelled ``Ambiguous``, which is never a class.
        frames: how many the video has, where the file says so.
        timed, points: all rows with a span, and those with a moment alone, even where other tags have no times.
        untimed: the tags that have a row without any time.
        group: the person, animal or camera that it shares with other videos.
        listed_tags: the video-level tags that a file gives apart from its segments, sorted. They are only compared.
    """

    name: str
    subset: str | None = None
    tags: tuple[str, ...] = ()
    segments: Segments | None = None
    duration: float | None = None
    fps: float | None = None
    ambiguous: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))
    frames: float | None = None
    timed: Segments = field(default_factory=Segments.of)
    points: Segments = field(default_factory=Segments.of)
    untimed: frozenset[str] = frozenset()
    group: str | None = None
    listed_tags: tuple[str, ...] | None = None

    def with_rows(self, rows: Iterable[Row]) -> Self:
        """The same video, with these rows in place of its own."""
        given = list(rows)
        rows = [row for row in given if row[0].casefold() != 'ambiguous']
        doubtful = [(start, end) for label, start, end in given if label.casefold() == 'ambiguous' and end is not None]
        timed = _segments([((start, end), label) for label, start, end in rows if end is not None])
        points = _segments([((at, at), label) for label, at, end in rows if at is not None and end is None])
        tags, untimed = {row[0] for row in rows}, frozenset(label for label, start, _ in rows if start is None)
        return replace(
            self,
            tags=tuple(sorted(tags)),
            # With times for only some tags, the other actions would pass for background.
            segments=None if points or untimed else timed,
            ambiguous=np.array(doubtful, dtype=np.float64).reshape(-1, 2),
            timed=timed,
            points=points,
            untimed=untimed,
        )

    def rows(self) -> list[Row]:
        """Its segments, points and tags, as a sheet lists them. There are none where no action occurs."""
        rows: list[Row] = [
            *zip(self.timed.labels.tolist(), *self.timed.spans.T.tolist(), strict=True),
            *zip(self.points.labels.tolist(), self.points.spans[:, 0].tolist(), repeat(None)),
            *(('Ambiguous', start, end) for start, end in self.ambiguous.tolist()),
        ]
        bare = self.untimed | (set(self.tags) - {label for label, _, _ in rows})
        return rows + [(tag, None, None) for tag in sorted(bare)]

    @property
    def last_time(self) -> float:
        """Of its segments and points; 0 if it has none."""
        return max(self.timed.spans.max(initial=0), self.points.spans.max(initial=0))

    def times(self, supervision: str) -> Times:
        """What a run that learns from ``'tags'``, ``'points'`` or all ``'times'`` may see. A flawed row is a tag."""
        end = self.duration or np.inf
        inside = replace(self.timed, spans=self.timed.spans.clip(0, end))
        sound, seen = inside.lengths > 0, (self.points.spans[:, 0] >= 0) & (self.points.spans[:, 0] <= end)
        unknown = {*self.untimed, *self.timed.labels[~sound].tolist(), *self.points.labels[~seen].tolist()}
        times = Times(inside[sound & ~repeats(inside)], self.points[seen], frozenset(self.tags) - unknown)
        return {'times': times, 'points': times.only_points()}.get(supervision, Times())

    def kind(self, supervision: str) -> str:
        """What such a run learns from this video."""
        times = self.times(supervision)
        if times.segments:
            return 'segments' if times.exact >= set(self.tags) else 'some segments'
        return 'points' if times.points else 'tags' if self.tags else 'no action'

    def distinct_segments(self) -> Segments:
        """The segments without the reversed and the empty ones, and with exact duplicates once."""
        if self.segments is None:
            raise UserError(f'The video {self.name!r} has tags but no segments. Give a start and an end for each tag.')
        return self.segments[(self.segments.lengths > 0) & ~repeats(self.segments)]

    def usable_segments(self) -> Segments:
        """The distinct segments, cut to the video: what supervised training learns from."""
        segments = self.distinct_segments().clip(0, self.duration or np.inf)
        return segments[~repeats(segments)]


def _segments(pairs: list) -> Segments:
    return Segments.of(*zip(*pairs, strict=True))


def repeats(segments: Segments) -> np.ndarray:
    """(N,) whether an earlier segment has the same label and span."""
    first: dict[tuple, int] = {}
    keys = zip(segments.labels.tolist(), *segments.spans.T.tolist(), strict=True)
    return np.array([first.setdefault(key, index) != index for index, key in enumerate(keys)], dtype=bool)


@dataclass(frozen=True, eq=False)
class Annotations:
    """The videos of one file, by id, in the file's order.

    Attributes:
        unread: a sheet's columns that play no part.
        missing_videos: the ids that ``drop_missing`` removed from ``videos``. Every score states their count.
    """

    path: Path
    videos: dict[str, Video]
    unread: tuple[str, ...] = ()
    missing_videos: tuple[str, ...] = ()

    @property
    def subsets(self) -> tuple[str, ...]:
        return tuple(sorted({video.subset for video in self.videos.values() if video.subset is not None}))

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(sorted({tag for video in self.videos.values() for tag in video.tags}))

    @property
    def has_segments(self) -> bool:
        """Whether there is anything to score detections against. Tagging tools fill in spans such as [0, 0]."""
        return any(video.segments and (video.segments.lengths > 0).any() for video in self.videos.values())

    def subset(self, name: str | Sequence[str] | None) -> Self:
        """The videos of one subset or several, in any letter case; None gives all."""
        if name is None:
            return self
        names, found = [name] if isinstance(name, str) else name, self.subsets
        for wanted in names:
            if wanted.casefold() not in map(str.casefold, found):
                cure = f'Its subsets are {examples(found, 20)}' if found else 'It names no subsets, so ask for none'
                raise UserError(f'{self.path} has no subset {wanted!r}. {cure}.')
        keep = {wanted.casefold() for wanted in names}
        return replace(self, videos={k: v for k, v in self.videos.items() if (v.subset or '').casefold() in keep})

    def drop_missing(self, video_ids: Iterable[str]) -> Self:
        """Remove the videos that have no features, and record them. Call it after ``subset``."""
        dropped = self.videos.keys() & set(video_ids)
        videos = {name: video for name, video in self.videos.items() if name not in dropped}
        return replace(self, videos=videos, missing_videos=tuple(sorted({*self.missing_videos, *dropped})))

    def flaws(self) -> list[str]:
        """A counted message, with examples, for each kind of flawed segment."""
        found = defaultdict(list)
        for video in self.videos.values():
            segments, end = video.timed, video.duration or np.inf
            for (start, stop), repeated in zip(segments.spans.tolist(), repeats(segments).tolist(), strict=True):
                if stop <= start:
                    kind = 'are empty' if stop == start else 'are reversed'
                elif repeated:
                    kind = 'are duplicates'
                elif stop > end or start < 0:
                    kind = 'run past the end' if stop > end else 'start before zero'
                else:
                    continue
                found[kind].append(f'{video.name} [{start:g}, {stop:g}]')
        return [f'Segments that {kind} ({len(at)}): {examples(at, 3)}.' for kind, at in found.items()]
