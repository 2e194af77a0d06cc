"""One pass over a data set's features, which finds every fault before training starts."""

import zlib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from ..errors import UserError, counted, examples
from ..formats.annotations import Video
from ..formats.features import Features, FeatureSet, extractor_identity
from ..formats.features.preparation import GridError
from ..formats.features.values import WidthError
from ..formats.ids import about_zeros, by_number

# A length agrees with a duration if it is within this share of it, plus the few snippets that extractors drop.
SLACK, SLACK_SNIPPETS = 0.05, 3
CLEARLY = 0.1  # The share by which the typical video must be off for the time grid to be blamed.
VALUES_AT_ONCE = 2**22

FAULTS = {
    'missing': 'No features for {videos}: {examples}. Add them to {path}, or take these videos off the list.',
    'shared': 'The features of another id would be used for {videos}: {examples}. Give each video one id and one file.',
    'unreadable': 'Unreadable features for {videos}. {first}{others}',
    'width': (
        'Features of the wrong width for {videos}. {first}{others} '
        "Extract all alike, or correct `width` or the models' `in_channels`."
    ),
    'grid': 'No time grid for {videos}. {first}{others}',
    'non-finite': 'Infinite features, or a channel of NaN alone, for {videos}: {examples}. Extract these again.',
    'step': 'The frame numbers go up in other steps than in the rest for {videos}: {examples}. Give --fps.',
    'extractor': 'Features from another extractor than the rest for {videos}: {examples}. Extract all alike.',
}


@dataclass(frozen=True)
class Survey:
    """``lengths`` gives the snippets of each readable video, and ``digests`` a checksum of its values and grid.

    ``width`` is 0 if there is no such video and it is not set. ``extractor`` made the features, if this package did.
    ``overrun`` describes each video of no given duration whose segments end clearly after its features.
    ``examples`` are the readable videos' features without their rows.
    """

    lengths: dict[str, int]
    width: int
    errors: list[str]
    warnings: list[str]
    digests: dict[str, int] = field(default_factory=dict)
    extractor: dict[str, Any] | None = None
    overrun: dict[str, str] = field(default_factory=dict)
    examples: dict[str, Features] = field(default_factory=dict)


def survey(feature_set: FeatureSet, videos: Iterable[Video]) -> Survey:
    """Read every video's features once, holding one video at a time."""
    try:
        stored_names = by_number(feature_set.names())
    except UserError as error:
        return Survey({}, feature_set.width or 0, [str(error)], [])
    faults: dict[str, dict[str, str]] = defaultdict(dict)
    lengths, width, timings = {}, feature_set.width or 0, []
    owners: dict[str, str] = {}
    digests, overrun, extractor = {}, {}, None
    makers: dict[str, list[str]] = defaultdict(list)
    notes: dict[str, list[str]] = defaultdict(list)
    steps: dict[int, list[str]] = defaultdict(list)
    seen = {}
    for video in videos:
        name = video.name
        if (stored := feature_set.find(name)) is None:
            faults['missing'][name] = name + about_zeros(name, stored_names)
            continue
        if owners.setdefault(stored, name) != name:
            faults['shared'][name] = f'{name} (as {owners[stored]})'
        try:
            features = feature_set.load(name, video.fps, video.duration)
        except UserError as error:
            faults[{WidthError: 'width', GridError: 'grid'}.get(type(error), 'unreadable')][name] = str(error)
            continue
        lengths[name], width = features.values.shape
        digests[name] = zlib.crc32(np.ascontiguousarray(features.values).data, zlib.crc32(repr(features.grid).encode()))
        extractor, seen[name] = features.extractor, replace(features, values=np.empty((0, width)))
        for rule, detail in features.notes.items():
            notes[rule].append(f'{name} ({detail})')
        makers[repr(extractor and extractor_identity(extractor))].append(name)
        if features.clock and features.clock.kind == 'frames':  # Their rows are taken to come at one rate.
            steps[round(features.clock.step)].append(name)
        if (row := _first_bad_row(features.values)) is not None:
            faults['non-finite'][name] = f'{name} (row {row})'
        if video.duration:
            timings.append(_Timing.of(video, features, feature_set.fps or video.fps))
        elif (end := video.last_time) > 0:
            timing = _Timing.of(replace(video, duration=end), features, None)
            if timing.is_off and timing.ratio < 1:
                overrun[name] = f'{name} ({end:g} s of {timing.covered:.1f} s)'
    for kind, groups in (('extractor', makers.values()), ('step', steps.values())):
        for names in sorted(groups, key=len)[:-1]:
            faults[kind].update(zip(names, names, strict=True))

    errors = [_describe(FAULTS[kind], faults[kind], feature_set) for kind in FAULTS if kind in faults]
    warnings = [f'{rule} ({len(cases)}): {examples(cases, 3)}.' for rule, cases in notes.items()]
    if off := [timing for timing in timings if timing.is_off]:
        grid_is_wrong = 2 * len(off) > len(timings) and abs(np.median([t.ratio for t in off]) - 1) > CLEARLY
        (errors if grid_is_wrong else warnings).append(_describe_lengths(off, len(timings), width))
    return Survey(lengths, width, errors, warnings, digests, extractor, overrun, seen)


