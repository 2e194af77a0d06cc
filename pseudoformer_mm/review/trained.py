"""What a finished work dir knows of its videos. It is held in memory, since the next training moves the files."""

import csv
import io
from collections import Counter, defaultdict
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..apis import Localizer
from ..datasets.data import Data
from ..datasets.supervision import listed_kinds
from ..errors import UserError
from ..evaluation.detection import evaluate
from ..formats.annotations import Video
from ..formats.annotations.sheets import unescaped
from ..formats.files import read_text
from ..formats.results import read_results
from ..formats.snippets import read_snippets
from ..pipeline import work_dir
from ..segments import Segments
from ..visualization.report import read_if_any
from .queue import Item, make_queue


class Trained:
    """``data`` says where the features are. Its times are never read."""

    def __init__(self, folder: Path, data: Data) -> None:
        self.data, self.localizer = data, Localizer(folder / work_dir.MODEL)
        self.found: dict[tuple[str, float | None], Segments] = {}
        weak = [path for path in (folder / work_dir.SNIPPETS, folder / 'weak' / work_dir.SNIPPETS) if path.exists()]
        self.weak = read_snippets(weak[0]) if weak else {}
        self.labels = read_results(path) if (path := folder / work_dir.PSEUDO_LABELS).exists() else {}
        self.rankings = read_results(path) if (path := folder / work_dir.PREDICTIONS).exists() else {}
        self.check = read_if_any(folder / work_dir.SELF_CHECK)
        self.suspects = read_suspects(path) if (path := folder / work_dir.TAG_CHECK).exists() else {}

    def events(self, name: str, duration: float | None = None) -> Segments:
        """As ``predict`` lists them, cut at the video's ``duration``. One that has no features yet has none."""
        if (name, duration) not in self.found:
            with suppress(UserError):
                self.found[name, duration] = self.localizer.short_list(self._ranking(name, duration))
        return self.found.get((name, duration), Segments.of())

    def _ranking(self, name: str, duration: float | None) -> Segments:
        if getattr(self.localizer.model.data_preprocessor, 'fine_tune', False) and name in self.data.files:
            return self.localizer.detect(self.data.files[name], fps=self.data.fps)
        listed = self.data.listed.videos.get(name, Video(name))
        return self.localizer.detect(self.data.feature_set.load(name, listed.fps, listed.duration), duration=duration)

    def queue(self, timed: Collection[str] = (), checked: Collection[str] = ()) -> list[Item]:
        """``timed`` videos need no timing, and the tags of ``checked`` ones are not doubted."""
        videos, actions = self.data.train.videos, {}
        for name in (name for name in videos if name not in self.data.excluded):
            counts = Counter(self.labels.get(name, Segments.of()).labels.tolist())
            actions[name] = {tag: max(counts[tag], 1) for tag in videos[name].tags}
        suspects = {name: why for name, why in self.suspects.items() if name in actions and name not in checked}
        return make_queue(actions, timed, suspects, {name: len(each.values) for name, each in self.weak.items()})

    def scores(self, data: Data) -> dict[str, Any]:
        """The self-check, and the mAP on the test split of ``data``, as far as its videos are timed."""
        test = data.drop_missing(data.test)
        timed = {name: video for name, video in test.videos.items() if video.segments is not None}
        test, average = replace(test, videos=timed), None
        if test.has_segments and timed.keys() <= self.rankings.keys():
            average = evaluate(test, {name: self.rankings[name] for name in timed}, data.protocol).average
        learned = listed_kinds(self.localizer.file.learned_from)
        return dict(learned_from=learned, mAP=average, test_videos=len(timed), check=self.check)


def read_suspects(path: Path) -> dict[str, str]:
    """Why each video's tags are in doubt: those that the self-check finds more likely wrong than right."""
    doubts = defaultdict(list)
    for row in csv.DictReader(io.StringIO(read_text(path))):
        label, tagged, probability = unescaped(row['label']), row['tagged'] == '1', float(row['probability'])
        if abs(tagged - probability) > 0.5:
            state = 'is tagged' if tagged else 'is not tagged'
            doubts[unescaped(row['video'])].append(f'It {state} {label}, but the model puts that at {probability:.0%}.')
    return {video: ' '.join(reasons[:3]) for video, reasons in doubts.items()}
