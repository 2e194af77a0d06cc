"""A file of proposals, as training uses it."""

from collections.abc import Mapping, Sequence

from ..formats.ids import match_ids
from ..formats.results import Results
from ..segments import Segments

# A video's duration may be that of its features, which can end a little before the video does.
RELATIVE_MARGIN, MARGIN_SECONDS = 0.05, 1.0


def of_tags(proposals: Results, tags: Mapping[str, Sequence[str]]) -> Results:
    """Any model's proposals for the videos in ``tags``, of their tagged classes. Every video gets a key."""
    matched = {name: proposals[stored] for stored, name in match_ids(proposals, tags).items()}
    return {name: matched.get(name, Segments.of()).with_labels(tags[name]) for name in tags}


def find_late_proposals(proposals: Results, durations: Mapping[str, float]) -> list[str]:
    """A description of each video with a proposal that starts after the video's end. All times are in seconds."""
    descriptions = []
    for name, duration in durations.items():
        last_start = proposals[name].spans[:, 0].max(initial=0)
        if last_start > (1 + RELATIVE_MARGIN) * duration + MARGIN_SECONDS:
            descriptions.append(f'{name} (starts at {last_start:g} s of {duration:g} s)')
    return descriptions
