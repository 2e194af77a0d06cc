"""Write a finished run's report.html again."""

import argparse
from pathlib import Path

from ..errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('work_dir', metavar='WORK_DIR', help='the work dir of a finished run')
    parser.add_argument('--out', type=Path, metavar='FILE', help='an .html file (default: WORK_DIR/report.html)')
    parser.add_argument('--videos', metavar='DIR', help="the videos to play, if not the config's data.videos")


def run(args: argparse.Namespace) -> None:
    if args.out and args.out.suffix.lower() != '.html':
        raise UserError(f'Cannot write {args.out}: the report is a page. Give a name that ends in .html.')

    from ..visualization.report import write_report

    print(f'The report is {write_report(args.work_dir, args.out, args.videos)}')
