"""mmengine's Runner, as one stage needs it."""

import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from mmaction.registry import RUNNERS
from mmengine.dataset import InfiniteSampler
from mmengine.dist import master_only
from mmengine.hooks import EMAHook
from mmengine.logging import MMLogger
from mmengine.model import MMDistributedDataParallel
from mmengine.optim import AmpOptimWrapper
from mmengine.runner import Runner, load_state_dict
from torch import nn
from torch.utils.data import DataLoader

from ..device import is_cuda_usable
from ..errors import DataWarning, UserError, examples
from ..formats.checkpoints import read_checkpoint
from ..formats.files import atomic, write_bytes
from ..pipeline import distributed
from .cuda_graphs import Replayer, can_replay
from .hooks.runtime import ProgressBarHook, by_iterations
from .hooks.start import fit_statistics
from .teacher import localizer

# Lines of mmengine's log that say nothing about the run, by how they start.
CHATTER = ('Exp name:', '"FileClient" will', '"HardDiskBackend" is', 'Checkpoints will be saved', 'paramwise_options')


@RUNNERS.register_module()
class StageRunner(Runner):
    """Adds safe, atomic checkpoints and several CPU processes, and starts without pages of log."""

    def __init__(self, *args: Any, log_level: str = 'INFO', **kwargs: Any) -> None:
        super().__init__(*args, log_level=log_level, **kwargs)
        self.logger.setLevel(log_level)
        if not self.cfg.get('verbose', True):
            self.logger.handlers[0].setLevel(max(self.logger.handlers[0].level, logging.WARNING))  # The terminal's.
            self.register_hook(ProgressBarHook())

    def build_logger(self, *args: Any, **kwargs: Any) -> MMLogger:
        logger = super().build_logger(*args, **kwargs)
        logger.setLevel(logging.WARNING)  # Until construction ends. The config is in the work dir.
        logger.addFilter(lambda record: not str(record.msg).startswith(CHATTER))
        for handler in logger.handlers:  # On a full disk, logging would print a traceback for every line.
            handler.handleError = lambda record: None
        return logger

    def _log_env(self, env_cfg: dict) -> None:
        """Skipped: it calls the compilers to ask their versions."""

    def setup_env(self, env_cfg: dict) -> None:
        distributed.start(self.launcher, **env_cfg.get('dist_cfg', {}))
        super().setup_env(env_cfg)

    def wrap_model(self, model_wrapper_cfg: dict | None, model: nn.Module) -> nn.Module:
        """Without CUDA the model stays on the CPU. mmengine would take Apple's GPU, which has no float64."""
        if is_cuda_usable():
            return super().wrap_model(model_wrapper_cfg, model)
        if not self.distributed:
            return model
        unused = self.cfg.get('find_unused_parameters', False)
        return MMDistributedDataParallel(module=model, broadcast_buffers=False, find_unused_parameters=unused)

    @staticmethod
    def build_dataloader(dataloader: DataLoader | dict, *args: Any, **kwargs: Any) -> DataLoader:
        """A GPU would wait for its features, so there the default is workers and pinned memory."""
        if isinstance(dataloader, dict) and is_cuda_usable():
            workers = dataloader.get('num_workers', min(4, os.cpu_count() or 1))
            dataloader = {'num_workers': workers, 'persistent_workers': workers > 0, 'pin_memory': True, **dataloader}
        return Runner.build_dataloader(dataloader, *args, **kwargs)

    def build_optim_wrapper(self, optim_wrapper: Any) -> Any:
        if isinstance(optim_wrapper, dict) and optim_wrapper.get('type') == 'AmpOptimWrapper':
            optim_wrapper['type'] = 'AmpOptimWrapper' if is_cuda_usable() else 'CpuAmpOptimWrapper'
        return super().build_optim_wrapper(optim_wrapper)

    def _maybe_compile(self, target: str) -> None:
        """mmengine would compile the whole step, whose targets are built in NumPy, and again for every length."""
        models = [model := localizer(self)]
        graphs = self.cfg.get('env_cfg', {}).get('cuda_graphs', True)
        if graphs and can_replay(model) and not isinstance(self.optim_wrapper, AmpOptimWrapper):
            model.tensor = Replayer(model)
            models.append(model.tensor.twin)
        if (options := self.cfg.get('compile')) not in (None, False):
            for part in (part for each in models for part in each.static_parts()):
                part.compile(**{'dynamic': True, **({} if options is True else options)})

    def train(self, resume_from: Path | None = None) -> nn.Module:
        if resume_from:
            self._resume, self._load_from = True, str(resume_from)
        try:
            return super().train()
        finally:  # Left to the garbage collector or to the exit, each persistent worker takes five seconds to stop.
            loader = getattr(self._train_loop, 'dataloader', None)
            if loader is not None and loader._iterator is not None:
                loader._iterator._shutdown_workers()
                loader._iterator = None

    @contextmanager
    def rehearsing(self) -> Iterator[None]:
        """Build all that training would, and let the caller use the model. Then run one batch of each loader."""
        if self.max_iters < 1:
            raise UserError('train_cfg needs max_epochs or max_iters, from 1 up.')
        loader = self.train_dataloader
        if isinstance(getattr(loader.batch_sampler, 'sampler', None), InfiniteSampler) and not by_iterations(self):
            raise UserError('An epoch of InfiniteSampler never ends. Set train_cfg.max_iters, or use DefaultSampler.')
        self.optim_wrapper: Any = self.build_optim_wrapper(self.optim_wrapper)
        self.scale_lr(self.optim_wrapper, self.auto_scale_lr)
        self.build_param_scheduler(self.param_schedulers or [])
        for hook in (hook for hook in self.hooks if isinstance(hook, EMAHook)):
            hook.before_run(self)
        self.model.init_weights()
        fit_statistics(self)
        yield
        self.test_loop  # noqa: B018
        if self.val_loop:
            self._rehearse_validation()
        batch = loader.collate_fn([loader.dataset[index] for index in next(iter(loader.batch_sampler))])
        self.model.train().train_step(batch, self.optim_wrapper)
        for handler in self.logger.handlers[1:]:  # Its folder is about to go.
            handler.close()

    @torch.no_grad()
    def _rehearse_validation(self) -> None:
        for batch in self.val_dataloader:
            self.val_evaluator.process(self.model.val_step(batch), batch)
        with warnings.catch_warnings():
            warnings.simplefilter('ignore', DataWarning)  # Most videos are missing.
            scores = self.val_evaluator.evaluate(len(self.val_dataloader.dataset))
        wanted = {name for hook in self.hooks for name in getattr(hook, 'save_best', None) or ()}
        if unknown := wanted - {'auto', *scores}:
            raise UserError(f'save_best is {examples(unknown)}, but validation gives {examples(scores, 10)}.')

    def load_checkpoint(self, filename: str, map_location: Any = 'cpu', *args: Any, **kwargs: Any) -> dict:
        """mmengine's loader refuses older checkpoints since torch 2.6, and its ``resume`` runs a stored config."""
        checkpoint = read_checkpoint(filename)
        state = checkpoint.get('message_hub', {}).get('runtime_info', {})
        for key in (key for key in state if key.startswith('best_ckpt')):  # A copy must not delete the original's.
            state[key] = str(Path(self.work_dir, Path(state[key]).name))
        self.call_hook('after_load_checkpoint', checkpoint=checkpoint)
        load_state_dict(localizer(self), checkpoint.get('state_dict', checkpoint), logger=self.logger)
        return checkpoint

    @master_only
    def dump_config(self) -> None:
        write_bytes(Path(self.work_dir, Path(self.cfg.filename or 'config.py').name), self.cfg.pretty_text.encode())

    @master_only
    def save_checkpoint(self, out_dir: str, filename: str, *args: Any, **kwargs: Any) -> None:
        with atomic(Path(out_dir, filename)) as temporary:
            super().save_checkpoint(out_dir, temporary.name, *args, **kwargs)
