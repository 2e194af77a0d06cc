"""Run a grid of experiments over seeds, and print mean and spread. Run it again to go on after an interruption."""

import argparse
from pathlib import Path

from .options import add_config, import_torch_and_mm


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('grid', help='a grid file, such as configs/ablations/table1_strategies.py')
    add_config(parser)
    parser.add_argument('--seeds', type=int, nargs='+', default=[0, 1, 2], metavar='N', help='default: 0 1 2')
    parser.add_argument('--work-dir', help='grids that share it share their runs (default: work_dirs/<config>_grid)')
    parser.add_argument('--proposals', metavar='FILE', help="post-process these instead of the weak branch's")


def run(args: argparse.Namespace) -> None:
    import_torch_and_mm()
    from ..apis.experiments import Grid, Runs
    from ..apis.experiments.plot import plot
    from ..formats.files import write_bytes, write_json

    folder = Path(args.work_dir or f'work_dirs/{Path(args.config).stem}_grid')
    grid, name = Grid.read(args.grid), Path(args.grid).stem
    table = grid.run(Runs(args.config, args.cfg_options, folder), args.seeds, args.proposals)
    print(table.terminal(), table.markdown(), table.latex(), sep='\n\n')
    for suffix, text in (('md', table.markdown()), ('tex', table.latex())):
        write_bytes(folder / f'{name}.{suffix}', (text + '\n').encode())
    empty_runs = [dict(row=row, column=column, seeds=seeds) for (row, column), seeds in table.empty_runs.items()]
    content = dict(config=args.config, seeds=args.seeds, values=table.values)
    write_json(folder / f'{name}.json', dict(content, notes=table.format_notes(), empty_runs=empty_runs), indent=1)
    if grid.kind == 'snippets':
        plot(table, folder / f'{name}.png')
    print(f'\nWrote {folder / name}.*')
