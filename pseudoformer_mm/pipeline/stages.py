"""The stages that a pipeline config holds, and what each reads."""

import math
from collections import Counter
from contextlib import AbstractContextManager
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from mmengine.config import Config
from mmengine.runner import EpochBasedTrainLoop
from torch.utils.data import DataLoader

from ..datasets.data import Data, Subset, as_list
from ..datasets.splits import choose_subsets
from ..errors import UserError
from ..formats.annotations.corrections import with_corrections
from ..formats.features import FeatureSet
from ..mistakes import building, parts
from ..models.encoders import with_registered_type
from ..segments import PseudoLabeler, Times
from . import work_dir
from .settings import RUNTIME

SOURCE = {'annotations', 'features', 'subset'}  # With one of these, a data set reads what `data` may not name.
CHOICE = {*SOURCE, 'exclude', 'indices'}
TIMED = {'segments', 'no action'}
FLAWED = 0.1  # With more such videos, the segments may be placeholders such as [0, 0].
LOADERS = dict.fromkeys(('train_dataloader', 'val_dataloader', 'test_dataloader'), DataLoader)
UNTYPED = dict(LOADERS, data=Data, features=FeatureSet, labeler=PseudoLabeler, train_cfg=EpochBasedTrainLoop)


def datasets_in(cfg: dict[str, Any] | None) -> list[dict[str, Any]]:
    """The configs of a loader's data sets, from inside any wrappers."""
    if cfg and cfg.keys() & {'dataset', 'datasets'}:
        return [each for inner in cfg.get('datasets') or [cfg['dataset']] for each in datasets_in(inner)]
    return [cfg] if cfg else []


def subsets_of(loader: dict[str, Any], default: Subset) -> list[str] | None:
    named = (name for dataset in datasets_in(loader) for name in as_list(dataset.get('subset', default)))
    return list(dict.fromkeys(named)) or None


@dataclass(frozen=True)
class Stage:
    """The training of the weak or the full branch. ``cfg`` is its part of the pipeline config, and is never changed.

    Attributes:
        weak_path: the folder of the weak stage that this one learns from.
        weak_model: the config of that stage's model.
        pupils: the data sets of the stage that learns from this one.
    """

    name: str
    cfg: dict[str, Any]
    data: Data
    weak_path: Path | None = None
    weak_model: dict[str, Any] | None = None
    pupils: tuple[dict[str, Any], ...] = ()

    def building(self) -> AbstractContextManager[None]:
        return building(f"The config's {self.name} stage", self.cfg, **UNTYPED)

    def narrowed(self, videos: Any) -> Self:
        return replace(self, data=replace(self.data, only=frozenset(videos)))

    def shortened(self, share: float) -> Self:
        loop = self.cfg['train_cfg']
        loop = loop | {key: math.ceil(share * loop[key]) for key in loop.keys() & {'max_epochs', 'max_iters'}}
        return replace(self, cfg=dict(self.cfg, train_cfg=loop))

    @property
    def path(self) -> Path:
        return Path(self.cfg['work_dir'])

    @property
    def folder(self) -> work_dir.WorkDir:
        return work_dir.WorkDir(self.path)

    @property
    def model(self) -> dict[str, Any]:
        """The data gives the sizes that are left out or None; a config cannot delete a key that it inherits."""
        model, sizes = (
            dict(self.cfg['model']),
            dict(in_channels=self.data.width, num_classes=len(self.data.class_names)),
        )
        if isinstance(model.get('encoder'), dict):
            model['encoder'] = with_registered_type(model['encoder'])
        if model.get('weak_prior'):  # Without a weak stage there is no model to rescore with.
            model['weak_prior'] = self.weak_model and dict(model['weak_prior'], weak_model=self.weak_model)
        return model | {key: size for key, size in sizes.items() if model.get(key) is None}

    @property
    def validates(self) -> bool:
        """mmaction2's ``--no-validate`` sets ``val_cfg`` to None."""
        return bool(self.data.val_subset or self.cfg.get('val_dataloader')) and self.cfg.get('val_cfg', {}) is not None

    @cached_property
    def plain_dataset(self) -> dict[str, Any]:
        """The test's data set without its choice of videos: the way to read any video whole."""
        return {key: value for key, value in self.datasets('test')[0].items() if key not in CHOICE}

    def loader(self, split: str) -> dict[str, Any] | None:
        """Of the split ``'train'``, ``'val'`` or ``'test'``. What validation leaves out is as in the test."""
        given = self.cfg.get(f'{split}_dataloader') or {}
        if split != 'val' or not self.validates:
            return None if split == 'val' else given
        dataset = given.get('dataset', {})
        return (
            self.cfg['test_dataloader']
            | given
            | dict(dataset=dataset if 'type' in dataset else self.plain_dataset | dataset)
        )

    def datasets(self, split: str) -> list[dict[str, Any]]:
        return datasets_in(self.loader(split))

    def source(self, dataset: dict[str, Any], split: str) -> Data:
        return self.data.of_dataset(dataset, getattr(self.data, f'{split}_subset'))

    @cached_property
    def labelled(self) -> list[Data]:
        """The videos that get proposals or pseudo labels, in groups."""
        theirs = [each for each in self.pupils if each.keys() & {'annotations', 'subset'}]
        settings = [{k: v for k, v in each.items() if k in SOURCE and v} for each in (*self.datasets('train'), *theirs)]
        return [self.source(each, 'train') for each in {repr(each): each for each in ({}, *settings)}.values()]

    def read(self, *splits: str) -> list[Data]:
        """``data``, and whatever the data sets of these splits read besides."""
        others = [self.source(each, k) for k in splits if k != 'train' for each in self.datasets(k) if SOURCE & {*each}]
        return [self.data, *(self.labelled[1:] if 'train' in splits else ()), *others]

    @property
    def supervision(self) -> set[str]:
        return {dataset.get('supervision') or self.data.supervision for dataset in self.datasets('train')}

    @property
    def seen(self) -> str:
        """The supervision that its pseudo labels obey."""
        return next((kind for kind in ('times', 'points') if kind in self.supervision), 'tags')

    @cached_property
    def times(self) -> dict[str, Times]:
        return {each.name: each.times(self.seen) for data in self.labelled for each in data.present(data.train)}

    @property
    def kinds(self) -> Counter[str]:
        """How many videos of each ``Video.kind`` it learns from."""
        sources = [(self.source(each, 'train'), each.get('supervision')) for each in self.datasets('train')]
        seen = {
            v.name: v.kind('times' if own == 'segments' else own or data.supervision)
            for data, own in sources
            for v in data.present(data.train)
        }
        return Counter(seen.values())

    @cached_property
    def is_supervised(self) -> bool:
        """Whether it needs no pseudo label. A few flawed segments do not count; their classes stay untaught there."""
        videos = [v for data in self.labelled for v in data.train.videos.values() if v.name not in data.excluded]
        flawed = sum(video.kind('times') not in TIMED for video in videos)
        timed = all(video.segments is not None for video in videos) and flawed <= FLAWED * len(videos)
        return self.supervision == {'segments'} or (self.supervision == {'times'} and timed)

    @property
    def refines(self) -> bool:
        refinement: Any = self.proposals and self.cfg.get('refinement')
        return bool(refinement and (not refinement.get('only_timed') or any(t.segments for t in self.times.values())))

    @property
    def proposals(self) -> str | None:
        """The file from which the pseudo labels come, unless the stage needs none."""
        if self.name == 'weak' or self.is_supervised:
            return None
        given = self.cfg.get('proposals') or self.cfg.get('pseudo_labels')
        return str(self.weak_path / work_dir.PROPOSALS) if self.weak_path else given

    @property
    def snippets(self) -> str | None:
        path = str(self.weak_path / work_dir.SNIPPETS) if self.weak_path else self.cfg.get('snippets')
        return path if self.proposals else None

    @property
    def first_labels(self) -> Path:
        return self.path / (work_dir.FIRST_LABELS if self.refines else work_dir.PSEUDO_LABELS)


