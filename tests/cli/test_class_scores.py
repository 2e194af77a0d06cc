"""Class-agnostic proposals, with the classes of an external classifier."""

import json

import pytest

CLASSES = ['Jump', 'Throw', 'Walk']
VECTORS = dict(a=[0.9, 0.02, 0.08], b=[0.02, 0.9, 0.08])


@pytest.fixture
def run_eval(command, tmp_path):
    def run(class_scores, **label):
        segments = dict(a=('Jump', [2, 8]), b=('Throw', [10, 20]))
        database = {name: dict(annotations=[dict(label=tag, segment=span)]) for name, (tag, span) in segments.items()}
        results = {name: [dict(label, segment=span, score=0.9)] for name, (_, span) in segments.items()}
        for name, content in dict(truth=dict(database=database), spans=dict(results=results), cls=class_scores).items():
            (tmp_path / f'{name}.json').write_text(json.dumps(content))
        arguments = ['--class-scores', tmp_path / 'cls.json'] if class_scores else []
        return command('eval', tmp_path / 'truth.json', tmp_path / 'spans.json', *arguments)

    return run


@pytest.mark.parametrize('label', [{}, dict(label='action')])
def test_spans_take_the_classes_of_score_vectors(run_eval, label):
    assert 'Average mAP 100.00' in run_eval({'class': CLASSES, 'results': VECTORS}, **label).out
    # With Jump and Throw swapped, neither video has its true class among its best two.
    assert 'Average mAP 0.00' in run_eval({'class': ['Throw', 'Jump', 'Walk'], 'results': VECTORS}, **label).out


def test_spans_without_labels_need_class_scores(run_eval):
    assert '--class-scores' in run_eval(None).error


@pytest.mark.parametrize(
    ('classes', 'expected_message'),
    [(CLASSES[:2], 'a list of 2 scores'), (['Jump', 'Jump', 'Walk'], 'listed twice'), ('Jump', 'should read')],
)
def test_malformed_score_vectors_are_refused(run_eval, classes, expected_message):
    assert expected_message in run_eval({'class': classes, 'results': VECTORS}).error
