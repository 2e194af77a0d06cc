"""Generated features, at the lengths of real videos and with their real segments, in files that both sides read."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from pseudoformer_mm.formats.annotations import Video, read_annotations
from pseudoformer_mm.formats.files import write_json

WINDOW = 16  # Frames to a snippet.


def spread(videos: list[Video], count: int) -> list[Video]:
    """The middle video of each of ``count`` equal groups by length, so that a few stand for all."""
    ranked = sorted(videos, key=lambda video: (video.duration * video.fps, video.name))  # type: ignore[operator]
    count = min(count, len(ranked))
    return [ranked[int((group + 0.5) * len(ranked) / count)] for group in range(count)]


@dataclass(frozen=True)
class Load:
    """A data set in ``folder``. The subsets have THUMOS14's names: it trains on ``validation``.

    Attributes:
        stride: frames from one snippet to the next.
    """

    folder: Path
    train: list[Video]
    test: list[Video]
    classes: tuple[str, ...]
    stride: int
    width: int

    @classmethod
    def of(
        cls, folder: Path, annotations: Path, count: int, stride: int, width: int = 2048, fps: float | None = None
    ) -> Self:
        """``count`` videos of each split. ``fps`` replaces their own frame rates."""
        listed = read_annotations(annotations)
        names = ('training', 'validation') if 'training' in listed.subsets else ('validation', 'test')
        splits = (
            [replace(v, fps=fps or v.fps, segments=v.usable_segments()) for v in listed.subset(name).videos.values()]
            for name in names
        )
        train, test = (spread([video for video in split if video.segments], count) for split in splits)
        return cls(folder, train, test, listed.classes, stride, width)

    @property
    def annotations(self) -> Path:
        return self.folder / 'annotations.json'

    @property
    def features(self) -> Path:
        return self.folder / 'features'

    def length(self, video: Any) -> int:
        return max(int((video.duration * video.fps - WINDOW) // self.stride) + 1, 1)

    def write(self) -> Self:
        videos = self.train + self.test
        self.features.mkdir(parents=True)
        values = np.random.default_rng(0).random((max(map(self.length, videos)), self.width), dtype=np.float32)
        for video in videos:
            np.save(self.features / f'{video.name}.npy', values[: self.length(video)])
        splits = dict(validation=self.train, test=self.test)
        database = {video.name: self._entry(video, subset) for subset, split in splits.items() for video in split}
        # The peers count the classes in the file, and a few videos do not have them all.
        every_class = [dict(label=name, label_id=i, segment=[0, 1]) for i, name in enumerate(self.classes)]
        database['unused'] = dict(subset='unused', duration=1, fps=1, annotations=every_class)
        write_json(self.annotations, dict(database=database))
        return self

    def write_for_delu(self) -> None:
        """The training videos in W-TALC's layout."""
        folder = self.folder / 'Thumos14reduced-Annotations'
        folder.mkdir()
        tags = [list(video.tags) for video in self.train]
        features = [np.load(self.features / f'{video.name}.npy') for video in self.train]
        ragged = {
            '../Thumos14reduced-I3D-JOINTFeatures': features,
            'segments': tags,
            'labels': tags,
            'labels_all': tags,
        }
        for name, rows in ragged.items():
            np.save(folder / name, np.fromiter(rows, dtype=object))
        texts = dict(classlist=self.classes, subset=['validation'] * len(tags), videoname=[v.name for v in self.train])
        for name, words in texts.items():
            np.save(folder / name, np.char.encode(words))

    def _entry(self, video: Any, subset: str) -> dict[str, Any]:
        segments = zip(video.segments.labels.tolist(), video.segments.spans.tolist(), strict=True)
        entries = [dict(label=label, label_id=self.classes.index(label), segment=span) for label, span in segments]
        return dict(subset=subset, duration=video.duration, fps=video.fps, annotations=entries)

    def activations(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each test video, logits (1, T, C + 1) and attention (1, T, 1): the truth, under smoothed noise."""
        rng = np.random.default_rng(0)
        video: Any
        for video in self.test:
            truth = np.zeros((self.length(video), len(self.classes) + 1))
            steps = (video.segments.spans * video.fps / self.stride).astype(int)
            for label, (start, end) in zip(video.segments.labels.tolist(), steps, strict=True):
                truth[start : end + 1, self.classes.index(label)] = 1
            noise = rng.normal(size=(len(truth) + 2, truth.shape[1]))
            noise = (noise[:-2] + noise[1:-1] + noise[2:]) / 3**0.5
            attention = 1 / (1 + np.exp(3 - 4 * truth.max(1, keepdims=True) - noise[:, -1:]))
            yield (6 * truth + noise)[None].astype(np.float32), attention[None].astype(np.float32)
