"""Generated videos of the kinds that cameras, recorders and pipes write."""

from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace

import av
import numpy as np

from .planted import texture

SAMPLES = Path(__file__).parents[1] / 'data/videos'  # Generated too.
TO_BT2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])  # ITU-R BT.2087.


def write_stream(path, kind, codec, seconds=12, origin=0, sound=None, piped=False, subtitle=None):
    """25 frames a second from the timestamp ``origin``. ``sound`` and ``subtitle`` are the spans of further tracks."""
    image = texture(np.random.default_rng(0), 64, 48, 6)
    with path.open('wb') as file, av.open(SimpleNamespace(write=file.write) if piped else file, 'w', kind) as container:
        video = container.add_stream(codec, rate=25, options={'x265-params': 'log-level=none'})
        video.cctx.width, video.cctx.height, video.cctx.gop_size = 64, 48, 25
        video.cctx.pix_fmt = 'yuvj420p' if codec == 'mjpeg' else 'yuv420p'
        audio = sound and container.add_stream('aac' if kind in ('flv', 'mp4') else 'mp2', 48000, layout='mono')
        if subtitle:
            cue = av.Packet(b'Words')
            cue.stream, cue.time_base = container.add_mux_stream('subrip'), Fraction(1)
            cue.pts, cue.dts, cue.duration = subtitle[0], subtitle[0], subtitle[1] - subtitle[0]
            container.mux(cue)
        for index in range(25 * max(seconds, sound[1] if sound else 0)):
            if index < 25 * seconds:
                frame = av.VideoFrame.from_ndarray(np.roll(image, index, axis=1), format='rgb24')
                frame.pts = 25 * origin + index
                container.mux(video.encode(frame))
            if audio and sound[0] <= index / 25 < sound[1]:
                samples = av.AudioFrame.from_ndarray(np.zeros((1, 1920), np.int16), 's16', 'mono')
                samples.sample_rate, samples.pts = 48000, 1920 * (25 * origin + index)
                container.mux(audio.encode(samples))
        container.mux(video.encode() + (audio.encode() if audio else []))
    return path


def write_hdr(path, image, transfer):
    """A second of that picture in 10 bits, by the formulas of ITU-R BT.2100, with its white at 203 cd/m² (BT.2408)."""
    light = 203 * (image / 255) ** 2.4 @ TO_BT2020.T
    if transfer == 'pq':
        power = (light / 10000) ** (2610 / 16384)
        signal = ((3424 + 77216 * power) / (4096 + 76544 * power)) ** (2523 / 32)
    else:
        scene = light / 1000 * (light / 1000 @ [0.2627, 0.6780, 0.0593] + 1e-9)[..., None] ** (-1 / 6)
        upper = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-9)) + 0.55991073
        signal = np.where(scene <= 1 / 12, np.sqrt(3 * scene), upper)
    luma = signal @ [0.2627, 0.6780, 0.0593]
    planes = [
        219 * luma + 16,
        224 * (signal[..., 2] - luma) / 1.8814 + 128,
        224 * (signal[..., 0] - luma) / 1.4746 + 128,
    ]
    frame = av.VideoFrame.from_ndarray((256 * np.dstack(planes)).astype(np.uint16), format='yuv444p16le')
    frame = frame.reformat(format='yuv420p10le')
    curve = dict(pq='smpte2084', hlg='arib-std-b67')[transfer]
    options = dict(crf='5', color_trc=curve, color_primaries='bt2020', colorspace='bt2020nc')
    with av.open(str(path), 'w') as container:
        video = container.add_stream('libx264', rate=5, options=options)
        video.cctx.width, video.cctx.height, video.cctx.pix_fmt = frame.width, frame.height, 'yuv420p10le'
        for frame.pts in range(5):
            container.mux(video.encode(frame))
        container.mux(video.encode())
    return path


def erase(path, start, end):
    """Overwrite the picture's packets of those seconds with zeros."""
    content = bytearray(path.read_bytes())
    with av.open(str(path)) as container:
        for packet in container.demux(video=0):
            if packet.size and start <= packet.pts * packet.time_base < end:
                at = content.index(bytes(packet), packet.pos)
                content[at : at + packet.size] = bytes(packet.size)
    path.write_bytes(content)
    return path
