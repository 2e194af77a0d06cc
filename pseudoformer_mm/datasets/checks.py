"""The faults of a project's data, found before any training."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from warnings import warn

from .. import video
from ..errors import DataWarning, UserError, counted, examples, format_missing
from ..formats.annotations import Annotations, NoVideos, as_sources
from ..formats.annotations.corrections import own_files
from ..formats.annotations.doubts import UNITS, describe_tag_conflicts, late_times, lonely_classes
from ..formats.features import SUFFIXES
from ..formats.ids import about_zeros, by_number, match_ids
from .data import Data
from .sharing import annotations_at, shared
from .supervision import listed_kinds


@dataclass
class Findings:
    """Errors stop a run, warnings do not, and notes are plain facts."""

    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @contextmanager
    def collecting(self) -> Iterator[None]:
        try:
            yield
        except UserError as error:
            self.errors.append(str(error))

    def announce(self, quiet: bool = False) -> None:
        """Show the notes and the warnings, and raise the errors: each once, though two stages found it."""
        for note in dict.fromkeys(() if quiet else self.notes):
            print(note, flush=True)
        for warning in dict.fromkeys(() if quiet else self.warnings):
            warn(warning, DataWarning, stacklevel=1)
        if self.errors:
            raise UserError('\n'.join(dict.fromkeys(self.errors)))


def check(data: Data, found: Findings, *checks: Callable[[Data, Findings], None]) -> Findings:
    """Add what the ``checks`` find, and then what is wrong with the videos or the features."""
    with found.collecting():
        for each in (*checks, check_videos if data.videos else check_features):
            each(data, found)
    return found


def check_annotations(data: Data, found: Findings) -> None:
    train, classes, path = data.drop_missing(data.train), set(data.class_names), data.listed.path
    splits = dict(training=data.train, validation=data.val, test=data.test)
    for first, second in (('training', 'test'), ('training', 'validation'), ('validation', 'test')):
        if both := sorted(splits[first].videos.keys() & splits[second].videos.keys()):
            found.errors.append(
                f'{path} has {counted(len(both), "video")} in both the {first} and the {second} split: '
                f'{examples(both)}. Give data.train_subset, data.val_subset and data.test_subset different videos.'
            )
    if not data.train.classes:
        found.errors.append(f'No training video in {path} has a tag, so there is nothing to learn. Tag some.')
    if len(classes) < len(data.class_names):
        found.errors.append('data.classes names a class twice. Name each once.')
    if untaught := sorted((classes | set(data.used.classes)) - set(train.classes)):
        found.warnings.append(f'No training video has the tags {examples(untaught)}, so they cannot be learned.')
    if everywhere := [name for name in train.classes if all(name in v.tags for v in train.videos.values())]:
        found.warnings.append(
            f'Every training video has the tags {examples(everywhere)}, so the tags cannot tell them from '
            'background. Add videos without them.'
        )
    found.warnings += [*lonely_classes(train), *describe_tag_conflicts(train), *data.used.flaws()]
    found.errors += late_times(timed(data))
    if unused := [each for name, each in data.listed.videos.items() if name not in data.used.videos]:
        subsets = examples(sorted({repr(each.subset) for each in unused}))
        found.notes.append(f'Videos in neither split ({len(unused)}) are left out. Their subsets: {subsets}.')
    if data.listed.unread:
        found.notes.append(f'These columns of {path} are not read: {examples(data.listed.unread, 10)}.')
    sizes = []
    for name, split in splits.items():
        if name != 'validation' or data.val_subset:
            available = data.drop_missing(split)
            sizes.append(counted(len(available.videos), f'{name} video') + format_missing(available.missing_videos))
    found.notes.append(', '.join([*sizes, counted(len(classes), 'class')]) + '.')
    if data.supervision != 'tags':
        found.notes.append(f'Training learns from {listed_kinds(data.kinds)}.')
    note_corrections(data, found)


def note_corrections(data: Data, found: Findings) -> None:
    """No config names these files, so a run says that it reads them."""
    for path in (each.path for each in as_sources(data.annotations) if each not in own_files(data.annotations)):
        with suppress(NoVideos):
            edits = annotations_at(path).videos
            found.notes.append(f'{path} holds your review of {counted(len(edits), "video")}, and is read too.')
            taught = [data.train.videos[name] for name in match_ids(edits, data.train.videos).values()]
            if unused := [each.name for each in taught if each.kind(data.supervision) != each.kind('times')]:
                found.warnings.append(
                    f'This config learns from {data.supervision}, so the times in {path} are left unused '
                    f"({len(unused)}): {examples(unused)}. To learn from them, set data.supervision='times', or run "
                    '`init` again without --tags-only.'
                )


def timed(data: Data) -> Annotations:
    """The videos whose times play a part."""
    hidden = data.train.videos if data.supervision == 'tags' else {}
    return replace(data.used, videos={k: v for k, v in data.used.videos.items() if v.last_time and k not in hidden})


def check_features(data: Data, found: Findings) -> None:
    found.errors += data.survey.errors
    found.warnings += data.survey.warnings
    if overrun := data.survey.overrun:
        needed = timed(data).videos.keys()
        usual = len(overrun.keys() & needed) > max(len(needed) / 2, 1)
        (found.errors if usual else found.warnings).append(
            f'Videos whose segments outlast their features ({len(overrun)}): {examples(overrun.values(), 3)}. '
            f"Check the features' rate, and the times in {data.listed.path}. {UNITS}"
        )
    check_twins(data, found)
    if skipped := data.skipped:
        found.warnings.append(f'Videos excluded or without features are skipped ({len(skipped)}): {examples(skipped)}.')
    found.errors += [f'{data.feature_set.path} has features for none of the {k} videos.' for k in emptied(data, set())]
    if data.survey.lengths:
        listed = set(map(data.feature_set.find, data.listed.videos))
        note_unlisted(data, found, 'Feature files', set(data.feature_set.names()) - listed)


def check_twins(data: Data, found: Findings) -> None:
    """A test video that is also a training video, under another name, flatters the scores."""
    keys = {name: (digest, data.survey.lengths[name]) for name, digest in data.survey.digests.items()}
    trained = {keys[name]: name for name in data.train.videos if name in keys}
    scored = (name for name in (*data.val.videos, *data.test.videos) if keys.get(name) in trained)
    if twins := [f'{name} = {trained[keys[name]]}' for name in scored if trained[keys[name]] != name]:
        found.warnings.append(
            f'Test videos that are identical to training videos flatter the scores ({len(twins)}): {examples(twins)}. '
            'Keep each in one subset.'
        )


def check_videos(data: Data, found: Findings) -> None:
    """Their features are yet to be brought up to date."""
    listed, numbered = match_ids(data.listed.videos, data.all_files).values(), by_number(data.all_files)
    note_unlisted(data, found, f'Videos in {data.videos}', data.all_files.keys() - listed)
    if missing := sorted(data.used.videos.keys() - data.files.keys() - data.excluded):
        details = f' ({len(missing)}): {examples(name + about_zeros(name, numbered) for name in missing)}.'
        add_losses(data, found, f'Videos of {data.listed.path} are not in {data.videos}', details, set(missing))
    stems = set(map(video.name_of, data.files.values()))
    stored = (file for file in sorted(data.folder.glob('*')) if file.suffix in {*SUFFIXES} - {'.npz'})
    if foreign := [file.name for file in stored if file.stem in stems]:
        found.errors.append(
            f'{data.folder} holds features made elsewhere: {examples(foreign)}. To train on them, take out '
            'data.videos. To extract, give data.features.path another folder.'
        )
    if not found.errors and data.feature_set.width not in (None, data.width):
        found.errors.append(
            f'The extractor gives features {data.width} wide, but the config says {data.feature_set.width}. '
            "Take out data.features.width and the model's in_channels."
        )


def check_headers(data: Data, found: Findings) -> None:
    """Training leaves the videos that cannot even be opened for extraction to name, with all other broken ones."""
    reasons, lengths = {}, {}
    for name, file in data.files.items() if data.videos else ():
        try:
            lengths[name] = shared(video.probe_duration, file, data.fps)
        except video.BrokenVideo as error:
            reasons[name] = str(error)
    add_broken(data, found, reasons)
    found.errors += late_times(timed(data), lengths)


def add_broken(data: Data, found: Findings, reasons: dict[str, str]) -> None:
    if reasons:
        details = f' ({len(reasons)}):' + ''.join(f'\n{reason}' for reason in reasons.values())
        add_losses(data, found, 'Videos are broken', details, set(reasons))


def add_losses(data: Data, found: Findings, problem: str, details: str, lost: set[str]) -> None:
    if not data.skip_missing:
        cure = "To do without, take them off the list, or set a config's data.skip_missing=True."
        found.errors.append(f'{problem}{details}\n{cure}')
    elif emptied(data, lost):
        found.errors.append(f'{problem}{details}\nA split has no video left.')
    else:
        found.warnings.append(f'{problem}, and are skipped{details}')


def emptied(data: Data, lost: set[str]) -> list[str]:
    """The splits in use that have no video but skipped and lost ones."""
    splits = dict(training=data.train, validation=data.val, test=data.test)
    in_use = {name: split.videos.keys() & data.used.videos.keys() for name, split in splits.items()}
    return [name for name, videos in in_use.items() if videos and videos <= {*lost, *data.skipped}]


def note_unlisted(data: Data, found: Findings, what: str, names: set[str]) -> None:
    if names:
        details = f'({len(names)}): {examples(sorted(names), 3)}'
        found.notes.append(f'{what} that {data.listed.path} does not list are left out {details}.')
