"""THUMOS14's Ambiguous spans: where they come from, and which detections they remove."""

import numpy as np

from ..errors import UserError, examples
from ..formats.annotations import Annotations
from ..formats.annotations.thumos import read_ambiguous_file
from ..formats.ids import match_ids
from ..segments import Segments, intersection
from .protocols import Protocol

# Snippet boundaries that were converted to seconds, perhaps in float32, must convert back to whole snippets.
SNIPPET_TOLERANCE = 1e-3


def load_ambiguous_spans(truth: Annotations, protocol: Protocol) -> dict[str, np.ndarray]:
    """The (M, 2) spans in seconds of each video that has any, from ``protocol.ambiguous_file`` or else ``truth``.

    Raises:
        UserError: if the protocol needs spans and there are none, since the score would differ without them.
    """
    if not protocol.drop_ambiguous:
        return {}
    if protocol.ambiguous_file:
        spans = read_ambiguous_file(protocol.ambiguous_file)
        ids = match_ids(spans, [*truth.videos, *truth.missing_videos])
        if not ids:
            raise UserError(
                f'{protocol.ambiguous_file} has no Ambiguous spans for the videos of {truth.path} that are scored '
                f'({examples(truth.videos, 3)}). Give the file of that subset.'
            )
        return {video_id: spans[name] for name, video_id in ids.items() if video_id in truth.videos}
    spans = {name: video.ambiguous for name, video in truth.videos.items() if len(video.ambiguous)}
    if not spans:
        raise UserError(
            f'{truth.path} has no Ambiguous spans to drop, and the protocol {protocol.name} needs them. '
            "Give THUMOS14's Ambiguous_test.txt with --ambiguous, or as the protocol's ambiguous_file in a config; "
            "or use THUMOS14's own text files as the truth."
        )
    return spans


def drop_ambiguous_detections(detections: Segments, spans: np.ndarray, snippets_per_second: float | None) -> Segments:
    """Remove the detections that overlap one of the (M, 2) ``spans``, which are in seconds.

    With ``snippets_per_second``, overlap is measured in whole snippets, as in DELU: the spans are rounded to the
    nearest snippet boundary, and the detections are rounded down.
    """
    detected_spans = detections.spans
    if snippets_per_second:
        spans = np.round(spans * snippets_per_second)
        detected_spans = np.floor(detected_spans * snippets_per_second + SNIPPET_TOLERANCE)
    return detections[intersection(detected_spans[:, None], spans).sum(axis=1) == 0]
