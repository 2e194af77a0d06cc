import html
import json
import re
import shutil
from base64 import b64decode

import numpy as np
import pytest

from pseudoformer_mm.pipeline import work_dir
from pseudoformer_mm.visualization import report
from pseudoformer_mm.visualization.summary import opening


def row_names(data):
    return {(video['split'], *(row['name'] for row in video['rows'])) for video in data['videos']}


def test_a_whole_run(finished, page_data):
    data = page_data(finished.work / 'report.html')
    assert row_names(data) == {
        ('test', 'truth', 'weak detections', 'full detections'),
        ('train', 'truth', 'weak activation', 'Ricker curve', 'pseudo labels'),
    }
    for stage, folder in zip(data['stages'], ['weak/', ''], strict=True):
        assert stage['metrics'] == finished.read(f'{folder}metrics.json')
        assert list(stage['losses']['loss']) == ['1', '2', '3', '4']
        assert sum(stage['errors']['actions']) == stage['metrics']['segments']

    video = next(video for video in data['videos'] if video['name'] == 'train_000')
    *_, ricker, labels = video['rows']
    spans = np.array([entry['segment'] for entry in finished.read('pseudo_labels.json')['results']['train_000']])
    assert np.allclose(labels['spans'], spans, atol=0.006)
    assert np.allclose(labels['bands'][0], [spans[0, 0] - 0.1 * np.ptp(spans[0]), spans[0, 0]], atol=0.006)
    curves = np.frombuffer(b64decode(ricker['values']), np.uint8).reshape(len(ricker['labels']), -1)
    assert ricker['labels'] == video['tags'] and (curves.max(1) > 127).all()


def text_of(path):
    return ' '.join(
        html.unescape(re.sub('<[^>]*>', ' ', path.read_text().partition('<script')[0].partition('<body>')[2])).split()
    )


def test_it_opens_with_the_score_the_worst_class_and_the_commonest_mistake(finished, page_data):
    metrics, data = finished.read('metrics.json'), page_data(finished.work / 'report.html')
    worst, text = (
        min(metrics['classes'], key=lambda k: metrics['classes'][k]['average']),
        text_of(finished.work / 'report.html'),
    )
    assert f'scores {metrics["average"]:.1f} of 100 (mAP) on 5 test videos; its worst class is {worst} (' in text
    assert sum(data['stages'][-1]['errors']['kinds'].values()) == sum(v['mistakes'] or 0 for v in data['videos'])
    assert text.count('learned from tags (7 videos)') == 2 and 'background' not in text


def test_the_sentence_by_hand():
    metrics = dict(average=61.25, videos=1, classes=dict(a=dict(average=80), b=dict(average=42.5)))
    final = dict(metrics=metrics, errors=dict(kinds={'missed': 1, 'false alarm': 3}))
    assert opening(final, []).endswith(
        'its worst class is b (42.5), and its commonest mistake is a false alarm (3 of 4).'
    )
    assert opening(dict(final, errors=dict(kinds=dict(missed=0))), []).endswith('and it makes no mistake there.')
    assert 'has no score' in opening(dict(metrics=None), [])


def test_the_self_check_is_shown_with_the_worst_class_first(trained, command):
    good = dict(videos=4, precision=1.0, recall=0.75, weak=False, count_error=-0.25, duration_error=None)
    poor = dict(good, videos=2, precision=None, recall=0.0, weak=True, count_error=None)
    check = dict(videos=6, timed_videos=1, learned_from='tags (9 videos)', precision=1.0, recall=0.5)
    check |= dict(classes={'a': good, '<b>': poor}, notes=['Boundaries are unchecked.'])
    (trained.work / 'self_check.json').write_text(json.dumps(check))
    (trained.work / 'metrics.json').unlink()
    assert command('report', trained.work).status == 0
    text = text_of(trained.work / 'report.html')
    assert '50% of the tagged actions in 6 held-out training videos; its worst class is <b>, and its commonest' in text
    assert (
        'tags (9 videos) class videos precision recall count off by <b> weak class 2 – 0% – a 4 100% 75% -25%' in text
    )
    assert 'Boundaries are unchecked.' in text


def tags_only(project):
    videos = json.loads(project.annotations.read_text())['database']
    lines = [f'{name},{";".join({a["label"] for a in v["annotations"]})},{v["subset"]}' for name, v in videos.items()]
    (project.folder / 'tags.csv').write_text('\n'.join(['video,labels,subset', *lines]))
    return [f'data.annotations={project.folder / "tags.csv"}']


def supervised(project):
    steps = "[dict(type='LoadSnippetFeatures'), dict(type='PackSnippets')]"
    project.configure('weak = None', f"train_dataloader = dict(dataset=dict(supervision='segments', pipeline={steps}))")
    return []


