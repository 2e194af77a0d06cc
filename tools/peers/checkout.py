"""Importing from a checkout, without its module names outliving the import: the peers' names clash."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from pseudoformer_mm.errors import UserError


def file_in(checkout: Path, name: str) -> Path:
    if not (checkout / name).is_file():
        raise UserError(f"{checkout} has no {name}. Give the top folder of the peer's repository.")
    return checkout / name


@contextmanager
def importing(*folders: Path) -> Iterator[None]:
    """Inside, imports look in ``folders`` first. What they find there is forgotten afterwards."""
    before = set(sys.modules)
    try:
        with patch.object(sys, 'path', [*map(str, folders), *sys.path]):
            yield
    finally:
        local = {path.name.split('.')[0] for folder in folders for path in folder.iterdir()}
        for name in set(sys.modules) - before:
            if name.split('.')[0] in local:
                del sys.modules[name]
