"""The lines under a grid's table that say what was scored."""

from collections import defaultdict
from typing import Any

from ...errors import counted, format_missing


def describe_scores(scores: dict[str, Any]) -> str:
    """The videos and the protocol of one run, from the result of ``Scores.to_dict``."""
    videos = counted(scores['videos'], 'test video') + format_missing(scores['missing_videos'])
    return f'mAP on {videos}, protocol {scores["protocol"]["name"]}'


def format_descriptions(descriptions: dict[str, str]) -> list[str]:
    """One line if all cells have the same description; otherwise a line for each, with its cells' names."""
    cell_names = defaultdict(list)
    for cell_name, description in descriptions.items():
        cell_names[description].append(cell_name)
    if len(cell_names) == 1:
        return [f'{description}.' for description in cell_names]
    return [f'{description}: {"; ".join(names)}.' for description, names in cell_names.items()]
