"""The metrics that a config names. Data samples carry ``video`` and ``pred_segments``, in seconds and by class name."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mmaction.registry import METRICS
from mmengine.evaluator import BaseMetric
from mmengine.logging import print_log

from ..datasets.sharing import annotations_at
from ..formats.files import write_json
from ..formats.results import Results, write_results
from ..segments import Calibration, Segments, ShortList
from .ambiguous import load_ambiguous_spans
from .detection import evaluate, video_accuracy
from .events import EventScores, tag_scores
from .protocols import Protocol


class DetectionMetric(BaseMetric):
    """Gathers each video's detections from every process."""

    default_prefix = ''

    def __init__(
        self,
        learned_from: str | None = None,
        calibration: dict | None = None,
        short_list: dict | None = None,
        missing_videos: Sequence[str] = (),
        **kwargs: Any,
    ) -> None:
        """The first three are the model file's. ``learned_from`` is in words, and is written beside the results.

        ``missing_videos`` have no features, and are removed from the ground truth.
        """
        super().__init__(**kwargs)
        self.missing_videos = list(missing_videos)
        self.notes = {'learned_from': learned_from} if learned_from else {}
        self.calibration, self.short_list = Calibration(**calibration or {}), ShortList(**short_list or {})

    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        for sample in data_samples:
            ranking = self.calibration(sample['pred_segments'], sample.get('end', math.inf))
            self.results.append((sample['video'], ranking))

    def compute_metrics(self, results: list[tuple[str, Segments]]) -> dict[str, float]:
        # Sorted, so that equal scores rank alike however the videos were batched or shared out.
        return self.summarize(dict(sorted(results, key=lambda result: result[0])))

    def summarize(self, results: Results) -> dict[str, float]:
        raise NotImplementedError


@METRICS.register_module()
class DetectionMAP(DetectionMetric):
    """Detection mAP in percent; where the split has tags only, ``tag_precision`` and ``tag_recall`` of the short list.

    There it also gives ``accuracy``: how often a video's best detection has one of its tags.

    Args:
        annotations: the truth, in any layout. The data set never needs to hold it.
        out_file: where the scores go as JSON, if there are segments to score against.
    """

    def __init__(
        self,
        annotations: str | Sequence[str],
        subset: str | Sequence[str] | None = None,
        protocol: str | dict[str, Any] = 'default',
        out_file: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.truth = annotations_at(annotations).subset(subset).drop_missing(self.missing_videos)
        self.protocol = Protocol.of(protocol)
        load_ambiguous_spans(self.truth, self.protocol)  # Fails before training if the spans are absent.
        self.out_file = out_file

    def summarize(self, results: Results) -> dict[str, float]:
        if self.out_file and not self.truth.has_segments:  # Earlier scores would not be those of these detections.
            Path(self.out_file).unlink(missing_ok=True)
        if not self.truth.classes:
            print_log(f'{self.truth.path} gives no tags for these videos, so nothing is scored.', 'current')
            return {}
        for learned in self.notes.values():
            print_log(f'The model learned from {learned}.', 'current')
        events = {video: self.short_list(ranking) for video, ranking in results.items()}
        if not self.truth.has_segments:
            print_log('No segments to score against, so only the tags are.', 'current')
            tags = {f'tag_{key}': 100 * (value or 0) for key, value in tag_scores(self.truth, events).items()}
            return {'accuracy': video_accuracy(self.truth, results), **tags}
        scores = evaluate(self.truth, results, self.protocol)
        print_log('\n' + scores.table(), 'current')
        if self.out_file:
            short = dict(events=EventScores.of(self.truth, events).to_dict())
            write_json(self.out_file, scores.to_dict() | short | self.notes, indent=2)
        metrics = {'mAP': scores.average} | {f'mAP@{tiou:.2f}': value for tiou, value in scores.by_threshold.items()}
        if scores.plain:
            metrics['plain_mAP'] = scores.plain.average
        return metrics


@METRICS.register_module()
class DumpDetections(DetectionMetric):
    """Writes the detections in ActivityNet's result format."""

    def __init__(self, out_file: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.out_file = out_file

    def summarize(self, results: Results) -> dict[str, float]:
        metadata: dict[str, Any] = dict(short_list=self.short_list.stored, **self.notes)
        if self.missing_videos:
            metadata['missing_videos'] = self.missing_videos
        write_results(self.out_file, results, **metadata)
        return {}
