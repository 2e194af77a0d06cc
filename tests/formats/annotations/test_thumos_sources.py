"""HR-Pro's points with frame rates from another file, and W-TALC's two kinds of tags."""

import json

import numpy as np
import pytest

from pseudoformer_mm.datasets.checks import Findings, check_annotations
from pseudoformer_mm.datasets.data import Data
from pseudoformer_mm.errors import UserError
from pseudoformer_mm.formats.annotations import read_annotations


@pytest.fixture
def read_points(tmp_path):
    def read(frame_rates, **options):
        annotations = [dict(label='Diving', segment=[1, 9])]
        truth = {name: dict(subset='train', annotations=annotations) for name in 'ab'}
        rates = {name: dict(fps=fps, duration=99, annotations=annotations) for name, fps in frame_rates.items()}
        (tmp_path / 'gt.json').write_text(json.dumps(dict(database=truth)))
        (tmp_path / 'rates.json').write_text(json.dumps(dict(database=rates)))
        # The true starts and ends are not numbers, so reading them would fail.
        (tmp_path / 'points.csv').write_text(
            'class,class_index,start_frame,stop_frame,video_id,point\nDiving,7,x,x,a,150\nDiving,7,x,x,b,150\n'
        )
        points = dict(path=tmp_path / 'points.csv', fps_file=tmp_path / 'rates.json', **options)
        return read_annotations([tmp_path / 'gt.json', points]).videos

    return read


def test_points_use_each_videos_frame_rate_and_nothing_else(read_points):
    videos = read_points(dict(a=30, b=25, c=24))
    assert {name: video.rows() for name, video in videos.items()} == {
        'a': [('Diving', 5.0, None)],
        'b': [('Diving', 6.0, None)],
    }
    assert videos['a'].duration is None


def test_video_without_a_frame_rate_needs_fps(read_points):
    with pytest.raises(UserError, match='frame rate of b is unknown'):
        read_points(dict(a=30))
    assert [video.last_time for video in read_points(dict(a=30), fps=50).values()] == [5, 3]


def test_fps_file_without_frame_rates_is_refused(read_points):
    with pytest.raises(UserError, match='gives no frame rate'):
        read_points(dict(a=None))


def find_tag_conflicts(directory):
    findings = Findings()
    check_annotations(Data(str(directory), {}, train_subset='validation'), findings)
    return [line.strip() for text in findings.warnings if 'labels_all' in text for line in text.splitlines()[1:]]


def test_wtalc_tag_conflicts_are_listed(tmp_path):
    arrays = dict(
        videoname=['a', 'b', 'c'],
        subset=['validation', 'validation', 'test'],
        labels=[['Bowl', 'Bat'], ['Bat'], ['Bat']],
        labels_all=[['Bowl'], ['Bat'], []],
        segments=[[[1, 2], [3, 4]], [[1, 2]], [[1, 2]]],
    )
    for name, values in arrays.items():
        np.save(tmp_path / f'{name}.npy', np.array(values, dtype=object))
    assert find_tag_conflicts(tmp_path) == ['a: Bat, Bowl; labels_all.npy has Bowl']

    (tmp_path / 'segments.npy').unlink()
    assert read_annotations(tmp_path).videos['a'].tags == ('Bowl',)
    assert find_tag_conflicts(tmp_path) == []


def test_eight_real_training_videos_conflict(real_data):
    conflicts = find_tag_conflicts(real_data / 'thumos14/annotations/wtalc')
    assert len(conflicts) == 8
    assert 'video_validation_0000316: HammerThrow; labels_all.npy has HammerThrow, ThrowDiscus' in conflicts
