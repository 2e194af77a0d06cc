"""Lets all parts of a run share what any of them has read, so that they agree even if a file is edited meanwhile."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from ..formats.annotations import Annotations, Sources, as_sources, read_annotations

_store: ContextVar[dict[Any, Any]] = ContextVar('store')


@contextmanager
def sharing(store: dict[Any, Any]) -> Iterator[None]:
    token = _store.set(store)
    try:
        yield
    finally:
        _store.reset(token)


def shared[T](read: Callable[..., T], *args: Any, **options: Any) -> T:
    """``read(*args, **options)``, which within ``sharing`` is called only once."""
    store, key = _store.get({}), (read, repr((args, options)))
    if key not in store:
        store[key] = read(*args, **options)
    return store[key]


def annotations_at(path: Sources) -> Annotations:
    store, key = _store.get({}), repr([each.setting(lambda file: Path(file).resolve()) for each in as_sources(path)])
    return store.get(key) or store.setdefault(key, read_annotations(path))
