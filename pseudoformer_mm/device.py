"""Chooses between the GPU and the CPU."""

import re
import warnings
from collections.abc import Iterable
from functools import cache

import mmengine.device.utils
import torch

from .errors import DataWarning

ARCHITECTURE = re.compile(r'(sm|compute)_(\d+)(\d)[a-z]?')


def get_default_device() -> str:
    """``'cuda'`` if ``is_cuda_usable``, otherwise ``'cpu'``."""
    return 'cuda' if is_cuda_usable() else 'cpu'


def is_cuda_usable() -> bool:
    """Whether there is a GPU that this torch build has kernels for. ``torch.cuda.is_available`` does not check that."""
    return torch.cuda.is_available() and _check_gpu_architecture()


def has_kernels(capability: tuple[int, int], architectures: Iterable[str]) -> bool:
    """Whether a GPU of that compute capability runs any of ``architectures``, such as ``'sm_75'``."""
    for match in filter(None, map(ARCHITECTURE.fullmatch, architectures)):
        kind, version = match[1], (int(match[2]), int(match[3]))
        # A binary (sm) runs only within its major version. PTX (compute) is compiled for any later GPU.
        if version <= capability and (kind == 'compute' or version[0] == capability[0]):
            return True
    return False


@cache
def _check_gpu_architecture() -> bool:
    if torch.version.hip:  # ROCm names its architectures differently.
        return True
    capability, architectures = torch.cuda.get_device_capability(0), torch.cuda.get_arch_list()
    if has_kernels(capability, architectures):
        return True
    warnings.warn(
        f'torch {torch.__version__} has no kernels for this GPU (sm_{capability[0]}{capability[1]}), only for '
        f'{", ".join(architectures)}. Using the CPU. For another build, see https://pytorch.org/get-started/locally/',
        DataWarning,
        stacklevel=1,
    )
    # mmengine chose its device at import. It reads this for autocast and to load checkpoints.
    mmengine.device.utils.DEVICE = 'cpu'
    return False
