"""From a config file to its runner."""

from copy import deepcopy
from pathlib import Path
from typing import Any

from mmaction.registry import RUNNERS
from mmengine.config import Config

from .. import CONFIGS
from ..errors import UserError
from ..formats.files import PathLike


def load_config(config: PathLike, options: dict[str, Any] | None = None) -> Config:
    """``options`` override dotted keys, such as ``'model.precision'``."""
    config = Path(config) if Path(config).is_file() else _shipped(Path(config))
    if config.suffix not in ('.py', '.json', '.yaml', '.yml'):
        raise UserError(f'{config} is not a config. Give a .py file, such as one that `pseudoformer init` writes.')
    try:
        cfg = Config.fromfile(str(config))
        cfg.merge_from_dict(deepcopy(options or {}))
    except Exception as error:  # A config is a program, and can fail in any way.
        raise UserError(f'Cannot load the config {config}: {type(error).__name__}: {error}') from error
    return cfg


def _shipped(name: Path) -> Path:
    """Outside a checkout, a shipped config answers to its file name and to its path in a checkout."""
    for path in CONFIGS.glob('*/*.py'):
        if name.parts in (path.parts[-1:], path.parts[-3:]):
            return path
    raise UserError(f'There is no config file {name}.')


def load_pipeline(config: PathLike, options: dict[str, Any] | None = None) -> Any:
    """The runner of a config, with ``check()``, ``train()`` and ``test()``."""
    cfg = load_config(config, options)
    if 'runner_type' not in cfg:
        raise UserError(
            f'{config} sets no runner_type. Inherit a shipped config, or write one with `pseudoformer init`.'
        )
    cfg.work_dir = cfg.get('work_dir') or str(Path('work_dirs', Path(config).stem))
    return RUNNERS.build(cfg)