LEARNED = ('weak activation', 'Ricker curve', 'pseudo labels')


@pytest.mark.parametrize(
    'prepare, rows, known',
    [
        (
            lambda project: project.configure('model = None') and [],
            {('test', 'truth', 'weak detections'), ('train', 'truth', 'weak activation', 'weak detections')},
            {'metrics', 'errors'},
        ),
        (supervised, {('test', 'truth', 'full detections'), ('train', 'truth')}, {'metrics', 'errors'}),
        (lambda project: ['data.test_subset=None'], {('train', 'truth', *LEARNED)}, {'label_quality'}),
        (tags_only, {('test', 'weak detections', 'full detections'), ('train', *LEARNED)}, set()),
    ],
    ids=['weak only', 'supervised', 'no test split', 'tags only'],
)
def test_other_kinds_of_run(project, page_data, prepare, rows, known):
    assert 'The report is' in project.train(options=prepare(project)).out
    data = page_data(project.work / 'report.html')
    assert row_names(data) == rows
    assert {key for key, value in data['stages'][-1].items() if value is not None} - {'learned_from'} == {
        'name',
        'losses',
        *known,
    }
    assert ('On 5 test videos by a model' in text_of(project.work / 'report.html')) == (prepare is tags_only)
    assert all(5 < video['duration'] <= 12 for video in data['videos'])


def test_a_failed_report_costs_no_training_and_is_rebuilt(project, command, monkeypatch, tmp_path, page_data):
    with monkeypatch.context() as patch:
        patch.setattr(report, 'write_page', lambda *arguments: 1 / 0)
        assert 'its report failed: division by zero' in project.train().err
    assert project.model.exists() and not (project.work / 'report.html').exists()

    moved = shutil.move(project.work, tmp_path / 'moved')
    (tmp_path / 'clips').mkdir()
    (tmp_path / 'clips' / 'test_001.mp4').touch()
    assert command('report', moved, '--videos', tmp_path / 'clips').status == 0
    links = {video['name']: video['link'] for video in page_data(moved / 'report.html')['videos'] if video['link']}
    assert links == dict(test_001='../clips/test_001.mp4')


def test_the_configs_videos_are_linked_while_they_are_there(trained, command, page_data):
    sources = trained.work / work_dir.REPORT_SOURCES
    sources.write_text(json.dumps(dict(trained.read(work_dir.REPORT_SOURCES), videos=str(trained.folder / 'clips'))))
    outcome = command('report', trained.work)
    assert outcome.status == 0 and 'nothing can be played' in outcome.err
    (trained.folder / 'clips').mkdir()
    (trained.folder / 'clips' / 'test_000.MOV').touch()
    assert command('report', trained.work).err == ''
    assert page_data(trained.work / 'report.html')['videos'][0]['link'] == '../clips/test_000.MOV'


def test_mistakes_give_plain_messages(command, finished, tmp_path):
    assert 'holds no finished run' in command('report', tmp_path).error
    assert 'ends in .html' in command('report', finished.work, '--out', tmp_path / 'report.pdf').error


def test_losses_of_a_resumed_run_replace_those_after_its_checkpoint(tmp_path):
    starts = [[(1, 9), (2, 9), (3, 9), (4, 9)], [(1, 4), (1, 2), (2, 8)], [(2, 1), (3, 0.5)]]
    for number, logged in enumerate(starts):
        (tmp_path / f'{number}/vis_data').mkdir(parents=True)
        lines = [json.dumps(dict(epoch=epoch, loss=loss, lr=1)) for epoch, loss in logged]
        (tmp_path / f'{number}/vis_data/scalars.json').write_text('\n'.join([*lines, '{"mAP": 3}', '{"epo']))
    assert report.read_losses(tmp_path) == dict(loss={1: 3, 2: 1, 3: 0.5})


def test_a_reused_stage_shows_no_scores_of_an_earlier_test_split(trained, page_data):
    trained.train('--resume', options=['data.test_subset=None'])
    assert [stage['metrics'] for stage in page_data(trained.work / 'report.html')['stages']] == [None, None]


def test_sources_of_a_newer_release_are_refused_and_unversioned_ones_read(trained, command):
    sources = trained.read(work_dir.REPORT_SOURCES)
    (trained.work / work_dir.REPORT_SOURCES).write_text(json.dumps(dict(sources, version=3)))
    assert 'format version 3' in command('report', trained.work).error
    del sources['version'], sources['missing_videos']
    (trained.work / work_dir.REPORT_SOURCES).write_text(json.dumps(sources))
    assert command('report', trained.work).status == 0
