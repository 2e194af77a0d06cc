"""Read the tags and the features or videos, and write a short config that inherits the default recipe."""

import argparse
import shlex
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import UserError, examples, warn_of
from .options import UNTIMED, add_animals, add_reading, annotation_sources, import_torch_and_mm

if TYPE_CHECKING:
    from ..datasets.data import Data

RECIPE = 'pseudoformer/default_recipe.py'
GRID = ('snippets_per_second', 'stride', 'window', 'fps')
OF_FEATURES = ('resized', 'animals', 'body_parts')


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '--labels',
        required=True,
        nargs='+',
        metavar='FILE',
        help='a sheet, or any annotations; a later file corrects an earlier one',
    )
    parser.add_argument('--tags-only', action='store_true', help="leave the training rows' times unused")
    parser.add_argument('--exclusive', action='store_true', help='at most one action goes on at a time')
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument(
        '--features', nargs='+', metavar='DIR', help='snippet features or tracks; several streams are joined'
    )
    source.add_argument('--videos', metavar='DIR', help='videos, whose features training will extract')
    parser.add_argument('--out', required=True, metavar='CONFIG.py', help='the config to write')
    parser.add_argument('--snippets-per-second', type=float, metavar='R', help="the features' rate")
    parser.add_argument('--stride', type=float, help='instead of a rate: frames from one snippet to the next')
    parser.add_argument('--window', type=float, help='with --stride: frames in a snippet (default: the stride)')
    parser.add_argument(
        '--fps', type=float, help=f"the frame rate of {UNTIMED}, tracks or --stride (default: each video's own)"
    )
    parser.add_argument(
        '--resized', action='store_const', const=True, help="instead of a rate: each video's rows span its duration"
    )
    add_animals(parser, 'the only one')
    parser.add_argument('--body-parts', nargs='+', metavar='NAME', help='of tracks, the head first (default: all)')
    parser.add_argument('--backbone', metavar='NAME', help='with --videos: as for `extract`')
    parser.add_argument('--weights', help='with --videos: as for `extract`')
    parser.add_argument('--train-subset', metavar='NAME', help='by default, the subset called train; all, if none')
    parser.add_argument('--test-subset', metavar='NAME', help='by default, the subset called test or validation')
    add_reading(parser, fps=False)


def run(args: argparse.Namespace) -> None:
    from ..datasets.checks import Findings, check, check_annotations, check_headers
    from ..datasets.data import Data
    from ..datasets.sharing import sharing
    from ..datasets.splits import choose_subsets
    from ..formats.annotations.corrections import with_corrections
    from ..formats.configs import portable, write_config
    from ..pipeline.sizing import Sizes

    out = Path(args.out)
    if out.suffix != '.py':
        raise UserError(f'A config is a Python file, so --out must end in .py, not {out.name}.')
    if misplaced := given(args, ('stride', 'window', *OF_FEATURES) if args.videos else ('backbone', 'weights')):
        option = next(iter(misplaced)).replace('_', '-').replace('animals', 'animal')
        raise UserError(f'--{option} has no meaning with --{"videos" if args.videos else "features"}.')
    args.labels = annotation_sources(args, args.labels)
    labels = with_corrections(args.labels)  # The config need not name them: training finds them too.
    with sharing({}):
        train, test = choose_subsets(Data(labels, {}).listed, args.train_subset, args.test_subset)
        chosen: dict[str, Any] = dict(
            train_subset=train, test_subset=test, supervision='tags' if args.tags_only else 'times'
        )
        data = Data(**sources(args, str) | chosen | dict[str, Any](annotations=labels))
        check(data, Findings(), check_annotations, check_headers).announce()
        measured, lengths = ({}, video_lengths(data)) if args.videos else settle_features(data)
    settings = dict[str, Any](
        sources(args, lambda path: portable(path, out)), **{key: name for key, name in chosen.items() if name}
    )
    settings['features'] |= measured
    if any(source.fps for source in args.labels):
        share_fps(args, data, settings['features'])
    counts = Counter(tag for video in data.train.videos.values() for tag in video.tags)
    rarest_first = (f'{tag} ({count})' for tag, count in reversed(counts.most_common()))
    print(f'Classes, with their training videos: {examples(rarest_first, 30)}.')
    sizes = Sizes(lengths, len(data.class_names))
    exclusive = dict(exclusive=True) if args.exclusive else {}
    comment = (
        f'From `pseudoformer init`, for {len(lengths)} training videos of {min(lengths)} to {max(lengths)} snippets.'
    )
    if previous := write_config(out, comment, RECIPE, dict(data=settings, **exclusive, **sizes.settings())):
        print(f'The earlier {out} is kept as {previous}.')
    print(f'Wrote {out}. Next: pseudoformer train {shlex.quote(str(out))}')


