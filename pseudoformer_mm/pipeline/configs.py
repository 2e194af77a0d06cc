"""A stage as ordinary mm configs: one that trains it, and one that tests it."""

import json
import math
from copy import deepcopy
from functools import cached_property
from pathlib import Path
from typing import Any
from uuid import uuid4

import torch
from mmaction.registry import MODELS, RUNNERS
from mmengine.config import Config

from ..datasets.data import Data, as_list
from ..datasets.survey import as_trained
from ..errors import UserError
from ..evaluation import Protocol
from ..formats.configs import as_text
from . import work_dir
from .model_file import for_detection, read_versioned
from .settings import PIPELINE, RUNTIME, TEST, VALIDATION
from .stages import Stage, datasets_in, subsets_of

type Cfg = dict[str, Any]


class StageConfig(Config):
    """A config whose text gives the same config when it is loaded."""

    def __init__(self, cfg: Cfg, filename: str) -> None:
        super().__init__(cfg, cfg_text=' ', filename=filename, format_python_code=False)

    @cached_property
    def pretty_text(self) -> str:
        return as_text(super().pretty_text) + '\n'


def build_runner(stage: Stage, cfg: Cfg, filename: str = work_dir.CONFIG) -> Any:
    """A ``StageRunner``, which saves ``cfg`` in its work dir under ``filename``."""
    with stage.building():  # mmengine shares loggers and message hubs between runners of one name.
        return RUNNERS.build(StageConfig(dict(cfg, experiment_name=f'{stage.name}_{uuid4().hex[:8]}'), filename))


def training_config(stage: Stage) -> Cfg:
    cfg: Cfg = _base(stage) | dict.fromkeys(TEST) | dict(resume=False)
    labels = dict(pseudo_label_file=str(stage.first_labels), snippet_file=stage.snippets) if stage.proposals else {}
    for dataset in datasets_in(cfg['train_dataloader']):
        _fill(dataset, stage, stage.source(dataset, 'train'), **labels)
        dataset['supervision'] = dataset.get('supervision') or stage.data.supervision
    if cfg['model'].get('attention_head') and not stage.snippets:
        cfg['model']['attention_head'] = None
    cfg['custom_hooks'] = [*_hooks(stage), *(cfg.get('custom_hooks') or ())]
    cfg |= _scoring(stage, 'val', []) if stage.validates else dict.fromkeys(VALIDATION)
    if stage.validates and (saving := cfg['default_hooks'].get('checkpoint')):
        saving.setdefault('save_best', 'auto')
    if cfg['train_cfg'].keys() & {'type', 'max_iters'}:
        cfg['train_cfg'].pop('by_epoch', None)  # It was inherited.
    if 'max_iters' in cfg['train_cfg']:
        _count_iterations(cfg, len(stage.data.train.videos))
    return cfg


def testing_config(stage: Stage, classes: list[str], folder: Path, rates: Any = None, **about: Any) -> Cfg:
    """Scores the test split at the model's ``rates``, into ``folder``. ``DetectionMetric`` takes ``about``."""
    metrics = [dict(type='DumpDetections', out_file=str(folder / work_dir.PREDICTIONS))]
    if (dump := stage.cfg.get('dump')) and str(dump).endswith(('.pkl', '.pickle')):
        metrics.append(dict(type='DumpResults', out_file_path=str(dump)))
    elif dump:
        metrics.append(dict(type='DumpDetections', out_file=dump))
    kept = (*RUNTIME, 'model', 'randomness', 'custom_hooks')
    cfg = {key: value for key, value in _base(stage).items() if key in kept}
    cfg |= dict.fromkeys(VALIDATION) | _scoring(stage, 'test', metrics, out_file=str(folder / work_dir.METRICS))
    for metric in cfg['test_evaluator']:
        metric.update(about if metric['type'] in ('DetectionMAP', 'DumpDetections') else {})
    for dataset in datasets_in(cfg['test_dataloader']):
        dataset['classes'] = classes
        dataset['features'] |= dict(resample=rates) if rates else {}
    cfg['custom_hooks'] = [hook for hook in cfg.get('custom_hooks') or () if hook['type'] != 'EarlyStoppingHook']
    cfg['model'].pop('attention_head', None)  # It plays no part in detection, and some models have none.
    return dict(cfg, work_dir=str(folder))


