"""The hook behind ``--show-dir`` and ``--show`` of the test tools."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mmaction.registry import HOOKS
from mmaction.structures import ActionDataSample
from mmengine.hooks import Hook
from mmengine.runner import Runner
from PIL import Image

from ...errors import UserError
from ...evaluation.metrics import DetectionMAP, DetectionMetric
from ...formats.files import atomic
from ...visualization import Timeline, Track
from ...visualization.visualizer import draw_timeline


@HOOKS.register_module()
class DetectionVisualizationHook(Hook):
    """Draws each test video's events under its ground truth. It has the options of mmaction2's ``VisualizationHook``.

    Args:
        enable: False turns the hook off.
        out_dir: the directory that gets a ``VIDEO.png`` for each timeline.
        interval: each process draws one of this many videos.
        show, wait_time: whether to display each timeline in a window, and for how many seconds.
    """

    def __init__(
        self,
        enable: bool = False,
        out_dir: str | None = None,
        interval: int = 1,
        show: bool = False,
        wait_time: float = 2.0,
    ) -> None:
        if not isinstance(interval, int) or interval < 1:
            raise UserError(f'The visualization interval must be a positive integer, got {interval!r}.')
        self.enable, self.out_dir, self.interval = enable, out_dir, interval
        self.show, self.wait_time = show, wait_time
        self.sample_count = 0

    def after_test_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Sequence | None = None
    ) -> None:
        if not self.enable:
            return
        for sample in outputs or ():
            if self.sample_count % self.interval == 0:
                self._draw_sample(runner, sample)
            self.sample_count += 1

    def _draw_sample(self, runner: Runner, sample: ActionDataSample) -> None:
        image = draw_timeline(build_timeline(sample, runner.test_evaluator.metrics), sample.classes)
        if self.out_dir:
            file_stem = re.sub(r'[^\w.-]', '_', sample.video)
            with atomic(Path(self.out_dir, f'{file_stem}.png')) as temporary:
                Image.fromarray(image).save(temporary, format='png')
        if self.show:
            runner.visualizer.show(image, win_name=sample.video, wait_time=self.wait_time)


def build_timeline(sample: ActionDataSample, metrics: Sequence[Any]) -> Timeline:
    """The ground truth and the model's short list come from ``metrics``, since the test data set holds neither."""
    rows: list[Any] = []
    truth = next((metric.truth.videos for metric in metrics if isinstance(metric, DetectionMAP)), {})
    if sample.video in truth and truth[sample.video].segments is not None:
        rows.append(Track('truth', truth[sample.video].usable_segments(), scored=False))
    metric = next((metric for metric in metrics if isinstance(metric, DetectionMetric)), None)
    events = sample.pred_segments
    if metric:
        events = metric.short_list(metric.calibration(events, sample.end))
    rows.append(Track('detections', events))
    return Timeline(sample.video, sample.duration, rows)