def given(args: argparse.Namespace, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: getattr(args, name) for name in names if getattr(args, name) is not None}


def sources(args: argparse.Namespace, written: Callable[[Any], Any]) -> dict[str, Any]:
    """The settings of ``data`` that say where things are, with each path as ``written``."""

    def listed(paths: list[str]) -> Any:
        return list(map(written, paths)) if len(paths) > 1 else written(paths[0])

    labels = [source.setting(written) for source in args.labels]
    annotations = labels if labels[1:] or isinstance(labels[0], dict) else labels[0]
    if args.features:
        features = dict(path=listed(args.features), **given(args, GRID + OF_FEATURES))
        return dict(annotations=annotations, features=features)
    import_torch_and_mm()
    from ..video import extractor_of
    from ..video.configs import lasting_name

    folder = Path(args.out).with_name(f'{Path(args.out).stem}_features')
    backbone = lasting_name(args.backbone, args.weights, None if args.backbone else extractor_of(folder))
    extractor = dict(backbone=written(backbone) if isinstance(backbone, Path) else backbone)
    if args.weights:
        extractor['weights'] = written(args.weights) if Path(args.weights).exists() else args.weights
    return dict(
        annotations=annotations,
        videos=written(args.videos),
        **given(args, ('fps',)),
        extractor=extractor | given(args, GRID[:1]),
        features=dict(path=written(folder)),
    )


def settle_features(data: Data) -> tuple[dict[str, Any], list[int]]:
    """The settings that the training features show, and their lengths in snippets under those settings."""
    from statistics import median_low

    from ..formats.features.preparation import MIXED

    seen = {video.name: data.survey.examples[video.name] for video in data.present(data.train)}
    rates = {name: features.grid.rate for name, features in seen.items() if features.grid}
    settings, usual = dict[str, Any](width=data.width), median_low(rates.values())
    if max(rates.values()) > MIXED * min(rates.values()) and not data.feature_set.resized:
        print(f'The features come at several rates. All are resampled to {usual:g} snippets a second.')
        settings['resample'] = usual
    if pose := next(iter(seen.values())).pose:
        print(f'Tracks at {pose["fps"]:g} frames a second become {data.width} features, {usual:g} times a second.')
        print(f'Body parts: {examples(pose["body_parts"], 50)}.')
        settings['body_parts'] = pose['body_parts']
    elif data.feature_set.animals or data.feature_set.body_parts:
        raise UserError(f'--animal and --body-parts are for tracks, but {data.feature_set.path} holds other features.')
    lengths = (data.survey.lengths[name] * settings.get('resample', rate) / rate for name, rate in rates.items())
    return settings, [max(round(length), 1) for length in lengths]


def share_fps(args: argparse.Namespace, data: Data, features: dict[str, Any]) -> None:
    """The annotations have taken ``--fps``. It stays in the ``features`` settings only if they need it too."""
    from ..formats.annotations.layouts import layouts_of

    seen = [] if args.videos else data.survey.examples.values()
    if seen and all(not each.pose and each.grid and each.grid.rate == args.snippets_per_second for each in seen):
        del features['fps']  # Or `predict` would take rows that are numbered one by one for frames at this rate.
    elif any(video.last_time for video in data.listed.videos.values()):
        warn_of(
            "--fps is taken for the frameRate of Label Studio's labeling interface too, which is 24 unless it is set. "
            'If the two differ, first convert these with `convert --to sheet --fps FRAMERATE`',
            [str(path) for s in args.labels for path, layout in layouts_of(s).items() if layout.name == 'Label Studio'],
        )


def video_lengths(data: Data) -> list[int]:
    """In snippets, from the videos' headers, with nothing extracted."""
    from .. import video
    from ..datasets.sharing import shared

    seconds = (shared(video.probe_duration, data.files[name], data.fps) for name in data.train.videos)
    return [max(round(each * data.maker.grid.rate), 1) for each in seconds]
