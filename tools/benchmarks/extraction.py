"""Time extraction beside mmaction2's test pipeline and beside decoding alone, and measure its peak memory.

pipeline: both sides use the same backbone, weights, frames, crop and threads. Ours is timed with and without its motion
cues, which mmaction2's side lacks. That side needs decord.
decoding: the command, on a minute of 1080p at 30 frames and 8 Mbit a second, made from four seconds of the video.
memory: the command's peak on a minute and on an hour of generated video.
"""

import argparse
import os
import re
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import av
import cv2
import numpy as np
import torch
from mmaction.datasets import transforms
from mmaction.registry import MODELS, TRANSFORMS
from mmengine import Config
from terminaltables import AsciiTable

from pseudoformer_mm.video import Extractor
from pseudoformer_mm.video.configs import find_backbone
from pseudoformer_mm.video.decoding import read_frames
from pseudoformer_mm.video.sampling import centred_offsets
from pseudoformer_mm.video.weights import load_weights, locate_weights

# Linux's own count of the peak. getrusage's would include that of this process, from which the child is forked.
EXTRACT_AND_REPORT = (
    'import sys; from pseudoformer_mm.cli import main; assert not main(); print(open("/proc/self/status").read())'
)


def encode(path: Path, images: Iterable[np.ndarray], width: int, height: int, rate: int, bit_rate: int = 0) -> Path:
    """H.264, with x264's usual distance between key frames."""
    with av.open(str(path), 'w') as container:
        stream = container.add_stream('libx264', rate=rate, options={'preset': 'veryfast'})
        stream.cctx.width, stream.cctx.height, stream.cctx.bit_rate = width, height, bit_rate
        for image in images:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format='rgb24')))
        container.mux(stream.encode())
    return path


