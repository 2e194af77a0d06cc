"""The user's annotations, and the sheet beside them that takes every edit."""

import math
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from filelock import FileLock

from ..datasets.data import Data, as_list
from ..datasets.splits import TRAINING
from ..errors import UserError, examples
from ..formats.annotations import NoVideos, Row, Video, as_sources, read_annotations, write_sheet
from ..formats.annotations.collector import spelling
from ..formats.annotations.corrections import (
    corrections_of,
    own_files,
    record_of,
    replaced_rows,
    videos_in,
    with_corrections,
)
from ..formats.files import keep_copy, write_json
from ..formats.ids import match_ids
from ..formats.parsing import as_label, as_number

type Rows = list[Row] | None  # None for a video that no sheet lists.


class Refused(UserError):
    """An edit that no sheet can hold."""


class Outdated(Exception):
    """An edit of a video that has changed since it was shown."""


class Sheet:
    """``data`` names the user's files. They are never written, but for one that this object itself has begun.

    Attributes:
        videos: what all files together say, as of the last ``refresh``.
        theirs, edits: what the user's files say, and what the sheet ``path`` says.
    """

    def __init__(self, data: Data) -> None:
        self.data, self.own, self.written = data, own_files(data.annotations), b''
        self.stamp: Any = None
        self.refresh()

    def refresh(self) -> None:
        """Read the files again if anyone has changed them."""
        if (stamp := self._stamp()) == self.stamp:
            return
        last, beside = Path(self.own[-1]), corrections_of(self.own[-1])
        ours = not beside.exists() and (not last.exists() or (self.written and self.written == last.read_bytes()))
        self.path = last if ours else beside
        files = [each for each in as_sources(with_corrections(self.own)) if Path(each).exists()]
        self.videos = videos_in(files)
        self.theirs = videos_in(files[:-1]) if self.path in map(Path, files) else dict(self.videos)
        try:
            edits = read_annotations(self.path) if self.path.exists() else None
        except NoVideos:
            edits = None
        ids = match_ids(edits.videos, self.videos) if edits else {}
        self.edits = {ids.get(name, name): video for name, video in (edits.videos if edits else {}).items()}
        self.annotated, self.stamp = bool(edits and edits.unread), stamp

    def _stamp(self) -> list:
        files = (file for path in self.own for file in (Path(path), corrections_of(path)))
        return [(file, (status := file.stat()).st_mtime_ns, status.st_ino) for file in files if file.exists()]

    @property
    def classes(self) -> list[str]:
        return sorted({tag for video in self.videos.values() for tag in video.tags})

    def rows(self, name: str) -> Rows:
        return shown_rows(self.videos.get(name))

    def save(self, name: str, before: Rows, after: Rows) -> None:
        """Replace a video's rows, if they still are ``before``. Saving the same edit twice does no harm."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.path.with_name(f'.{corrections_of(self.own[-1]).name}.lock')):
            self.refresh()
            if alike(self.rows(name), after):
                return
            if not alike(self.rows(name), before):
                raise Outdated
            if after is None or alike(after, shown_rows(self.theirs.get(name))):  # Their own file speaks for it again.
                self._write({key: video for key, video in self.edits.items() if key != name})
                self.refresh()
            else:
                edits = self.edits | {name: self._edited(name, after)}
                if {*edits[name].tags} - {tag for video in self.edits.values() for tag in video.tags}:
                    check_readable(edits, name)
                self._write(edits)
                self.videos[name] = self.videos.get(name, edits[name]).with_rows(edits[name].rows())
                self.edits, self.stamp = edits, self._stamp()

    def _edited(self, name: str, rows: list[Row]) -> Video:
        """It states no subset that the user's file does, so that they can still change it there."""
        spelt = {spelling(tag): tag for tag in self.classes}
        for label, _, _ in rows:
            if (known := spelt.setdefault(spelling(label), label)) != label:
                raise Refused(f'{label!r} is spelt {known!r} elsewhere. Use that class.')
        if name in self.videos:
            doubtful = [row for row in self.videos[name].rows() if row[0] == 'Ambiguous']
            return self.edits.get(name, Video(name)).with_rows([*rows, *doubtful])
        if twin := match_ids([name], self.theirs):
            raise Refused(f'A sheet cannot tell {name!r} from {twin[name]!r}. Rename one of the two.')
        subset = next(iter(as_list(self.data.train_subset)), TRAINING[0])  # The usual ones go without saying.
        return Video(name, None if subset.casefold() in TRAINING else subset).with_rows(rows)

    def _write(self, edits: dict[str, Video]) -> None:
        if self.annotated and (copy := keep_copy(self.path, b'')):
            print(f'{self.path} had columns of your own. It is kept as {copy}.', flush=True)
        if edits:
            if self.path != Path(self.own[-1]):
                write_json(record_of(self.path), replaced_rows({v.name: v for v in edits.values()}, self.theirs))
            write_sheet(self.path, edits.values())
        else:
            self.path.unlink(missing_ok=True)
            record_of(self.path).unlink(missing_ok=True)
        self.annotated, self.written = False, self.path.read_bytes() if edits else b''


def check_readable(videos: dict[str, Video], name: str) -> None:
    """A sheet's reader takes some labels for something else, such as ``#N/A`` for a formula's error."""
    with TemporaryDirectory() as folder, suppress(UserError):
        write_sheet(trial := Path(folder, 'trial.csv'), videos.values())
        if alike(shown_rows(read_annotations(trial).videos.get(name)), shown_rows(videos[name])):
            return
    raise Refused(f'A sheet with the classes {examples(videos[name].tags)} would be misread. Choose other names.')


def shown_rows(video: Video | None) -> Rows:
    """Spans labelled Ambiguous are not shown, and stay as they are."""
    return [row for row in video.rows() if row[0] != 'Ambiguous'] if video else None


def parse_rows(given: Any) -> Rows:
    """Rows from the page, as a sheet will give them back."""
    if given is None:
        return None
    try:
        rows = [(as_label(label), _time(start), _time(end)) for label, start, end in given]
    except (TypeError, ValueError) as error:
        raise Refused(f'These rows cannot be saved: {error}.') from error
    for label, start, end in rows:
        if label.casefold() == 'ambiguous':
            raise Refused(f'{label} marks time that is not scored, and cannot be a class. Choose another name.')
        if start is None and end is not None:
            raise Refused(f'An event of {label} has an end but no start.')
    return rows


def _time(given: Any) -> float | None:
    return None if given is None else as_number(given, 'a time')


def alike(first: Rows, second: Rows) -> bool:
    def plain(rows: Rows) -> list | None:
        return rows and sorted((label, *(-math.inf if t is None else t for t in times)) for label, *times in rows)

    return plain(first) == plain(second)
