"""Features in the layout of CoLA's release, with some videos missing."""

import json

import numpy as np
import pytest

from pseudoformer_mm import config_file
from pseudoformer_mm.apis.config import load_config
from pseudoformer_mm.datasets.data import Data

OPTIONS = ['data.skip_missing=True', 'data.score_missing=False']
COUNT_SUFFIX = '(2 more left out: no features)'


@pytest.fixture
def partial_project(project):
    """train_000 and test_000 have no stream, and test_001 has no flow."""
    for file in list(project.features.glob('*.npy')):
        for stream, values in zip(('rgb', 'flow'), np.hsplit(np.load(file), 2), strict=True):
            directory = project.features / file.stem.split('_')[0] / stream
            directory.mkdir(parents=True, exist_ok=True)
            if file.stem not in ('train_000', 'test_000') and (file.stem, stream) != ('test_001', 'flow'):
                np.save(directory / file.name, values)
        file.unlink()
    return project


def write_true_detections(project, video_ids, **metadata):
    database = json.loads(project.annotations.read_text())['database']
    results = {name: [dict(entry, score=1) for entry in database[name]['annotations']] for name in video_ids}
    path = project.folder / 'results.json'
    path.write_text(json.dumps(dict(metadata, results=results)))
    return path


def test_cola_config_joins_rgb_then_flow(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    root = tmp_path / 'data/THUMOS14'
    for split, stream, name, value in [
        ('train', 'rgb', 'a', 1),
        ('train', 'flow', 'a', 2),
        ('test', 'rgb', 'b', 3),
        ('test', 'flow', 'b', 4),
        ('test', 'flow', 'c', 5),
    ]:
        (root / 'features' / split / stream).mkdir(parents=True, exist_ok=True)
        np.save(root / 'features' / split / stream / f'{name}.npy', np.full((5, 1024), value, np.float32))
    annotations = [dict(label='Diving', segment=['0.5', '2.0'])]
    subsets = dict(a='train', b='test', c='test', d='test')
    database = {name: dict(subset=subset, annotations=annotations) for name, subset in subsets.items()}
    (root / 'gt.json').write_text(json.dumps(dict(database=database)))

    data = Data(**load_config(config_file('_base_/datasets/thumos14_cola.py')).to_dict()['data'])
    features = data.feature_set.load('b')
    assert features.values[0].tolist() == [3] * 1024 + [4] * 1024
    assert features.grid.to_seconds(np.arange(2)).tolist() == pytest.approx([0.32, 0.96])
    test = data.drop_missing(data.test)
    assert list(test.videos) == ['b']
    assert test.missing_videos == ('c', 'd')


def test_every_score_of_a_run_states_the_counts(partial_project, command, page_data):
    project = partial_project
    outcome = project.train(options=OPTIONS)
    assert f'6 training videos (1 more left out: no features), 3 test videos {COUNT_SUFFIX}' in outcome.out
    assert f'on 3 videos of the test split {COUNT_SUFFIX}' in outcome.out
    assert 'count as missed' not in outcome.err

    metrics = project.read('metrics.json')
    assert (metrics['videos'], metrics['segments'], metrics['missing_video_count']) == (3, 6, 2)
    assert metrics['missing_videos'] == ['test_000', 'test_001']

    report = project.work / 'report.html'
    assert report.read_text().count(f'3 test videos {COUNT_SUFFIX}') == 2
    assert len(page_data(report)['videos']) == 6 + 3

    expected_line = f'Average mAP {metrics["average"]:.2f} on 3 videos {COUNT_SUFFIX}'
    assert expected_line in command('eval', project.annotations, project.work / 'predictions.json').out


def test_skip_missing_alone_counts_misses(partial_project):
    partial_project.train(options=['data.skip_missing=True', 'model=None'])
    metrics = partial_project.read('metrics.json')
    assert (metrics['videos'], metrics['segments'], metrics['missing_video_count']) == (5, 10, 0)


def test_label_recall_ignores_missing_videos(partial_project):
    labels = write_true_detections(partial_project, [f'train_00{index}' for index in range(1, 7)])
    partial_project.train(options=[*OPTIONS, f'pseudo_labels={labels}', 'refinement=None'])
    assert partial_project.read('label_quality.json')[0]['recall'] == 100


def test_eval_leaves_out_videos_without_features(partial_project, command):
    project, video_ids = partial_project, ['test_002', 'test_003', 'test_004']
    expected_line = f'Average mAP 100.00 on 3 videos {COUNT_SUFFIX}'
    results = write_true_detections(project, video_ids)
    assert expected_line in command('eval', project.annotations, results, '--features', project.features).out
    assert 'on 5 videos,' in command('eval', project.annotations, results).out
    training_features = project.features / 'train'
    assert 'for none of' in command('eval', project.annotations, results, '--features', training_features).error

    write_true_detections(project, video_ids, missing_videos=['test_000', 'test_001'])
    assert expected_line in command('eval', project.annotations, results).out
    assert 'on 5 videos,' in command('eval', project.annotations, results, '--score-missing').out

    write_true_detections(project, video_ids, missing_videos=2)
    assert 'must be a list of video ids' in command('eval', project.annotations, results).error


def test_grid_tables_state_the_counts(partial_project, command):
    project = partial_project
    results = write_true_detections(project, ['test_002', 'test_003', 'test_004'])
    grid = project.folder / 'soft.py'
    grid.write_text("kind = 'postprocess'\nrows = dict(Soft={'labeler.fusion': dict(type='SoftFusion')})")
    arguments = ['--work-dir', project.work, '--proposals', results, '--cfg-options', *OPTIONS]
    output = command('grid', grid, project.config, *arguments).out
    assert output.count(f'mAP on 3 test videos {COUNT_SUFFIX}, protocol default.') == 3  # Terminal, Markdown, LaTeX.
    assert project.read('soft.json')['values']['Soft']['average'] == [100]
