"""Which actions each video holds and, where it is known, when: one reader for every layout."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...errors import UserError, examples, warn_of
from ..files import PathLike
from ..ids import match_ids
from .collector import Collector, NoVideos, spelling
from .columns import has_our_titles
from .layouts import layouts_of
from .source import Source, Sources, as_sources
from .videos import Annotations, Row, Video
from .writing import FACTS, write_sheet

# The layouts that may be in another unit than seconds.
COUNT_FRAMES = ('Label Studio', 'frame labels', 'HR-Pro')
UNITS_OF = {'ms': ('sheet', 'ELAN'), 'frames': ('sheet', *COUNT_FRAMES)}


def read_annotations(sources: Sources) -> Annotations:
    """Read a file or a folder in any layout. Each is a path, a ``Source``, or a dict of its arguments.

    Of several, a later one replaces what an earlier one says of a video.
    """
    annotations, files = None, as_sources(sources)
    for source in files:
        with suppress(NoVideos):  # Such as an empty sheet, whose videos were all tagged in the review.
            later = _read(source, annotations)
            annotations = _corrected(annotations, later) if annotations else later
    if not annotations:
        raise NoVideos(f'{" + ".join(str(source.path) for source in files)} lists no videos.')
    return annotations


def with_options(paths: Sequence[PathLike], fps: float | None = None, **options: Any) -> list[Source]:
    """Share out a command's options for reading, which are the arguments of ``Source``.

    After a file that has taken them, a sheet with our own titles is a correction, and is read as it stands.
    """
    sources, taken = [], False
    for path in paths:
        source = Source(Path(path), **options)
        if (fps is not None or any(options.values())) and Path(path).exists():
            layout, *_ = layouts_of(source).values()
            if correction := taken and layout.name == 'sheet' and has_our_titles(layout.titles, source):
                other_unit = source.time_unit not in (None, 'seconds')
                warn_of('Later sheets with the usual titles are read in seconds', [str(path)] * other_unit)
            if correction or (layout.name in ('ActivityNet', 'THUMOS14', 'W-TALC') and len(paths) > 1):
                source = Source(source.path, label_map=source.label_map)
            else:
                counts = layout.name in COUNT_FRAMES or source.counts_frames()
                source, taken = replace(source, fps=fps if counts else None), True
        sources.append(source)
    return sources


def _read(source: Source, earlier: Annotations | None = None) -> Annotations:
    collector = Collector(source, earlier, _read_frame_rates(source))
    for collector.file, layout in layouts_of(source).items():
        if source.time_unit not in (None, 'seconds') and layout.name not in UNITS_OF.get(source.time_unit or '', ()):
            raise UserError(f'{collector.file} has the layout of {layout.name}, with its own unit. Drop --time-unit.')
        layout.read(collector)
    return collector.finish()


def _read_frame_rates(source: Source) -> dict[str, float]:
    if source.fps_file is None:
        return {}
    frame_rates = {}
    with suppress(NoVideos):  # read_annotations would take this error to mean that source.path is empty.
        frame_rates = {name: video.fps for name, video in _read(Source(source.fps_file)).videos.items() if video.fps}
    if not frame_rates:
        raise UserError(f'{source.fps_file}, the fps_file of {source.path}, gives no frame rate for any video.')
    return frame_rates


def _corrected(earlier: Annotations, later: Annotations) -> Annotations:
    """A video keeps the facts that it is not given anew, such as its subset and duration. A new one trains."""
    videos, ids = dict(earlier.videos), match_ids(later.videos, earlier.videos)
    spelt = {subset.casefold(): subset for subset in earlier.subsets}
    for name, video in later.videos.items():
        old = videos.get(ids.get(name, name), Video(name, spelt.get('train') or spelt.get('training')))
        facts = {fact: getattr(video, fact) or getattr(old, fact) for fact in (*FACTS, 'frames')}
        facts['subset'] = spelt.get((facts['subset'] or '').casefold(), facts['subset'])
        videos[old.name] = replace(video, name=old.name, **facts)
    known = {spelling(tag): tag for tag in earlier.classes}
    if unlike := [
        f'{tag!r} for {known[spelling(tag)]!r}' for tag in later.classes if known.get(spelling(tag), tag) != tag
    ]:
        raise UserError(f'{later.path} has the tags {examples(unlike)}. Spell them as {earlier.path} does.')
    return Annotations(Path(f'{earlier.path} + {later.path}'), videos, earlier.unread + later.unread)
