"""Transforms that read files."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from mmaction.registry import TRANSFORMS

from ...formats.features import Features
from ...formats.files import current
from ...formats.results import read_results
from ...formats.snippets import read_snippets
from ...segments import Segments, Times
from ..dataset import features_of

SMALL = 2**19  # Bytes.


@TRANSFORMS.register_module()
class LoadSnippetFeatures:
    """Adds ``features`` (T, D) with their ``grid``, and their ``extractor`` if this package made them.

    Args:
        keep_mb: features that are not a view of their file had to be parsed, unpacked or joined, and a small file
            takes longer to open than to copy. From their second reading on, this much of them stays in memory.
    """

    def __init__(self, keep_mb: float = 500) -> None:
        self.room = keep_mb * 1e6
        self.kept: dict[str, Features | None] = {}

    def __call__(self, results: dict[str, Any]) -> dict[str, Any]:
        video = results['video']
        loaded = self.kept.get(video) or features_of(results)
        size = loaded.values.nbytes
        if video not in self.kept:
            self.kept[video] = None
        elif not self.kept[video] and size <= self.room and (loaded.values.flags.writeable or size <= SMALL):
            self.kept[video], self.room = replace(loaded, values=np.array(loaded.values)), self.room - size
        values = loaded.values.copy() if self.kept[video] else loaded.values  # A later transform may work in place.
        return dict(results, features=values, grid=loaded.grid, extractor=loaded.extractor)


@TRANSFORMS.register_module()
@dataclass
class LoadPseudoLabels:
    """Adds ``pseudo_segments``, and ``unsure_segments``: stretches where a class is taught neither way.

    A tag that has no label is unsure throughout, since its action is somewhere in the video. The true segments of
    a video with ``times`` are left to ``gt_segments``.

    Attributes:
        weighted: a label's loss is weighted by its score, as a share of the best of its class in the video.
        weight_power: the exponent of that weight.
        unsure_below: a label whose share is below this is unsure.
    """

    weighted: bool = False
    unsure_below: float = 0.0
    weight_power: float = 1.0

    def __call__(self, results: dict[str, Any]) -> dict[str, Any]:
        file, times = results['pseudo_label_file'], results.get('times', Times())
        labels = times.unsettled(current(read_results, file)[results['video']] if file else Segments.of())
        shares = labels.relative_scores()
        labels = labels.replace(scores=shares**self.weight_power if self.weighted else np.ones_like(shares))
        sure = (shares >= self.unsure_below) & (labels.scores > 0)
        missing = sorted(set(results['tags']) - set(labels.labels.tolist()) - times.exact)
        everywhere = Segments.of([(-np.inf, np.inf)] * len(missing), missing)
        return dict(results, pseudo_segments=labels[sure], unsure_segments=Segments.join([labels[~sure], everywhere]))


@TRANSFORMS.register_module()
class LoadSnippetPredictions:
    """Adds the weak branch's ``snippet_predictions``, on their own grid, if the data set has a file of them."""

    def __call__(self, results: dict[str, Any]) -> dict[str, Any]:
        if results['snippet_file']:
            results['snippet_predictions'] = current(read_snippets, results['snippet_file'])[results['video']]
        return results
