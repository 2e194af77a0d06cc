"""Sensor recordings as CSV, with a clock and named columns, from training to ``predict``."""

import numpy as np
import pytest

from pseudoformer_mm import Localizer, UserError

pytestmark = pytest.mark.filterwarnings('ignore::pseudoformer_mm.errors.DataWarning')
NAMES = np.array([f'sensor {number}' for number in range(16)])


def save(path, values, order=slice(None), names=NAMES, start=0):
    table = np.c_[start + np.arange(len(values)) / 4, values[:, order]]
    np.savetxt(path, table, delimiter=',', header=','.join(['time', *names[order]]), comments='')
    return path


def as_sheets(project, finished, order):
    for path in sorted(finished.features.iterdir()):
        (project.features / path.name).unlink(missing_ok=True)
        save(project.features / f'{path.stem}.csv', np.load(path), order(path.stem))


def test_neither_the_clock_nor_the_order_of_the_columns_matters(project, finished, tmp_path):
    backwards = slice(None, None, -1)
    as_sheets(project, finished, lambda video: backwards if video == 'test_000' else slice(None))
    assert project.train().err.count("The column 'time'") == 1
    assert project.learned() == finished.learned()
    assert project.read('predictions.json') == finished.read('predictions.json')

    localizer, values = Localizer(project.model), np.load(finished.features / 'test_000.npy')
    assert localizer(save(tmp_path / 'new.csv', values, backwards, start=3600)) == localizer(values)
    with pytest.raises(UserError, match='has the columns other, but should have sensor 0'):
        localizer(save(tmp_path / 'new.csv', values, names=np.array(['other', *NAMES[1:]])))

    as_sheets(project, finished, lambda video: backwards)
    assert 'in the order sensor 0, sensor 1' in project.run('test', project.model).error
