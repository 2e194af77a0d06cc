"""Detections against annotations: which videos and segments take part, and what the user should hear of it."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from ..errors import DataWarning, UserError, examples, warn_of
from ..formats.annotations import Annotations
from ..formats.ids import match_ids
from ..formats.results import Results, labels_of
from ..segments import Segments
from .ambiguous import drop_ambiguous_detections, load_ambiguous_spans
from .frames import score_frames
from .matching import match
from .protocols import Protocol
from .scores import Scores


def evaluate(truth: Annotations, results: Results, protocol: str | dict[str, Any] | Protocol = 'default') -> Scores:
    """ActivityNet's detection mAP over every video of ``truth``, and the frame-level scores."""
    protocol = Protocol.of(protocol)
    found = by_true_id(truth, results)
    strangers = results.keys() - match_ids(results, [*truth.videos, *truth.missing_videos])
    videos = {name: video for name, video in truth.videos.items() if name not in protocol.exclude}
    missing_videos = tuple(name for name in truth.missing_videos if name not in protocol.exclude)
    truth = Annotations(truth.path, videos, missing_videos=missing_videos)
    true = true_segments(truth, protocol.as_listed)
    found = {name: segments for name, segments in found.items() if name in true}

    warn_of('Predicted videos outside the scored set are left out', strangers - set(protocol.exclude))
    warn_of('Videos with tags but no segments are left out', videos.keys() - true.keys())
    warn_of('Videos that the predictions lack count as missed', true.keys() - found.keys())
    if flaws := truth.flaws():
        rule = f'{truth.path} has flawed segments. In scoring, {protocol.rule_for_flaws}; none is clipped.'
        warnings.warn('\n  '.join([rule, *flaws]), DataWarning, stacklevel=2)
    listed_count = len(true) + len(missing_videos)
    if protocol.videos not in (None, listed_count):
        message = f'Protocol {protocol.name} is for {protocol.videos} videos, but {truth.path} gives {listed_count}.'
        warnings.warn(message, DataWarning, stacklevel=2)

    plain = None
    if protocol.snippets_per_second:
        plain_protocol = Protocol.of(dict(tious=protocol.tious))
        plain = compute_scores(true_segments(truth, as_listed=False), found, plain_protocol, missing_videos)
    ambiguous = load_ambiguous_spans(truth, protocol)
    for name in ambiguous.keys() & found.keys():
        found[name] = drop_ambiguous_detections(found[name], ambiguous[name], protocol.snippets_per_second)

    scores = compute_scores(true, found, protocol, missing_videos)
    nothing = Segments.of()
    frames = score_frames([videos[name] for name in true], [*true.values()], [found.get(n, nothing) for n in true])
    ambiguous_count = sum(map(len, ambiguous.values()))
    return replace(scores, frames=frames, plain=plain, ambiguous_count=ambiguous_count)


def compute_scores(true: Results, detections: Results, protocol: Protocol, missing_videos: tuple[str, ...]) -> Scores:
    """AP of ``detections`` against ``true``, both in seconds, after the protocol's rounding of ``true``."""
    if rate := protocol.snippets_per_second:
        # A segment that is rounded to zero length stays, as a miss, as it does in DELU's evaluator.
        true = {name: replace(each, spans=np.round(each.spans * rate) / rate) for name, each in true.items()}
    matches = match(true, detections, protocol.tious)
    if (matches.labels == len(matches.classes)).any():
        warn_of('Predicted labels with no true segment are not scored', labels_of(detections) - set(matches.classes))
    ap = 100 * matches.average_precision()
    return Scores(
        protocol,
        len(true),
        matches.classes,
        matches.true_counts,
        ap,
        missing_videos=missing_videos,
        detection_count=len(matches.labels),
    )


def label_quality(truth: Annotations, labels: Results, tiou: float = 0.5) -> dict[str, float]:
    """The precision and recall of pseudo labels in percent, over all classes together, and their count."""
    true = true_segments(truth, as_listed=False)
    matches = match(true, {name: found for name, found in by_true_id(truth, labels).items() if name in true}, [tiou])
    hits, count, wanted = int(matches.hits.sum()), len(matches.labels), int(matches.true_counts.sum())
    return {'precision': 100 * hits / max(count, 1), 'recall': 100 * hits / wanted, 'count': count}


def video_accuracy(truth: Annotations, results: Results) -> float:
    """The percentage of the tagged videos whose best detection has one of their tags."""
    best = {name: s.labels[s.scores.argmax()] for name, s in by_true_id(truth, results).items() if len(s)}
    right = [best.get(name) in video.tags for name, video in truth.videos.items() if video.tags]
    return 100 * sum(right) / max(len(right), 1)


def by_true_id(truth: Annotations, results: Results) -> Results:
    """The results for the videos of ``truth``, under its ids."""
    ids = match_ids(results, truth.videos)
    if not ids:
        raise UserError(
            f'No predicted video ({examples(results, 3) or "there is none"}) is among those chosen from {truth.path} '
            f'({examples(truth.videos, 3)}). Check the ids and the subset.'
        )
    return {video: results[name] for name, video in ids.items()}


def true_segments(truth: Annotations, as_listed: bool) -> Results:
    true = {
        name: video.segments if as_listed else video.distinct_segments()
        for name, video in truth.videos.items()
        if video.segments is not None
    }
    if not any(true.values()):
        raise UserError(f'{truth.path} gives no segments for these videos. mAP needs the start and end of each action.')
    return true
