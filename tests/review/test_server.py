import json
import socket
import sys
import warnings
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from pseudoformer_mm import Localizer
from pseudoformer_mm.datasets.data import Data
from pseudoformer_mm.errors import DataWarning, UserError
from pseudoformer_mm.formats.annotations import read_annotations
from pseudoformer_mm.formats.annotations.corrections import with_corrections
from pseudoformer_mm.review.sheet import Refused, Sheet, parse_rows
from pseudoformer_mm.review.training import Training
from pseudoformer_mm.segments import ShortList

from ..video.planted import write_video

TAGGER = '--videos', 'clips', '--labels', 'tags.csv'
OWN = 'video,labels,subset,notes\na.mp4,x,train,mine\nb.mp4,y,test,\n'
X, Y = [['x', None, None]], [['y', None, None]]


def put(server, name, before, after, **more):
    return server.client.put('/api/video', query_string=dict(name=name), json=dict(before=before, after=after, **more))


def get(server, name):
    return server.client.get('/api/video', query_string=dict(name=name)).json


def rows(*paths):
    return {name: [list(row) for row in video.rows()] for name, video in read_annotations(paths).videos.items()}


def test_edits_go_beside_the_users_sheet_and_keep_its_subsets(clips, serve):
    Path('tags.csv').write_text(OWN)
    server = serve(*TAGGER)
    listed = server.client.get('/api/project').json['videos']
    assert [(v['name'], v['progress'], v['test']) for v in listed] == [
        ('a', 'tagged', False), ('b', 'tagged', True), ('c', 'untagged', False),
    ]  # fmt: skip
    timed = [['y', 0.5, 1.234], ['=1+1;"z"', 1.0, None]]
    assert put(server, 'b', Y, timed).status_code == put(server, 'c', None, []).status_code == 200
    assert Path('tags.csv').read_text() == OWN and rows('tags.review.csv') == dict(b=timed, c=[])
    both = read_annotations(['tags.csv', 'tags.review.csv'])
    assert [video.subset for video in both.videos.values()] == ['train', 'test', 'train']
    assert get(serve(*TAGGER), 'b')['rows'] == timed

    assert put(server, 'b', timed, Y).status_code == put(server, 'c', [], None).status_code == 200
    assert not Path('tags.review.csv').exists() and get(server, 'c')['rows'] is None


def test_a_new_sheet_is_written_until_its_user_touches_it(clips, serve):
    server = serve(*TAGGER)
    assert 'nothing to learn' in server.client.post('/api/training', json={}).json['error']
    put(server, 'a', None, X), put(server, 'b', None, Y)
    assert rows('tags.csv') == dict(a=X, b=Y) and not Path('tags.review.csv').exists()
    Path('tags.csv').write_text(OWN)
    put(server, 'a', X, Y)
    assert Path('tags.csv').read_text() == OWN and rows('tags.review.csv') == dict(a=Y)


@pytest.mark.parametrize('content', ['', 'video,labels\n'])
def test_an_empty_sheet_is_left_alone(clips, serve, content):
    Path('tags.csv').write_text(content)
    put(serve(*TAGGER), 'a', None, X)
    assert Path('tags.csv').read_text() == content and rows('tags.csv', 'tags.review.csv') == dict(a=X)


def test_edits_are_in_seconds_whatever_the_users_sheet_is_in(clips, serve):
    Path('tags.csv').write_text('Film,What,start,end\na,x,500,1500\n')
    server = serve(*TAGGER, '--columns', 'video=Film', 'labels=What', '--time-unit', 'ms')
    assert put(server, 'a', [['x', 0.5, 1.5]], [['x', 0.5, 1]]).status_code == 200
    server.project.sheet.stamp = None
    assert get(server, 'a')['rows'] == [['x', 0.5, 1]] and '--columns=labels=What' in server.project.setup.init


@given(
    st.lists(st.text(max_size=4) | st.sampled_from(['0', '1', '#N/A', 'none', 'a;b', 'a,b', "'=a", '[1]']), max_size=3)
)
def test_a_class_is_refused_or_reads_back_as_it_was_typed(labels):
    with TemporaryDirectory() as folder, suppress(Refused), warnings.catch_warnings():
        warnings.simplefilter('ignore', DataWarning)
        data, given = Data(f'{folder}/tags.csv', {}), parse_rows([(label, None, None) for label in labels])
        Sheet(data).save('v', None, given)
        assert set(Sheet(data).rows('v')) == set(given)


