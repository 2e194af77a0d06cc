import io
import json
import subprocess
import sys
from pathlib import Path

import pytest

from pseudoformer_mm import cli
from pseudoformer_mm.evaluation import PROTOCOLS
from pseudoformer_mm.formats.results import read_results, write_results
from pseudoformer_mm.segments import STRATEGIES, Segments

pytestmark = pytest.mark.filterwarnings('always::pseudoformer_mm.errors.DataWarning')


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path('truth.csv').write_text('video,labels,subset,start,end\nx,Diving,Test,0,10\ny,Diving,train,0,10\n')
    Path('tags.csv').write_text('video,labels\nx.mp4,Diving\n')
    found = Segments.of([[0, 10], [0, 6], [50, 60], [0, 10]], ['Diving'] * 3 + ['Shotput'], [0.9, 0.8, 0.3, 0.5])
    write_results('x.json', {'v_x': found})
    write_results('both.json', {'x': found, 'y': Segments.of()})
    write_results('other.json', {'z': found})
    write_results('numbers.json', {'x': Segments.of([[0, 1]], [7])})


def scores(*arguments):
    assert cli.main(['eval', *map(str, arguments), '--json', 'scores.json']) == 0
    return json.loads(Path('scores.json').read_text())


def fused(*arguments):
    assert cli.main(['fuse', *arguments, '--out', 'labels.json']) == 0
    return read_results('labels.json')


class TestEval:
    def test_the_predicted_subset_is_the_default(self, capsys):
        result = scores('truth.csv', 'x.json', '--tiou', '0.5', '0.75')
        assert (result['mAP'], result['average'], result['videos']) == ({'0.5': 100, '0.75': 100}, 100, 1)
        out, err = capsys.readouterr()
        assert out.startswith('Subset: Test\n') and 'Protocol default (changed)' in out
        assert err == 'warning: Predicted labels with no true segment are not scored (1): Shotput.\n'

    def test_several_subsets_on_request(self):
        assert scores('truth.csv', 'both.json', '--subset', 'test', '--subset', 'TRAIN')['average'] == 50

    def test_class_scores(self):
        Path('classes.json').write_text('{"results": {"x": [{"label": "Diving", "score": 1}]}}')
        write_results('agnostic.json', {'x': Segments.of([[0, 10]], ['action'])})
        result = scores('truth.csv', 'agnostic.json', '--class-scores', 'classes.json')
        assert (result['average'], result['class_scores']) == (100, 'classes.json')

    @pytest.mark.parametrize('name', ['submission.txt', 'submission.json'])
    def test_a_submission_needs_no_segments(self, name):
        assert cli.main(['eval', 'tags.csv', 'x.json', '--submission', name]) == 0
        assert read_results(name)['v_x'].scores.tolist() == [0.9, 0.8, 0.3, 0.5]

    @pytest.mark.parametrize(
        ('truth', 'predictions', 'average', 'videos'),
        [
            ('basnet.json', 'stpn_test.json', 27.12, 210),
            ('actionformer.json', 'stpn_test.json', 26.69, 212),
            ('actionformer.json', 'pmil_base_test.json', 42.43, 212),
        ],
    )
    def test_other_evaluators_figures(self, real_data, truth, predictions, average, videos):
        result = scores(real_data / 'thumos14/annotations' / truth, real_data / 'thumos14/predictions' / predictions)
        assert (result['average'], result['videos']) == (pytest.approx(average, abs=0.05), videos)

    @pytest.mark.parametrize(
        ('videos', 'layouts'), [(212, ['actionformer.json', 'official', 'wtalc']), (210, ['basnet.json', 'official'])]
    )
    def test_equal_content_gives_equal_scores(self, real_data, videos, layouts):
        truths, found = real_data / 'thumos14/annotations', real_data / 'thumos14/predictions/stpn_test.json'
        first, *others = (scores(truths / name, found, '--protocol', f'thumos14-{videos}') for name in layouts)
        assert first['videos'] == videos
        assert all(other['classes'] == first['classes'] for other in others)

    def test_activitynet_sample(self, real_data):
        folder = real_data / 'activitynet'
        truth, found = folder / 'v1-3_mmaction2.json', folder / 'sample_detection_prediction.json'
        result = scores(truth, found, '--protocol', 'activitynet')
        assert (result['videos'], result['subsets'], len(result['mAP'])) == (4728, ['validation'], 10)
        assert result['average'] > 99  # The sample is the truth itself.