def generate(path: Path, width: int, height: int, rate: int, seconds: int) -> Path:
    """A panning texture."""
    coarse = np.random.default_rng(0).integers(0, 256, (height // 16, width // 16, 3), dtype=np.uint8)
    image = cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC).astype(np.uint8)
    return encode(path, (np.roll(image, 2 * index, axis=1) for index in range(rate * seconds)), width, height, rate)


def repeat(source: Path, path: Path, times: int) -> Path:
    """``source`` played ``times`` in a row, without encoding it again."""
    with av.open(str(path), 'w') as container:
        for turn in range(times):
            with av.open(str(source), 'r') as original:
                video = original.streams.video[0]
                if turn == 0:
                    stream = container.add_stream_from_template(video)
                shift = turn * (video.duration or 0)
                for packet in original.demux(video):
                    if packet.pts is not None and packet.dts is not None:
                        packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, stream
                        container.mux(packet)
    return path


def mmaction_extractor(extractor: Extractor, config: Path, reopen: bool) -> Callable[[Path], np.ndarray]:
    """Passes each clip through the config's test pipeline, with our frame numbers in place of its sampler's."""
    spec, cfg = extractor.spec, Config.fromfile(config)
    steps = [TRANSFORMS.build(step) for step in cfg.test_pipeline[2:]]
    preprocessor = MODELS.build(cfg.model.data_preprocessor).to(extractor.device)
    backbone = MODELS.build(spec.backbone).to(extractor.device)
    load_weights(backbone, *locate_weights(spec.weights))
    backbone.eval()
    offsets = centred_offsets(spec.clip_frames, spec.frame_seconds)

    @torch.inference_mode()
    def extract(video: Path) -> np.ndarray:
        def open_video() -> dict:
            return transforms.DecordInit()({'filename': str(video), 'modality': 'RGB'})

        opened, rows = open_video(), []
        fps, total = opened['avg_fps'], opened['total_frames']
        for centre in np.arange(extractor.grid.offset, total / fps, 1 / extractor.grid.rate):
            clip = open_video() if reopen else dict(opened)
            frames = ((centre + offsets) * fps + 1e-4).astype(int).clip(0, total - 1)
            clip.update(frame_inds=frames, clip_len=spec.clip_frames, num_clips=1)
            for step in steps:
                clip = step(clip)
            inputs = preprocessor({'inputs': [clip['inputs']], 'data_samples': None})['inputs'][0]
            output = backbone(inputs)
            rows.append(output.reshape(*output.shape[:2], -1).mean((0, 2)).cpu().numpy())
        return np.stack(rows)

    return extract


def clocks() -> np.ndarray:
    """Wall time, and the CPU time of all threads and children, which other work on the machine disturbs less."""
    return np.array([time.perf_counter(), sum(os.times()[:4])])


def best_times(sides: Mapping[str, Callable[[Path], Any]], video: Path, repeats: int) -> tuple[dict, dict]:
    """Each side's least ``clocks``, and its result."""
    seconds, values = {name: np.full(2, np.inf) for name in sides}, {}
    for _ in range(repeats):
        for name, side in sides.items():
            start = clocks()
            values[name] = side(video)
            seconds[name] = np.minimum(seconds[name], clocks() - start)
    return seconds, values


def cells(seconds: np.ndarray, unit: np.ndarray) -> list[str]:
    return [f'{value:.2f}' for value in np.stack([seconds, seconds / unit], axis=1).flat]


def run_extract(video: Path, args: argparse.Namespace, *options: str) -> int:
    """The whole command, into an empty folder. Returns its peak memory in MB."""
    with TemporaryDirectory() as out:
        command = [sys.executable, '-c', EXTRACT_AND_REPORT, 'extract', str(video), '--out', out, *options]
        command += ['--backbone', args.backbone, *(['--weights', args.weights] if args.weights else [])]
        status = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return int(re.findall(r'VmHWM:\s*(\d+)', status)[0]) // 1024


def compare_pipeline(video: Path, folder: Path, args: argparse.Namespace) -> None:
    extractor = Extractor.from_config(args.backbone, args.weights)
    config, description = Path(str(find_backbone(args.backbone))), dict(extractor.description, motion=False)
    bare, exact = Extractor(description), Extractor(description, precision='fp32')
    sides = {
        'ours, the backbone alone': lambda path: bare(path).values,
        'the same in float32': lambda path: exact(path).values,
        'ours, with any motion cues': lambda path: extractor(path).values,
        "mmaction2's pipeline for each clip": mmaction_extractor(extractor, config, reopen=True),
        'the same, opening the file once': mmaction_extractor(extractor, config, reopen=False),
    }
    seconds, values = best_times(sides, video, args.repeats)
    rows = [['', 'snippets', 'seconds', 'ratio', 'CPU seconds', 'ratio', 'mean cosine to the first']]
    ours = next(iter(sides))
    length, width = values[ours].shape
    for name, other in values.items():
        shared = [torch.from_numpy(side[: min(length, len(other)), :width]) for side in (values[ours], other)]
        cosine = torch.cosine_similarity(shared[0], shared[1]).mean()
        rows.append([name, str(len(other)), *cells(seconds[name], seconds[ours]), f'{cosine:.4f}'])
    print(f'{args.backbone} on {video.name}: {extractor.device}, {extractor.dtype}, {torch.get_num_threads()} threads')
    print(AsciiTable(rows).table)


def decode(video: Path) -> None:
    with av.open(str(video), 'r') as container:
        container.streams.video[0].cctx.thread_type = 'AUTO'
        deque(container.decode(video=0), maxlen=0)


def compare_decoding(video: Path, folder: Path, args: argparse.Namespace) -> None:
    images = (frame.rgb for frame in islice(read_frames(video, lambda *_: (1920, 1080)), 120))
    minute = repeat(encode(folder / 'part.mp4', images, 1920, 1080, 30, 8_000_000), folder / '1080p.mp4', 15)
    extractor = Extractor.from_config(args.backbone, args.weights)
    sides: dict[str, Callable[[Path], Any]] = {
        'decoding alone': decode,
        'extraction, once the backbone is loaded': extractor,
        'the whole command': lambda path: run_extract(path, args),
    }
    seconds = best_times(sides, minute, args.repeats)[0]
    rows = [[name, *cells(own, seconds['decoding alone'])] for name, own in seconds.items()]
    print(f'{args.backbone} on 1080p: {extractor.device}, {extractor.dtype}, {torch.get_num_threads()} threads')
    print(AsciiTable([['', 'seconds', 'ratio', 'CPU seconds', 'ratio'], *rows]).table)


def compare_memory(_: Path, folder: Path, args: argparse.Namespace) -> None:
    minute = generate(folder / 'minute.mp4', 192, 64, rate=10, seconds=60)
    rows = [['video', 'peak memory, MB']]
    for video in (minute, repeat(minute, folder / 'hour.mp4', 60)):
        rows.append([video.stem, str(run_extract(video, args, '--snippets-per-second', str(args.memory_rate)))])
    print(f'The whole command, at {args.memory_rate} snippets a second')
    print(AsciiTable(rows).table)


MEASURES = {'pipeline': compare_pipeline, 'decoding': compare_decoding, 'memory': compare_memory}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument('--measure', nargs='+', choices=MEASURES, default=['pipeline', 'memory'])
    parser.add_argument('--video', type=Path, help='a video with a constant frame rate (default: 10 s of 640 x 360)')
    parser.add_argument('--backbone', default='resnet18', help='for pipeline, an mmaction2 config with one pathway')
    parser.add_argument('--weights')
    parser.add_argument('--repeats', type=int, default=2, help='the best time counts')
    parser.add_argument('--memory-rate', type=float, default=0.25, help='snippets a second; low, to finish quickly')
    args = parser.parse_args()
    with TemporaryDirectory() as name:
        video = args.video or generate(Path(name) / 'generated.mp4', 640, 360, rate=30, seconds=10)
        for measure in args.measure:
            MEASURES[measure](video, Path(name), args)


if __name__ == '__main__':
    main()
