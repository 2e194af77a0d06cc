import mmengine.device.utils
import pytest
import torch

from pseudoformer_mm import Localizer, device
from pseudoformer_mm.errors import DataWarning

ARCHITECTURES = ['sm_75', 'sm_80', 'sm_90a', 'sm_100', 'sm_120', 'compute_120']


@pytest.fixture
def mock_gpu(monkeypatch):
    def mock(capability):
        monkeypatch.setattr(torch.cuda, 'is_available', lambda: True)
        monkeypatch.setattr(torch.cuda, 'get_device_capability', lambda index: capability)
        monkeypatch.setattr(torch.cuda, 'get_arch_list', lambda: ARCHITECTURES)
        monkeypatch.setattr(mmengine.device.utils, 'DEVICE', 'cuda')
        device._check_gpu_architecture.cache_clear()

    yield mock
    device._check_gpu_architecture.cache_clear()


@pytest.mark.parametrize(
    'capability, expected',
    [
        ((6, 1), False),
        ((7, 0), False),
        ((7, 5), True),
        ((8, 9), True),
        ((9, 0), True),
        ((11, 0), False),
        ((13, 0), True),
    ],
)
def test_a_binary_runs_within_its_major_version_and_ptx_on_any_later_gpu(capability, expected):
    assert device.has_kernels(capability, ARCHITECTURES) == expected


def test_a_supported_gpu_is_the_default(mock_gpu):
    mock_gpu((8, 6))
    assert device.get_default_device() == 'cuda'
    assert mmengine.device.get_device() == 'cuda'


def test_an_unsupported_gpu_falls_back_to_the_cpu_with_one_warning(finished, mock_gpu):
    mock_gpu((6, 1))
    with pytest.warns(DataWarning, match=r'no kernels for this GPU \(sm_61\).*Using the CPU') as caught:
        localizer = Localizer(finished.model)
        assert device.get_default_device() == 'cpu'
    assert sum(warning.category is DataWarning for warning in caught) == 1
    assert next(localizer.model.parameters()).is_cpu
    assert mmengine.device.get_device() == 'cpu'
