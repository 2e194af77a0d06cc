"""A few shapes of the robustness suite, through `init` and `train` with the default recipe."""

import runpy
from pathlib import Path

import pytest

SUITE = runpy.run_path(str(Path(__file__).parents[2] / 'tools/analysis/robustness.py'))
SHORT_SCHEDULE = 'weak.train_cfg.max_epochs=30', 'train_cfg.max_epochs=24'
SCHEDULES = {'tag-on-90': SHORT_SCHEDULE, 'share-92': SHORT_SCHEDULE, 'missing-row': ()}


@pytest.mark.slow
@pytest.mark.parametrize('name', SCHEDULES)
def test_the_default_recipe_learns(name, tmp_path):
    weak, full = SUITE['run'](SUITE['SHAPES'][name], tmp_path, options=SCHEDULES[name])
    assert full >= max(90, weak - 2)


@pytest.mark.slow
def test_it_learns_200_classes_on_a_short_schedule(tmp_path):
    shorter = 'weak.train_cfg.max_epochs=8', 'train_cfg.max_epochs=6'
    assert SUITE['run'](SUITE['SHAPES']['classes-200'], tmp_path, options=shorter)[1] > 60
