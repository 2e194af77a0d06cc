"""List every problem in a config's data, before any training."""

import argparse

from .options import add_config, load


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config(parser)


def run(args: argparse.Namespace) -> None:
    load(args, {}).check().announce()
    print('Ready to train.')
