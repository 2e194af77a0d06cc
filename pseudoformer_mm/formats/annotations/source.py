"""An annotation file, with what its user says of how to read it."""

import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

from ...errors import UserError
from ..files import PathLike, read_text
from ..parsing import as_label

ROLES = ('video', 'labels', 'start', 'end', 'subset', 'duration', 'fps', 'group')
UNITS = ('seconds', 'ms', 'frames')
CODE = re.compile(r'[a-z]?\d+')  # Of a numbered class.
type Sources = PathLike | Mapping[str, Any] | Sequence[PathLike | Mapping[str, Any]]


@dataclass(frozen=True)
class Source:
    """In a config, it is a path, or a dict of these.

    Attributes:
        columns: for a role, the title of its column, or ``''`` for none. ``labels`` may have a list of titles, which
            in a tool's file are its tiers, controls or attributes.
        time_unit: of the times in a sheet.
        fps: the rate at which the file counts frames, unless it says so itself.
        label_map: a file that names numbered classes.
        fps_file: annotations that give each video's own frame rate, which takes precedence over ``fps``. Only the
            frame rates are taken from it.
    """

    path: PathLike
    columns: Mapping[str, str | Sequence[str]] = field(default_factory=dict)
    time_unit: str | None = None
    fps: float | None = None
    label_map: PathLike | None = None
    fps_file: PathLike | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.columns, Mapping) or self.columns.keys() - {*ROLES}:
            raise UserError(f'The columns of {self.path} are {self.columns}, but the roles are {", ".join(ROLES)}.')
        if twice := [role for role in self.columns if role != 'labels' and len(self.titles(role)) > 1]:
            raise UserError(f'Only the labels may have several columns. Name one for the {twice[0]} of {self.path}.')
        if self.time_unit not in (None, *UNITS):
            raise UserError(f'The time unit of {self.path} is {self.time_unit!r}. Use one of {", ".join(UNITS)}.')
        if self.fps is not None and not (isinstance(self.fps, int | float) and 0 < self.fps < math.inf):
            raise UserError(f'The frame rate of {self.path} must be a positive number, not {self.fps!r}.')

    def __fspath__(self) -> str:
        return os.fspath(self.path)

    def titles(self, role: str) -> list[str]:
        """Those that the user gave for a role."""
        given = self.columns.get(role, ())
        return [str(title) for title in (given if isinstance(given, list | tuple) else [given]) if title != '']

    def all_titles(self) -> list[str]:
        return [title for role in self.columns for title in self.titles(role)]

    def counts_frames(self) -> bool:
        return 'frames' in (self.time_unit, *map(unit_of, self.titles('start')))

    def setting(self, written: Any = os.fspath) -> Any:
        """As plain data for a config, with each path as ``written``."""
        given = {key: value for key, value in asdict(self).items() if value}
        given |= {key: written(given[key]) for key in given.keys() & {'path', 'label_map', 'fps_file'}}
        return given if len(given) > 1 else given['path']

    def class_names(self) -> dict[str, str]:
        """The label map. Its lines are names, for the classes from 0 on, or each is a code and then a name."""
        if not self.label_map:
            return {}
        lines = [line.strip() for line in read_text(self.label_map).rstrip().splitlines()]
        if not (lines and all(lines)):
            raise UserError(f'The label map {self.label_map} has an empty line. Give one class on each line.')
        coded = [match for line in lines if (match := re.fullmatch(rf'({CODE.pattern})[\s,]+(.+)', line))]
        pairs = [match.groups() for match in coded] if len(coded) == len(lines) else enumerate(lines)
        return {str(code): as_label(name) for code, name in pairs}


def unit_of(title: str) -> str | None:
    """The unit of time that a title states."""
    words = {*re.findall('[a-z]+', re.sub('(?<=[a-z])(?=[A-Z])', ' ', title).casefold())}
    if words & {'s', 'ss', 'sec', 'secs', 'second', 'seconds'}:
        return 'seconds'
    if words & {'min', 'mins', 'minutes'}:
        return 'minutes'
    return 'ms' if words & {'ms', 'msec', 'milliseconds'} else 'frames' if words & {'frame', 'frames'} else None


def as_sources(given: Sources) -> list[Source]:
    sources = []
    for each in [given] if isinstance(given, str | os.PathLike | Mapping) else given:
        keys = [key.name for key in fields(Source)]
        if isinstance(each, Mapping) and not {'path'} <= each.keys() <= {*keys}:
            raise UserError(f'The annotations {dict(each)} need a path, and may have {", ".join(keys[1:])}.')
        each = Source(**each) if isinstance(each, Mapping) else each
        sources.append(each if isinstance(each, Source) else Source(Path(each)))
    return sources
