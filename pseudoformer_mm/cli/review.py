"""Tag videos, correct the model's events and train again, on a page that only this machine can open."""

import argparse
import warnings
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import DataWarning, UserError, counted
from .options import ConfigOptions, add_reading, annotation_sources, import_torch_and_mm

if TYPE_CHECKING:
    from ..review.project import Setup

FOR_INIT = ('backbone', 'weights', 'snippets_per_second', 'time_unit', 'label_map', 'fps')


class KeptOptions(ConfigOptions):
    """Also keeps the words as they were typed, to hand them on to ``train``."""

    def __call__(self, parser: argparse.ArgumentParser, namespace: Any, values: Any, option: str | None = None) -> None:
        super().__call__(parser, namespace, values, option)
        namespace.typed_options = ['--cfg-options', *values]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('config', nargs='?', type=Path, help='the config; or else give --videos and --labels')
    parser.add_argument('--videos', metavar='DIR', help='the videos; with a config of features, those to play')
    parser.add_argument('--labels', type=Path, metavar='FILE', help='without a config: the sheet, which may be new')
    parser.add_argument('--port', type=int, metavar='N', help='by default 8765, or any free one if that is taken')
    parser.add_argument('--work-dir', type=Path, help='as for `train`')
    parser.add_argument(
        '--cfg-options', nargs='+', action=KeptOptions, default={}, metavar='KEY=VALUE', help='as for `train`'
    )
    parser.add_argument('--backbone', metavar='NAME', help='without a config: as for `init`')
    parser.add_argument('--weights', help='without a config: as for `init`')
    parser.add_argument('--snippets-per-second', type=float, metavar='R', help='without a config: as for `init`')
    parser.add_argument('--fps', type=float, help='without a config: as for `init`')
    add_reading(parser, fps=False)
    parser.set_defaults(typed_options=[])


def run(args: argparse.Namespace) -> None:
    from ..review.project import Project
    from ..review.server import listen

    project = Project(setup(args))
    server = listen(project, args.port)
    if project.warning:
        warnings.warn(project.warning, DataWarning, stacklevel=1)
    print(f'{counted(len(project.names), "video")}. Your edits are saved in {project.sheet.path}.')
    print(f'Open http://{server.host}:{server.port}/ in a browser. Ctrl-C ends the review.', flush=True)
    try:
        server.serve_forever()
    finally:
        if project.training and project.is_training:
            project.training.stop()
            print('The training that was under way has been stopped.')


def setup(args: argparse.Namespace) -> Setup:
    return of_config(args) if args.config else of_videos(args)


def of_config(args: argparse.Namespace) -> Setup:
    from ..review.project import Setup, last_stage

    if misplaced := [name for name in ('labels', 'columns', *FOR_INIT) if getattr(args, name)]:
        raise UserError(f'--{misplaced[0].replace("_", "-")} has no meaning with a config, which settles that itself.')
    import_torch_and_mm()
    last = last_stage(args.config, overrides(args))
    data = replace(last.data, videos=args.videos or last.data.videos)
    return Setup(data, args.config, last.path, train_command(args, args.config), overrides(args))


def of_videos(args: argparse.Namespace) -> Setup:
    """The config is written when the user first trains."""
    from ..datasets.data import Data
    from ..datasets.splits import choose_subsets
    from ..formats.annotations import NoVideos
    from ..formats.annotations.corrections import with_corrections
    from ..review.project import Setup

    if not (args.videos and args.labels):
        raise UserError('Give a config, or both --videos and --labels.')
    labels = with_corrections(annotation_sources(args, [args.labels]))
    data = Data(labels, {}, videos=args.videos, supervision='times', fps=args.fps)
    if args.labels.exists():
        with suppress(NoVideos):
            if data.listed.classes:  # Or else the sheet only lists the videos that are to be tagged.
                data = replace(data, train_subset=choose_subsets(data.listed, None, None)[0])
    elif args.labels.suffix.lower() != '.csv' or args.columns or args.time_unit or args.label_map:
        raise UserError(f'{args.labels} does not exist. A new sheet ends in .csv, and takes no option for reading.')
    config = args.labels.with_name(f'{args.labels.stem.replace(".", "_")}_review.py')
    given = {name: getattr(args, name) for name in ('videos', 'labels', *FOR_INIT)} | dict(out=config)
    init = ['init', *(f'--{name.replace("_", "-")}={value}' for name, value in given.items() if value)]
    init += [f'--columns={pair}' for pair in args.columns or ()]
    folder = args.work_dir or Path('work_dirs', config.stem)
    return Setup(data, config, folder, train_command(args, config), overrides(args), init)


def overrides(args: argparse.Namespace) -> dict:
    return (dict(work_dir=str(args.work_dir)) if args.work_dir else {}) | args.cfg_options


def train_command(args: argparse.Namespace, config: Path) -> list[str]:
    return ['train', str(config), *([f'--work-dir={args.work_dir}'] if args.work_dir else []), *args.typed_options]