def labelling_loader(stage: Stage, supervision: str | None = None) -> Cfg:
    """The training videos, whole and by default with their tags and times, through the test pipeline."""
    plain = dict(stage.plain_dataset, supervision=supervision or stage.seen)
    first, *others = [_fill(deepcopy(plain), stage, source) for source in stage.labelled]
    dataset = dict(type='ConcatDataset', datasets=[first, *others]) if others else first
    return dict(stage.cfg['test_dataloader'], dataset=dataset, persistent_workers=False)


def learned_from(stage: Stage) -> dict[str, int]:
    """The videos of each kind that reach the stage's weights, also by way of ``load_from``."""
    start = read_versioned(path).get('learned_from') if (path := stage.cfg.get('load_from')) else None
    kinds = stage.kinds
    return dict(kinds) | {kind: n for kind, n in (start or {}).items() if kind not in kinds}


def fits(stage: Stage, checkpoint: Cfg) -> bool:
    """Whether the stage's model, with the checkpoint's classes, has just such weights, its attention head aside."""
    with stage.building(), torch.device('meta'):
        own = MODELS.build(_base(stage)['model'] | dict(num_classes=len(checkpoint['classes']))).state_dict()
    shapes = [{k: v.shape for k, v in for_detection(each).items()} for each in (own, checkpoint['state_dict'])]
    return shapes[0] == shapes[1]


def _base(stage: Stage) -> Cfg:
    cfg = deepcopy({key: value for key, value in stage.cfg.items() if key not in PIPELINE} | dict(model=stage.model))
    if (preprocessor := cfg['model'].get('data_preprocessor') or {}).get('type') == 'FramePreprocessor':
        preprocessor['extractor'] = json.dumps(stage.data.maker.description)
    imports = cfg.get('custom_imports') or {}
    imports = dict(imports, imports=['pseudoformer_mm.plugin', *as_list(imports.get('imports'))])
    return dict(cfg, custom_imports=imports, runner_type='StageRunner')


def _fill(dataset: Cfg, stage: Stage, source: Data, **defaults: Any) -> Cfg:
    """``source`` already follows what the data set's own config says."""
    if tuple(dataset.get('classes', source.class_names)) != source.class_names:
        raise UserError("A data set's classes must be those of the model. Set them in data.classes instead.")
    left_out = sorted(source.train.videos.keys() - {video.name for video in source.present(source.train)})
    dataset.update(annotations=source.annotations, subset=source.train_subset, exclude=left_out)
    dataset.update(defaults | dataset, classes=list(source.class_names))
    dataset['features'] = dict(source.features, width=stage.model['in_channels'])
    for step in (step for step in dataset['pipeline'] if step['type'] == 'LoadSnippetFrames'):
        step.setdefault('videos', source.videos)
        step.update({'fps': source.fps} if source.fps else {})
    return dataset