def read_stage(name: str, cfg: dict[str, Any]) -> Stage:
    for key in ('data', 'model', 'train_dataloader'):
        if not cfg.get(key):
            raise UserError(
                f'The config sets no `{key}` for its {name} stage. Add it, or start from `pseudoformer init`.'
            )
    with building(f"The {name} stage's data", {'data': cfg['data']}, **UNTYPED):
        settings = cfg['data'] | dict(features={'width': cfg['model'].get('in_channels'), **cfg['data']['features']})
        if any('subset' in dataset for dataset in datasets_in(cfg.get('test_dataloader'))):
            settings['test_subset'] = subsets_of(cfg['test_dataloader'], settings.get('test_subset'))
        data = Data(**settings)
        data = replace(data, annotations=with_corrections(data.annotations))
        data.feature_set  # noqa: B018
        if 'train_subset' not in settings:  # Or the test videos would be trained on.
            named = next(iter(as_list(data.test_subset)), None)
            train, test = choose_subsets(data.listed, None, named, data.val.subsets)
            data = replace(data, train_subset=train, test_subset=settings.get('test_subset', test))
    types = {part.get('type') for _, part in parts([cfg['model'], cfg['train_dataloader']])}
    if types & {'FramePreprocessor', 'LoadSnippetFrames'} and not data.videos:
        raise UserError('This config works on frames. Set data.videos to the folder of videos.')
    return Stage(name, cfg, data)


def split_stages(pipeline: dict[str, Any]) -> list[Stage]:
    """The weak and the full stage, where the config holds them. The last one writes in the work dir itself."""
    stages = []
    if pipeline.get('weak') and not (pipeline.get('proposals') or pipeline.get('pseudo_labels')):
        keys = pipeline.keys() & {*RUNTIME, 'custom_hooks', 'data', 'randomness', 'dump'}
        folder = Path(pipeline['work_dir'], 'weak' if pipeline.get('model') else '')
        cfg = Config({key: deepcopy(pipeline[key]) for key in sorted(keys)} | dict(work_dir=str(folder)))
        with building("The config's weak stage"):
            cfg.merge_from_dict(deepcopy(pipeline['weak']))
        stages.append(read_stage('weak', cfg.to_dict()))
    if pipeline.get('model'):
        stages.append(read_stage('full', pipeline | dict(weak=None)))
    if not stages:
        raise UserError('The config has no stage to run: it needs `weak`, `model` or both. Inherit a shipped config.')
    if len(stages) == 2:
        weak, full = stages
        if full.supervision == {'times'} and full.is_supervised:
            return [full]  # The weak branch would have nothing to label.
        full = replace(full, weak_path=weak.path, weak_model=weak.cfg['model'])
        return [replace(weak, pupils=tuple(full.datasets('train'))), full]
    return stages