def test_nothing_newer_is_overwritten(clips, serve, capsys):
    Path('tags.csv').write_text(OWN)
    first, second = serve(*TAGGER), serve(*TAGGER)
    assert put(first, 'a', X, Y).status_code == put(first, 'a', X, Y).status_code == 200  # Its answer may be lost.
    assert put(second, 'a', X, []).status_code == 409 and put(second, 'c', None, X).status_code == 200
    assert rows('tags.review.csv') == dict(a=Y, c=X)

    Path('tags.review.csv').write_text(by_hand := 'video,labels,why\na.mp4,,looked again\n')
    assert put(first, 'a', Y, X).status_code == 409 and put(first, 'c', None, Y).status_code == 200
    assert rows('tags.review.csv') == dict(a=[], c=Y) and Path('tags.review.csv.1.bak').read_text() == by_hand

    Path('tags.review.csv').write_text(broken := 'video,labels,start,end\na,x,soon,\n')
    answer = put(first, 'c', Y, X)
    assert answer.status_code == 503 and 'soon' in answer.json['error']
    assert Path('tags.review.csv').read_text() == broken


@pytest.mark.parametrize(
    'later, hidden',
    [('a,y,,,train\nb,y,,,test', 'a'), ('a,x,0,2,train\nb,y,,,test', 'a'), ('a,x,,,train', 'b'),
     ('a,x,,,train\nb,y,,,test\nc,y,,,train', 'c'), ('b.mp4,y,,,train\na,x,,,test\nd,y,,,test', None),
     ('a,x,0,1,train\nb,x,,,test\nc,x,,,test', None)],
    ids=['retagged', 'timed', 'taken out', 'added', 'other changes', 'in agreement'],
)  # fmt: skip
def test_a_correction_never_hides_a_later_change_of_the_users_sheet(clips, serve, later, hidden):
    Path('tags.csv').write_text(OWN)
    server = serve(*TAGGER)
    put(server, 'a', X, [['x', 0, 1]]), put(server, 'b', Y, [['x', 1, 2]]), put(server, 'c', None, X)
    Path('tags.csv').write_text(f'video,labels,start,end,subset\n{later}\n')
    if hidden:
        with pytest.raises(UserError, match=f'^{hidden} changed in tags.csv after you reviewed it'):
            with_corrections('tags.csv')
        assert put(server, 'c', X, []).status_code == 503  # The edit waits in its tab.
        lines = Path('tags.review.csv').read_text().splitlines(keepends=True)
        Path('tags.review.csv').write_text(''.join(line for line in lines if not line.startswith(hidden)))
    reviewed = dict(a=[['x', 0, 1]], b=[['x', 1, 2]], c=X)
    reviewed.pop(hidden, None)
    assert rows(*with_corrections('tags.csv')) == rows('tags.csv') | reviewed


def test_training_stops_rather_than_learn_from_a_reviewed_test_video_that_was_taken_out(project, serve):
    (sheet := project.folder / 'tags.csv').write_text(
        (kept := 'video,labels,subset\ntrain_000,x,train\n') + 'test_000,x,test'
    )
    project.configure(f'data.update(annotations={str(sheet)!r})')
    assert put(serve(project.config, '--work-dir', project.work), 'test_000', X, [['x', 1, 3]]).status_code == 200
    sheet.write_text(kept)
    assert 'test_000 changed in' in project.run('train').error


def test_a_sheet_may_have_subsets_before_tags_or_get_them_later(clips, serve):
    def tests(server):
        return [video['name'] for video in server.client.get('/api/project').json['videos'] if video['test']]

    Path('tags.csv').write_text('video,labels,subset\na,,train\nb,,test\n')
    assert tests(serve(*TAGGER)) == ['b']
    Path('tags.csv').write_text('video,labels\na,x\nb,y\n')
    assert tests(server := serve(*TAGGER)) == []
    Path('tags.csv').write_text(OWN.replace('test', 'val'))
    assert put(server, 'c', None, X).status_code == 200 and tests(server) == ['b']


@pytest.mark.parametrize(
    'after, message',
    [([['X', None, None]], "spelt 'x'"), ([['ambiguous', 0, 1]], 'cannot be a class'), ([['x', None, 1]], 'no start'),
     ([[' ', None, None]], 'cannot be saved'), ([['x', 'soon', 1]], 'cannot be saved'), ([3], 'cannot be saved'),
     ([['#N/A', None, None]], 'would be misread')],
)  # fmt: skip
def test_rows_that_would_spoil_the_sheet_are_refused(clips, serve, after, message):
    Path('tags.csv').write_text(OWN)
    answer = put(serve(*TAGGER), 'b', Y, after)
    assert answer.status_code == 400 and message in answer.json['error'] and not Path('tags.review.csv').exists()


