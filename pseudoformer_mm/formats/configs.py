"""Settings as the text of a config."""

import os
import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .files import PathLike, keep_copy, write_bytes

LINE = 110


def as_text(code: str) -> str:
    """mmengine fills in ``{{ ... }}`` before it parses a config, even within a class name or a path."""
    return code.replace('{{', r'{\x7b')


@dataclass(frozen=True)
class Here:
    """A path from the config's own folder, so that a copy of a project reads its own files."""

    path: str

    def __repr__(self) -> str:
        return f'here({self.path!r})'


def portable(path: PathLike, config: PathLike) -> Here | str:
    """Relative if the file lies in the config's folder, or both lie under the working directory."""
    whole, folder = (Path(os.path.abspath(Path(each).expanduser())) for each in (path, Path(config).parent))  # noqa: PTH100
    nearby = all(each.is_relative_to(Path.cwd()) for each in (whole, folder))
    return (
        Here(Path(os.path.relpath(whole, folder)).as_posix()) if nearby or whole.is_relative_to(folder) else str(whole)
    )


def literal(value: Any, indent: int = 0) -> str:
    """Python for plain data, on one line if it fits."""
    if isinstance(value, dict):
        opening, closing = 'dict(', ')'
        items = [f'{key}={literal(item, indent + 4 + len(key))}' for key, item in value.items()]
    elif isinstance(value, list | tuple):
        opening, closing, items = '[', ']', [literal(item, indent + 4) for item in value]
    else:
        return repr(value)
    line = opening + ', '.join(items) + closing
    if indent + len(line) <= LINE:
        return line
    rows = ['']
    for item in items:
        if rows[-1] and (isinstance(value, dict) or indent + len(rows[-1] + item) > LINE):
            rows.append('')
        rows[-1] += item + ', '
    return opening + '\n' + textwrap.indent('\n'.join(row.rstrip() for row in rows), '    ') + '\n' + closing


def write_config(path: PathLike, comment: str, base: str, settings: dict[str, Any]) -> Path | None:
    """``base`` is the name of a shipped config, which the file finds wherever the package is installed.

    A different file at ``path`` may hold the user's edits, so it is first copied. Returns the copy.
    """
    lines = [f'# {comment}', f"_base_ = __import__('pseudoformer_mm').config_file({base!r})"]
    lines += ["here = __import__('pseudoformer_mm').here", '']
    lines += [f'{key} = {literal(value, len(key))}' for key, value in settings.items()]
    copy = keep_copy(Path(path), content := (as_text('\n'.join(lines)) + '\n').encode())
    write_bytes(path, content)
    return copy
