"""The outputs of ``predict`` that are videos: ``--clips DIR`` and ``--out FILE.mp4``."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import UserError, counted, examples
from ..video import is_video

if TYPE_CHECKING:
    from ..apis.analysis import Analysis


def draws(args: argparse.Namespace) -> bool:
    return bool(args.out) and args.out.suffix.lower() == '.mp4'


def labelled_paths(args: argparse.Namespace, inputs: dict[str, Path]) -> dict[str, Path]:
    if not draws(args):
        return {}
    return {name: args.out if len(inputs) == 1 else args.out.with_suffix('') / f'{name}.mp4' for name in inputs}


def check_videos(args: argparse.Namespace, inputs: dict[str, Path]) -> None:
    """Before any work."""
    if not (args.clips or draws(args)):
        return
    from ..video.clips import check_replaceable

    if others := [path for path in inputs.values() if not is_video(path)]:
        raise UserError(f'Clips and labelled videos are made from videos, not from features: {examples(others)}.')
    if args.clips and args.clips.is_file():
        raise UserError(f'{args.clips} is a file. Give --clips a folder.')
    places = {path.resolve() for path in inputs.values()}
    for target in labelled_paths(args, inputs).values():
        check_replaceable(target, places)


def write_videos(args: argparse.Namespace, inputs: dict[str, Path], results: dict[str, Analysis]) -> list[str]:
    """Returns what went wrong. It stops no other video."""
    if not (args.clips or draws(args)):
        return []
    from tqdm import tqdm

    from ..video.clips import check_replaceable, clip_paths, write_clips, write_labelled

    labelled, places = labelled_paths(args, inputs), {path.resolve() for path in inputs.values()}
    failures, clips, drawn = [], 0, []
    for name, found in tqdm(results.items(), 'Writing videos', delay=2, disable=None):
        try:
            if args.clips:
                for target in clip_paths(inputs[name], found.events, args.clips):
                    check_replaceable(target, places)
                write_clips(inputs[name], found.events, args.clips, args.fps)
                clips += len(found.events)
            if labelled:
                write_labelled(inputs[name], found.events, labelled[name], found.classes, args.fps)
                drawn.append(labelled[name])
        except UserError as error:
            failures.append(str(error))
    if args.clips:
        print(f'Wrote {counted(clips, "clip")} to {args.clips}')
    if drawn:
        print(
            f'Wrote {counted(len(drawn), "video")} with labels to {args.out if len(inputs) == 1 else drawn[0].parent}'
        )
    return failures
