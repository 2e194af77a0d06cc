"""The configs for CoLA's release of the THUMOS14 features, on generated files in its layout."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

from pseudoformer_mm import CONFIGS
from pseudoformer_mm.apis.config import load_config, load_pipeline

COLA_CONFIGS = {path.stem.removesuffix('_thumos14_cola'): path for path in sorted(CONFIGS.glob('*/*_thumos14_cola.py'))}
SUBSETS = dict(train_a='train', train_b='train', train_c='train', test_a='test', test_b='test')
MISSING_VIDEO = 'test_b'


def write_release(root, true_segment):
    """Each video has one action, whose class is the video's last letter. Its point is at 5 s."""
    directory, rng = root / 'data/THUMOS14', np.random.default_rng(0)
    database, point_rows = {}, ['class,class_index,start_frame,stop_frame,video_id,point']
    for video, subset in SUBSETS.items():
        database[video] = dict(subset=subset, annotations=[dict(label=video[-1], segment=true_segment)])
        if subset == 'train':
            point_rows.append(f'{video[-1]},0,0,0,{video},150')
        for stream in ('rgb', 'flow'):
            path = Path(directory, 'features', subset, stream, f'{video}.npy')
            path.parent.mkdir(parents=True, exist_ok=True)
            if video != MISSING_VIDEO:
                np.save(path, rng.random((24, 1024), dtype=np.float32))
    (directory / 'gt.json').write_text(json.dumps(dict(database=database)))
    with_frame_rates = {video: dict(entry, fps=30) for video, entry in database.items()}
    (directory / 'gt_full.json').write_text(json.dumps(dict(database=with_frame_rates)))
    (directory / 'point_labels').mkdir()
    (directory / 'point_labels/point_gaussian.csv').write_text('\n'.join(point_rows))


def train_briefly(name, root, monkeypatch, true_segment=('3.0', '7.5')):
    write_release(root, true_segment)
    monkeypatch.chdir(root)
    cfg, options = load_config(COLA_CONFIGS[name]), {'work_dir': str(root), 'report': False}
    if cfg.get('weak'):
        options |= {'weak.train_cfg.max_epochs': 1, 'weak.train_dataloader.dataset.max_length': 16}
    if cfg.get('model'):
        options['train_cfg.max_epochs'] = 2
    metrics = load_pipeline(COLA_CONFIGS[name], options).train()
    return metrics, torch.load(root / 'model.pth', weights_only=True)


@pytest.mark.slow
@pytest.mark.filterwarnings('ignore::pseudoformer_mm.errors.DataWarning')
@pytest.mark.parametrize(
    ('name', 'expected_stages', 'expected_supervision'),
    [
        ('co2', {'weak'}, 'tags'),
        ('delu', {'weak'}, 'tags'),
        ('pseudoformer', {'weak', 'full'}, 'tags'),
        ('pseudoformer_transformer', {'weak', 'full'}, 'tags'),
        ('pseudoformer_plus', {'weak', 'full'}, 'tags'),
        ('pseudoformer_points', {'weak', 'full'}, 'points'),
        ('tridet', {'full'}, 'segments'),
        ('actionformer', {'full'}, 'segments'),
    ],
)
def test_config_runs_all_stages(name, expected_stages, expected_supervision, tmp_path, monkeypatch):
    metrics, model_file = train_briefly(name, tmp_path, monkeypatch)
    assert metrics.keys() == expected_stages
    assert model_file['learned_from'] == {expected_supervision: 3}
    predictions = json.loads((tmp_path / 'predictions.json').read_text())
    assert list(predictions['results']) == ['test_a']
    assert predictions['missing_videos'] == [MISSING_VIDEO]


@pytest.mark.slow
@pytest.mark.filterwarnings('ignore::pseudoformer_mm.errors.DataWarning')
@pytest.mark.parametrize('name', ['pseudoformer_plus', 'pseudoformer_points'])
def test_true_times_do_not_change_the_weights(name, tmp_path, monkeypatch):
    _, first = train_briefly(name, tmp_path / 'first', monkeypatch)
    _, second = train_briefly(name, tmp_path / 'second', monkeypatch, true_segment=('10.0', '14.0'))
    torch.testing.assert_close(first['state_dict'], second['state_dict'], rtol=0, atol=0)
