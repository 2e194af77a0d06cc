"""The result of an evaluation, as numbers and as tables."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from terminaltables import AsciiTable

from ..errors import format_missing
from .frames import FrameScores
from .protocols import Protocol

# The narrower means that papers on THUMOS14 quote as well.
RANGES = {'0.1:0.5': (0.1, 0.2, 0.3, 0.4, 0.5), '0.3:0.7': (0.3, 0.4, 0.5, 0.6, 0.7)}


@dataclass(frozen=True, eq=False)
class Scores:
    """Average precision, in percent.

    Attributes:
        videos: how many were scored.
        classes: the C classes that have true segments.
        true_counts: (C,) true segments of each.
        ap: (C, T) for each class and each of the protocol's thresholds.
        frames: any action against none, frame by frame; None where the annotations do not allow it.
        missing_videos: those that were removed from the ground truth because they have no features.
        detection_count: how many detections were scored.
        ambiguous_count: how many ``Ambiguous`` spans the protocol applied.
        plain: the same videos under the default rules, if the protocol rounds the ground truth.
    """

    protocol: Protocol
    videos: int
    classes: tuple[str, ...]
    true_counts: np.ndarray
    ap: np.ndarray
    frames: FrameScores | None = None
    missing_videos: tuple[str, ...] = ()
    detection_count: int = 0
    ambiguous_count: int = 0
    plain: Scores | None = None

    @property
    def average(self) -> float:
        return float(self.ap.mean())

    @property
    def by_threshold(self) -> dict[float, float]:
        return dict(zip(self.protocol.tious, self.ap.mean(0).tolist(), strict=True))

    @property
    def by_range(self) -> dict[str, float]:
        means = self.by_threshold
        return {
            name: float(np.mean([means[t] for t in tious])) for name, tious in RANGES.items() if {*tious} < {*means}
        }

    def to_dict(self) -> dict[str, Any]:
        tious = [str(tiou) for tiou in self.protocol.tious]
        return {
            'average': self.average,
            'mAP': dict(zip(tious, self.by_threshold.values(), strict=True)),
            'ranges': self.by_range,
            'frame_auc': self.frames and self.frames.auc,
            'frame_ap': self.frames and self.frames.ap,
            'classes': {
                name: {'average': float(np.mean(ap)), 'AP': dict(zip(tious, ap, strict=True)), 'segments': count}
                for name, ap, count in zip(self.classes, self.ap.tolist(), self.true_counts.tolist(), strict=True)
            },
            'protocol': asdict(self.protocol),
            'videos': self.videos,
            'missing_video_count': len(self.missing_videos),
            'missing_videos': list(self.missing_videos),
            'segments': int(self.true_counts.sum()),
            'detection_count': self.detection_count,
            'ambiguous_count': self.ambiguous_count,
            'plain': self.plain and {key: self.plain.to_dict()[key] for key in ('average', 'mAP', 'ranges')},
        }

    def table(self) -> str:
        """AP by class and threshold, with mAP as its last row, and below it what was scored and how."""
        lines = [*zip(self.classes, self.true_counts, self.ap, strict=True)]
        lines.append(('mAP', self.true_counts.sum(), self.ap.mean(0)))
        header = ['class \\ tIoU', 'segments', *map(str, self.protocol.tious), 'average']
        rows = [header, *([name, str(n), *(f'{x:.2f}' for x in (*ap, ap.mean()))] for name, n, ap in lines)]
        ranges = ''.join(f', {value:.2f} at {name}' for name, value in self.by_range.items())
        notes = [str(self.protocol)]
        if self.protocol.drop_ambiguous:
            source = self.protocol.ambiguous_file or 'the ground truth'
            notes.append(f'Ambiguous spans in these videos: {self.ambiguous_count}, from {source}.')
        if self.frames:
            notes.append(f'Frame level, any action or none: ROC AUC {self.frames.auc:.2f}, AP {self.frames.ap:.2f}.')
        average = (
            f'Average mAP {self.average:.2f} on {self.videos} videos{format_missing(self.missing_videos)}{ranges}.'
        )
        notes.append(average)
        if self.plain:
            notes.append(f'Plain average mAP {self.plain.average:.2f} on the same videos, by the default protocol.')
        return '\n'.join([as_table(rows), *notes])


def as_table(rows: list[list[str]]) -> str:
    """A header, a row for each class, and a row for all."""
    table = AsciiTable(rows)
    table.inner_footing_row_border = True
    table.justify_columns = dict.fromkeys(range(1, len(rows[0])), 'right')
    return table.table
