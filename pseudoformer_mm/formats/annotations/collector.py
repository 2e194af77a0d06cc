"""Gathers a file's entries into videos, under the rules that hold for every layout.

A layout's reader is a function that adds what it finds to a ``Collector``.
"""

from collections import defaultdict
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from shlex import quote
from typing import Any

from ...errors import UserError, examples
from ..ids import Ids, bare_id
from ..parsing import Problems, as_label, as_name, as_number, as_span
from .source import CODE, Source
from .videos import Annotations, Row, Video


class NoVideos(UserError):
    """A file that is yet to be filled in."""


def spelling(tag: str) -> str:
    """Tags that agree in this are one tag, mistyped."""
    return ''.join(tag.casefold().split()).rstrip('.,')


@dataclass
class Draft:
    """A video as read so far. Its methods raise ValueError, with the cure, for what cannot be read."""

    class_names: dict[str, str]
    facts: dict[str, Any] = field(default_factory=dict)
    rows: list[Row] = field(default_factory=list)

    def describe(self, subset: Any = None, duration: Any = None, fps: Any = None, group: Any = None) -> None:
        """Record what is given. Files write 0 or -1 for a duration or a frame rate that they do not know."""
        for fact, given in (('subset', subset), ('duration', duration), ('fps', fps), ('group', group)):
            if given is None or given == '':
                continue
            named = fact in ('subset', 'group')
            value: Any = (as_label if named else as_number)(given, f'the {fact}')
            if named or value > 0:
                value = value.rstrip('.,') if fact == 'subset' else value
                known = self.facts.setdefault(fact, value)
                if str(known).casefold() != str(value).casefold():
                    raise ValueError(f"this video's {fact} is both {known!r} and {value!r}; keep one")

    def named(self, label: Any) -> str:
        label = as_label(label)
        if self.class_names and CODE.fullmatch(label) and label not in (*self.class_names, *self.class_names.values()):
            raise ValueError(f'the label map has no class {label!r}; it has {examples(self.class_names)}')
        return self.class_names.get(label, label)

    def add(self, label: Any, start: Any = None, end: Any = None) -> None:
        """Record a tag, a point or a segment."""
        if end is not None:
            self.rows.append((self.named(label), *as_span((start, end))))
        else:
            self.rows.append((self.named(label), None if start is None else as_number(start, 'the start'), None))


class Collector(Problems):
    """``earlier`` is what the files before this one say. ``file`` is the one being read, which may be in a folder.

    ``frame_rates`` are those of ``source.fps_file``, by video id.
    """

    def __init__(
        self, source: Source, earlier: Annotations | None = None, frame_rates: dict[str, float] | None = None
    ) -> None:
        super().__init__(Path(source))
        self.source, self.file, self.class_names = source, Path(source), source.class_names()
        self.earlier = earlier.videos if earlier else {}
        self.earlier_ids = Ids(self.earlier)
        self.frame_rates = frame_rates or {}
        self.frame_rate_ids = Ids(self.frame_rates)
        self.drafts: dict[str, Draft] = defaultdict(lambda: Draft(self.class_names))
        self.file_names: dict[str, str] = {}
        self.layers: dict[str, bool] = {}
        self.unread: list[str] = []

    def at(self, entry: str) -> AbstractContextManager[None]:  # type: ignore[override]
        return super().at(entry if self.file == self.path else f'{self.file.name}, {entry}')

    def video(self, given: Any, folders: bool = True) -> Draft:
        """The draft of a video, which is new if the id is. A tool's ``folders`` are another machine's, and dropped."""
        given = as_name(given, 'the video')
        name = bare_id(given if folders else as_name(PureWindowsPath(given).name, 'the video'))
        if name != given and self.file_names.setdefault(name, given).casefold() != given.casefold():
            raise ValueError(f'{self.file_names[name]!r} and {given!r} would share the id {name!r}; rename one')
        return self.drafts[name]

    def frame_rate(self, name: str, own: float | None = None) -> float:
        """For a file that counts the frames of this video."""
        if own and own > 0:
            return own
        if video_id := self.frame_rate_ids.find(name):
            return self.frame_rates[video_id]
        known = self.earlier_ids.find(name)
        if rate := self.source.fps or (known and self.earlier[known].fps):
            return rate
        raise UserError(
            f'{self.file} counts frames, and the frame rate of {name} is unknown. Give it with --fps, in an "fps" '
            'column, in a file before this one, or in a config as dict(path=..., fps_file=ANNOTATIONS).'
        )

    def wants(self, layer: str, plain: bool = False) -> bool:
        """Whether to read a tier, a control or an attribute. One that is not ``plain`` may hold other things."""
        self.layers[layer] = self.layers.get(layer, True) and plain
        return layer in (self.source.titles('labels') or [layer])

    def check_layers(self) -> None:
        chosen, doubtful = self.source.titles('labels'), [layer for layer, plain in self.layers.items() if not plain]
        if self.layers and (absent := [layer for layer in chosen if layer not in self.layers]):
            raise UserError(f'{self.path} has no labels under {absent[0]!r}, but under {examples(self.layers, 20)}.')
        if doubtful and len(self.layers) > 1 and not chosen:
            options = examples((quote(f'labels={layer}') for layer in self.layers), 20).replace(', ', ' ')
            raise UserError(f'{self.path} has several kinds of label. Name those that are actions: --columns {options}')

    def finish(self) -> Annotations:
        self.check_layers()
        videos, spelt = {}, dict[tuple[str, str], str]()
        spellings: dict[str, dict[str, str]] = defaultdict(dict)
        for name, draft in self.drafts.items():
            for fact in draft.facts.keys() & {'subset', 'group'}:
                draft.facts[fact] = spelt.setdefault((fact, draft.facts[fact].casefold()), draft.facts[fact])
            videos[name] = Video(name, **draft.facts).with_rows(draft.rows)
            for tag in videos[name].tags:
                spellings[spelling(tag)].setdefault(tag, name)
        for seen in spellings.values():
            if len(seen) > 1:
                tags = ' and '.join(f'{tag!r} (in {video})' for tag, video in seen.items())
                self.found.append(f'tags {tags}: they differ only in case, spacing or punctuation; spell them alike')
        self.raise_if_any()
        if not self.drafts:
            raise NoVideos(f'{self.path} lists no videos.')
        return Annotations(Path(self.path), videos, tuple(dict.fromkeys(self.unread)))
