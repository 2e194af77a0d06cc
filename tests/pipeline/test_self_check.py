"""A run that checks itself, and what users read off its model."""

import csv
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

from pseudoformer_mm import Localizer
from pseudoformer_mm.formats.results import read_results, to_entries
from pseudoformer_mm.pipeline.model_file import marks_of
from pseudoformer_mm.segments import intersection
from pseudoformer_mm.segments.events import cut_off

CHECK = 'self_check = dict(schedule=0.5)', 'exclusive = True'


@pytest.fixture(scope='module')
def checked(finished, tmp_path_factory):
    project = type(finished)(tmp_path_factory.mktemp('checked')).create().configure(*CHECK)
    (project.folder / 'out.txt').write_text(project.train().out)
    return project


def table(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_the_check_changes_no_weight_and_no_order_away_from_the_edges(checked, finished):
    assert checked.learned() == finished.learned()
    for name in ('test_000', 'test_001'):
        rankings = [read_results(each.work / 'predictions.json')[name] for each in (checked, finished)]
        calibrated, raw = (
            each[~cut_off(each, len(np.load(checked.features / f'{name}.npy')) / 4)] for each in rankings
        )
        assert calibrated.spans.tolist() == raw.spans.tolist() != [] and calibrated.scores[0] != raw.scores[0]


def test_the_checked_model_has_seen_no_held_out_video(checked, project):
    held = checked.read('check/held_out.json')
    assert held and not set(held) & set(checked.read('check/pseudo_labels.json')['results'])
    for name in held:
        np.save(project.features / f'{name}.npy', 3 - np.load(project.features / f'{name}.npy'))
    project.configure(*CHECK).train()
    first, second = (torch.load(each.work / 'check/model.pth')['state_dict'] for each in (checked, project))
    assert all(map(torch.equal, first.values(), second.values(), strict=True))
    assert project.learned() != checked.learned()


def test_the_summary_and_the_files(checked):
    check, out = checked.read('self_check.json'), (checked.folder / 'out.txt').read_text()
    assert f'Checked on {check["videos"]} held-out' in out and 'tag precision' in out and 'accuracy' not in out
    assert list(check['classes']) == ['action_0', 'action_1', 'action_2'] and check['learned_from'].startswith('tags')
    doubts = [abs(int(row['tagged']) - float(row['probability'])) for row in table(checked.work / 'tag_check.csv')]
    assert len(doubts) == 7 * 3 and doubts == sorted(doubts, reverse=True)


def test_predict_test_and_eval_agree(checked, command, tmp_path):
    inputs = sorted(checked.features.glob('test_*'))
    outputs = ['--out', tmp_path / 'found.csv', '--summary', tmp_path / 'sum.csv', '--curves', tmp_path / 'curves']
    for _ in range(2):  # Its own files may be replaced.
        assert command('predict', checked.model, *inputs, *outputs).status == 0
    for scored in (tmp_path / 'found.csv', checked.work / 'predictions.json'):
        assert 'Event F1' in command('eval', checked.annotations, scored, '--json', tmp_path / 's.json').out
        assert json.loads((tmp_path / 's.json').read_text())['events'] == checked.read('metrics.json')['events']

    events, totals = [row for row in table(tmp_path / 'found.csv') if row['label']], table(tmp_path / 'sum.csv')
    assert len(totals) == 5 * 3 and sum(int(row['count']) for row in totals) == len(events) > 0
    seconds = sum(float(row['end']) - float(row['start']) for row in events)
    assert sum(float(row['seconds']) for row in totals) == pytest.approx(seconds)

    found, curves = Localizer(checked.model).analyze(inputs[0]), table(tmp_path / 'curves/test_000.csv')
    assert found.ranking.scores == pytest.approx(read_results(checked.work / 'predictions.json')['test_000'].scores)
    assert [float(row['time']) for row in curves] == [(i + 0.5) / 4 for i in range(len(np.load(inputs[0])))]
    assert [float(row['action_1']) for row in curves] == found.curves()[:, 1].round(4).tolist()
    assert not np.triu(intersection(found.events.spans[:, None], found.events.spans), 1).any()


def test_a_stream_and_a_file_weigh_the_edges_alike(checked):
    model, values = Localizer(checked.model), np.load(checked.features / 'test_000.npy')
    assert model.calibration.at_edge.keys() <= set(model.classes) and model.calibration.at_edge
    found = []
    for weight in (1, 0.5):
        model.calibration = replace(model.calibration, at_edge=dict.fromkeys(model.classes, weight))
        options = dict(min_score=0, min_duration=0, exclusive=False)
        found.append(to_entries(model.analyze(values, **options).events))
        streamed = list(model.stream([values], delay=60, **options))
        assert sorted(event['score'] for event in streamed) == pytest.approx(sorted(e['score'] for e in found[-1]))
    assert found[0] != found[1]


def test_from_last_keeps_the_checked_model_apart(checked, tmp_path):
    project = type(checked)(shutil.copytree(checked.folder, tmp_path / 'copy')).configure(*CHECK)
    before = project.read('check/held_out.json')
    project.edit(lambda videos: videos.pop(min(videos.keys() - before, key=lambda name: (name < 'tr', name))))
    project.train('--from-last')
    assert project.read('check/held_out.json') == before

    project.edit(lambda videos: [video.update(group=str(n % 2)) for n, video in enumerate(videos.values())])
    project.train('--from-last')  # Each group has a video that the check has seen, so it starts afresh.
    seen = torch.load(project.work / 'check/model.pth')['videos']
    assert (held := project.read('check/held_out.json')) and marks_of(held).keys().isdisjoint(seen)


def test_a_model_of_version_1_lists_by_a_fixed_threshold(checked, finished, tmp_path):
    content = torch.load(checked.model)
    keys = 'model', 'classes', 'timing', 'extractor', 'state_dict'
    torch.save({key: content[key] for key in keys} | dict(format_version=1), tmp_path / 'old.pth')
    old, clip = Localizer(tmp_path / 'old.pth'), finished.features / 'test_000.npy'
    assert old(clip) == Localizer(finished.model)(clip)
    assert old.short_list.confident(ranking := old.detect(clip)).scores.tolist() == [
        s for s in ranking.scores if s >= 0.3
    ]


def test_a_model_of_version_1_is_tested_as_it_was_stored(trained, finished):
    content = torch.load(finished.model)
    torch.save(content | dict(format_version=1), trained.folder / 'old.pth')
    outcome = trained.configure("model['snippet_head'] = dict(type='SnippetHead')").run(
        'test', trained.folder / 'old.pth'
    )
    assert f'Average mAP {finished.read("metrics.json")["average"]:.2f}' in outcome.out


def test_a_summary_never_replaces_a_short_list_that_may_be_edited(checked, command, tmp_path):
    assert command('predict', checked.model, checked.features, '--out', tmp_path / 'a.csv').status == 0
    assert (
        'holds annotations'
        in command('predict', checked.model, checked.features, '--summary', tmp_path / 'a.csv').error
    )


def test_a_test_video_that_also_trains_is_reported(project):
    shutil.copy(project.features / 'train_001.npy', project.features / 'test_002.npy')
    project.edit(lambda videos: videos['test_002'].update(duration=videos['train_001']['duration']))
    assert 'test_002 = train_001' in project.run('check').err


@pytest.mark.parametrize(('line', 'words'), [('dict(share=0.9)', 'share above 0'), ('dict(shar=0.2)', 'shar')])
def test_a_wrong_setting_is_found_before_training(project, line, words):
    assert words in project.configure(f'self_check = {line}').run('check').error
