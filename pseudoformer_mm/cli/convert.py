"""Show how annotations are read, or hand annotations or detections to BORIS, ELAN or Label Studio."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any
from warnings import warn

from ..errors import DataWarning, UserError, counted, examples, warn_of
from .options import add_reading, read_reviewed

if TYPE_CHECKING:
    from ..formats.annotations import Annotations, Video

SUFFIXES = {'sheet': '.csv', 'boris': '.boris', 'elan': '', 'label-studio': '.json'}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('files', nargs='+', metavar='FILE', help='annotations, or the .csv or .json of `predict`')
    parser.add_argument('--to', required=True, choices=SUFFIXES)
    parser.add_argument(
        '--out',
        type=Path,
        metavar='PATH',
        help='a .csv, .boris or .json file, or a folder for ELAN; a sheet may be printed',
    )
    parser.add_argument('--videos', metavar='DIR', help='where the tool finds the videos (default: NAME.mp4 beside it)')
    add_reading(parser)


def run(args: argparse.Namespace) -> None:
    from ..formats.annotations.corrections import corrections_of
    from ..formats.annotations.doubts import late_times, lonely_classes
    from ..formats.annotations.to_boris import boris_files
    from ..formats.annotations.to_elan import elan_files
    from ..formats.annotations.to_label_studio import label_studio_files
    from ..formats.annotations.writing import sheet_of
    from ..formats.files import check_output, keep_copy, write_bytes

    suffix = SUFFIXES[args.to]
    if (args.out or args.to != 'sheet') and not (args.out and (args.out.suffix.lower() == suffix or not suffix)):
        raise UserError(f'--to {args.to} writes {f"a {suffix} file" if suffix else "a folder"}. Name one with --out.')
    annotations = read(args)
    for doubt in (*lonely_classes(annotations), *late_times(annotations), *annotations.flaws()):
        warn(doubt, DataWarning, stacklevel=1)
    warn_of('These columns are not read', {*annotations.unread} - {'score'})
    videos = list(annotations.videos.values())
    if not args.out:
        print(sheet_of(videos).decode('utf-8-sig').replace('\r\n', '\n'), end='')
        return
    if args.to == 'sheet':
        files = {args.out: sheet_of(videos)}
    else:
        writers = {'boris': boris_files, 'elan': elan_files, 'label-studio': label_studio_files}
        files = writers[args.to](args.out, list(map(drawable, videos)), video_files(annotations, args.videos))
    given = [*args.files, *map(corrections_of, args.files), args.label_map]
    for path in files:
        check_output(path, [*given, *(Path(each, path.name) for each in args.files)])
    for path, content in files.items():
        if copy := keep_copy(path, content):  # It may have been edited in the tool.
            print(f'The earlier {path} is kept as {copy}.')
        write_bytes(path, content)
    segments, points = (sum(len(getattr(video, kind)) for video in videos) for kind in ('timed', 'points'))
    counts = {'video': len(videos), 'class': len(annotations.classes), 'segment': segments, 'point': points}
    print(f'Wrote {", ".join(counted(count, noun) for noun, count in counts.items())} to {args.out}')
    print(f'Classes: {examples(annotations.classes, 30)}.')
    if args.to == 'label-studio':
        print(f"Use {args.out.with_suffix('.xml')} as the project's labeling interface.")


def read(args: argparse.Namespace) -> Annotations:
    """Of a full ranking of detections, the short list."""
    from ..formats.annotations import Annotations, Video
    from ..formats.files import read_json
    from ..formats.results import read_results, read_short_list, rows

    path = Path(args.files[0])
    content: Any = read_json(path) if len(args.files) == 1 and path.suffix.lower() == '.json' else None
    if not (isinstance(content, dict) and 'results' in content and 'database' not in content):
        return read_reviewed(args, args.files)
    shortlist = read_short_list(path)
    events = {name: rows(shortlist(ranking)) for name, ranking in read_results(path).items()}
    return Annotations(path, {k: Video(k).with_rows((tag, a, b) for tag, (a, b), _ in v) for k, v in events.items()})


def drawable(video: Video) -> Video:
    """No tool has times before zero, or a segment that ends before it starts. What is left of those is a tag."""
    rows = video.rows()
    for place, (label, start, end) in enumerate(rows):
        if start is not None and (start < 0 or (end is not None and end <= start)):
            rows[place] = (label, 0.0, end) if end is not None and start < 0 < end else (label, None, None)
    return video.with_rows(rows)


def video_files(annotations: Annotations, folder: str | None) -> dict[str, str]:
    from ..formats.ids import match_ids
    from ..video import find_videos

    found = find_videos([folder]) if folder else {}
    files = {name: found[stem].resolve().as_posix() for name, stem in match_ids(annotations.videos, found).items()}
    warn_of(
        f'Videos that are not in {folder} are taken to be NAME.mp4', annotations.videos.keys() - files if folder else ()
    )
    return {name: files.get(name, f'{name}.mp4') for name in annotations.videos}
