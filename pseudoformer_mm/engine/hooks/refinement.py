"""The refinement of a run's pseudo labels, and their quality."""

from copy import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mmaction.registry import HOOKS
from mmengine.dist import master_only
from mmengine.hooks import Hook
from mmengine.runner import Runner

from ...datasets.dataset import infos
from ...datasets.proposals import of_tags
from ...datasets.sharing import annotations_at
from ...errors import UserError
from ...evaluation import label_quality
from ...formats.files import read_json, write_json
from ...formats.results import Results, parse_detections, read_results, to_entries, write_results
from ...pipeline import distributed, work_dir
from ...pipeline.labels import build_labeler, predict_all, timed_examples
from ...segments import Segments, Times
from ..teacher import localizer, teacher
from .runtime import by_iterations

MIN_SCORE = 0.05  # The teacher's fainter candidates would have no weight, and cost most of a round's time.


def label_files(runner: Runner) -> list[Any]:
    return list(
        dict.fromkeys(filter(None, (info['pseudo_label_file'] for info in infos(runner.train_dataloader.dataset))))
    )


class RoundHook(Hook):
    """Acts before each epoch or, where the loop has none, before each step."""

    def before_turn(self, runner: Runner, turn: int, turns: int) -> None:
        raise NotImplementedError

    def before_train_epoch(self, runner: Runner) -> None:
        if not by_iterations(runner):
            self.before_turn(runner, runner.epoch, runner.max_epochs)

    def before_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None) -> None:
        if by_iterations(runner):
            self.before_turn(runner, runner.iter, runner.max_iters)


@HOOKS.register_module()
@dataclass
class RefinementHook(RoundHook):
    """In each round the teacher detects the tagged classes in the training videos. Its detections are fused with the
    weak proposals into new labels, and the uncertainty mask shrinks, to nothing at the last round.

    Attributes:
        proposals: the file of weak proposals.
        labeler: the arguments of a ``PseudoLabeler``.
        dataloader: the training videos, whole and with tags.
        begin: the share of the schedule before the first round. The rounds split the rest evenly.
        teacher_weight: the teacher's weight in the fusion, where the weak branch's is one. Each true segment of a
            class adds as much again for that class.
        min_confidence: a detection counts if it reaches this share of its class's best score in the video.
        only_timed: refine only the classes that have true segments. Without any, a run does not refine at all.
    """

    proposals: str
    labeler: dict
    dataloader: dict
    begin: float = 0.7
    rounds: int = 2
    teacher_weight: float = 1.0
    min_confidence: float = 0.5
    only_timed: bool = False

    def __post_init__(self) -> None:
        if not (0 <= self.begin < 1 and isinstance(self.rounds, int) and self.rounds >= 0 and self.teacher_weight >= 0):
            raise UserError('refinement needs a begin from 0 to below 1, whole rounds, and no negative teacher_weight.')
        self.fusing = build_labeler(self.labeler)
        self.labels: Results = {}

    def starts(self, turns: int) -> list[int]:
        """The turns, from zero, that start with a round."""
        shares = (self.begin + (1 - self.begin) * i / self.rounds for i in range(self.rounds))
        return sorted({int(share * turns) for share in shares} - {0})

    def before_turn(self, runner: Runner, turn: int, turns: int) -> None:
        starts, mask = self.starts(turns), localizer(runner).uncertainty_mask
        if mask and starts:
            mask.scale = sum(start > turn for start in starts) / len(starts)
        if turn in starts:
            self.labels = self._refined(runner)
            self._publish(runner)

    def _refined(self, runner: Runner) -> Results:
        detector, loader = copy(teacher(runner)), runner.build_dataloader(self.dataloader)
        detector.min_score = MIN_SCORE
        samples = predict_all(detector, loader)
        runner.model.train()
        videos = {info['video']: info for info in infos(loader.dataset)}
        weak = of_tags(read_results(self.proposals), {video: info['tags'] for video, info in videos.items()})
        times = {video: info.get('times', Times()) for video, info in videos.items()}
        examples, classes = timed_examples(times.values()), loader.dataset.metainfo['classes']
        weights = {label: self.teacher_weight * (1 + examples[label]) for label in classes}

        def refine(video: str) -> Segments:
            found = samples[video].pred_segments.with_labels(examples if self.only_timed else classes)
            found = found[(found.relative_scores() >= self.min_confidence) | times[video].at_points(found)]
            return self.fusing.refine(weak[video], found, weights, times[video])

        return distributed.mapped(refine, list(samples))

    def _publish(self, runner: Runner) -> None:
        for file in label_files(runner):
            file.revise(self.labels)
        distributed.once(write_results, Path(runner.work_dir, work_dir.PSEUDO_LABELS), self.labels)

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        checkpoint['refined_labels'] = {video: to_entries(labels) for video, labels in self.labels.items()}

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        self.labels = {video: parse_detections(rows) for video, rows in checkpoint.get('refined_labels', {}).items()}

    def before_train(self, runner: Runner) -> None:
        self.labels = self.labels if runner.iter else {}  # Only a resumed run goes on from a checkpoint's labels.
        if self.labels:
            self._publish(runner)


@HOOKS.register_module()
class LabelQualityHook(RoundHook):
    """Reports each new set of pseudo labels against the true segments, for information: nothing reads the result."""

    priority = 'LOW'

    def __init__(self, annotations: Any, subset: str | None = None, missing_videos: list[str] | None = None) -> None:
        self.truth = annotations_at(annotations).subset(subset).drop_missing(missing_videos or ())

    @master_only
    def before_turn(self, runner: Runner, turn: int, turns: int) -> None:
        rounds = (hook.starts(turns) for hook in runner.hooks if isinstance(hook, RefinementHook))
        if turn not in (0, *next(rounds, [])):
            return
        quality = label_quality(self.truth, read_results(label_files(runner)[0]))
        summary = 'Pseudo labels: {count}, with precision {precision:.1f} and recall {recall:.1f} at tIoU 0.5'
        runner.logger.info(summary.format(**quality))
        path = Path(runner.work_dir, work_dir.LABEL_QUALITY)
        earlier = [row for row in read_json(path) if row['epoch'] < turn] if path.exists() else []
        write_json(path, [*earlier, dict(epoch=turn, **quality)], indent=1)
