"""A config's ``data`` section."""

import hashlib
import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from .. import video
from ..errors import UserError, examples
from ..formats.annotations import Annotations, Sources, Video
from ..formats.features import FeatureSet
from ..formats.ids import Ids, match_ids, may_lie_in
from ..mistakes import building
from .sharing import annotations_at, shared
from .survey import Survey, survey

type Subset = str | Sequence[str] | None


@dataclass(frozen=True)
class Data:
    """Where the annotations and the features are, and how they are split.

    Attributes:
        annotations: a file, or several, of which a later one replaces what an earlier one says of a video.
            One that needs options to be read is a dict: the arguments of a ``Source``.
        features: the arguments of a ``FeatureSet``.
        train_subset: None trains on every video. A config that leaves it out gets the subsets that ``init`` would.
        test_subset, val_subset: None has no test, and no validation during training.
        classes: by default, the tags of the training videos.
        protocol: how the test is scored.
        skip_missing: leave out videos that have no features. Those of the test split still count, as misses.
        score_missing: False removes the videos that ``skip_missing`` leaves out from the ground truth too.
        exclude: videos to leave out in the same way, whether or not they have features.
        videos, extractor: a folder of videos, and the arguments of ``Extractor.from_config``. Training first extracts
            their features into the features' path.
        fps: the frame rate of those videos that have no times of their own: folders of frames and raw streams.
        supervision: what training sees of its videos: their ``'tags'``, their ``'points'`` too, or all ``'times'``.
        only: the run sets this to the videos that a piece of work needs.
    """

    annotations: Sources
    features: dict[str, Any]
    train_subset: Subset = None
    test_subset: Subset = None
    val_subset: Subset = None
    classes: Sequence[str] | None = None
    protocol: str | dict[str, Any] = 'default'
    skip_missing: bool = False
    exclude: Sequence[str] = ()
    videos: str | None = None
    extractor: dict[str, Any] = field(default_factory=dict)
    supervision: str = 'tags'
    only: frozenset[str] | None = None
    fps: float | None = None
    score_missing: bool = True

    def __post_init__(self) -> None:
        if self.supervision not in ('tags', 'points', 'times'):
            raise UserError(f"data.supervision is {self.supervision!r}; use 'tags', 'points' or 'times'.")
        if not isinstance(self.score_missing, bool):
            raise UserError(f'data.score_missing must be True or False, got {self.score_missing!r}.')

    def of_dataset(self, dataset: dict[str, Any], subset: Subset) -> Data:
        """What one data set reads, as the ``train`` split of the result. Whatever its config sets is kept."""
        own = replace(self, test_subset=None, val_subset=None, classes=self.class_names)
        if dataset.get('annotations', self.annotations) != self.annotations:
            own = replace(own, annotations=dataset['annotations'], exclude=())
            subset = subset if own.listed.subsets else None
        if 'features' in dataset:
            own = replace(own, features=self.features | dataset['features'], videos=None)
        exclude = [*own.excluded, *as_list(dataset.get('exclude'))]
        return replace(own, train_subset=dataset.get('subset', subset), exclude=sorted(exclude))

    @cached_property
    def listed(self) -> Annotations:
        return annotations_at(self.annotations)

    @cached_property
    def train(self) -> Annotations:
        return self.listed.subset(self.train_subset)

    @cached_property
    def val(self) -> Annotations:
        return self.listed.subset(self.val_subset or ())

    @cached_property
    def test(self) -> Annotations:
        return self.listed.subset(self.test_subset or ())

    @cached_property
    def used(self) -> Annotations:
        videos = self.train.videos | self.val.videos | self.test.videos
        return replace(self.listed, videos={k: v for k, v in videos.items() if self.only is None or k in self.only})

    @cached_property
    def class_names(self) -> tuple[str, ...]:
        return tuple(self.classes or self.train.classes)

    @cached_property
    def excluded(self) -> set[str]:
        ids = Ids(self.listed.videos if self.exclude else ())
        if unknown := [name for name in as_list(self.exclude) if not ids.find(name)]:
            raise UserError(f'data.exclude names {examples(unknown)}, which {self.annotations} does not list.')
        return set(filter(None, map(ids.find, as_list(self.exclude))))

    @cached_property
    def skipped(self) -> list[str]:
        at_hand = self.files if self.videos else self.feature_set
        return [k for k in self.used.videos if k in self.excluded or (self.skip_missing and k not in at_hand)]

    def drop_missing(self, split: Annotations) -> Annotations:
        """Return the ground truth of ``split``: with ``score_missing=False``, only the videos that have features."""
        if self.score_missing or not self.skip_missing:
            return split
        if self.videos:
            available = replace(self, exclude=(), only=None).files
            return split.drop_missing(name for name in split.videos if name not in available)
        return split.drop_missing(name for name in split.videos if name not in self.feature_set)

    def present(self, split: Annotations) -> list[Video]:
        return [split.videos[k] for k in sorted((split.videos.keys() & self.used.videos.keys()) - set(self.skipped))]

    @cached_property
    def feature_set(self) -> FeatureSet:
        return FeatureSet(**self.features)

    @cached_property
    def survey(self) -> Survey:
        """With ``videos``, ask for it only once they are extracted."""
        return shared(_survey, self.annotations, self.feature_set, [each.name for each in self.present(self.used)])

    def get_duration(self, entry: Video) -> float | None:
        """Seconds, from the annotations, or else from the features or the video's header. None if it is unreadable."""
        if entry.duration:
            return entry.duration
        if self.videos:
            with suppress(video.BrokenVideo):
                return shared(video.probe_duration, self.files[entry.name], self.fps)
            return None
        features = self.survey.examples.get(entry.name)
        return features.grid.duration(self.survey.lengths[entry.name]) if features and features.grid else None

    @property
    def width(self) -> int:
        return self.maker.width if self.videos else self.survey.width

    @cached_property
    def maker(self) -> Any:
        with building("The config's data.extractor"):
            backbone = self.extractor.get('backbone') or video.UNNAMED_BACKBONE
            return shared(video.Extractor.from_config, **{**self.extractor, 'backbone': backbone})

    @cached_property
    def folder(self) -> Path:
        """Where the videos' features go."""
        path = self.features['path']
        if not isinstance(path, str | os.PathLike) or Path(path).expanduser().is_file():
            raise UserError(f'With data.videos, data.features.path must be one folder to extract into, not {path}.')
        return Path(path).expanduser().resolve()

    @cached_property
    def all_files(self) -> dict[str, Path]:
        return shared(video.find_videos, [Path(self.videos or '').expanduser()])

    @cached_property
    def files(self) -> dict[str, Path]:
        """The file of each video in use that has one, by its id."""
        root, files = Path(self.videos or '').expanduser(), self.all_files
        return {
            name: files[stem]
            for name, stem in match_ids(self.used.videos, files).items()
            if name not in self.excluded and may_lie_in(name, files[stem].relative_to(root).parent.parts)
        }

    @cached_property
    def kinds(self) -> Counter[str]:
        """How many training videos there are of each ``Video.kind``."""
        videos = self.drop_missing(self.train).videos.values()
        return Counter(each.kind(self.supervision) for each in videos if each.name not in self.excluded)

    def digest(self, with_segments: bool) -> str:
        """Stands for all that training reads of the data."""
        digest = hashlib.sha256()
        for each in self.present(self.train):
            digest.update(repr((each.name, each.tags, each.duration, self.survey.digests[each.name])).encode())
            times = each.times('times' if with_segments else self.supervision)
            rows = [(part.spans.tolist(), part.labels.tolist()) for part in (times.segments, times.points)]
            digest.update(repr((rows, sorted(times.complete))).encode())
        return digest.hexdigest()


def _survey(annotations: Sources, feature_set: FeatureSet, names: list[str]) -> Survey:
    videos = annotations_at(annotations).videos
    return survey(feature_set, map(videos.__getitem__, names))


def as_list(names: Any) -> list[str]:
    return [str(names)] if isinstance(names, str | int) else list(map(str, names or ()))
