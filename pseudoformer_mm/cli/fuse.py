"""Fuse any model's proposals into pseudo labels."""

import argparse
import math
from dataclasses import asdict, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import UserError, counted, examples, warn_of
from ..formats.files import TIMELINE_SUFFIXES
from .options import add_reading, read_reviewed

if TYPE_CHECKING:
    from ..formats.results import Results


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('proposals', help="scored segments in ActivityNet's result format")
    parser.add_argument('--out', required=True, metavar='FILE', help='where the labels go, in the same format')
    parser.add_argument(
        '--strategy', default='ricker', help='ricker (default), gauss, hard, best, soft, topk or threshold'
    )
    parser.add_argument(
        '--option', action='append', default=[], metavar='NAME=VALUE', help='a strategy option, such as power=0.5'
    )
    parser.add_argument('--labels', metavar='FILE', help="annotations or a tag sheet: keep only each video's tags")
    parser.add_argument(
        '--min-confidence',
        type=float,
        default=0.0,
        metavar='SHARE',
        help='drop labels that score below this share of the best of their class in the video (default: 0)',
    )
    add_reading(parser)


def run(args: argparse.Namespace) -> None:
    from tqdm import tqdm

    from ..formats.outputs import check_result_file
    from ..formats.results import read_results, write_results
    from ..segments import PseudoLabeler

    if Path(args.out).suffix.lower() in TIMELINE_SUFFIXES:
        raise UserError(f'The labels are written as JSON, so end the name {args.out} in .json.')
    check_result_file(args.out, [args.proposals, args.labels])
    strategy = args.strategy.lower()
    fusion = build_fusion(strategy, args.option)
    labeler, proposals = PseudoLabeler(fusion, args.min_confidence), read_results(args.proposals)
    tags = read_tags(args, proposals) if args.labels else {}
    videos = tqdm(proposals, 'Fusing', unit='video', leave=False, disable=None)
    labels = {video: labeler(proposals[video], tags.get(video)) for video in videos}
    settings = {'strategy': strategy, **asdict(fusion), 'min_confidence': args.min_confidence}
    write_results(args.out, labels, fusion=settings)
    before, after = (sum(map(len, results.values())) for results in (proposals, labels))
    source = f'{counted(before, "proposal")} of {counted(len(labels), "video")}'
    print(f'Fused {source} into {counted(after, "label")}: {args.out}')


def build_fusion(strategy: str, options: list[str]) -> Any:
    from ..segments import STRATEGIES

    if strategy not in STRATEGIES:
        raise UserError(f'No strategy is named {strategy!r}. Choose from {", ".join(STRATEGIES)}.')
    types: dict[str, Any] = {field.name: field.type for field in fields(STRATEGIES[strategy])}
    values = {}
    for option in options:
        name, _, text = option.partition('=')
        if name not in types:
            raise UserError(f'The {strategy} strategy has no option {name!r}. It has {", ".join(types) or "none"}.')
        try:
            values[name] = types[name](text)
            if not math.isfinite(values[name]):
                raise ValueError
        except ValueError:
            kind = 'a whole number' if types[name] is int else 'a number'
            raise UserError(f'--option {option}: write {name}=VALUE, with {kind}.') from None
    return STRATEGIES[strategy](**values)


def read_tags(args: argparse.Namespace, proposals: Results) -> dict[str, tuple[str, ...]]:
    """The tags of each video that the file lists, under the proposals' ids."""
    from ..formats.ids import match_ids
    from ..formats.results import labels_of

    annotations = read_reviewed(args, [path := args.labels])
    tags = {name: annotations.videos[video].tags for name, video in match_ids(proposals, annotations.videos).items()}
    if not tags:
        raise UserError(f'{path} lists none of the videos with proposals ({examples(proposals, 3)}). Check the ids.')
    warn_of(f'Videos that {path} does not list keep all their classes', proposals.keys() - tags.keys())
    warn_of(f'Labels that {path} does not know are dropped', labels_of(proposals) - set(annotations.classes))
    return tags
