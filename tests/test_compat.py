"""mmengine's features that depend on APIs which Python or setuptools have removed."""

import multiprocessing
import sys
from pathlib import Path

import mmaction
import pytest
from mmengine import Config
from mmengine.hub import get_config
from mmengine.model import revert_sync_batchnorm
from mmengine.optim import build_optim_wrapper
from torch import nn

from pseudoformer_mm import compat, register_all_modules

TSN_CONFIG = 'recognition/tsn/tsn_imagenet-pretrained-r50_8xb32-1x1x3-100e_kinetics400-rgb.py'


@pytest.fixture(autouse=True)
def register_without_pkg_resources(monkeypatch):
    monkeypatch.setitem(sys.modules, 'pkg_resources', None)
    register_all_modules(init_default_scope=False)


def test_paramwise_cfg_sets_the_learning_rate_of_each_parameter():
    model = nn.ModuleDict({'backbone': nn.Linear(1, 1, bias=False), 'head': nn.Linear(1, 1, bias=False)})
    paramwise_cfg = {'custom_keys': {'backbone': {'lr_mult': 0.25}}}
    wrapper = build_optim_wrapper(model, {'optimizer': {'type': 'SGD', 'lr': 2.0}, 'paramwise_cfg': paramwise_cfg})
    assert [group['lr'] for group in wrapper.optimizer.param_groups] == [0.5, 2.0]


def test_sync_batch_norm_is_reverted_as_before_a_single_gpu_run():
    assert not isinstance(revert_sync_batchnorm(nn.SyncBatchNorm(2)), nn.SyncBatchNorm)


def test_a_config_inherits_from_mmaction2(tmp_path):
    path = tmp_path / 'config.py'
    path.write_text(f"_base_ = 'mmaction::{TSN_CONFIG}'\nmodel = dict(backbone=dict(depth=18))\n")
    backbone = Config.fromfile(path).model.backbone
    assert (backbone.type, backbone.depth) == ('ResNet', 18)


def test_get_config_reads_a_config_of_mmaction2():
    assert get_config(f'mmaction::{TSN_CONFIG}').model.type == 'Recognizer2D'


def test_a_package_is_found_by_its_distribution_name_or_its_module_name():
    expected = str(Path(mmaction.__file__).parent)
    assert compat.get_installed_path('mmaction2') == expected
    assert compat.get_installed_path('mmaction') == expected


def test_a_base_from_a_missing_package_is_reported(tmp_path):
    path = tmp_path / 'config.py'
    path.write_text("_base_ = 'mmrotate::_base_/default_runtime.py'\n")
    with pytest.raises(ModuleNotFoundError, match='mmrotate is not installed'):
        Config.fromfile(path)


@pytest.mark.slow
def test_a_loader_worker_started_by_forkserver_gives_the_same_model(project, finished):
    loader_options = ['train_dataloader.num_workers=1', 'train_dataloader.persistent_workers=True']
    try:
        project.train(options=['env_cfg.mp_cfg.mp_start_method=forkserver', *loader_options])
        assert multiprocessing.get_start_method() == 'forkserver'
    finally:
        multiprocessing.set_start_method('fork', force=True)
    assert project.learned() == finished.learned()
