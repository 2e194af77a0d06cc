"""Signs that a file was misread, though each of its entries made sense."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from ...errors import examples
from ...segments import Segments
from .videos import Annotations

FEWEST_CLASSES, MOSTLY = 4, 0.8
FAR = 5  # Times in frames are at least ten times too large, and in milliseconds a thousand.
UNITS = 'If they are not seconds, give --time-unit ms, or --time-unit frames with --fps.'


def lonely_classes(annotations: Annotations) -> list[str]:
    """A message, if the labels look like ids or free text."""
    counts = Counter(tag for video in annotations.videos.values() for tag in video.tags)
    lonely = [repr(tag[:40]) for tag, count in counts.items() if count == 1]
    if len(lonely) < max(FEWEST_CLASSES, MOSTLY * len(counts)) or len(annotations.videos) < FEWEST_CLASSES:
        return []
    return [
        f'{len(lonely)} of the {len(counts)} classes in {annotations.path} have only one video: {examples(lonely, 3)}. '
        'The file was probably misread. See how with `pseudoformer convert FILE --to sheet`, and name the right '
        'column with --columns labels=TITLE.'
    ]


def describe_tag_conflicts(annotations: Annotations) -> list[str]:
    """A message that lists each video whose tags in W-TALC's labels_all.npy differ from its segments' labels."""
    lines = [
        f'{name}: {", ".join(video.tags) or "none"}; labels_all.npy has {", ".join(video.listed_tags) or "none"}'
        for name, video in annotations.videos.items()
        if video.listed_tags is not None and video.listed_tags != video.tags
    ]
    if not lines:
        return []
    heading = (
        f'Training videos of {annotations.path} take their tags from their segments, which differ from the '
        f'labels_all.npy that W-TALC, CO2-Net and DELU train on ({len(lines)}):'
    )
    return ['\n  '.join([heading, *lines])]


def late_times(annotations: Annotations, lengths: Mapping[str, float] | None = None) -> list[str]:
    """A message, if most timed videos have times past twice their durations, or else their ``lengths``."""
    ends = {
        name: (video.last_time, length)
        for name, video in annotations.videos.items()
        if video.last_time and (length := video.duration or (lengths or {}).get(name))
    }
    late = [f'{name} ({end:g} s against {length:g} s)' for name, (end, length) in ends.items() if end > 2 * length]
    if 2 * len(late) <= len(ends):
        return []
    return [
        f'The times in {annotations.path} lie far beyond the videos: {examples(late, 3)}. '
        f'It was probably misread. {UNITS}'
    ]


def unreached_times(truth: Annotations, results: Mapping[str, Segments]) -> list[str]:
    """The same for scoring, where the detections may be all that shows how long the videos are."""
    spans = Segments.join(video.timed for video in truth.videos.values() if not video.duration).spans
    last = max((found.spans.max(initial=0) for found in results.values()), default=0)
    if len(spans) > 1 and (spans % 1 == 0).all() and np.median(spans[:, 1]) > FAR * last > 0:
        return [
            f'The times in {truth.path} are whole numbers up to {spans.max():g}, but no detection ends after '
            f'{last:g} s. {UNITS} If they are, give --time-unit seconds.'
        ]
    return late_times(truth)
