import json
from pathlib import Path

import numpy as np
import pytest

from pseudoformer_mm import config_file
from pseudoformer_mm.apis.config import load_config
from pseudoformer_mm.apis.experiments import Grid, Table
from pseudoformer_mm.evaluation.snippet_accuracy import accuracy_by_attention
from pseudoformer_mm.formats.annotations import Annotations, Video
from pseudoformer_mm.segments import Segments, SnippetPredictions, TimeGrid

GRIDS = sorted(Path(config_file('ablations/components.py')).parent.glob('*.py'))


@pytest.fixture
def grid(project, command):
    def run(path, *more):
        outcome = command('grid', path, project.config, '--work-dir', project.work, *more)
        assert outcome.status == 0, outcome.err
        return project.read(f'{Path(path).stem}.json')['values']

    return run


def test_tables_by_hand():
    table = Table('a|b')
    for value in (1.0, 2.0, 6.0):
        table.add('50% & up', {'α': value})
    table.add('one', {'α': 4.0})
    assert table.cells() == [['a|b', 'α'], ['50% & up', '3.0 ± 2.6'], ['one', '4.0']]
    assert table.markdown().startswith(r'| a\|b ')
    assert r'50\% \& up & 3.0 $\pm$ 2.6 \\' in table.latex().splitlines()


def test_snippet_accuracy_by_hand():
    truth = Annotations(Path(), {'v': Video('v', tags=('a', 'b'), segments=Segments.of([[0, 2], [3, 4]], ['a', 'b']))})
    z = np.array([[0.9, 0.05, 0.05], [0.05, 0.9, 0.05], [0.25, 0, 0.75], [0, 0.95, 0.05]])
    rows = accuracy_by_attention(truth, {'v': SnippetPredictions(TimeGrid.from_rate(1), ('a', 'b'), z)})
    assert {row: list(cells.values()) for row, cells in rows.items()} == {
        '0.2': [0, 50, 100],
        '0.9': pytest.approx([200 / 3, 200 / 3, 75]),
    }


def test_runs_share_the_weak_stage_and_are_trained_once(grid, project):
    path = project.folder / 'my.py'
    path.write_text("corner = 'c'\nrows = {'on': {}, 'same': {'refinement.rounds': 2}, 'off': {'refinement': None}}")
    first = grid(path, '--seeds', 0)
    assert first['on'] == first['same']
    assert (len(list(project.work.glob('weak/*'))), len(list(project.work.glob('full/*')))) == (1, 2)
    scores = {json.loads(file.read_text())['average'] for file in project.work.glob('full/*/metrics.json')}
    assert scores == {first['on']['average'][0], first['off']['average'][0]}

    kept, lost = sorted(project.work.glob('full/*/model.pth'))
    written = {model: model.stat().st_mtime_ns for model in (kept, *project.work.glob('weak/*/model.pth'))}
    for file in (lost, lost.with_name('epoch_4.pth'), lost.with_name('metrics.json')):
        file.unlink()
    both = grid(path, '--seeds', 0, 1)
    assert written == {model: model.stat().st_mtime_ns for model in written}
    assert all(both[row]['average'][:1] == first[row]['average'] and len(both[row]['average']) == 2 for row in first)


def test_postprocessing_and_the_figure(grid, project):
    table = grid(config_file('ablations/table2_postprocessing.py'), '--seeds', 0)
    assert table['Soft']['% kept'] == [100] and table['Hard']['% kept'][0] < 100
    figure = grid(config_file('ablations/figure1_snippet_accuracy.py'), '--seeds', 0)
    assert next(iter(figure.values()))['% of snippets from here up'] == [100]
    assert (project.work / 'figure1_snippet_accuracy.png').read_bytes().startswith(b'\x89PNG')


def test_postprocessing_a_file_of_true_segments_scores_100(grid, project):
    videos = json.loads(project.annotations.read_text())['database']
    results = {k: [dict(a, score=0.9) for a in v['annotations']] for k, v in videos.items() if v['subset'] == 'test'}
    (project.folder / 'p.json').write_text(json.dumps(dict(results=results)))
    table = grid(config_file('ablations/table2_postprocessing.py'), '--proposals', project.folder / 'p.json')
    assert all(table[row]['average'] == [100] for row in ('Hard', 'Soft', 'Top-K', 'Threshold', 'Gauss'))


@pytest.mark.parametrize('path', GRIDS, ids=lambda path: path.stem)
@pytest.mark.parametrize('base', ['thumos14', 'activitynet', 'shrec21'])
def test_the_rows_of_shipped_grids_differ(path, base):
    shipped = Grid.read(path)
    own_configs = dict(recipe='default_recipe', additions='pseudoformer_thumos14_cola')
    name = own_configs.get(path.stem, f'pseudoformer_{base}')
    config = config_file(f'pseudoformer/{name}.py')
    cells = [load_config(config, shipped.common | options).to_dict() for options in shipped.rows.values()]
    assert len(set(map(repr, cells))) == len(cells)


def test_a_config_is_no_grid(project, command):
    assert 'is not a grid' in command('grid', project.config, project.config).error
