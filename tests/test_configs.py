import json
from pathlib import Path

import numpy as np
import pytest
import torch
from mmaction.registry import DATA_SAMPLERS, MODELS, TRANSFORMS
from mmengine import Config, init_default_scope
from mmengine.optim import build_optim_wrapper

from pseudoformer_mm.apis import load_pipeline
from pseudoformer_mm.formats.annotations import read_annotations
from pseudoformer_mm.pipeline.labels import build_labeler

CONFIGS = Path(__file__).parents[1] / 'configs'
SHIPPED = {
    path.stem: path
    for path in sorted(CONFIGS.rglob('*.py'))
    if not {'_base_', 'extractors', 'ablations'} & set(path.relative_to(CONFIGS).parts)
}
BENCHMARKS = [name for name in SHIPPED if name.endswith(('thumos14', 'activitynet'))]


def test_runnable_configs_have_unique_names():
    names = [path.name for path in CONFIGS.rglob('*.py') if '_base_' not in path.parts]
    assert len(BENCHMARKS) == 13 and len(names) == len(set(names))


@pytest.mark.parametrize('name', SHIPPED)
def test_config_builds(name):
    cfg = Config.fromfile(SHIPPED[name]).to_dict()
    init_default_scope(cfg['default_scope'])
    stages = [stage for stage in (cfg.get('weak'), cfg) if stage and stage.get('model')]
    assert stages and cfg['runner_type'] == 'PseudoFormerRunner'
    for stage in stages:
        loader = stage['train_dataloader']
        if stage['model'].get('data_preprocessor', {}).get('type') == 'FramePreprocessor':
            # These two need a backbone and videos, which tests/video/test_frames.py has.
            del stage['model']['data_preprocessor']
            loader['dataset']['pipeline'].remove(dict(type='LoadSnippetFrames'))
        if stage['model'].get('weak_prior'):  # The pipeline fills this in.
            stage['model']['weak_prior']['weak_model'] = cfg['weak']['model']
        with torch.device('meta'):  # No memory, and no time spent on initial weights.
            model = MODELS.build({'in_channels': 2048, 'num_classes': 3, **stage['model']})
        assert build_optim_wrapper(model, stage['optim_wrapper']).get_lr()['lr'][0] > 0
        assert all(callable(TRANSFORMS.build(transform)) for transform in loader['dataset']['pipeline'])
        assert loader['batch_sampler']['type'] in DATA_SAMPLERS
    assert 'labeler' not in cfg or callable(build_labeler(cfg['labeler']))


def flat(settings, prefix=''):
    if not isinstance(settings, dict):
        return {prefix[:-1]: settings}
    return {key: value for name, part in settings.items() for key, value in flat(part, f'{prefix}{name}.').items()}


def settings(name):
    return flat(Config.fromfile(SHIPPED[name]).to_dict())


@pytest.mark.parametrize(
    ('name', 'twin', 'alpha', 'beta', 'own'),
    [
        ('thumos14', 'tridet_thumos14', 0.1, 0, {}),
        ('activitynet', 'tridet_activitynet', 0.05, 0.05, {'train_dataloader.batch_size': 4}),
        ('transformer_thumos14', 'actionformer_thumos14', 0.1, 0, {'model.encoder.position_range': 2304}),
        ('transformer_activitynet', 'actionformer_activitynet', 0.05, 0.05, {}),
    ],
)
def test_pseudoformer_is_its_supervised_twin_plus_the_papers_parts(name, twin, alpha, beta, own):
    ours, twin = settings(f'pseudoformer_{name}'), settings(twin)
    assert (ours['model.uncertainty_mask.alpha'], ours['model.uncertainty_mask.beta']) == (alpha, beta)
    assert (ours['model.attention_head.threshold'], ours['train_dataloader.dataset.supervision']) == (0.8, None)
    assert 'data.supervision' not in ours  # So it is tags.
    assert (ours['labeler.fusion.type'], ours['weak.model.head.type']) == ('RickerFusion', 'DELUHead')
    papers = ('weak', 'labeler', 'refinement', 'model.attention_head', 'model.uncertainty_mask')
    papers += ('train_dataloader.dataset.supervision', 'train_dataloader.dataset.pipeline')
    assert {
        key: ours.get(key) for key in ours | twin if ours.get(key) != twin.get(key) and not key.startswith(papers)
    } == own


# As the sources in docs/reference/benchmarks.md give them. test_parity.py holds the networks and the losses to theirs.
TRAINING_KEYS = ['train_dataloader.batch_size', 'train_dataloader.dataset.max_length', 'train_cfg.max_epochs']
TRAINING_KEYS += ['param_scheduler.warmup', 'param_scheduler.eta_min', 'optim_wrapper.optimizer.lr']
TRAINING_KEYS += ['optim_wrapper.optimizer.weight_decay', 'optim_wrapper.clip_grad.max_norm']
TRAINING_KEYS += ['model.data_preprocessor.noise', 'model.nms.sigma', 'model.nms.max_segments']
TRAINING = {
    'tridet_thumos14': [2, 2304, 40, 20 / 40, 0, 1e-4, 0.025, 1, 0.0005, 0.5, 2000],
    'tridet_activitynet': [16, 768, 20, 10 / 20, 5e-5, 1e-3, 0.04, 0.4, 0.5, 0.7, 100],
    'actionformer_thumos14': [2, 2304, 35, 5 / 35, 0, 1e-4, 0.05, 1, 0, 0.5, 200],
    'actionformer_activitynet': [16, 768, 20, 10 / 20, 5e-5, 1e-3, 0.04, 1, 0, 0.7, 100],
}


