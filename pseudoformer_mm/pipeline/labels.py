"""From a weak model to proposals, and the fusion stage: from proposals to the first pseudo labels."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch
from mmaction.registry import TASK_UTILS
from mmaction.structures import ActionDataSample
from mmengine.dist import is_main_process
from torch.utils.data import DataLoader

from ..datasets.proposals import of_tags
from ..formats.results import Results, read_results, write_results
from ..formats.snippets import write_snippets
from ..progress import create_progress_bar
from ..segments import PseudoLabeler, Segments, Times
from . import distributed, work_dir
from .stages import Stage


@torch.no_grad()
def predict_all(model: Any, loader: DataLoader) -> dict[str, ActionDataSample]:
    """The model's output for every video of a loader. Each process does its share, and all get the whole."""
    model.eval()
    batches = create_progress_bar(loader, desc='Labelling', leave=False, delay=2, enabled=is_main_process())
    return distributed.merged({sample.video: sample for batch in batches for sample in model.test_step(batch)})


def write_proposals(samples: dict[str, ActionDataSample], folder: Path) -> None:
    write_results(folder / work_dir.PROPOSALS, {video: sample.pred_segments for video, sample in samples.items()})
    write_snippets(folder / work_dir.SNIPPETS, {video: sample.pred_snippets for video, sample in samples.items()})


def build_labeler(cfg: dict) -> PseudoLabeler:
    return PseudoLabeler(**dict(cfg, fusion=TASK_UTILS.build(cfg['fusion'])))


def tags_of(stage: Stage) -> dict[str, tuple[str, ...]]:
    return {video.name: video.tags for data in stage.labelled for video in data.present(data.train)}


def timed_examples(times: Iterable[Times]) -> Counter[str]:
    """How many true segments each class has."""
    return Counter(label for each in times for label in each.segments.labels.tolist())


def fuse(stage: Stage) -> Results:
    """Ready ``pseudo_labels`` stay as they are, as far as the videos' times allow.

    Where refinement follows, a class that has true segments starts with those alone: its many weak labels would teach
    the detector their errors before it has learned better.
    """
    ready, times = stage.cfg.get('pseudo_labels'), stage.times
    proposals = of_tags(read_results(ready or str(stage.proposals)), tags_of(stage))
    labeler = (lambda labels: labels) if ready else build_labeler(stage.cfg['labeler'])
    waiting = set(timed_examples(times.values())) if stage.refines else set()

    def label(video: str) -> Segments:
        labels, true = times[video].bind(proposals[video], labeler), times[video].segments
        others = labels.with_labels(set(labels.labels.tolist()) - waiting)
        return Segments.join([true.with_labels(waiting), others])

    return distributed.mapped(label, list(proposals))
