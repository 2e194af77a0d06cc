"""Videos as snippet features."""

import os
import shutil
import weakref
from collections.abc import Sequence
from pathlib import Path
from tempfile import gettempdir
from typing import Any
from uuid import uuid4

import numpy as np
from mmaction.registry import DATASETS, TRANSFORMS
from mmengine.dataset import BaseDataset
from torch.utils.data import get_worker_info

from ..errors import UserError
from ..formats.features import Features, FeatureSet
from ..formats.results import Results, write_results
from .sharing import annotations_at

MOST_REPEATS = 8


class Draw(int):
    """An index with the seed of its augmentation, so that a sample does not depend on which worker loads it."""

    seed: int

    def __new__(cls, index: int, seed: int = 0) -> Draw:
        draw = super().__new__(cls, index)
        draw.seed = seed
        return draw

    def __mod__(self, size: int) -> Draw:  # How RepeatDataset passes an index on.
        return Draw(int(self) % size, self.seed)

    def __sub__(self, before: int) -> Draw:  # And ConcatDataset.
        return Draw(int(self) - before, self.seed)


class LabelFile(os.PathLike):
    """The path of the pseudo labels: the given file, until they are revised. Workers that are running follow."""

    def __init__(self, first: str) -> None:
        self.first, self.revised = first, Path(gettempdir(), f'pseudoformer_{uuid4().hex}', 'labels.json')

    def __fspath__(self) -> str:
        return str(self.revised if self.revised.exists() else self.first)

    def revise(self, labels: Results) -> None:
        self.revised.parent.mkdir(mode=0o700, exist_ok=True)
        weakref.finalize(self, shutil.rmtree, self.revised.parent, ignore_errors=True)
        write_results(self.revised, labels)


@DATASETS.register_module()
class SnippetDataset(BaseDataset):
    """The videos of one subset, in the order of their names. See ``BaseDataset`` for the other arguments.

    Each transform gets a dict with ``video``, ``classes``, ``duration``, ``fps``, ``feature_set``, ``rng``, the last
    three arguments below and, as ``supervision`` allows, ``tags``, ``times`` and ``gt_segments``. Times are seconds.

    Args:
        features: the arguments of a ``FeatureSet``.
        supervision: what the set reveals of a video: ``'none'``; its ``'tags'``; with them its ``'points'``, or all
            the ``'times'`` that it has; or its true ``'segments'``, which every video must then have.
        timed_share: with ``'times'``, videos that have segments are repeated until they are about this share of the
            samples, so that pseudo labels do not outvote them. They are then taken from 2 to ``MOST_REPEATS`` times.
        exclude: videos to leave out.
        max_length: the longest crop, in snippets.
        pseudo_label_file, snippet_file: for ``LoadPseudoLabels`` and ``LoadSnippetPredictions``.
    """

    def __init__(
        self,
        annotations: str | Sequence[str],
        features: dict,
        classes: Sequence[str],
        pipeline: Sequence[dict],
        subset: str | Sequence[str] | None = None,
        supervision: str = 'tags',
        exclude: Sequence[str] = (),
        timed_share: float = 0.0,
        max_length: int | None = None,
        pseudo_label_file: str | None = None,
        snippet_file: str | None = None,
        **base: Any,
    ) -> None:
        if supervision not in ('none', 'tags', 'points', 'times', 'segments'):
            raise UserError(f"supervision is {supervision!r}; use 'none', 'tags', 'points', 'times' or 'segments'.")
        self.source, self.supervision = (annotations, subset), supervision
        self.exclude, self.timed_share = exclude, timed_share
        self.classes, self.pseudo_label_file = tuple(classes), pseudo_label_file and LabelFile(pseudo_label_file)
        self.common = dict(feature_set=FeatureSet(**features), max_length=max_length, snippet_file=snippet_file)
        steps = [TRANSFORMS.build(step) for step in pipeline]
        super().__init__(metainfo=dict(classes=self.classes), serialize_data=False, pipeline=steps, **base)

    def load_data_list(self) -> list[dict[str, Any]]:
        videos, entries = annotations_at(self.source[0]).subset(self.source[1]).videos, []
        for name in sorted(videos.keys() - set(self.exclude)):
            entries.append(entry := dict[str, Any](video=name, duration=videos[name].duration, fps=videos[name].fps))
            if self.supervision != 'none':
                entry['tags'] = videos[name].tags
            if self.supervision == 'segments':
                entry['gt_segments'] = videos[name].usable_segments()
            elif self.supervision in ('points', 'times'):
                entry['times'] = times = videos[name].times(self.supervision)
                entry['gt_segments'] = times.segments
        if not (timed := [entry for entry in entries if entry.get('gt_segments')] if self.timed_share else []):
            return entries
        repeats = round(self.timed_share / (1 - self.timed_share) * (len(entries) - len(timed)) / len(timed))
        return entries + timed * (min(max(repeats, 2), MOST_REPEATS) - 1) * (self.supervision == 'times')

    def get_data_info(self, idx: int) -> dict[str, Any]:
        shared_by_all = dict(self.common, classes=self.classes, pseudo_label_file=self.pseudo_label_file)
        return super().get_data_info(int(idx)) | shared_by_all

    def get_cat_ids(self, idx: int) -> list[int]:
        return [self.classes.index(tag) for tag in self.get_data_info(idx)['tags']]

    def prepare_data(self, idx: int) -> dict[str, Any]:
        rng = np.random.default_rng(idx.seed if isinstance(idx, Draw) else np.random.randint(2**31))
        try:
            return self.pipeline(dict(self.get_data_info(idx), rng=rng))
        except (UserError, OSError) as error:
            if not get_worker_info():
                raise
            # torch would bury the message in the worker's traceback. The model raises it instead.
            return dict.fromkeys(('inputs', 'data_samples'), UserError(str(error)))


def infos(dataset: Any) -> list[dict[str, Any]]:
    """What a ``SnippetDataset``, or any wrapper of some, knows of each of its samples."""
    return [dataset.get_data_info(index) for index in range(len(dataset))]


def videos_of(dataset: Any) -> list[dict[str, Any]]:
    """The same, with a repeated video once."""
    return list({info['video']: info for info in infos(dataset)}.values())


def features_of(info: dict[str, Any]) -> Features:
    return info['feature_set'].load(info['video'], info['fps'], info.get('duration'))
