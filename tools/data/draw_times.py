"""From a fully timed set, write a sheet whose training videos have less: tags, points, or segments for only a share.

The other videos keep their segments, for scoring.
"""

import argparse
from collections import Counter
from collections.abc import Callable
from functools import partial
from itertools import repeat
from pathlib import Path

import numpy as np

from pseudoformer_mm.datasets.data import Data
from pseudoformer_mm.datasets.splits import choose_subsets
from pseudoformer_mm.formats.annotations import Video, read_annotations, write_sheet
from pseudoformer_mm.formats.files import check_output
from pseudoformer_mm.pipeline.work_dir import CONFIG
from pseudoformer_mm.segments import Segments

type Choice = Callable[[list[Video], float, np.random.Generator], set[str]]


def covering(videos: list[Video], share: float, rng: np.random.Generator) -> set[str]:
    """That share of the videos. Each next one has the class shown least so far, and is otherwise random."""
    left, chosen, shown = [videos[i] for i in rng.permutation(len(videos))], set[str](), Counter[str]()
    while len(chosen) < round(share * len(videos)):
        left.sort(key=lambda video: min((shown[tag] for tag in video.tags), default=len(videos)))
        chosen.add(left[0].name)
        shown.update(left.pop(0).tags)
    return chosen


def at_random(videos: list[Video], share: float, rng: np.random.Generator) -> set[str]:
    return {videos[i].name for i in rng.permutation(len(videos))[: round(share * len(videos))]}


def queued(work_dir: Path, videos: list[Video], share: float, rng: np.random.Generator) -> set[str]:
    """That share of the videos, from the top of the queue that `pseudoformer review` shows after that run."""
    from pseudoformer_mm.apis.config import load_config
    from pseudoformer_mm.review.trained import Trained

    dataset = load_config(work_dir / CONFIG).to_dict()['train_dataloader']['dataset']
    data = Data(dataset['annotations'], dataset['features'], dataset['subset'], exclude=dataset['exclude'])
    return {item.video for item in Trained(work_dir, data).queue()[: round(share * len(videos))]}


def reduced(video: Video, points: bool, rng: np.random.Generator) -> Video:
    """With its tags alone, or with a point drawn uniformly inside each segment."""
    segments = video.usable_segments() if points else Segments.of()
    moments = rng.uniform(*segments.spans.T).round(3).clip(*segments.spans.T).tolist()
    labels = segments.labels.tolist()
    tags = [(tag, None, None) for tag in video.tags if tag not in labels]
    return video.with_rows([*zip(labels, moments, repeat(None)), *tags])


def draw_times(
    annotations: str | Path, out: str | Path, share: float, points: bool, seed: int, choose: Choice = covering
) -> None:
    check_output(out, [annotations])
    listed, rng = read_annotations(annotations), np.random.default_rng(seed)
    train = listed.subset(choose_subsets(listed, None, None)[0]).videos
    timed = choose(list(train.values()), share, rng)
    drawn = {name: reduced(video, points, rng) for name, video in train.items() if name not in timed}
    write_sheet(out, (listed.videos | drawn).values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('annotations', help='in any layout, with segments for the training videos')
    parser.add_argument('out', help='the .csv file to write')
    parser.add_argument('--share', type=float, default=0.0, help='of the training videos keep their segments')
    parser.add_argument('--points', action='store_true', help='the others get a point in each action, not only tags')
    parser.add_argument('--seed', type=int, default=0)
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument('--random', action='store_true', help='draw that share with no regard to the classes')
    choice.add_argument('--queue', type=Path, metavar='WORK_DIR', help="take it from the review's queue for this run")
    args = parser.parse_args()
    if not 0 <= args.share <= 1:
        parser.error('--share must be from 0 to 1.')
    choose: Choice = partial(queued, args.queue) if args.queue else at_random if args.random else covering
    draw_times(args.annotations, args.out, args.share, args.points, args.seed, choose)


if __name__ == '__main__':
    main()
