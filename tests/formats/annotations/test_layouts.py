import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pseudoformer_mm import UserError
from pseudoformer_mm.formats.annotations import read_annotations
from pseudoformer_mm.formats.results import rows


@pytest.fixture
def read(tmp_path):
    def read(database):
        (tmp_path / 'truth.json').write_text(json.dumps({'database': database}))
        return read_annotations(tmp_path / 'truth.json')

    return read


def entry(*annotations, **facts):
    return {'annotations': [dict(zip(('label', 'segment'), item, strict=False)) for item in annotations], **facts}


class TestJson:
    def test_times_as_strings_and_no_duration(self, read):
        video = read({'v.mp4': entry(('b', ['1.5', '2']), ('a', [3, 4]), ('b', [5, 6]))}).videos['v']
        assert (video.tags, video.subset, video.duration, video.fps) == (('a', 'b'), None, None, None)
        assert list(rows(video.segments)) == [('b', [1.5, 2], 1), ('a', [3, 4], 1), ('b', [5, 6], 1)]

    def test_tags_only_against_no_action(self, read):
        truth = read({'tagged': entry(('a',)), 'partly': entry(('a', [0, 1]), ('b',)), 'idle': entry()})
        tagged, partly, idle = truth.videos.values()
        assert (tagged.tags, tagged.segments, partly.tags, partly.segments) == (('a',), None, ('a', 'b'), None)
        assert (idle.tags, len(idle.segments), truth.has_segments) == ((), 0, False)
        with pytest.raises(UserError, match="'tagged' has tags but no segments"):
            tagged.usable_segments()

    def test_ambiguous_is_never_a_class(self, read):
        truth = read({'v': entry(('a', [0, 1]), ('Ambiguous', [2, 3]))})
        assert (truth.classes, truth.videos['v'].ambiguous.tolist()) == (('a',), [[2, 3]])

    def test_flawed_segments_keep_their_tags_and_are_counted(self, read):
        spans = [('a', [1, 2]), ('a', [1, 2]), ('b', [1, 2]), ('c', [5, 4]), ('d', [3, 3]), ('a', [9, 12])]
        truth = read({'v': entry(*spans, ('e', [11, 12]), ('a', [-1, 1]), duration=10)})
        assert truth.classes == tuple('abcde')
        usable = [('a', [1, 2], 1), ('b', [1, 2], 1), ('a', [9, 10], 1), ('a', [0, 1], 1)]
        assert list(rows(truth.videos['v'].usable_segments())) == usable
        assert truth.flaws() == [
            'Segments that are duplicates (1): v [1, 2].',
            'Segments that are reversed (1): v [5, 4].',
            'Segments that are empty (1): v [3, 3].',
            'Segments that run past the end (2): v [9, 12], v [11, 12].',
            'Segments that start before zero (1): v [-1, 1].',
        ]

    def test_subsets_ignore_case(self, read):
        truth = read(
            {'a': entry(subset='Validation'), 'b': entry(subset='Test'), 'c': entry(subset='test'), 'd': entry()}
        )
        assert truth.subsets == ('Test', 'Validation')
        assert list(truth.subset('TEST').videos) == ['b', 'c']
        assert list(truth.subset(['test', 'validation']).videos) == ['a', 'b', 'c']
        assert len(truth.subset(None).videos) == 4
        with pytest.raises(UserError, match="no subset 'val'. Its subsets are Test, Validation"):
            truth.subset(['test', 'val'])

    def test_the_frame_rate_follows_from_a_frame_count(self, read):
        truth = read({'a': entry(duration=10, frame=250), 'b': entry(duration=-1, frame=250)})
        assert [(video.duration, video.fps) for video in truth.videos.values()] == [(10, 25), (None, None)]

    def test_files_beside_the_json(self, tmp_path, read):
        (tmp_path / 'truth_fps.json').write_text('{"v": 29.97}')
        assert read({'v': entry()}).videos['v'].fps == 29.97
        (tmp_path / 'flat.json').write_text(json.dumps({'v_x': entry(duration_second=8, duration_frame=100)}))
        (tmp_path / 'video_info_new.csv').write_text('video,fps,subset\nv_x,30.0,training\n')
        video = read_annotations(tmp_path / 'flat.json').videos['v_x']
        assert (video.subset, video.fps, video.duration) == ('training', 30, 8)

    def test_all_problems_come_at_once(self, read):
        database = {'a': entry(('Long jump', [0, 'x'])), 'b': {}, 'c': 5, 'd': entry(('Run',)), 'e': entry(('run',))}
        with pytest.raises(UserError) as error:
            read(database)
        head, *lines = str(error.value).splitlines()
        assert head.endswith('truth.json has 4 problems:')
        assert [line.split(':')[0].strip() for line in lines] == [
            *(f"video '{name}'" for name in 'abc'),
            "tags 'Run' (in d) and 'run' (in e)",
        ]

    @pytest.mark.parametrize(
        ('name', 'text', 'message'),
        [
            ('a.json', '{"results": {}}', 'holds detections'),
            ('a.json', '[1]', 'lists no videos'),
            ('a.json', '{"database": {"v": {}, "v": {}}}', 'more than once'),
            ('a.xls', '', 'no known annotation format'),
        ],
    )
    def test_the_wrong_file(self, tmp_path, name, text, message):
        (tmp_path / name).write_text(text)
        with pytest.raises(UserError, match=message):
            read_annotations(tmp_path / name)

    def test_a_missing_file_and_an_empty_folder(self, tmp_path):
        with pytest.raises(UserError, match='do not exist'):
            read_annotations(tmp_path / 'none.json')
        with pytest.raises(UserError, match='holds neither'):
            read_annotations(tmp_path)


values = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=3), st.lists, max_leaves=4
)
items = st.fixed_dictionaries({'label': st.just('a') | values}, optional={'segment': values})
facts = dict.fromkeys(['subset', 'duration', 'fps', 'frame'], values)


@given(st.fixed_dictionaries({'annotations': st.lists(items, max_size=2) | values}, optional=facts))
def test_any_entry_is_read_soundly_or_named(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / 'any.json'
    path.write_text(json.dumps({'database': {'v': content}}))
    try:
        video = read_annotations(path).videos['v']
    except UserError as error:
        assert "video 'v'" in str(error)
    else:
        assert video.segments is None or np.isfinite(video.segments.spans).all()


class TestFolders:
    def test_thumos_text_files(self, tmp_path):
        (tmp_path / 'val').mkdir()
        (tmp_path / 'val/Diving_val.txt').write_text('a  1.0 2.0\r\n\r\n')
        (tmp_path / 'val/Ambiguous_val.txt').write_text('a 3 4\nunlisted 0 1\n')
        (tmp_path / 'val/._Diving_val.txt').write_bytes(b'\xff')
        for folder in (tmp_path, tmp_path / 'val'):
            (video,) = read_annotations(folder).videos.values()
            assert (video.subset, video.tags, video.ambiguous.tolist()) == ('validation', ('Diving',), [[3, 4]])
        (tmp_path / 'val/Shotput_val.txt').write_text('a 1 2\nb 1\n')
        with pytest.raises(UserError, match='Shotput_val.txt, line 2'):
            read_annotations(tmp_path)

    def test_two_copies_are_not_merged(self, tmp_path):
        (tmp_path / 'old').mkdir()
        for folder in (tmp_path, tmp_path / 'old'):
            (folder / 'Diving_val.txt').write_text('a 1 2\n')
        with pytest.raises(UserError, match='several copies'):
            read_annotations(tmp_path)

    def test_wtalc_arrays(self, tmp_path):
        def save(name, *values):
            np.save(tmp_path / f'{name}.npy', np.fromiter(values, dtype=object))

        save('videoname', b'x', b'y'), save('subset', b'test', b'test'), save('labels_all', ['a'], [])
        assert [video.tags for video in read_annotations(tmp_path).videos.values()] == [('a',), ()]
        save('labels', ['a'], []), save('segments', [[1, 2]], [])
        (tmp_path / 'Ambiguous_test.txt').write_text('x 3 4\n')
        video = read_annotations(tmp_path).videos['x']
        assert (video.segments.spans.tolist(), video.ambiguous.tolist()) == ([[1, 2]], [[3, 4]])
        save('labels', ['a', 'a'], [])
        with pytest.raises(UserError, match='2 labels for 1 segments'):
            read_annotations(tmp_path)
        save('labels', ['a'])
        with pytest.raises(UserError, match='disagree on the number of videos'):
            read_annotations(tmp_path)


@pytest.mark.parametrize(
    ('path', 'subset', 'videos', 'segments', 'classes', 'has_fps'),
    [
        ('thumos14/annotations/actionformer.json', 'test', 212, 3358, 20, True),
        ('thumos14/annotations/actionformer.json', 'validation', 200, 3007, 20, True),
        ('thumos14/annotations/opentad.json', 'validation', 211, 3325, 20, True),
        ('thumos14/annotations/basnet.json', 'test', 210, 3311, 20, True),
        ('thumos14/annotations/official', 'test', 212, 3358, 20, True),
        ('thumos14/annotations/official', 'validation', 200, 3007, 20, True),
        ('thumos14/annotations/official/thumos14-test-annotations', None, 212, 3358, 20, True),
        ('thumos14/annotations/wtalc', 'test', 212, 3358, 20, True),
        ('activitynet/v1-2_official.json', None, 8907, 9869, 100, False),
        ('activitynet/v1-3_mmaction2.json', ['training', 'validation', 'testing'], 19228, 22152, 200, True),
        ('shrec21/annotations.json', 'train', 108, 408, 17, True),
        ('hapt/annotations.json', 'test', 134, 433, 12, True),
    ],
)
def test_real_files(real_data, path, subset, videos, segments, classes, has_fps):
    truth = read_annotations(real_data / path).subset(subset)
    assert (len(truth.videos), len(truth.classes)) == (videos, classes)
    assert sum(len(video.segments) for video in truth.videos.values()) == segments
    assert all(video.fps for video in truth.videos.values()) == has_fps
