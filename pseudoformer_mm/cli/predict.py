"""Find the actions in videos or feature files."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import UserError, counted
from ..formats.files import TIMELINE_SUFFIXES
from .follow import check_following, print_events
from .options import add_animals, add_model, import_modules, import_torch_and_mm
from .video_outputs import check_videos, draws, write_videos

if TYPE_CHECKING:
    from ..apis import Localizer
    from ..apis.analysis import Analysis

FORMATS = ('.json', *TIMELINE_SUFFIXES, '.mp4')
OUTPUTS = ('out', 'summary', 'curves', 'clips')
RULES = ('min_score', 'min_duration', 'merge_gap', 'exclusive')


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument('inputs', nargs='+', metavar='INPUT', help='videos, feature files, or folders of them')
    parser.add_argument(
        '--follow',
        action='store_true',
        help='print each event once it is final. INPUT is a camera, a stream address, or - for standard input',
    )
    parser.add_argument('--delay', type=float, metavar='SECONDS', help="with --follow: the wait after an event's end")
    parser.add_argument(
        '--out',
        type=Path,
        metavar='FILE',
        help='.json for the full ranking; .csv, .vtt or .html for a short list; .mp4 for the video with its labels. '
        'Several videos and NAME.vtt or NAME.mp4 give a file for each, in the folder NAME',
    )
    parser.add_argument('--summary', type=Path, metavar='FILE.csv', help="each class's count and seconds, by video")
    parser.add_argument('--bin', type=float, metavar='SECONDS', help='split the summary into bins of this length')
    parser.add_argument(
        '--curves', type=Path, metavar='DIR', help="for each video, a CSV of the classes' scores in time"
    )
    parser.add_argument('--clips', type=Path, metavar='DIR', help='each event of the short list, as a video')
    parser.add_argument('--min-score', type=float, metavar='S', help="one threshold, in place of each class's own")
    parser.add_argument(
        '--min-duration', type=float, metavar='SECONDS', help="drop shorter events, in place of each class's own limit"
    )
    parser.add_argument('--merge-gap', type=float, metavar='SECONDS', help="join a class's events that are this near")
    parser.add_argument(
        '--exclusive', action=argparse.BooleanOptionalAction, help='no two events overlap (default: as in training)'
    )
    parser.add_argument('--join', action='store_true', help="the inputs are streams of features, in training's order")
    add_animals(parser, 'as in training')
    parser.add_argument(
        '--duration',
        metavar='SECONDS|FILE',
        help="the videos' duration, or annotations with each. Resized features need it",
    )
    parser.add_argument('--weights', metavar='W', help="the feature backbone's weights, if they have moved")
    parser.add_argument('--device', help='by default a GPU, if there is one')


def run(args: argparse.Namespace) -> None:
    check_arguments(args)
    import_torch_and_mm()
    from tqdm import tqdm

    from ..apis import Localizer
    from ..formats.outputs import check_result_file

    import_modules(args.imports)
    check_device(args.device)
    localizer = Localizer(args.model, args.device, weights=args.weights, animals=args.animals)
    rules = {name: getattr(args, name) for name in RULES if getattr(args, name) is not None}
    localizer.short_list = replace(localizer.short_list, **rules)
    if args.follow:
        print_events(args, localizer)
        return
    inputs = localizer.find_inputs(args.inputs, args.join)
    files = {name: Path(source) for name, source in inputs.items()}
    check_result_file(args.out, read := [args.model, *files.values()])
    for out in (args.summary, *(args.curves / f'{name}.csv' for name in inputs if args.curves)):
        check_result_file(out, read, ('video', 'label', 'count', 'seconds'))
    check_videos(args, files)
    results, failures, seconds = {}, [], durations(args.duration, list(inputs))
    for name, path in tqdm(inputs.items(), 'Predicting', delay=2, disable=None):
        try:
            results[name] = localizer.analyze(path, args.snippets_per_second, args.fps, seconds.get(name))
        except UserError as error:
            failures.append(str(error))
    if results and args.out and not draws(args):
        count, place = write(args.out, results, localizer, files)
        print(f'Wrote {counted(count, "detection")} in {counted(len(results), "video")} to {place}')
        if not count:
            best = max(found.ranking.scores.max(initial=0) for found in results.values())
            print(f'The best score is {best:.3f}. A lower --min-score shows weaker detections.')
    if results:
        write_tables(args, results)
        failures += write_videos(args, files, results)
    if failures:
        raise UserError('\n'.join(failures))


def check_arguments(args: argparse.Namespace) -> None:
    check_following(args)
    given = [path.resolve() for name in OUTPUTS if (path := getattr(args, name))]
    if not (given or args.follow):
        raise UserError(f'Say what to write, with one or more of {", ".join(f"--{name}" for name in OUTPUTS)}.')
    if len(set(given)) < len(given):
        raise UserError('Give each output a name of its own.')
    if args.out and args.out.suffix.lower() not in FORMATS:
        raise UserError(f'Cannot tell what to write to {args.out}. End its name in one of {" ".join(FORMATS)}.')
    if args.summary and args.summary.suffix.lower() != '.csv':
        raise UserError(f'The summary is a CSV file. End its name in .csv, not {args.summary.name}.')
    if args.bin is not None and not (args.summary and args.bin > 0):
        raise UserError('--bin goes with --summary, and is a number of seconds above 0.')


def durations(given: str | None, names: list[str]) -> dict[str, float | None]:
    from ..formats.annotations import read_annotations
    from ..formats.ids import match_ids

    try:
        return dict.fromkeys(names, None if given is None else float(given))
    except ValueError:
        videos = read_annotations(str(given)).videos
        return {name: videos[listed].duration for name, listed in match_ids(names, videos).items()}


def write(out: Path, results: dict[str, Analysis], model: Localizer, inputs: dict[str, Path]) -> tuple[int, Path]:
    """Returns how many detections were written, and where."""
    from ..datasets.supervision import listed_kinds
    from ..formats.results import write_results
    from ..formats.timelines import write_csv, write_webvtt
    from ..video import VIDEO_SUFFIXES
    from ..visualization import Timeline, Track, write_page

    suffix, rules = out.suffix.lower(), model.short_list
    if suffix == '.json':
        kept = {k: v.ranking if rules.min_score is None else rules.confident(v.ranking) for k, v in results.items()}
        write_results(out, kept, short_list=rules.stored, learned_from=listed_kinds(model.file.learned_from))
        return sum(map(len, kept.values())), out
    kept = {name: found.events for name, found in results.items()}
    if suffix == '.csv':
        write_csv(out, kept)
    elif suffix == '.html':
        videos = {name: path for name, path in inputs.items() if path.suffix.lower() in VIDEO_SUFFIXES}
        timelines = [
            Timeline(name, found.duration, [Track('detections', found.events)], file=videos.get(name))
            for name, found in results.items()
        ]
        write_page(out, out.stem, timelines, model.classes)
    elif len(inputs) == 1:
        write_webvtt(out, *kept.values())
    else:  # Subtitles belong to one video, and players look for them under its name.
        out = out.with_suffix('')
        for name, segments in kept.items():
            write_webvtt(out / f'{name}.vtt', segments)
    return sum(map(len, kept.values())), out


def write_tables(args: argparse.Namespace, results: dict[str, Analysis]) -> None:
    import numpy as np

    from ..formats.files import write_bytes
    from ..formats.timelines import as_csv

    if args.summary:
        rows = [dict(video=name, **row) for name, found in results.items() for row in found.summary(args.bin)]
        write_bytes(args.summary, as_csv([[*rows[0]], *([*row.values()] for row in rows)]))
        print(f'Wrote the counts and durations to {args.summary}')
    if args.curves:
        for name, found in results.items():
            table = np.column_stack([found.times, found.curves()]).round(4).tolist()
            write_bytes(args.curves / f'{name}.csv', as_csv([['time', *found.classes], *table]))
        print(f'Wrote the curves to {args.curves}')


def check_device(device: str | None) -> None:
    import torch

    try:
        torch.zeros(1, device=device).cpu()
    except Exception as error:  # Each kind of device is missed in its own way.
        gpus = ''.join(f', cuda:{index}' for index in range(torch.cuda.device_count()))
        raise UserError(f'The device {device!r} is not available. This machine has: cpu{gpus}.') from error
