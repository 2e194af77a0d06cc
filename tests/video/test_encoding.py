import av
import numpy as np
import pytest

from pseudoformer_mm import UserError
from pseudoformer_mm.video.encoding import write_playable

from .planted import texture, write_video
from .test_decoding import numbered, numbers, read


def with_beep(path, origin=0):
    """Six seconds of sound with a beep from 3 s to 3.5 s, and 25 numbered frames from 1 s on."""
    with av.open(str(path), 'w') as container:
        video, audio = container.add_stream('libx264', rate=5), container.add_stream('mp2', 32000, layout='mono')
        video.cctx.width, video.cctx.height = 48, 32
        times = np.arange(6 * 32000) / 32000
        wave = (20000 * np.sin(2000 * times) * (abs(times - 3.25) < 0.25)).astype(np.int16)
        sound = av.AudioFrame.from_ndarray(wave[None], 's16', 'mono')
        sound.sample_rate, sound.pts = 32000, 32000 * origin
        container.mux(audio.encode(sound) + audio.encode())
        for index, image in enumerate(numbered(25)):
            frame = av.VideoFrame.from_ndarray(image, format='rgb24')
            frame.pts = 5 * (origin + 1) + index
            container.mux(video.encode(frame))
        container.mux(video.encode())
    return path


def beep(path):
    with av.open(str(path)) as container:
        frames = list(container.decode(audio=0))
    loud = np.flatnonzero(np.abs(np.concatenate([frame.to_ndarray()[0] for frame in frames])) > 0.2)
    return frames[0].time + loud[[0, -1]] / 48000


@pytest.mark.parametrize('suffix', ['.mkv', '.webm', '.ts'])
def test_a_variable_rate_keeps_its_times(tmp_path, suffix):
    times = np.array([0, 0.02, 0.04, 0.5, 3.0, 3.1, 3.15, 3.2, 3.3, 3.34])
    source = write_video(tmp_path / f'a{suffix}', numbered(10), times=7.5 + times)
    write_playable(source, tmp_path / 'out.mp4')
    frames = read(tmp_path / 'out.mp4')
    assert numbers(frames) == list(range(10))
    assert [frame.start for frame in frames] == pytest.approx(times, abs=1e-3)
    assert frames[-1].end == pytest.approx(read(source)[-1].end, abs=1e-3)
    with av.open(str(tmp_path / 'out.mp4')) as container:
        codec = container.streams.video[0].cctx
        assert (codec.name, codec.pix_fmt, container.start_time) == ('h264', 'yuv420p', 0)


def test_the_picture_is_upright_even_and_of_the_same_colours(tmp_path):
    stored = texture(np.random.default_rng(0), 65, 32, 32)
    source = write_video(tmp_path / 'a.webm', [stored] * 3, turn=90)
    write_playable(source, tmp_path / 'out.mp4')
    with av.open(str(tmp_path / 'out.mp4')) as container:
        frame = next(container.decode(video=0))
    assert (frame.width, frame.height, frame.rotation) == (32, 64, 0)
    assert np.abs(frame.to_ndarray(format='rgb24').astype(int) - np.rot90(stored)[:64]).mean() < 8


@pytest.mark.parametrize(('name', 'origin'), [('a.mkv', 0), ('a.ts', 100)])
def test_sound_stays_in_step(tmp_path, name, origin):
    source = with_beep(tmp_path / name, origin)
    write_playable(source, tmp_path / 'whole.mp4')
    assert beep(tmp_path / 'whole.mp4') == pytest.approx([3, 3.5], abs=0.03)
    assert [frame.start for frame in read(tmp_path / 'whole.mp4')[:3]] == pytest.approx([0, 1.2, 1.4], abs=0.03)
    write_playable(source, tmp_path / 'part.mp4', span=(2.5, 4.1))
    frames = read(tmp_path / 'part.mp4')
    assert numbers(frames) == list(range(7, 16)) and frames[-1].end == pytest.approx(1.6)
    assert beep(tmp_path / 'part.mp4') == pytest.approx([0.5, 1], abs=0.03)


def test_a_failure_leaves_no_file_and_the_source_is_never_replaced(make_video, tmp_path):
    source = make_video('a.mkv', seconds=20)
    with pytest.raises(UserError, match='would be overwritten'):
        write_playable(source, source)
    source.write_bytes(source.read_bytes()[: source.stat().st_size // 2])
    with pytest.raises(UserError, match='cut short'):
        write_playable(source, tmp_path / 'out.mp4')
    assert list(tmp_path.iterdir()) == [source]