class TestFuse:
    @pytest.mark.parametrize('strategy', STRATEGIES)
    def test_every_video_keeps_its_key(self, strategy):
        labels = fused('both.json', '--strategy', strategy)
        assert (set(labels['x'].labels), len(labels['y'])) == ({'Diving', 'Shotput'}, 0)

    def test_options(self):
        assert fused('x.json', '--strategy', 'topk', '--option', 'k=1')['v_x'].scores.tolist() == [0.9]
        assert json.loads(Path('labels.json').read_text())['fusion']['k'] == 1

    def test_tags_and_confidence(self, capsys):
        labels = fused('both.json', '--strategy', 'hard', '--labels', 'tags.csv', '--min-confidence', '0.5')
        assert labels['x'].scores.tolist() == [0.9]
        err = capsys.readouterr().err
        assert 'keep all their classes (1): y' in err and 'dropped (1): Shotput' in err


@pytest.mark.parametrize(
    ('command', 'message'),
    [
        ('eval truth.csv both.json', 'has 1 in Test, 1 in train. Choose what to score with --subset'),
        ('eval truth.csv x.json --subset val', 'Its subsets are Test, train'),
        ('eval truth.csv x.json --subset train', 'Check the ids and the subset'),
        ('eval truth.csv other.json', 'No predicted video (z)'),
        ('eval truth.csv numbers.json', 'No label in numbers.json (7)'),
        ('eval tags.csv x.json', 'tags.csv gives no segments'),
        ('eval x.json truth.csv', 'holds detections, not annotations'),
        ('eval truth.csv none.json', 'Cannot read none.json'),
        ('eval truth.csv x.json --tiou 50', 'at most 1'),
        ('eval truth.csv x.json --json ./x.json', 'one of the inputs'),
        ('fuse x.json --out x.json', 'one of the inputs'),
        ('fuse x.json --out o.csv', 'written as JSON'),
        ('fuse x.json --out o.json --strategy unknown', 'Choose from hard'),
        ('fuse x.json --out o.json --option k=1', "no option 'k'. It has power"),
        ('fuse x.json --out o.json --option power=nan', 'with a number'),
        ('fuse x.json --out o.json --strategy topk --option k=1.5', 'with a whole number'),
        ('fuse x.json --out o.json --strategy soft --option sigma=0', 'sigma above 0'),
        ('fuse x.json --out o.json --strategy gauss --option temperature=0', 'temperature above 0'),
        ('fuse found.csv --out o.json', 'Give the .json file'),
        ('fuse x.json --out o.json --min-confidence 50', 'from 0 to 1'),
        ('fuse other.json --out o.json --labels tags.csv', 'lists none of the videos'),
    ],
)
def test_a_mistake_gives_one_message(capsys, command, message):
    assert cli.main(command.split()) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith('error: ') and message in line
    assert not Path('o.json').exists()


@pytest.mark.parametrize(('command', 'names'), [('eval', PROTOCOLS), ('fuse', STRATEGIES)])
def test_the_help_lists_every_choice(capsys, monkeypatch, command, names):
    monkeypatch.setenv('COLUMNS', '300')
    with pytest.raises(SystemExit):
        cli.main([command, '--help'])
    text = capsys.readouterr().out
    assert [name for name in names if name not in text] == []


def test_neither_command_imports_torch():
    script = (
        'import sys; from pseudoformer_mm.cli import main;'
        'assert not main("fuse x.json --out o.json".split()) and not main("eval truth.csv o.json".split());'
        'assert not {"torch", "mmengine", "mmaction"} & set(sys.modules)'
    )
    assert subprocess.run([sys.executable, '-c', script]).returncode == 0


def test_an_ascii_terminal_gets_accents_as_escapes(monkeypatch):
    Path('truth.csv').write_text('video,labels,start,end\nx,café,0,10\n', encoding='utf-8')
    write_results('x.json', {'x': Segments.of([[0, 10]], ['café'])})
    monkeypatch.setattr(sys, 'stdout', io.TextIOWrapper(io.BytesIO(), 'ascii', write_through=True))
    assert scores('truth.csv', 'x.json')['average'] == 100
    assert rb'caf\xe9' in sys.stdout.buffer.getvalue()


def test_eval_and_convert_read_the_review_beside_a_sheet(command, tmp_path):
    (tmp_path / 'tags.csv').write_text('video,labels,start,end\na,wave,0,1\nb,wave,0,1\n')
    (tmp_path / 'found.csv').write_text('video,label,start,end,score\na,wave,5,6,0.9\nb,wave,0,1,0.9\n')
    score = 'eval', tmp_path / 'tags.csv', tmp_path / 'found.csv'
    assert 'Event F1 50.0' in command(*score).out
    (tmp_path / 'tags.review.csv').write_text('video,labels,start,end\na,wave,5,6\n')
    scored = command(*score)
    assert 'Event F1 100.0' in scored.out and 'tags.review.csv holds your review' in scored.err
    assert 'a,wave,5' in command('convert', tmp_path / 'tags.csv', '--to', 'sheet').out
