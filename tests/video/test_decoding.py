from fractions import Fraction

import av
import numpy as np
import pytest

from pseudoformer_mm.video.decoding import BrokenVideo, read_frames

from .planted import CODECS, texture, write_video


def read(path):
    return list(read_frames(path, lambda width, height: (round(width), round(height))))


def numbered(count):
    return [np.full((32, 48, 3), 10 * index, dtype=np.uint8) for index in range(count)]


def numbers(frames):
    return [round(frame.rgb.mean() / 10) for frame in frames]


@pytest.mark.parametrize('suffix', ['.mp4', '.mov', '.mkv', '.webm', '.avi', '.ts'])
@pytest.mark.parametrize('rate', [5, Fraction(30000, 1001)])
def test_times_at_a_constant_rate(tmp_path, suffix, rate):
    frames = read(write_video(tmp_path / f'a{suffix}', numbered(20), rate))
    assert numbers(frames) == list(range(20))
    assert [frame.start for frame in frames] == pytest.approx(np.arange(20) / float(rate), abs=1e-3)
    assert [frame.end for frame in frames] == pytest.approx(np.arange(1, 21) / float(rate), abs=2e-3)


@pytest.mark.parametrize('suffix', ['.mp4', '.mkv', '.webm', '.ts'])
@pytest.mark.parametrize('origin', [0, 7.5])
def test_times_at_a_variable_rate_count_from_the_start_of_the_file(tmp_path, suffix, origin):
    times = np.array([0, 0.02, 0.04, 0.5, 3.0, 3.1, 3.15, 3.2, 3.3, 3.34])
    frames = read(write_video(tmp_path / f'a{suffix}', numbered(10), times=origin + times))
    assert numbers(frames) == list(range(10))
    assert [frame.start for frame in frames] == pytest.approx(times, abs=1e-3)


def test_sound_that_starts_earlier_and_ends_later(tmp_path):
    with av.open(str(tmp_path / 'a.mkv'), 'w') as container:
        video, audio = container.add_stream('libx264', rate=10), container.add_stream('pcm_s16le', 8000, layout='mono')
        video.cctx.width, video.cctx.height = 48, 32
        for second in range(6):
            sound = av.AudioFrame.from_ndarray(np.zeros((1, 8000), np.int16), 's16', 'mono')
            sound.sample_rate, sound.pts = 8000, 8000 * second
            container.mux(audio.encode(sound))
        for index, image in enumerate(numbered(10)):
            frame = av.VideoFrame.from_ndarray(image, format='rgb24')
            frame.pts = 20 + index
            container.mux(video.encode(frame))
        container.mux(video.encode())
    frames = read(tmp_path / 'a.mkv')
    assert (frames[0].start, frames[-1].end) == pytest.approx((2, 3))


@pytest.mark.parametrize('turn', [0, 90, 180, -90])
@pytest.mark.parametrize('mirror', [False, True])
def test_phone_video_comes_out_upright(tmp_path, turn, mirror):
    stored = texture(np.random.default_rng(0), 64, 32, 16)
    shown = np.rot90(stored, turn // 90)[:, :: -1 if mirror else 1]
    image = read(write_video(tmp_path / 'a.mov', [stored] * 3, turn=turn, mirror=mirror))[0].rgb
    assert image.shape == shown.shape
    assert np.abs(image.astype(int) - shown).mean() < 12


def test_wide_pixels_are_stretched(tmp_path):
    assert read(write_video(tmp_path / 'a.mp4', numbered(2), pixel_aspect=Fraction(2)))[0].rgb.shape == (32, 96, 3)


def test_a_name_that_looks_like_a_protocol(make_video, monkeypatch, tmp_path):
    make_video('take:1.mp4')
    monkeypatch.chdir(tmp_path)
    assert len(read(type(tmp_path)('take:1.mp4'))) == 20


@pytest.mark.parametrize('content', [b'', b'video,labels\n' * 50])
def test_a_file_that_is_no_video(tmp_path, content):
    (tmp_path / 'a.mp4').write_bytes(content)
    with pytest.raises(BrokenVideo, match=r'Cannot decode .*a\.mp4'):
        read(tmp_path / 'a.mp4')


def test_sound_alone(tmp_path):
    with av.open(str(tmp_path / 'a.mkv'), 'w') as container:
        sound = av.AudioFrame.from_ndarray(np.zeros((1, 8000), np.int16), 's16', 'mono')
        sound.sample_rate = 8000
        container.mux(container.add_stream('pcm_s16le', 8000, layout='mono').encode(sound))
    with pytest.raises(BrokenVideo, match='no video stream'):
        read(tmp_path / 'a.mkv')


@pytest.mark.parametrize(
    ('name', 'options'),
    [('a.mp4', None), ('a.mp4', {'movflags': 'faststart'}), ('a.mkv', None), ('a.webm', None), ('a.avi', None)],
)
@pytest.mark.parametrize('kept', [0.3, 0.55, 0.8])
def test_a_file_cut_short_is_not_taken_for_a_short_video(make_video, name, options, kept):
    path = make_video(name, seconds=20, options=options)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(BrokenVideo):
        read(path)


def test_a_timestamp_far_in_the_future(tmp_path):
    with pytest.raises(BrokenVideo, match=r'jump from 0\.1 s to 90000\.0 s'):
        read(write_video(tmp_path / 'a.webm', numbered(3), times=[0, 0.1, 90000]))


def test_h264_in_avi_loses_no_frame(make_video, monkeypatch):
    monkeypatch.setitem(CODECS, '.avi', 'libx264')
    starts = [frame.start for frame in read_frames(make_video('reordered.avi'), lambda width, height: (8, 8))]
    assert np.diff(starts) == pytest.approx([0.1] * 19)