@pytest.mark.parametrize('name', TRAINING)
def test_detectors_train_as_their_sources_do(name):
    ours = settings(name)
    assert {key: ours.get(key, 0) for key in TRAINING_KEYS} == dict(zip(TRAINING_KEYS, TRAINING[name], strict=True))


def shortest(videos, count):
    return sorted((video for video in videos.values() if video.segments), key=lambda video: video.duration)[:count]


@pytest.fixture(scope='module')
def benchmark_data(real_data, tmp_path_factory):
    """A few short videos' real annotations, with generated features, where the configs look for the downloads."""
    root, rng, classes = tmp_path_factory.mktemp('benchmarks'), np.random.default_rng(0), {}
    sources = dict(thumos14='thumos14/annotations/actionformer.json', activitynet='activitynet/v1-3_mmaction2.json')
    for name, source in sources.items():
        data = Config.fromfile(CONFIGS / f'_base_/datasets/{name}.py').data
        listed = read_annotations(real_data / source)
        train, test = (listed.subset(data[subset]).videos for subset in ('train_subset', 'test_subset'))
        videos = shortest(train, 3) + shortest(test, 1)
        folder, annotations, database = root / data.features.path, root / data.annotations, {}
        folder.mkdir(parents=True)
        annotations.parent.mkdir()
        for video in videos:
            snippets = video.duration * data.features.get('fps', video.fps) / data.features.stride
            np.save(folder / video.name, rng.random((max(int(snippets), 1), 2048), dtype=np.float32))
            actions = zip(video.segments.labels.tolist(), video.segments.spans.tolist(), strict=True)
            entry = dict(subset=video.subset, duration=video.duration, fps=video.fps)
            database[video.name] = dict(entry, annotations=[dict(label=c, segment=span) for c, span in actions])
        annotations.write_text(json.dumps(dict(database=database)))
        classes[name] = list(listed.classes)
        if name == 'thumos14':
            points = ['class,class_index,start_frame,stop_frame,video_id,point']
            for video in videos[:3]:
                points += [f'{c},0,0,0,{video.name},{int((a + b) / 2 * video.fps)}' for c, a, b in video.rows()]
            (folder.parent / 'point_labels').mkdir()
            (folder.parent / 'point_labels/point_gaussian.csv').write_text('\n'.join(points))
            joint = [rng.random((int(video.duration * 25 / 16), 2048), dtype=np.float32) for video in videos]
            np.save(folder.parent / 'Thumos14reduced-I3D-JOINTFeatures.npy', np.array(joint, dtype=object))
            (folder.parent / 'Thumos14reduced-Annotations').mkdir()
            np.save(folder.parent / 'Thumos14reduced-Annotations/videoname.npy', np.array(list(database), dtype='S'))
    return root, classes


@pytest.mark.slow
@pytest.mark.filterwarnings('ignore::pseudoformer_mm.errors.DataWarning')
@pytest.mark.parametrize('name', BENCHMARKS)
def test_benchmark_config_goes_through_all_stages_at_full_width(name, benchmark_data, tmp_path, monkeypatch):
    (root, classes), data = benchmark_data, name.rsplit('_')[-1]
    monkeypatch.chdir(root)
    brief = {'train_dataloader.batch_size': 2, 'train_dataloader.dataset.max_length': 16}
    brief['default_hooks.checkpoint'] = dict(interval=-1, save_last=False)
    options, stages = {'data.classes': classes[data], 'work_dir': str(tmp_path)}, set()
    if not name.startswith(('tridet', 'actionformer')):
        options |= {f'weak.{key}': value for key, value in brief.items()} | {'weak.train_cfg.max_epochs': 1}
        stages.add('weak')
    if not name.startswith(('co2', 'delu')):
        options |= brief | {'train_cfg.max_epochs': 2}
        stages.add('full')

    metrics = load_pipeline(SHIPPED[name], options).train()
    assert metrics.keys() == stages and all(0 <= scores['mAP'] <= 100 for scores in metrics.values())
    saved = torch.load(tmp_path / 'model.pth', weights_only=True)
    assert ('points' in saved['learned_from']) == ('points' in name)
    assert len(saved['classes']) == dict(thumos14=20, activitynet=200)[data]
    assert sum(weights.numel() for weights in saved['state_dict'].values()) > 8e6
    assert len(json.loads((tmp_path / 'predictions.json').read_text())['results']) == 1
    if len(stages) == 2:
        assert any(json.loads((tmp_path / 'pseudo_labels.json').read_text())['results'].values())
    for model_file in tmp_path.rglob('*.pth'):  # They take hundreds of MB for each config.
        model_file.unlink()
