"""Write a detector as ONNX, for features of any length."""

import argparse
import json
from pathlib import Path

from ..errors import UserError
from ..formats.files import check_output
from .options import add_model, import_modules, import_torch_and_mm


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument('--out', required=True, type=Path, metavar='FILE', help='an .onnx file')


def run(args: argparse.Namespace) -> None:
    if args.out.suffix.lower() != '.onnx':
        raise UserError(f'Cannot write {args.out}: the only format is ONNX. Give a name that ends in .onnx.')
    check_output(args.out, [args.model])
    import_torch_and_mm()
    import_modules(args.imports)

    from ..apis.export import check_onnx_installed, export_onnx

    check_onnx_installed()
    print('Tracing the model, which can take a minute.', flush=True)
    unit = json.loads(export_onnx(args.model, args.out, args.snippets_per_second, args.fps)['unit'])
    print(f'Wrote {args.out}. Its segments are in {unit}, and still need NMS.')
