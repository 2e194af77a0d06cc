"""The pipeline as mmaction2's tools take it: one runner, and one run in TensorBoard or WandB."""

import time
import warnings
from pathlib import Path
from typing import Any, Self

from mmaction.registry import RUNNERS, VISBACKENDS
from mmengine.config import Config
from mmengine.dist import master_only
from mmengine.visualization import BaseVisBackend

from ..errors import DataWarning
from ..pipeline.configs import StageConfig
from ..pipeline.run import Pipeline
from ..pipeline.stages import Stage
from ..visualization.report import write_report


class StageBackend(BaseVisBackend):
    """One stage's view of a backend that outlives it."""

    def __init__(self, save_dir: str, backend: BaseVisBackend, stage: str) -> None:
        super().__init__(save_dir)
        self.backend, self.stage = backend, stage

    experiment = property(lambda self: self.backend.experiment)

    def _init_env(self) -> None:
        """The backend does its own."""

    def add_image(self, name: str, *args: Any, **kwargs: Any) -> None:
        self.backend.add_image(f'{self.stage}/{name}', *args, **kwargs)

    def add_scalar(self, name: str, *args: Any, **kwargs: Any) -> None:
        self.backend.add_scalar(f'{self.stage}/{name}', *args, **kwargs)

    def add_scalars(self, scalars: dict[str, Any], *args: Any, **kwargs: Any) -> None:
        self.backend.add_scalars({f'{self.stage}/{name}': value for name, value in scalars.items()}, *args, **kwargs)


@RUNNERS.register_module()
class PseudoFormerRunner(Pipeline):
    """The ``runner_type`` of our configs. It runs each stage that a config holds on a Runner of its own."""

    def __init__(self, cfg: Config) -> None:
        super().__init__(cfg)
        self.backends: dict[str, BaseVisBackend] = {}

    @classmethod
    def from_cfg(cls, cfg: Config) -> Self:
        return cls(cfg)

    def runner(self, stage: Stage, cfg: dict[str, Any], filename: str) -> Any:
        """Each stage keeps its own ``LocalVisBackend``, which the report reads, and shares the others."""
        visualizer = cfg.get('visualizer') or {}
        backends = given if isinstance(given := visualizer.get('vis_backends', []), list) else [given]
        local = [backend for backend in backends if backend['type'] == 'LocalVisBackend']
        if len(local) == len(backends):
            return super().runner(stage, cfg, filename)
        runner = super().runner(stage, dict(cfg, visualizer=dict(visualizer, vis_backends=local)), filename)
        with stage.building():
            views = [self._view(backend, stage) for backend in backends if backend not in local and runner.rank == 0]
        name = f'{runner.experiment_name}_shared'
        runner.visualizer = runner.build_visualizer(
            dict(visualizer, name=name, vis_backends=[*map(dict, local), *views])
        )
        return runner

    def _view(self, cfg: dict[str, Any], stage: Stage) -> dict[str, Any]:
        if (name := cfg.get('name', cfg['type'])) not in self.backends:
            folder = Path(self.cfg['work_dir'], 'runs', time.strftime('%Y%m%d_%H%M%S')).absolute()
            options = {'save_dir': str(folder)} | {key: value for key, value in cfg.items() if key != 'name'}
            self.backends[name] = VISBACKENDS.build(options)
            self.backends[name].add_config(StageConfig(self.cfg, 'config.py'))
            self.closing.callback(lambda: self.backends.pop(name).close())
        return dict(type=StageBackend, name=name, backend=self.backends[name], stage=stage.name)

    @master_only
    def finish(self, stages: list[Stage], metrics: dict[str, dict[str, float]]) -> None:
        super().finish(stages, metrics)
        scores = {f'{stage}/test/{name}': value for stage in metrics for name, value in metrics[stage].items()}
        for backend in self.backends.values():
            backend.add_scalars(scores)
        try:
            if self.cfg.get('report', True):
                print(f'The report is {write_report(stages[-1].path)}')
        except Exception as error:  # No failure here may make the run look lost.
            cure = f'Try again with `pseudoformer report {stages[-1].path}`.'
            warnings.warn(f'Training is done, but its report failed: {error}\n{cure}', DataWarning, stacklevel=1)
