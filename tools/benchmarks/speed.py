"""Time ours beside TriDet, ActionFormer, DELU and mmaction2, in turn, each side in a process of its own.

It runs the code in the checkouts, on a GPU if one is visible. Features are generated, at the lengths of the annotated
videos. A comparison runs if its checkout and its files are given. docs/reference/performance.md says what is timed.
"""

import argparse
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from pseudoformer_mm.errors import UserError
from tools.benchmarks.loads import Load
from tools.benchmarks.measuring import Timing, hardware, in_new_process

# Each side's name, and the module, the function and the arguments that measure it.
type Sides = dict[str, tuple[Any, ...]]
SIDES = PEER, TUNED, FP32, DEFAULT = 'peer', 'peer, autocast', 'ours, fp32', 'ours, default'

SMALL = {'model.encoder.channels': 64, 'model.encoder.mlp_channels': 128}
PEER_SMALL = {'model.embd_dim': 64, 'model.fpn_dim': 64, 'model.head_dim': 64, 'model.sgp_mlp_dim': 128}
BATCH = 4  # On ActivityNet, for both sides. Their configs' 16 is more videos than a short run has.
# TriDet's config is class-agnostic, and for shorter features. These give it the NMS of ours, and room for long videos.
PEER_ACTIVITYNET = {
    'model.max_buffer_len_factor': 6.0,
    'loader.batch_size': BATCH,
    'test_cfg.multiclass_nms': True,
    'test_cfg.max_seg_num': 100,
}
FEWEST_FOR_DELU = 30  # Three batches, and more videos than classes, so that some share one.


def precisions(theirs: tuple[Any, ...], ours: tuple[Any, ...]) -> Sides:
    """Without bf16 hardware our default is float32, and autocast would only slow the peer."""
    from pseudoformer_mm.models.localizers.base import (
        has_bf16,
    )  # Not above, where the peers' processes would import it.

    device = torch.device('cuda' if torch.cuda.is_available() else 'cpu')
    mixed = {TUNED: ('theirs', *theirs, True), DEFAULT: ('ours', *ours, False)} if has_bf16(device) else {}
    return {PEER: ('theirs', *theirs, False), FP32: ('ours', *ours, True), **mixed}


def detectors(load: Load, checkout: Path, ours: tuple[str, dict], theirs: tuple[str, dict]) -> Sides:
    return precisions(('detector', load.write(), checkout.resolve(), *theirs), ('detector', load, *ours))


def tridet(args: argparse.Namespace, folder: Path) -> Sides:
    load = Load.of(folder, args.thumos, args.videos, stride=4)
    return detectors(load, args.tridet, ('supervised/tridet_thumos14', {}), ('thumos_i3d', {}))


def actionformer(args: argparse.Namespace, folder: Path) -> Sides:
    load = Load.of(folder, args.thumos, args.videos, stride=4)
    return detectors(load, args.actionformer, ('supervised/actionformer_thumos14', {}), ('thumos_i3d', {}))


def activitynet(args: argparse.Namespace, folder: Path) -> Sides:
    load = Load.of(folder, args.activitynet, args.videos, stride=16, fps=25)
    ours = 'supervised/tridet_activitynet', {'train_dataloader.batch_size': BATCH}
    return detectors(load, args.tridet, ours, ('anet_tsp', PEER_ACTIVITYNET))


def small(args: argparse.Namespace, folder: Path) -> Sides:
    load = Load.of(folder, args.thumos, args.videos, stride=4, width=105)
    return detectors(load, args.tridet, ('supervised/tridet_thumos14', SMALL), ('thumos_i3d', PEER_SMALL))


def weak_load(args: argparse.Namespace, folder: Path) -> Load:
    return Load.of(folder, args.thumos, max(args.videos, FEWEST_FOR_DELU), stride=16, fps=25).write()


def delu(args: argparse.Namespace, folder: Path) -> Sides:
    load = weak_load(args, folder)
    load.write_for_delu()
    return precisions(('delu', load, args.delu.resolve()), ('delu', load))