def _hooks(stage: Stage) -> list[Cfg]:
    cfg, data = stage.cfg, stage.data
    hooks: list[Cfg] = [
        dict(type='ModelFileHook', stage=stage.name, learned_from=learned_from(stage), preparation=_preparation(stage)),
        dict(type='KnownClassesHook'),
    ]
    if cfg.get('ema') and 'EMAHook' not in [hook['type'] for hook in cfg.get('custom_hooks') or ()]:
        hooks.append(dict(type='EMAHook', **cfg['ema']))
    if stage.name == 'weak':
        hooks.append(dict(type='ProposalHook', dataloader=labelling_loader(stage)))
    if stage.weak_path and stage.model.get('weak_prior'):
        hooks.append(dict(type='WeakPriorHook', model_file=str(stage.weak_path / work_dir.MODEL)))
    if stage.refines:
        inputs = dict(proposals=stage.proposals, labeler=cfg['labeler'], dataloader=labelling_loader(stage))
        hooks.append(cfg['refinement'] | inputs)
    if stage.proposals and data.train.has_segments and stage.seen != 'times':  # Or they would be their own truth.
        truth: Cfg = dict(annotations=data.annotations, subset=data.train_subset)
        if missing_videos := data.drop_missing(data.train).missing_videos:
            truth['missing_videos'] = list(missing_videos)
        hooks.append(dict(type='LabelQualityHook', **truth))
    return hooks


def _preparation(stage: Stage) -> Cfg:
    seen = (data.survey.examples.get(name) for data in stage.read('train') for name in data.train.videos)
    return dict(resized=True) if stage.data.feature_set.resized else as_trained(filter(None, seen))


def _scoring(stage: Stage, split: str, metrics: list[Cfg], **score: Any) -> Cfg:
    """The loader, the loop and the evaluator of the split ``'val'`` or ``'test'``."""
    loader: Any = deepcopy(stage.loader(split))
    sources = [stage.source(dataset, split) for dataset in datasets_in(loader)]
    for dataset, source in zip(datasets_in(loader), sources, strict=True):
        if _fill(dataset, stage, source, supervision='none')['supervision'] != 'none':
            raise UserError(f"The model would be told each video's tags. Take supervision out of {split}_dataloader.")
    score |= dict(annotations=sources[0].annotations, subset=subsets_of(loader, sources[0].train_subset))
    score['protocol'] = stage.data.protocol if split == 'test' else dict(tious=Protocol.of(stage.data.protocol).tious)
    if missing_videos := sorted({name for each in sources for name in each.drop_missing(each.train).missing_videos}):
        score['missing_videos'] = missing_videos
        for metric in (metric for metric in metrics if metric['type'] == 'DumpDetections'):
            metric['missing_videos'] = missing_videos
    given = stage.cfg.get(f'{split}_evaluator') or {}
    if isinstance(given, dict):
        metrics = [*metrics, {'type': 'DetectionMAP'} | score | given]
    else:
        metrics = metrics + [score | metric if metric.get('type') == 'DetectionMAP' else metric for metric in given]
    return {
        f'{split}_dataloader': dict(loader, persistent_workers=False),  # They would only be left behind.
        f'{split}_cfg': stage.cfg.get(f'{split}_cfg') or {},
        # 'gpu' gathers through the process group on any device; 'cpu' would leave files in the current directory.
        f'{split}_evaluator': [{'collect_device': 'gpu', **metric} for metric in metrics],
    }


def _count_iterations(cfg: Cfg, videos: int) -> None:
    """With ``max_iters``, carry over the inherited settings that assume epochs."""
    loader = cfg['train_dataloader']
    epoch = math.ceil(videos / loader['batch_size'])
    cfg['train_cfg'] = dict(type='IterBasedTrainLoop', val_interval=epoch) | cfg['train_cfg']
    cfg['train_cfg'].pop('max_epochs', None)
    if loader['sampler']['type'] == 'DefaultSampler':  # The loop would sleep for two seconds after each pass.
        loader['sampler'] = dict(type='InfiniteSampler', shuffle=loader['sampler'].get('shuffle', True))
    if (saving := cfg['default_hooks'].get('checkpoint')) and 'by_epoch' not in saving:
        saving.update(by_epoch=False, interval=saving.get('interval', -1) * epoch)
    cfg['log_processor'] = {'by_epoch': False, **(cfg.get('log_processor') or {})}
    if logging := cfg['default_hooks'].get('logger'):
        logging.setdefault('log_metric_by_epoch', False)
