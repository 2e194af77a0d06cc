"""The self-check: the same stages, briefly, without some of the training videos. Those then calibrate and judge."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mmengine.registry import DefaultScope
from mmengine.runner import Runner

from ..datasets.holding_out import hold_out, units
from ..datasets.supervision import listed_kinds
from ..device import get_default_device
from ..errors import UserError
from ..evaluation.calibration import Trial
from ..evaluation.self_check import judge, suspects
from ..formats.annotations import Annotations
from ..formats.files import read_json, write_bytes, write_json
from ..formats.timelines import as_csv
from ..mistakes import building
from ..segments import Calibration, ShortList
from . import distributed, work_dir
from .configs import fits, labelling_loader, learned_from
from .continuing import keep_last, learned
from .labels import predict_all
from .model_file import ModelFile, read_trained
from .stages import Stage


@dataclass(frozen=True)
class SelfCheck:
    """A config's ``self_check``.

    Attributes:
        share: of the training videos are held out.
        schedule: the share of each stage's steps that the checked model gets.
    """

    share: float = 0.25
    schedule: float = 0.4

    def __post_init__(self) -> None:
        if not (0 < self.share <= 0.5 and self.schedule > 0):
            raise UserError('self_check needs a share above 0 and up to 0.5, and a schedule above 0.')

    def hold_out(self, final: Stage) -> set[str]:
        """Choose the videos, and note them down. A check that goes on from its last model keeps to those that this has
        not seen, unless they are too few. Then it starts afresh."""
        data, (weak, root) = final.data, folders_of_check(final)
        groups, path = units(data.present(data.train), data.survey.digests), root / work_dir.HELD_OUT
        chosen = hold_out(groups, self.share, final.seen)
        if (last := root / work_dir.LAST_MODEL).exists():
            wanted, seen = chosen | set(read_json(path) if path.exists() else ()), learned(root, data.train.videos)
            names = [{video.name for video in group} for group in groups]
            kept = {name for group in names if group & wanted and not group & seen for name in group}
            if 2 * len(kept) > len(chosen) and fits(final, read_trained(last)):
                chosen = kept
            else:
                keep_last([weak, root], from_last=False, resume=False)
        write_json(path, sorted(chosen))
        return chosen

    def stages(self, stages: list[Stage], held_out: Collection[str]) -> list[Stage]:
        """They write in the work dir's ``check``, with no validation, no test and none of the user's hooks."""
        (weak, root), checked = folders_of_check(stages[-1]), []
        for stage in stages:
            kept = {video.name for data in stage.labelled for video in data.present(data.train)} - set(held_out)
            path = weak if stage.name == 'weak' else root
            cfg = dict[str, Any](stage.cfg, work_dir=str(path), val_cfg=None, custom_hooks=None, visualizer=None)
            cfg['default_hooks'] = dict(cfg['default_hooks'], checkpoint=None)
            cfg['default_hooks'].pop('timelines', None)
            moved = replace(stage.narrowed(kept), cfg=cfg, weak_path=stage.weak_path and weak)
            checked.append(moved.shortened(self.schedule * len(stage.times) / len(kept)))
        return checked


def self_check(stages: list[Stage]) -> SelfCheck | None:
    """None also without a detector, or if its labels come from outside, where they may have seen any video."""
    final = stages[-1]
    if final.name != 'full' or final.cfg.get('self_check') in (None, False) or (final.proposals and len(stages) == 1):
        return None
    with building("The config's self_check"):
        return SelfCheck(**{} if final.cfg['self_check'] is True else final.cfg['self_check'])


def folders_of_check(final: Stage) -> tuple[Path, Path]:
    """Of the check's weak and full stage."""
    return final.path / work_dir.CHECK / 'weak', final.path / work_dir.CHECK


def trial(path: Path, stage: Stage, held_out: Collection[str] = ()) -> Trial:
    """Of the model in that work dir, on the stage's training videos."""
    batches = dict(
        batch_size=stage.cfg['train_dataloader']['batch_size'], batch_sampler=dict(type='SnippetBatchSampler')
    )
    with DefaultScope.overwrite_default_scope('mmaction'):
        model = ModelFile.read(path / work_dir.MODEL).build(path).to(get_default_device())
        samples = predict_all(model, Runner.build_dataloader(labelling_loader(stage, 'none') | batches, seed=0))
    return Trial(
        stage.data.class_names,
        {video.name: video.tags for video in stage.data.present(stage.data.train)},
        {video: sample.end for video, sample in samples.items()},
        {video: sample.pred_segments for video, sample in samples.items()},
        held_out,
    )


def calibrate(final: Stage, checked: Stage, held_out: Collection[str]) -> tuple[Calibration, ShortList]:
    """The final model's calibration and short list. It writes ``self_check.json`` and ``tag_check.csv``."""
    brief, full = trial(checked.path, final, held_out), trial(final.path, final)
    curves, exclusive = brief.curves(), bool(final.cfg.get('exclusive'))

    rules = brief.rules(curves, exclusive)
    truth = {name: video for name, video in final.data.train.videos.items() if name in held_out}
    events = {name: brief.events(name, *rules) for name in truth}
    check = judge(Annotations(final.data.listed.path, truth), events, full.classes, listed_kinds(learned_from(checked)))
    distributed.once(write_json, final.path / work_dir.SELF_CHECK, check, 1)

    rows = suspects([*full.tags], full.classes, full.tagged, curves.probabilities((brief.shares + full.shares) / 2))
    distributed.once(write_bytes, final.path / work_dir.TAG_CHECK, as_csv(rows))
    return full.rules(curves, exclusive)
