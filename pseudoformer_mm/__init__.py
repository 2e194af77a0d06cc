"""PseudoFormer: weakly supervised temporal action localization, as an mmaction2 plugin."""

import os
import sys
from importlib import import_module
from pathlib import Path
from traceback import extract_stack

from .errors import UserError
from .lazy import on_demand

__version__ = '0.4.0'
__getattr__ = on_demand(__name__, {'.apis': ['Localizer']})
# An installed package holds its configs in .mim, and a checkout has them beside the package.
_PACKAGE = Path(__file__).resolve().parent
CONFIGS = _PACKAGE / '.mim/configs' if (_PACKAGE / '.mim/configs').is_dir() else _PACKAGE.parent / 'configs'


def config_file(name: str) -> str:
    """The path of a shipped config, such as ``'pseudoformer/pseudoformer_shrec21.py'``, for use in ``_base_``."""
    path = CONFIGS / name
    if not path.is_file():
        raise UserError(f'No shipped config is named {name!r}. See {CONFIGS}.')
    return str(path)


def here(path: str) -> str:
    """In a config: a path from that file's folder. mmengine's ``fileDirname`` would run a folder's name as code."""
    return os.path.normpath(Path(extract_stack(limit=2)[0].filename).parent / path)


def register_all_modules(init_default_scope: bool = True) -> None:
    """Put our modules in mmaction2's registries and, as mmaction2's function of this name does, set its scope."""
    import_module('.plugin', __name__)
    if init_default_scope:
        import_module('mmaction.utils').register_all_modules()


# As under `custom_imports`. Without mmengine there is no registry, and `eval`, for one, is spared loading torch.
if 'mmengine' in sys.modules:
    register_all_modules(init_default_scope=False)
