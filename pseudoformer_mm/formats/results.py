"""Detections, proposals and pseudo labels on disk, and the video-level class scores that can relabel them."""

import json
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import UserError, examples
from ..segments import Segments, ShortList
from .files import TIMELINE_SUFFIXES, PathLike, atomic, read_json, read_text, reading
from .parsing import Problems, as_label, as_number, as_span
from .pickles import load_array

type Results = dict[str, Segments]
type ClassScores = dict[str, dict[str, float]]

# THUMOS14 numbers its 20 detection classes by their places among the 101 of UCF101.
THUMOS14_CLASSES = {
    7: 'BaseballPitch', 9: 'BasketballDunk', 12: 'Billiards', 21: 'CleanAndJerk', 22: 'CliffDiving',
    23: 'CricketBowling', 24: 'CricketShot', 26: 'Diving', 31: 'FrisbeeCatch', 33: 'GolfSwing',
    36: 'HammerThrow', 40: 'HighJump', 45: 'JavelinThrow', 51: 'LongJump', 68: 'PoleVault',
    79: 'Shotput', 85: 'SoccerPenalty', 92: 'TennisSwing', 93: 'ThrowDiscus', 97: 'VolleyballSpiking',
}  # fmt: skip
THUMOS14_TEST_VIDEOS = 1574
AT_ONCE = 4096  # Detections that are written together. As dicts, those of ten hours would take hundreds of MB.


def read_results(path: PathLike, default_label: str | None = None) -> Results:
    """Read ActivityNet's result JSON, or a THUMOS14 submission if the name ends in .txt.

    Entries without a label get ``default_label``. If that is None, they are an error.
    """
    if Path(path).suffix.lower() == '.txt':
        return read_thumos_submission(path)
    if Path(path).suffix.lower() in TIMELINE_SUFFIXES:
        raise UserError(f'{path} is not a ranking of detections. Give the .json file that `predict` writes.')
    problems, results = Problems(path), {}
    for video, entries in parse_entries(read_json(path), path).items():
        with problems.at(f'video {video!r}'):
            results[video] = parse_detections(entries, default_label)
    problems.raise_if_any()
    return results


def read_short_list(path: PathLike) -> ShortList:
    """How the model that wrote a results file chooses events from it. The default, if the file does not say."""
    with reading(path):
        return ShortList(**read_json(path).get('short_list', {}) if Path(path).suffix.lower() == '.json' else {})


def parse_entries(content: Any, path: PathLike) -> dict[str, list[dict[str, Any]]]:
    videos = content.get('results') if isinstance(content, dict) else None
    if not isinstance(videos, dict):
        raise UserError(
            f'{path} holds no results. It should read '
            '{"results": {"VIDEO": [{"label": "NAME", "segment": [START, END], "score": S}]}}.'
        )
    for video, entries in videos.items():
        if not isinstance(entries, list) or not set(map(type, entries)) <= {dict}:
            raise UserError(f'{path}, video {video!r}: give a list of objects, each with a "label" and a "score".')
    return videos


def parse_detections(entries: list[dict[str, Any]], default_label: str | None = None) -> Segments:
    if entries and default_label is None and not any('label' in entry for entry in entries):
        raise ValueError('the label is missing; to score spans without labels, give `eval` --class-scores')
    spans = [as_span(entry.get('segment')) for entry in entries]
    labels = [as_label(entry.get('label', default_label)) for entry in entries]
    return Segments.of(spans, labels, [as_number(entry.get('score'), 'the score') for entry in entries])


def rows(segments: Segments) -> Iterator[tuple[str, list[float], float]]:
    return zip(map(str, segments.labels.tolist()), segments.spans.tolist(), segments.scores.tolist(), strict=True)


def to_entries(segments: Segments) -> list[dict[str, Any]]:
    return [{'label': label, 'segment': span, 'score': score} for label, span, score in rows(segments)]


def write_results(path: PathLike, results: Results, **extra_keys: Any) -> None:
    """Write ActivityNet's result format, with the two other keys that its evaluator asks for."""
    text = partial(json.dumps, allow_nan=False)
    opening = text({'version': 'VERSION 1.3', 'external_data': {}, **extra_keys, 'results': {}})[:-2]
    with atomic(path) as temporary, temporary.open('w', encoding='ascii', newline='') as file:
        file.write(opening)
        for number, (video, segments) in enumerate(results.items()):
            file.write(f'{", " * bool(number)}{text(video)}: [')
            for first in range(0, len(segments), AT_ONCE):
                file.write(', ' * bool(first) + text(to_entries(segments[first : first + AT_ONCE]))[1:-1])
            file.write(']')
        file.write('}}\n')


