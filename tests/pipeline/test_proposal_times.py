"""Proposals must be in seconds."""

import json

import pytest


def write_proposals(project, scales):
    """The true segments of the seven training videos, with each video's times multiplied by its scale."""
    database = json.loads(project.annotations.read_text())['database']
    results = {}
    for index, scale in enumerate(scales):
        results[f'train_00{index}'] = [
            dict(label=entry['label'], segment=[scale * time for time in entry['segment']], score=0.9)
            for entry in database[f'train_00{index}']['annotations']
        ]
    path = project.folder / 'proposals.json'
    path.write_text(json.dumps(dict(results=results)))
    return path


@pytest.mark.parametrize('key', ['proposals', 'pseudo_labels'])
@pytest.mark.parametrize('has_durations', [True, False])
def test_times_in_snippets_are_refused(project, key, has_durations):
    if not has_durations:
        project.edit(lambda database: [video.pop('duration') for video in database.values()])
    path = write_proposals(project, [4] * 7)
    assert 'must be in seconds' in project.run('train', options=[f'{key}={path}']).error


def test_one_late_video_is_a_warning(project):
    outcome = project.run('check', options=[f'proposals={write_proposals(project, [100] + [1] * 6)}'])
    assert outcome.status == 0
    assert 'In 1 of 7 videos' in outcome.err


def test_times_in_seconds_pass(project):
    outcome = project.run('check', options=[f'proposals={write_proposals(project, [1] * 7)}'])
    assert outcome.status == 0
    assert 'after the video ends' not in outcome.err