def test_ambiguous_spans_stay_and_a_video_is_never_taken_for_another(clips, serve):
    Path('tags.csv').write_text('video,labels,start,end\na,x,0,1\na,Ambiguous,1,2\n')
    Path('clips/v_a.mp4').write_bytes(Path('clips/a.mp4').read_bytes())
    server = serve(*TAGGER)
    assert put(server, 'a', [['x', 0, 1]], [['x', 0, 0.5]]).status_code == 200
    assert "cannot tell 'v_a' from 'a'" in put(server, 'v_a', None, X).json['error']
    assert rows('tags.review.csv') == dict(a=[['x', 0, 0.5], ['Ambiguous', 1, 2]])


def test_only_our_own_page_is_served_and_only_the_projects_videos(clips, serve):
    server = serve(*TAGGER)
    client, edit = server.client, dict(before=None, after=X)
    assert server.socket.getsockname()[0] == '127.0.0.1'
    assert client.get('/', headers={'Host': 'localhost:9000'}).headers['Content-Security-Policy'].endswith("'none'")
    assert client.get('/api/project', headers={'Host': 'elsewhere.example'}).status_code == 400
    for headers in ({'Origin': 'http://elsewhere.example'}, {'Origin': 'null'}, {'Sec-Fetch-Site': 'same-site'}):
        assert client.get('/video?name=a', headers=headers).status_code == 403
        assert client.put('/api/video?name=a', json=edit, headers=headers).status_code == 403
    assert client.post('/api/training', data='{}', content_type='text/plain').status_code == 415
    assert client.put('/api/video?name=a', json=[]).status_code == 400
    assert put(server, 'a', None, X, project='another').status_code == 503
    Path('other.mp4').write_bytes(Path('clips/a.mp4').read_bytes())
    for path in ('/video?name=../other', '/video?name=other.mp4', '/api/video?name=d', '/page/..%2Fserver.py'):
        assert client.get(path).status_code == 404
    assert client.get('/page/timeline.js').status_code == 200 and not Path('tags.csv').exists()


def test_videos_are_served_in_ranges_and_converted_where_needed(clips, serve):
    write_video(Path('clips/old.avi'), np.zeros((5, 16, 16, 3), np.uint8), 5)
    Path('clips/text.mp4').write_text('no video')
    server = serve(*TAGGER)
    part = server.client.get('/video?name=a', headers=dict(Range='bytes=10-19'))
    assert part.status_code == 206 and part.data == Path('clips/a.mp4').read_bytes()[10:20]
    assert not Path('work_dirs').exists() and server.client.get('/video?name=old').data[4:8] == b'ftyp'
    assert server.client.get('/api/frames?name=old').json == [0, 0.2, 0.4, 0.6, 0.8]
    assert 'text.mp4' in get(server, 'text')['problem'] and server.client.get('/video?name=text').status_code == 503


def test_converted_copies_are_not_taken_for_videos_to_tag(clips, serve):
    server = serve('--videos', '.', '--labels', 'tags.csv')
    assert server.client.get('/video?name=a&convert').status_code == 200
    assert [video['name'] for video in server.client.get('/api/project').json['videos']] == ['a', 'b', 'c']


def test_suggestions_are_cut_where_the_video_ends_as_in_predict(trained, clips, serve):
    Path('clips/a.mp4').rename('clips/train_000.mp4')
    server = serve(trained.config, '--work-dir', trained.work, '--videos', 'clips')
    server.project.trained.localizer.short_list = ShortList(min_score=0)
    events = Localizer(trained.model).analyze(trained.features / 'train_000.npy', duration=2, min_score=0).events
    assert len(events) and [row[1:3] for row in get(server, 'train_000')['found']] == events.spans.tolist()


def test_a_folder_of_frames_plays_at_the_given_rate(clips, serve):
    Path('clips/stills').mkdir()
    for number in range(4):
        Image.new('RGB', (16, 16)).save(f'clips/stills/{number}.png')
    assert '--fps' in get(serve(*TAGGER), 'stills')['problem']
    server = serve(*TAGGER, '--fps', 2)
    assert get(server, 'stills')['duration'] == 2
    assert server.client.get('/api/frames?name=stills').json == [0, 0.5, 1, 1.5]


def test_a_trained_project_has_a_queue_and_the_events_of_predict(trained, serve):
    (trained.work / 'tag_check.csv').write_text('video,label,tagged,probability\ntrain_006,action_0,1,0.02\n')
    server = serve(trained.config, '--work-dir', trained.work)
    project = server.client.get('/api/project').json
    assert project['scores']['mAP'] == pytest.approx(trained.read('metrics.json')['average'])
    server.project.trained.localizer.short_list = ShortList(min_score=0)  # So short a training is sure of nothing.
    events = Localizer(trained.model).analyze(trained.features / 'train_000.npy', min_score=0).events
    video = get(server, 'train_000')
    assert len(events) and [row[1:3] for row in video['found']] == events.spans.tolist()
    assert [row['name'] for row in video['curves']] == ['features', 'evidence for each tag'] and video['step'] == 0.25

    # Every video is timed already, so only the suspect tag is left; and once that is checked, nothing is.
    assert [(item['video'], item['task']) for item in project['queue']] == [('train_006', 'tags')]
    given = get(server, 'train_006')['rows']
    put(server, 'train_006', given, given, checked=True)
    assert serve(trained.config, '--work-dir', trained.work).project.queue == []