def as_trained(videos: Iterable[Features]) -> dict[str, Any]:
    """The settings of a ``Preparation`` that make other videos' features like these."""
    videos = list(videos)
    rates, poses = [each.grid.rate for each in videos if each.grid], [each.pose for each in videos if each.pose]
    shared = {key: value for key, value in (poses or [{}])[0].items() if all(pose[key] == value for pose in poses)}
    return shared | (dict(resample=[float(min(rates)), float(max(rates))]) if rates else {})


@dataclass(frozen=True)
class _Timing:
    """A video's ``duration`` against the seconds that its features have ``covered``, at ``rate`` snippets a second."""

    name: str
    duration: float
    covered: float
    length: int
    rate: float
    fps: float | None

    @classmethod
    def of(cls, video: Video, features: Features, fps: float | None) -> Self:
        assert features.grid and video.duration
        length = len(features.values)
        return cls(video.name, video.duration, features.grid.duration(length), length, features.grid.rate, fps)

    @property
    def ratio(self) -> float:
        return self.covered / self.duration

    @property
    def is_off(self) -> bool:
        return abs(self.covered - self.duration) > SLACK * self.duration + SLACK_SNIPPETS / self.rate


def _first_bad_row(values: np.ndarray) -> int | None:
    step = max(VALUES_AT_ONCE // values.shape[1], 1)
    for start in range(0, len(values), step):
        with np.errstate(over='ignore'):  # The model works in float32, where a huge float64 is infinite.
            finite = np.isfinite(values[start : start + step].astype(np.float32, copy=False)).all(axis=1)
        if not finite.all():
            return start + int(finite.argmin())
    return None


def _describe(template: str, found: dict[str, str], feature_set: FeatureSet) -> str:
    first, *others = found
    return template.format(
        videos=counted(len(found), 'video'),
        examples=examples(found.values()),
        first=found[first],
        others=f' Also: {examples(others)}.' if others else '',
        path=feature_set.path,
    )


def _describe_lengths(off: list[_Timing], total: int, width: int) -> str:
    cases = examples((f'{t.name} ({t.length} snippets cover {t.covered:.1f} s of {t.duration:.1f} s)' for t in off), 3)
    likely = f'snippets_per_second={np.median([t.length / t.duration for t in off]):.3g}'
    if strides := [t.fps * t.duration / t.length for t in off if t.fps]:
        likely += f', or stride={np.median(strides):.3g}'
    cure = f'Their lengths suggest {likely}. Correct the time grid or the durations.'
    if len(off) == total > 1 and len({t.length for t in off}) == 1:
        cure += (
            f' All have shape ({off[0].length}, {width}): if that is (channels, snippets), set width={off[0].length};'
            ' if they were resized to one length, give `init` --resized in place of the rate, or set resized=True.'
        )
    return f'Feature length disagrees with the duration for {len(off)} of {total} videos: {cases}. {cure}'
