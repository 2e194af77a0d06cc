"""Every workaround for an upstream fault, each with its reason."""

import sys
import warnings
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType, SimpleNamespace


def repair_mmengine() -> None:
    """Replace mmengine's calls to APIs that Python and setuptools have removed."""
    # `pkgutil.find_loader` is gone since Python 3.14. mmengine calls it for `paramwise_cfg` and before every
    # single-process run, and only compares the result with None.
    vars(import_module('mmengine.utils.dl_utils.misc'))['pkgutil'] = SimpleNamespace(find_loader=find_spec)
    # `pkg_resources` is gone from setuptools. mmengine needs it for `mmaction::` config bases and `get_config`. Each
    # of these modules has its own reference to the two functions.
    for name in ('mmengine.utils.package_utils', 'mmengine.utils', 'mmengine.config.config', 'mmengine.hub.hub'):
        vars(import_module(name)).update(is_installed=is_installed, get_installed_path=get_installed_path)
    # It starts loader workers by fork unless `env_cfg.mp_cfg` says otherwise, and warns if any library has already
    # read Python's default, which is forkserver since 3.14.
    warnings.filterwarnings('ignore', 'Multi-processing start method', UserWarning, r'mmengine\.')


def is_installed(package: str) -> bool:
    """Whether an OpenMMLab distribution such as ``mmaction2``, or a top-level module, can be imported."""
    return _find_module_file(package) is not None


def get_installed_path(package: str) -> str:
    """The directory of an OpenMMLab distribution such as ``mmaction2``, or of a top-level package."""
    module_file = _find_module_file(package)
    if module_file is None:
        raise ModuleNotFoundError(f'{package} is not installed.')
    return str(Path(module_file).parent)


def _find_module_file(package: str) -> str | None:
    from mmengine.config.utils import MODULE2PACKAGE

    module_names = {distribution: module for module, distribution in MODULE2PACKAGE.items()}
    spec = find_spec(module_names.get(package, package))
    return spec.origin if spec else None


def repair_mmaction() -> None:
    """Make ``import mmaction.models`` work."""
    import mmaction
    from mmaction.utils import dependency

    # mmaction2 1.2.0 was published without the folder of its DRN localizer, and still imports it.
    if not (Path(mmaction.__file__).parent / 'models/localizers/drn/drn.py').exists():
        placeholder = ModuleType('mmaction.models.localizers.drn.drn')
        placeholder.__dict__['DRN'] = None
        sys.modules.setdefault(placeholder.__name__, placeholder)
    # It turns its multimodal models on wherever transformers is installed, but they import names that transformers 5
    # no longer has.
    dependency.WITH_MULTIMODAL = False
    # Two of its regular expressions are not raw strings, which Python reports whenever it compiles that module.
    warnings.filterwarnings('ignore', '.*invalid escape sequence', SyntaxWarning, r'.*mmaction.evaluation')
    # Its backbones import mmcv's transformer layers, which advise full mmcv for an operator that none of them uses.
    warnings.filterwarnings('ignore', 'Fail to import ``MultiScaleDeformableAttention``', UserWarning, r'mmcv\.')


def import_mmengine_without_transformers() -> None:
    """mmengine imports transformers wherever it is installed, which takes seconds, only for its Adafactor.

    Only our own commands call this, since it leaves that optimizer unregistered.
    """
    if 'transformers' not in sys.modules:
        sys.modules['transformers'] = None  # type: ignore[assignment]
        try:
            import_module('mmengine.optim')
        finally:
            del sys.modules['transformers']
