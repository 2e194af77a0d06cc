"""What a grid refuses before training, marks in its table, and trains again."""

import json
import sys

import pytest
from mmaction.registry import TASK_UTILS

from pseudoformer_mm.apis.experiments import Table

NMS_MODULE = """
from mmaction.registry import TASK_UTILS


@TASK_UTILS.register_module(force=True)
class TruncatingNMS:
    def __call__(self, segments):
        return segments.ranked()[:{count}]
"""


@pytest.fixture
def run_grid(project, command):
    def run(text, *arguments):
        path = project.folder / 'my_grid.py'
        path.write_text(text)
        return command('grid', path, project.config, '--work-dir', project.work, '--seeds', 0, *arguments)

    return run


def test_table_marks_only_cells_with_empty_runs():
    table = Table('')
    scores = dict(videos=5, missing_videos=[], protocol=dict(name='default'))
    for seed, column, average, detection_count in [(0, 'a', 40, 9), (1, 'a', 0, 0), (0, 'b', 0, 9)]:
        table.add('row', {column: average})
        table.describe_run('row', column, seed, dict(scores, detection_count=detection_count))
    assert table.cells()[1] == ['row', '20.0 ± 28.3 †', '0.0']
    assert table.format_notes() == [
        'mAP on 5 test videos, protocol default.',
        '† row, a: no detections with seed 1, counted as 0.',
    ]
    assert table.latex().isascii()


def test_table_names_the_cells_that_were_scored_on_other_videos():
    table = Table('')
    for row, video_count in [('a', 5), ('b', 4), ('c', 5)]:
        scores = dict(videos=video_count, missing_videos=[], protocol=dict(name='default'), detection_count=1)
        table.describe_run(row, '', 0, scores)
    assert table.format_notes() == [
        'mAP on 5 test videos, protocol default: a; c.',
        'mAP on 4 test videos, protocol default: b.',
    ]


@pytest.mark.parametrize(
    ('kind', 'options', 'expected_hint'),
    [
        ('train', {'refinment': None}, '`refinement`'),
        ('train', {'refinement.roudns': 1}, '`rounds`'),
        ('train', {'model.uncertainty_mask.alhpa': 0.1}, '`alpha`'),
        ('train', {'labeler.fusion.type': 'GausFusion'}, '`GaussFusion`'),
        ('postprocess', {'labeler.fusion.type': 'GausFusion'}, '`GaussFusion`'),
    ],
)
def test_typo_in_last_row_is_found_before_training(run_grid, project, kind, options, expected_hint):
    message = run_grid(f'kind = {kind!r}\nrows = dict(first={{}}, last={options!r})').error
    assert "cell 'last'" in message
    assert expected_hint in message
    assert not list(project.work.rglob('*.pth'))


@pytest.mark.parametrize(
    ('text', 'expected_message'),
    [("corner = 'c'", 'has no rows'), ("rows = ['a']", '`rows` in'), ('rows = dict(a={})\ncommon = 1', '`common` in')],
)
def test_malformed_grid_is_refused(run_grid, text, expected_message):
    assert expected_message in run_grid(text).error


def test_edited_module_retrains_its_cells_and_empty_run_is_marked(run_grid, project, monkeypatch, request):
    module = project.folder / 'truncating_nms.py'
    module.write_text(NMS_MODULE.format(count=10))
    monkeypatch.syspath_prepend(project.folder)
    request.addfinalizer(lambda: TASK_UTILS.module_dict.pop('TruncatingNMS'))
    request.addfinalizer(lambda: sys.modules.pop('truncating_nms'))
    project.configure("custom_imports = dict(imports=['truncating_nms'])")
    grid = "rows = dict(shipped={}, own={'model.nms': dict(_delete_=True, type='TruncatingNMS')})"  # No `corner`.
    assert '†' not in run_grid(grid).out
    modified_times = {path: path.stat().st_mtime_ns for path in project.work.glob('*/*/model.pth')}
    assert len(modified_times) == 3

    module.write_text(NMS_MODULE.format(count=0))
    del sys.modules['truncating_nms']
    assert '† own: no detections with seed 0' in run_grid(grid).out
    (retrained,) = [path for path, time in modified_times.items() if path.stat().st_mtime_ns != time]
    assert json.loads(retrained.with_name('metrics.json').read_text())['detection_count'] == 0
    assert project.read('my_grid.json')['empty_runs'] == [dict(row='own', column='', seeds=[0])]