def test_plain_training_reads_the_edits_and_never_learns_from_a_test_video(project, serve):
    database = json.loads(project.annotations.read_text())['database']
    lines = [f'{name},{v["annotations"][0]["label"]},{v["subset"]}' for name, v in database.items()]
    (sheet := project.folder / 'tags.csv').write_text('\n'.join(['video,labels,subset', *lines]))
    project.configure(f'data.update(annotations={str(sheet)!r})')
    server = serve(project.config, '--work-dir', project.work)
    for name in ('train_000', 'test_000'):
        put(server, name, get(server, name)['rows'], [['action_0', 1, 3]])
    put(server, 'test_001', get(server, 'test_001')['rows'], [['action_0', 1, 3], ['action_0', None, None]])

    outcome = project.run('check')
    assert 'tags.review.csv holds your review of 3 videos' in outcome.out
    assert 'left unused (1): train_000.' in outcome.out + outcome.err and 'left unused' in server.project.warning
    outcome = project.train(options=['data.supervision=times'])
    assert 'left unused' not in outcome.err and project.read('metrics.json')['videos'] == 1  # The one that is whole.
    assert project.read('metrics.json')['learned_from'] == 'tags (6 videos) and segments (1 video)'
    assert 'train_000' not in [item['video'] for item in server.client.get('/api/project').json['queue']]
    assert len(server.project.queue) == 6


def test_the_button_runs_train_and_scores_both_models_on_the_sheet_as_it_is_then(trained, serve, monkeypatch):
    started = []
    monkeypatch.setattr(Training, '_run', lambda self, command: started.append(command) or True)
    server = serve(trained.config, '--work-dir', trained.work, '--cfg-options', 'ema=None')
    first = server.project.scores['mAP']
    for name in ('test_000', 'test_001', 'test_002'):
        put(server, name, get(server, name)['rows'], [['action_0', None, None]])
    (trained.work / 'self_check.json').write_text('{"recall": 0.5}')
    server.client.post('/api/training', json=dict(from_last=True))
    server.project.training.thread.join()
    assert started == [
        ['train', str(trained.config), f'--work-dir={trained.work}', '--cfg-options', 'ema=None', '--from-last']
    ]
    scores = server.client.get('/api/training').json['scores']
    assert scores['before']['mAP'] == scores['after']['mAP'] != first and scores['before']['test_videos'] == 2
    assert (scores['before']['check'], scores['after']['check']) == (None, dict(recall=0.5))


def test_training_is_followed_and_can_fail_or_be_stopped(tmp_path, monkeypatch):
    def ended(training):
        training.thread.join()
        return training.status()

    done = ended(Training([['--version']], lambda: 'scores'))
    assert (done['state'], done['scores'], done['lines'][0]) == ('done', 'scores', '$ pseudoformer --version')
    failed = ended(Training([['report', str(tmp_path)], ['--version']], lambda: 1 / 0))
    assert failed['state'] == 'failed' and 'holds no finished run' in failed['lines'][-1]

    (program := tmp_path / 'python').write_text(
        f'#!{sys.executable}\nimport time\nprint("Training the weak branch in x")\n'
        'from pseudoformer_mm.progress import create_progress_bar\n'
        'bar = create_progress_bar(initial=1, total=4)\ntime.sleep(100)'
    )
    program.chmod(0o755)
    monkeypatch.setattr(sys, 'executable', str(program))
    training = Training([['train']], lambda: 1 / 0)
    while training.share is None and training.thread.is_alive():
        training.thread.join(0.02)
    training.stop()
    assert (training.state, training.step, training.share) == ('stopped', 'Training the weak branch', 0.25)
    assert training.lines == ['$ pseudoformer train', 'Training the weak branch in x']


def test_mistakes_give_plain_messages(clips, command, project):
    assert 'both --videos and --labels' in command('review', '--videos', 'clips').error
    assert 'ends in .csv' in command('review', '--videos', 'clips', '--labels', 'new.xlsx').error
    assert 'nowhere does not exist' in command('review', '--videos', 'nowhere', '--labels', 'new.csv').error
    assert '--labels has no meaning' in command('review', project.config, '--labels', 'tags.csv').error
    with socket.create_server(('127.0.0.1', 0)) as taken:
        assert 'another --port' in command('review', *TAGGER, '--port', taken.getsockname()[1]).error