def proposals(args: argparse.Namespace, folder: Path) -> Sides:
    load = weak_load(args, folder)
    return {PEER: ('theirs', 'proposals', load, args.delu.resolve()), FP32: ('ours', 'proposals', load)}


def mean_ap(args: argparse.Namespace, folder: Path) -> Sides:
    return {side: ('ours', 'mean_ap', args.thumos, args.predictions, side == PEER) for side in (PEER, FP32)}


# What each is called, what sets it up, and the options that it needs.
COMPARISONS: dict[str, tuple[str, Callable[..., Sides], list[str]]] = {
    'tridet': ('TriDet, THUMOS14', tridet, ['tridet']),
    'actionformer': ('ActionFormer, THUMOS14', actionformer, ['actionformer']),
    'activitynet': ('TriDet, ActivityNet', activitynet, ['tridet', 'activitynet']),
    'small': ('TriDet, 64 wide', small, ['tridet']),
    'delu': ('DELU, THUMOS14', delu, ['delu']),
    'proposals': ("DELU's proposals", proposals, ['delu']),
    'map': ("mmaction2's mAP", mean_ap, ['predictions']),
}
HEADER = ['work', 'side', 'warm-up, s', 'then, s', 'speed-up', 'peak, MB', 'of peer', 'output']
COLUMN_WIDTHS = [36, 14, 10, 8, 8, 8, 7, 8]


def print_row(cells: list[str]) -> None:
    """Print one row of the Markdown table immediately, so that an interrupted run keeps its finished rows."""
    padded = (cell.ljust(width) for cell, width in zip(cells, COLUMN_WIDTHS, strict=True))
    print(f'| {" | ".join(padded)} |', flush=True)


def rows(title: str, measured: dict[str, dict[str, Timing]]) -> Iterator[list[str]]:
    for work, peer in measured[PEER].items():
        for side in filter(measured.__contains__, SIDES):
            timing = measured[side][work]
            times = [f'{timing.seconds[0]:.3f}', f'{timing.steady:.3f}', f'{peer.steady / timing.steady:.1f}']
            memory = (
                [f'{timing.memory:.0f}', f'{timing.memory / peer.memory:.2f}']
                if timing.memory and peer.memory
                else ['', '']
            )
            count = f'{round(timing.count, 2):,}' if timing.count else ''
            yield [f'{title}: {work}' if side == PEER else '', side, *times, *memory, count]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--thumos', type=Path, required=True, help='annotations with durations and frame rates')
    parser.add_argument('--activitynet', type=Path, help='annotations with durations and subsets')
    parser.add_argument('--predictions', type=Path, help="detections on THUMOS14's test videos")
    for peer in ('tridet', 'actionformer', 'delu'):
        parser.add_argument(f'--{peer}', type=Path, metavar='CHECKOUT')
    parser.add_argument('--videos', type=int, default=8, help='of each split, spread evenly by length; a multiple of 4')
    parser.add_argument('--rounds', type=int, default=1, help='after the warm-up; their median counts')
    parser.add_argument('--only', nargs='+', choices=COMPARISONS, default=list(COMPARISONS))
    args = parser.parse_args()
    # The peers drop a batch that is not full, and we do not.
    if args.videos < 4 or args.videos % 4 or args.rounds < 1:
        parser.error('--videos must be a positive multiple of 4, and --rounds at least 1.')
    chosen = [COMPARISONS[name] for name in args.only if all(map(partial(getattr, args), COMPARISONS[name][2]))]
    if not chosen:
        parser.error('Nothing to compare with. Give a checkout or --predictions.')
    print(
        f'{hardware()}; up to {args.videos} videos of each split; rounds after the warm-up: {args.rounds}', flush=True
    )
    print_row(HEADER)
    print_row(['-' * width for width in COLUMN_WIDTHS])
    for title, set_up, _ in chosen:
        with TemporaryDirectory() as folder:
            measured = {side: in_new_process(*call, args.rounds) for side, call in set_up(args, Path(folder)).items()}
        for row in rows(title, measured):
            print_row(row)


if __name__ == '__main__':
    try:
        main()
    except UserError as error:
        sys.exit(f'error: {error}')
