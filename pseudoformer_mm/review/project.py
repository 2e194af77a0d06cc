"""All that the page shows and changes: the videos, their sheet, the model and its training."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from threading import RLock
from typing import TYPE_CHECKING, Any

from .. import video
from ..datasets.data import Data
from ..datasets.splits import TEST, choose_subsets
from ..errors import DataWarning, UserError
from ..formats.annotations import Annotations, Video
from ..formats.files import read_json, write_json
from ..formats.ids import match_ids
from ..formats.results import rows as listed
from ..pipeline import work_dir
from ..visualization import Curves
from .playback import playable
from .queue import Item
from .sheet import Refused, Rows, Sheet
from .training import Training

if TYPE_CHECKING:
    from ..pipeline.stages import Stage
    from .trained import Trained

SAMPLES_A_SECOND, FEWEST_SAMPLES, MOST_SAMPLES = 10, 500, 40_000  # Of a curve.
COPIES = '.videos'  # Hidden, or they would pass for the user's where the work dir lies among the videos.


@dataclass(frozen=True)
class Setup:
    """What ``pseudoformer review`` was given.

    Attributes:
        data: the sheet, and where the videos or their features are.
        folder: the work dir.
        options, train: the settings that override the config's, and the command that trains with them.
        init: the command that writes the config, if the user has none.
    """

    data: Data
    config: Path
    folder: Path
    train: Sequence[str]
    options: dict[str, Any] = field(default_factory=dict)
    init: Sequence[str] = ()


def last_stage(config: Path, options: dict[str, Any]) -> Stage:
    from ..apis import load_pipeline

    return load_pipeline(config, options).stages[-1]


class Project:
    """Whoever calls its methods holds ``lock``."""

    def __init__(self, setup: Setup) -> None:
        self.setup, self.sheet, self.lock = setup, Sheet(setup.data), RLock()
        self.own_folder, self.queue, self.stamp = setup.folder / 'review', list[Item](), list[int]()
        self.identity = str(Path(self.sheet.own[-1]).resolve())
        self.trained: Trained | None = None
        self.scores: dict[str, Any] | None = None
        self.training: Training | None = None
        self.refresh()

    def refresh(self) -> None:
        """Take up new videos, a changed sheet, and a model that was trained in a terminal."""
        self.sheet.refresh()
        self._find_videos()
        if not self.is_training:
            try:
                self._load_model()
            except UserError as error:
                warnings.warn(f'The model in {self.setup.folder} cannot be used: {error}', DataWarning, stacklevel=1)

    def _find_videos(self) -> None:
        data, known = self.setup.data, self.sheet.videos
        files = video.find_videos([Path(data.videos).expanduser()]) if data.videos else {}
        self.features = None if self.setup.init else replace(data).feature_set  # Anew, to see new files.
        at_hand = files or dict.fromkeys(self.features.names() if self.features else ())
        ids = match_ids(known, at_hand)
        ids |= {name: name for name in at_hand.keys() - set(ids.values()) - known.keys()}
        self.names = dict.fromkeys([*known, *sorted(ids.keys() - known.keys())])
        self.files = {name: files[stored] for name, stored in ids.items() if stored in files}

    def _load_model(self) -> None:
        folder = self.setup.folder
        stamp = [file.stat().st_mtime_ns for file in sorted(folder.glob('*.*')) if file.is_file()]
        if stamp == self.stamp or not ((folder / work_dir.MODEL).exists() and self._has_config):
            return
        from .trained import Trained

        trained = Trained(folder, last_stage(self.setup.config, self.setup.options).data)
        timed = {name for name, each in trained.data.train.videos.items() if progress(each) == 'timed'}
        queue = trained.queue(timed, self._checked())
        scores = trained.scores(trained.data)
        with self.lock:
            self.trained, self.queue, self.scores, self.stamp = trained, queue, scores, stamp

    @property
    def _has_config(self) -> bool:
        return not self.setup.init or self.setup.config.exists()

    def _checked(self) -> list[str]:
        """The videos that the user has confirmed with a model's doubts before them."""
        return read_json(path) if (path := self.own_folder / 'checked.json').exists() else []

    @property
    def warning(self) -> str:
        if (supervision := self.setup.data.supervision) == 'times':
            return ''
        return (
            f'{self.setup.config} learns from {supervision}, so the times that you give its training videos are saved '
            "but left unused. To learn from them, set data.supervision='times' there, or run `init` again without "
            '--tags-only.'
        )

    def overview(self) -> dict[str, Any]:
        trained, tests = self.trained, self._test_videos()
        return dict(
            title=self.setup.config.stem if not self.setup.init else Path(self.sheet.own[-1]).name,
            sheet=str(self.sheet.path),
            identity=self.identity,
            classes=self.sheet.classes,
            videos=[
                dict(
                    name=name,
                    progress=progress(each := self.sheet.videos.get(name)),
                    tags=each.tags if each else (),
                    test=name in tests,
                    playable=name in self.files,
                )
                for name in self.names
            ],
            queue=[asdict(item) for item in self.queue if item.video in self.names],
            checked=self._checked(),
            model=trained and max(self.stamp) // 10**6,
            scores=self.scores,
            warning=self.warning,
        )

    def _test_videos(self) -> dict[str, Video]:
        """Those that are scored and never trained on."""
        data, listing = self.setup.data, Annotations(self.sheet.path, self.sheet.videos)
        if self.setup.init:  # As the next `init` will choose: the user may have set videos aside meanwhile.
            with suppress(UserError):
                listing = replace(listing, videos={k: v for k, v in listing.videos.items() if v.subset})
                return listing.subset(choose_subsets(listing, None, None)[1] or ()).videos
            return {name: each for name, each in listing.videos.items() if (each.subset or '').casefold() in TEST}
        return listing.subset(data.test_subset or ()).videos | listing.subset(data.val_subset or ()).videos

    def video(self, name: str) -> dict[str, Any]:
        self.sheet.refresh()
        own, trained, curves, problem = self.sheet.videos.get(name, Video(name)), self.trained, [], None
        duration, step = own.duration, None
        try:
            if name in self.files:
                duration = video.probe_duration(self.files[name], self.setup.data.fps)
            elif not self.features:
                problem = f'{name} is not in {self.setup.data.videos}.'
            else:
                features = self.features.load(name, own.fps, own.duration)
                assert features.grid
                duration, step = features.grid.duration(len(features.values)), 1 / features.grid.rate
                curves.append(Curves.signal(features.values, features.grid))
        except UserError as error:
            problem = str(error)
        if trained and name in trained.weak:
            curves.append(replace(Curves.activation(trained.weak[name]), name='evidence for each tag'))
        found = listed(trained.events(name, duration)) if trained else None
        duration = duration or 1
        samples = min(max(round(SAMPLES_A_SECOND * duration), FEWEST_SAMPLES), MOST_SAMPLES)
        return dict(
            rows=self.sheet.rows(name),
            found=None if found is None else [(label, *span, round(score, 2)) for label, span, score in found],
            curves=[dict(each.packed(duration, samples), labels=each.labels) for each in curves],
            duration=duration,
            step=step,
            playable=name in self.files,
            problem=problem,
        )

    def save(self, name: str, before: Rows, after: Rows, checked: bool) -> dict[str, Any]:
        self.sheet.save(name, before, after)
        if checked and self.trained:
            with suppress(OSError):  # The edit is safe; at worst the video is offered again.
                write_json(self.own_folder / 'checked.json', sorted({*self._checked(), name}))
        return dict(sheet=str(self.sheet.path))

    def playable(self, name: str, convert: bool) -> Path:
        """It may take long, and needs no lock."""
        return playable(self.files[name], self.own_folder / COPIES, self.setup.data.fps, convert)

    @property
    def is_training(self) -> bool:
        return bool(self.training and self.training.state == 'running')

    def train(self, from_last: bool) -> None:
        if self.is_training:
            return
        if not self.sheet.classes:
            raise Refused('No video has a tag yet, so there is nothing to learn. Tag some.')
        setup, before = self.setup, self.trained

        def finish() -> dict[str, Any]:
            self._load_model()
            assert self.trained
            return dict(before=before and before.scores(self.trained.data), after=self.scores)  # On the same truth.

        commands = [[*setup.train, '--from-last']] if from_last else [setup.init, setup.train]
        self.training = Training([command for command in commands if command], finish)


def progress(each: Video | None) -> str:
    """``untagged``, ``tagged``, ``partly timed`` or ``timed``."""
    if each is None:
        return 'untagged'
    if not (each.timed or each.points):
        return 'tagged'
    return 'partly timed' if each.untimed or each.points else 'timed'