def write_activitynet_submission(path: PathLike, results: Results) -> None:
    """Write results under YouTube's ids of 11 characters, which ActivityNet's server wants without ``v_``."""
    write_results(path, {name.removeprefix('v_') if len(name) == 13 else name: v for name, v in results.items()})


def read_thumos_submission(path: PathLike) -> Results:
    problems, found = Problems(path), defaultdict(list)
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if not (cells := line.split()):
            continue
        with problems.at(f'line {number}'):
            if len(cells) != 5:
                raise ValueError('a THUMOS14 submission gives a video, a start, an end, a class number and a score')
            label = THUMOS14_CLASSES.get(int(as_number(cells[3], 'the class')))
            if label is None:
                raise ValueError(f"{cells[3]} is none of THUMOS14's class numbers, {examples(THUMOS14_CLASSES)}")
            found[cells[0]].append((as_span(cells[1:3]), label, as_number(cells[4], 'the score')))
    problems.raise_if_any()
    return {video: Segments.of(*zip(*detections, strict=True)) for video, detections in found.items()}


def write_thumos_submission(path: PathLike, results: Results) -> None:
    """Write a line for each detection: video, start, end, THUMOS14's class number and score."""
    numbers = {name: number for number, name in THUMOS14_CLASSES.items()}
    if unknown := labels_of(results) - set(numbers):
        raise UserError(f'Cannot write {path}: THUMOS14 has no class {examples(sorted(unknown))}. Write .json instead.')
    with atomic(path) as temporary, temporary.open('w', encoding='utf-8') as file:
        for video, segments in results.items():
            file.writelines(f'{video}\t{a}\t{b}\t{numbers[name]}\t{score}\n' for name, (a, b), score in rows(segments))


def labels_of(results: Results) -> set[str]:
    return set().union(*(segments.labels.tolist() for segments in results.values()))


def read_class_scores(path: PathLike) -> ClassScores:
    """Each video's score for each class, from ActivityNet's or CUHK's JSON, or UntrimmedNet's .npy for THUMOS14."""
    if Path(path).suffix.lower() == '.npy':
        table = load_array(path)
        if table.shape != (THUMOS14_TEST_VIDEOS, 101) or table.dtype.kind != 'f' or not np.isfinite(table).all():
            raise UserError(
                f'{path} has shape {table.shape} and type {table.dtype}. Class scores in .npy must be finite floats, '
                f"with a row for each of THUMOS14's {THUMOS14_TEST_VIDEOS} test videos and 101 columns."
            )
        return {
            f'video_test_{video:07d}': {name: row[number - 1] for number, name in THUMOS14_CLASSES.items()}
            for video, row in enumerate(table.tolist(), 1)
        }
    content = read_json(path)
    if isinstance(content, dict) and 'class' in content:
        return parse_score_vectors(content, path)
    problems, scores = Problems(path), {}
    for video, entries in parse_entries(content, path).items():
        with problems.at(f'video {video!r}'):
            pairs = [(as_label(e.get('label')), as_number(e.get('score'), 'the score')) for e in entries]
            scores[video] = dict(sorted(pairs))  # Of a class listed twice, the higher score stays.
    problems.raise_if_any()
    return scores


def parse_score_vectors(content: dict[str, Any], path: PathLike) -> ClassScores:
    """CUHK's layout, in which each video has a list of scores in the order of the file's ``class`` list."""
    if not isinstance(content['class'], list) or not isinstance(content.get('results'), dict):
        raise UserError(f'{path} should read {{"class": ["NAME", ...], "results": {{"VIDEO": [SCORE, ...]}}}}.')
    problems, scores = Problems(path), {}
    with problems.at('"class"'):
        classes = [as_label(name) for name in content['class']]
        if len(set(classes)) < len(classes):
            raise ValueError('a class is listed twice')
    problems.raise_if_any()
    for video, vector in content['results'].items():
        with problems.at(f'video {video!r}'):
            if not isinstance(vector, list) or len(vector) != len(classes):
                raise ValueError(f'expected a list of {len(classes)} scores, one for each entry of "class"')
            scores[video] = {name: as_number(score, 'the score') for name, score in zip(classes, vector, strict=True)}
    problems.raise_if_any()
    return scores
