"""Real encoded videos with generated content, for tests.

``plant_videos`` fills a folder with scenes in which a patterned ball moves right, moves left or shakes up and down.
Between actions it rests in view, and its looks and its place say nothing about the action.
"""

import csv
import json
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

ACTIONS = ('move left', 'move right', 'shake')
CODECS = {'.mp4': 'libx264', '.mov': 'libx264', '.mkv': 'libx264', '.ts': 'libx264', '.webm': 'libvpx', '.avi': 'mpeg4'}
CODEC_OPTIONS = {'libx264': {'preset': 'veryfast'}, 'libvpx': {'deadline': 'realtime', 'cpu-used': '8'}, 'mpeg4': {}}
SUFFIXES = ('.mp4', '.webm', '.mov', '.avi', '.mkv')
RATES = (25, 15, Fraction(30000, 1001), 12, 24, 20, 50)
SIZES = ((160, 120), (192, 108), (128, 128), (108, 192))
NAMES = ('clip {}', 'café {}', 'señal_{}', 'Übung {} v1.2')


def write_video(path, frames, rate=25, times=None, turn=0, mirror=False, pixel_aspect=None, options=None):
    """Encode (H, W, 3) frames at a fixed ``rate``, or at the given ``times`` in seconds.

    A player is told to turn them ``turn`` degrees anticlockwise, and then to mirror them.
    """
    codec = CODECS[Path(path).suffix.lower()]
    tick = 1 / Fraction(rate) if times is None else Fraction(1, 1000)
    with av.open(str(path), 'w', options=options) as container:
        stream = container.add_stream(codec, rate=rate, options=CODEC_OPTIONS[codec])
        stream.cctx.height, stream.cctx.width = frames[0].shape[:2]
        stream.cctx.time_base = tick
        stream.cctx.thread_count = 1
        if codec != 'libx264':
            stream.cctx.bit_rate = 600_000
        if turn or mirror:
            stream.set_display_rotation(turn, hflip=mirror)
        if pixel_aspect:
            stream.cctx.sample_aspect_ratio = pixel_aspect
        for index, image in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), format='rgb24')
            frame.pts, frame.time_base = index if times is None else round(times[index] / tick), tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return Path(path)


def texture(rng, width, height, grain):
    """Smooth random colours in blobs of about ``grain`` pixels."""
    coarse = rng.integers(0, 256, (height // grain + 2, width // grain + 2, 3), dtype=np.uint8)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


def draw_scene(rng, size, rate, seconds, segments):
    """The frames of one video, with the given (action, start, end) segments."""
    width, height = size
    side = (width * height) ** 0.5
    radius = round(side * rng.uniform(0.11, 0.15))
    scenery = texture(rng, width, height, 14) // 2 + rng.integers(0, 128, 3, dtype=np.uint8)
    ball = texture(rng, 2 * radius, 2 * radius, 5)
    rows, columns = np.nonzero(np.hypot(*np.ogrid[-radius:radius, -radius:radius]) < radius)
    times = np.arange(round(seconds * rate)) / float(rate)
    x = np.full(len(times), rng.uniform(0, width))
    y = np.full(len(times), rng.uniform(0, height - 2 * radius))
    for action, start, end in segments:
        elapsed = np.clip(times, start, end) - start
        if action == 'shake':
            y += 0.05 * side * np.sin(2 * np.pi * elapsed * round(2 * (end - start)) / (end - start))
        else:
            x += elapsed * side * rng.uniform(0.25, 0.45) * (1 if action == 'move right' else -1)
    frames = np.repeat(scenery[None], len(times), axis=0)
    for frame, left, top in zip(frames, np.rint(x).astype(int), np.rint(y).astype(int), strict=True):
        frame[(top + rows) % height, (left + columns) % width] = ball[rows, columns]  # It wraps round the edges.
    return frames


def plant_videos(folder, train=30, test=10, seed=0):
    """Write ``clips/`` with ``tags.csv`` to train on, and ``unseen/`` with ``truth.json`` to score on.

    Returns the (action, start, end) segments of every video, by name.
    """
    folder, rng, planted = Path(folder), np.random.default_rng(seed), {}
    for index in range(train + test):
        segments, clock = [], 0.0
        for action in (ACTIONS[index % len(ACTIONS)], ACTIONS[rng.integers(len(ACTIONS))]):
            start = round(clock + rng.uniform(1.2, 3.0), 2)
            clock = round(start + rng.uniform(1.5, 3.0), 2)
            segments.append((action, start, clock))
        name, rate = NAMES[index % len(NAMES)].format(index), RATES[index % len(RATES)]
        frames = draw_scene(rng, SIZES[rng.integers(len(SIZES))], rate, clock + rng.uniform(1.0, 2.5), segments)
        path = folder / ('clips' if index < train else 'unseen') / (name + SUFFIXES[index % len(SUFFIXES)])
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix == '.mov':  # As a phone held upright stores it.
            write_video(path, np.rot90(frames, axes=(1, 2)), rate, turn=-90)
        else:
            write_video(path, frames, rate)
        planted[name] = segments

    names = list(planted)
    with (folder / 'tags.csv').open('w', newline='', encoding='utf-8') as file:
        tags = [(name, ';'.join(sorted({action for action, _, _ in planted[name]}))) for name in names[:train]]
        csv.writer(file).writerows([('video', 'labels'), *tags])
    truth = {
        name: {'subset': 'test', 'annotations': [{'label': label, 'segment': span} for label, *span in planted[name]]}
        for name in names[train:]
    }
    (folder / 'truth.json').write_text(json.dumps({'database': truth}))
    return planted
