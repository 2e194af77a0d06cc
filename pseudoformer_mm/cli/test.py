"""Score a checkpoint on a config's test split."""

import argparse

from .options import add_run, load_run


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run(parser)
    parser.add_argument('checkpoint', help='a model.pth or an epoch_N.pth, of either branch')
    parser.add_argument(
        '--dump', metavar='FILE', help="also write the detections: as JSON, or as mmaction2's pickle for a .pkl"
    )
    parser.add_argument('--show-dir', metavar='DIR', help="write each video's timeline here, as PNG")
    parser.add_argument('--show', action='store_true', help="display each video's timeline in a window")
    parser.add_argument('--interval', type=int, default=1, metavar='N', help='draw one video of every N (default: 1)')
    parser.add_argument('--wait-time', type=float, default=2, metavar='S', help='seconds for each window (default: 2)')


def run(args: argparse.Namespace) -> None:
    options = dict(load_from=args.checkpoint, dump=args.dump)
    if args.show or args.show_dir:
        options['default_hooks.visualization'] = dict(
            type='DetectionVisualizationHook',
            enable=True,
            out_dir=args.show_dir,
            interval=args.interval,
            show=args.show,
            wait_time=args.wait_time,
        )
    load_run(args, options).test()
