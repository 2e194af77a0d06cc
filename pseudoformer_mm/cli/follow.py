"""``predict --follow``: a line for each event of a live source."""

import argparse
import json
import re
import signal
from threading import Event
from typing import TYPE_CHECKING, Any

from ..errors import UserError

if TYPE_CHECKING:
    from ..apis import Localizer

ADDRESS = re.compile(r'[a-z][a-z0-9+]+:/', re.IGNORECASE)  # As a path, it has lost its second slash.
FOR_FILES = ('out', 'summary', 'bin', 'curves', 'clips', 'join', 'duration')


def check_following(args: argparse.Namespace) -> None:
    """An address is refused before any message can quote it as a missing file, with its password."""
    if ADDRESS.match(str(args.model)):
        raise UserError('Give the model first, and then the address.')
    if not args.follow and any(map(ADDRESS.match, args.inputs)):
        raise UserError('An address is opened only with --follow.')
    if not args.follow and args.delay is not None:
        raise UserError('--delay goes with --follow.')
    if args.follow and len(args.inputs) > 1:
        raise UserError('--follow takes one source. Run a command for each.')
    if args.follow and (given := [f'--{name}' for name in FOR_FILES if getattr(args, name)]):
        raise UserError(f'--follow prints its events, and takes no {" or ".join(given)}. Save them with > FILE.')


def print_events(args: argparse.Namespace, localizer: Localizer) -> None:
    """The first Ctrl-C, or a SIGTERM, ends the source, so that the events that are still waiting are printed."""
    stop, usual = Event(), dict[int, Any]()

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)

    def finish(*_: Any) -> None:
        restore()
        stop.set()

    usual.update({number: signal.signal(number, finish) for number in (signal.SIGINT, signal.SIGTERM)})
    try:
        for event in localizer.follow(args.inputs[0], args.snippets_per_second, args.fps, args.delay, stop):
            print(json.dumps(event | dict(score=round(event['score'], 3))), flush=True)
    finally:
        restore()
