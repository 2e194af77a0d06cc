"""Runs of one config under varied options. Each is kept under a hash of its settings, and is trained only once."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...datasets.data import Data
from ...datasets.sharing import sharing
from ...errors import UserError, did_you_mean
from ...pipeline import work_dir
from ...pipeline.checks import check_stages
from ...pipeline.fingerprints import code, digest
from ...pipeline.settings import SETTINGS
from ..config import load_config, load_pipeline

type Options = dict[str, Any]


@dataclass(frozen=True)
class Runs:
    """``options`` apply to every run of ``config``. Runs that differ only after the weak stage share it."""

    config: str
    options: Options
    folder: Path

    @property
    def data(self) -> Data:
        return load_pipeline(self.config, self.options).stages[-1].data

    def check_option_names(self, options: Options) -> None:
        """Refuse an option whose top-level key is neither a setting nor a variable of the config."""
        cfg = load_config(self.config, self.options)
        for option in options:
            key = option.removeprefix('weak.').split('.')[0]
            if key not in SETTINGS and key not in cfg:
                raise UserError(f'It sets {option}, but nothing reads `{key}`.{did_you_mean(key, SETTINGS, 0.7)}')

    def check_cell(self, cell: Options, seed: int, store: dict[Any, Any]) -> None:
        """Run the checks that precede training. Cells that share ``store`` read the data only once."""
        self.check_option_names(cell)
        pipeline = load_pipeline(self.config, self._build_options(cell, seed))
        with sharing(store):
            check_stages(pipeline.stages).announce(quiet=True)

    def train(self, cell: Options, seed: int) -> Path:
        """The work dir of a finished and tested run."""
        options = self._build_options(cell, seed)
        pipeline = load_pipeline(self.config, dict(options, resume=True))
        # resume=True ignores edits to the user's modules, which would leave an outdated score in the table.
        if any(stage.folder.has_other_code(code(stage)) for stage in pipeline.stages):
            pipeline = load_pipeline(self.config, dict(options, resume=False))
        try:
            pipeline.train()
        except work_dir.CannotResume:  # The path stands for the config, so the data has changed.
            load_pipeline(self.config, dict(options, resume=False)).train()
        return Path(options['work_dir'])

    def weak(self, seed: int) -> Path:
        """The work dir of the weak stage."""
        if not load_config(self.config, self.options).get('weak'):
            raise UserError(f'This grid needs a weak stage, and {self.config} has none.')
        return self.train(dict(model=None), seed)

    def raw_proposals(self, seed: int) -> Path:
        """The file of the weak model's proposals for the test videos, before any suppression."""
        weak = self.weak(seed)
        options = {'model': None, 'weak.model.nms': None, 'load_from': str(weak / work_dir.MODEL)}
        load_pipeline(self.config, {**self.options, **options, 'work_dir': str(weak / 'raw')}).test()
        return weak / 'raw' / work_dir.PREDICTIONS

    def _build_options(self, cell: Options, seed: int) -> Options:
        options = {**self.options, **cell, 'randomness.seed': seed}
        cfg = load_config(self.config, options).to_dict()
        if cfg.get('weak'):
            options['weak.work_dir'] = str(self._path('weak', seed, [cfg['weak'], cfg.get('data')]))
        if cfg.get('weak') and not cfg.get('model'):
            path = options['weak.work_dir']
        else:
            path = str(self._path('full', seed, cfg))
        return dict(options, work_dir=path, report=False, self_check=None)

    def _path(self, stage: str, seed: int, settings: Any) -> Path:
        return self.folder / stage / f'{digest(settings)[:10]}_seed{seed}'
