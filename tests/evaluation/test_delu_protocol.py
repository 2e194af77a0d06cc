"""The protocol thumos14-delu, whose snippets are 0.64 s long."""

import json

import pytest

from pseudoformer_mm.errors import UserError
from pseudoformer_mm.evaluation import Protocol, evaluate
from pseudoformer_mm.formats.annotations import read_annotations
from pseudoformer_mm.formats.results import read_results

pytestmark = pytest.mark.filterwarnings('ignore::pseudoformer_mm.errors.DataWarning')

JUMP = ('Jump', 1.0, 1.7)  # Snippets 1.56 to 2.66, which round to [2, 3], or [1.28, 1.92] s.
AMBIGUOUS = ('Ambiguous', 20.0, 21.0)  # Snippets 31.25 to 32.81, which round to [31, 33], or [19.84, 21.12] s.
HIT = (1.28, 1.92, 0.5)


@pytest.fixture
def run_eval(command, tmp_path):
    def run(segments, detections, *arguments, protocol='thumos14-delu'):
        annotations = [dict(label=label, segment=span) for label, *span in segments]
        entries = [dict(label='Jump', segment=span, score=score) for *span, score in detections]
        truth, results = tmp_path / 'truth.json', tmp_path / 'results.json'
        truth.write_text(json.dumps(dict(database=dict(clip=dict(subset='test', annotations=annotations)))))
        results.write_text(json.dumps(dict(results=dict(clip=entries))))
        return command('eval', truth, results, '--protocol', protocol, '--json', tmp_path / 'scores.json', *arguments)

    return run


def test_ground_truth_is_rounded_and_plain_score_is_reported(run_eval, tmp_path):
    output = run_eval([JUMP, AMBIGUOUS], [HIT]).out
    # Without rounding, the tIoU is 0.42 / 0.92, which passes four of the seven thresholds.
    assert 'Average mAP 100.00 on 1 videos' in output
    assert 'Plain average mAP 57.14' in output
    scores = json.loads((tmp_path / 'scores.json').read_text())
    assert scores['plain']['average'] == pytest.approx(400 / 7)
    assert scores['ambiguous_count'] == 1


@pytest.mark.parametrize(
    ('start', 'end', 'expected_map'),
    [
        (21.05, 23.0, '100.00'),  # Overlaps the span only after rounding.
        (21.12, 23.0, '50.00'),  # Starts at snippet 33.
        (18.0, 20.4, '50.00'),  # Ends within snippet 31, so it is rounded down to the span's start.
        (18.0, 20.48, '100.00'),
    ],
)
def test_ambiguous_overlap_is_measured_in_snippets(run_eval, start, end, expected_map):
    assert f'Average mAP {expected_map}' in run_eval([JUMP, AMBIGUOUS], [HIT, (start, end, 0.9)]).out


def test_segment_rounded_to_zero_length_is_a_miss(run_eval):
    assert 'Average mAP 50.00' in run_eval([JUMP, ('Jump', 6.3, 6.5), AMBIGUOUS], [HIT, (6.3, 6.5, 0.4)]).out


def test_absent_ambiguous_spans_are_an_error(run_eval):
    assert '--ambiguous' in run_eval([JUMP], [HIT]).error


def test_ambiguous_file_supplies_the_spans(run_eval, tmp_path):
    path = tmp_path / 'Ambiguous_test.txt'
    path.write_text('other  1.0 2.0\nclip  20.0 21.0\n')
    output = run_eval([JUMP], [HIT, (20, 21, 0.9)], '--ambiguous', path).out
    assert 'Protocol thumos14-delu:' in output
    assert f'Ambiguous spans in these videos: 1, from {path}' in output
    assert 'Average mAP 100.00' in output
    assert 'would be ignored' in run_eval([JUMP], [HIT], '--ambiguous', path, protocol='default').error


@pytest.mark.parametrize(
    ('text', 'expected_message'),
    [('other 1 2\n', 'no Ambiguous spans for'), ('', 'no Ambiguous spans for'), ('clip 1\n', 'line 1: expected')],
)
def test_invalid_ambiguous_file_is_refused(run_eval, tmp_path, text, expected_message):
    (tmp_path / 'spans.txt').write_text(text)
    assert expected_message in run_eval([JUMP], [HIT], '--ambiguous', tmp_path / 'spans.txt').error


def test_invalid_snippet_rate_is_refused():
    with pytest.raises(UserError, match='snippets_per_second'):
        Protocol.of(dict(name='thumos14-delu', snippets_per_second=0))


def test_run_needs_the_spans_before_training_and_reports_both_scores(project):
    project.configure("data['protocol'] = dict(name='thumos14-delu')")
    assert 'no Ambiguous spans' in project.run('train').error
    assert not list(project.work.rglob('*.pth'))

    path = project.folder / 'Ambiguous_test.txt'
    path.write_text('test_000 0 1\n')
    output = project.train(options=[f'data.protocol.ambiguous_file={path}']).out
    plain_map = project.read('metrics.json')['plain']['average']
    assert f'by the protocol thumos14-delu; the plain mAP is {plain_map:.2f}' in output
    assert f'{plain_map:.1f} by the plain one' in (project.work / 'report.html').read_text()


# The expected values are those of DELU's own filter_segments and ANETdetection.
@pytest.mark.parametrize(('name', 'expected_map'), [('pmil_base_test', 43.6271), ('stpn_test', 27.0951)])
def test_real_predictions_score_as_in_delu(real_data, name, expected_map):
    truth = read_annotations(real_data / 'thumos14/annotations/wtalc').subset('test')
    results = read_results(real_data / f'thumos14/predictions/{name}.json')
    scores = evaluate(truth, results, 'thumos14-delu')
    assert scores.average == pytest.approx(expected_map, abs=0.02)
    assert scores.plain.average == evaluate(truth, results).average
