"""Time whole commands, start-up included, on generated data of a usual size and of ten times that size."""

import argparse
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from mmaction.registry import MODELS
from terminaltables import GithubFlavoredMarkdownTable

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from pseudoformer_mm import config_file
from pseudoformer_mm.apis.config import load_config
from pseudoformer_mm.datasets.generated import GeneratedSet
from pseudoformer_mm.formats.results import write_results
from pseudoformer_mm.pipeline.model_file import ModelFile
from pseudoformer_mm.segments import Segments
from pseudoformer_mm.video import Extractor
from tools.benchmarks.extraction import generate
from tools.benchmarks.measuring import hardware, megabytes

# The peak that getrusage gives would include that of this process, from which the command is forked.
COMMAND = """
import atexit, sys
from pseudoformer_mm.cli import main
atexit.register(lambda: print(open('/proc/self/status').read()))
sys.exit(main())
"""
RATE, WIDTH, CLASSES = 7.5, 2048, 20  # Those of THUMOS14's features.

# A case writes data of ``size`` times the usual amount into a folder, and gives the commands to run there, by name.
type Commands = dict[str, str]


def project(folder: Path, size: float) -> Commands:
    """24 training and 12 test videos, with the small model that ``init`` writes, for two epochs of each stage."""
    GeneratedSet(train=max(round(24 * size), 4), test=max(round(12 * size), 4)).write(folder)
    features = '--features features --snippets-per-second 4'
    epochs = '--cfg-options train_cfg.max_epochs=2 weak.train_cfg.max_epochs=2'
    return {
        '--help': '--help',
        'init': f'init --labels annotations.json --tags-only {features} --out config.py',
        'check': 'check config.py',
        'train': f'train config.py --work-dir work {epochs}',
        'train --from-last': f'train config.py --work-dir work --from-last {epochs}',
        'test': 'test config.py work/model.pth --work-dir work',
        'predict': 'predict work/model.pth features --out found.json',
        'predict --summary --curves': 'predict work/model.pth features --out found.csv --summary s.csv --curves c',
        'eval, of a CSV': 'eval annotations.json found.csv --subset test',
        'convert --to sheet': 'convert annotations.json --to sheet --out sheet.csv',
        'convert --to boris': 'convert sheet.csv --to boris --out project.boris',
        'convert --to elan': 'convert project.boris --to elan --out elan',
        'convert --to label-studio': 'convert elan --to label-studio --out tasks.json',
        'fuse': 'fuse work/weak/predictions.json --out fused.json',
        'eval': 'eval annotations.json work/predictions.json --subset test',
        'report': 'report work',
        'export': 'export work/model.pth --out model.onnx',
    }


def write_model(path: Path, config: str, width: int, rate: float, extractor: dict | None = None) -> None:
    """An untrained one."""
    cfg = dict(load_config(config_file(config)).model.to_dict(), in_channels=width, num_classes=CLASSES)
    classes = [f'class_{number}' for number in range(CLASSES)]
    ModelFile(cfg, classes, dict(snippets_per_second=rate), extractor, MODELS.build(cfg).state_dict()).write(path)


def long_video(folder: Path, size: float) -> Commands:
    """An hour of float32 features, through an untrained TriDet of the THUMOS14 size."""
    write_model(folder / 'model.pth', 'supervised/tridet_thumos14.py', WIDTH, RATE)
    np.save(folder / 'video.npy', np.random.default_rng(0).random((round(3600 * RATE * size), WIDTH), dtype=np.float32))
    return {'predict, an hour of video': 'predict model.pth video.npy --out found.json'}


def clip(folder: Path, size: float) -> Commands:
    """The default backbone, whose weights are downloaded on first use, under an untrained detector."""
    generate(folder / 'clip.mp4', 640, 360, 25, round(10 * size))
    made = Extractor.from_config()
    write_model(folder / 'model.pth', 'pseudoformer/default_recipe.py', made.width, made.grid.rate, made.description)
    predict = 'predict model.pth clip.mp4 --min-score 0 --exclusive'
    return {
        'extract, 10 s of 360p video': 'extract clip.mp4 --out features',
        'predict --clips --out FILE.mp4, on that': f'{predict} --clips clips --out drawn.mp4',
        'predict --follow, on that': f'{predict} --follow',
    }


def write_proposals(path: Path, videos: int, count: int) -> None:
    """Videos of two minutes, whose proposals scatter around two actions of one class, at widths from 2 s to 80 s."""
    rng, results = np.random.default_rng(0), {}
    for video in range(videos):
        centres, reaches = rng.choice(rng.uniform(20, 100, 2), count), 40 ** rng.random(count)
        spans = (centres + rng.normal(0, 8, count))[:, None] + reaches[:, None] * [-1, 1]
        results[f'v_{video}'] = Segments.of(spans, [f'class_{video % 200}'] * count, rng.random(count))
    write_results(path, results)


def many_videos(folder: Path, size: float) -> Commands:
    write_proposals(folder / 'proposals.json', round(1000 * size), 100)
    return {'fuse, 1,000 videos of 100 proposals': 'fuse proposals.json --out labels.json'}


def many_proposals(folder: Path, size: float) -> Commands:
    write_proposals(folder / 'proposals.json', 100, round(500 * size))
    return {'fuse, 100 videos of 500 proposals': 'fuse proposals.json --out labels.json'}


CASES: dict[str, Callable[[Path, float], Commands]] = {
    case.__name__: case for case in (project, long_video, clip, many_videos, many_proposals)
}


def measure(case: str, size: float) -> dict[str, np.ndarray]:
    """Each command's seconds and peak MB. The memory includes the pages of mapped files, and no loader's workers."""
    measured = {}
    with TemporaryDirectory() as folder:
        for name, command in CASES[case](Path(folder), size).items():
            start = time.perf_counter()
            done = subprocess.run(
                [sys.executable, '-c', COMMAND, *command.split()], cwd=folder, capture_output=True, text=True
            )
            if done.returncode:
                sys.exit(f'pseudoformer {command} failed:\n{done.stderr}')
            measured[name] = np.array([time.perf_counter() - start, megabytes(done.stdout, 'VmHWM')])
    return measured


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--only', nargs='+', choices=CASES, default=list(CASES))
    parser.add_argument('--size', type=float, default=1.0, help='multiplies both sizes (default: 1)')
    args = parser.parse_args()
    print(f'{hardware()}; size {args.size:g}', flush=True)
    table = [['command', 'seconds', 'peak, MB', 'at 10x: seconds', 'peak, MB', 'time grows', 'memory grows']]
    for case in args.only:
        usual, large = measure(case, args.size), measure(case, 10 * args.size)
        for name in usual:
            figures = [
                text for seconds, peak in (usual[name], large[name]) for text in (f'{seconds:.1f}', f'{peak:.0f}')
            ]
            table.append([name, *figures, *(f'{growth:.1f}' for growth in large[name] / usual[name])])
        print(f'{case}: done', file=sys.stderr)
    print(GithubFlavoredMarkdownTable(table).table)


if __name__ == '__main__':
    main()
