"""Small hooks that every stage runs."""

import math
from typing import Any

import numpy as np
import torch
from mmaction.registry import HOOKS
from mmengine.dist import broadcast
from mmengine.hooks import Hook, RuntimeInfoHook
from mmengine.runner import IterBasedTrainLoop, Runner

from ...errors import UserError
from ...progress import create_progress_bar
from ..teacher import localizer


def by_iterations(runner: Runner) -> bool:
    return isinstance(runner.train_loop, IterBasedTrainLoop)


@HOOKS.register_module()
class LossLogHook(RuntimeInfoHook):
    """Logs all losses with one wait for the device, and stops the run, before any checkpoint, if one is not finite."""

    def after_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        norm = getattr(runner.optim_wrapper, 'grad_norm', None)
        terms = outputs if norm is None else dict(outputs, grad_norm=norm)
        values = dict(zip(terms, torch.stack([term.detach() for term in terms.values()]).tolist(), strict=True))
        if broken := [name for name, value in values.items() if not math.isfinite(value)]:
            self._stop(runner, [name for name in broken if name != 'loss'] or broken, batch_idx + 1)
        super().after_train_iter(runner, batch_idx, data_batch, values)

    def after_train_epoch(self, runner: Runner) -> None:
        """A last step can have finite losses and still ruin the weights."""
        if not torch.nn.utils.get_total_norm(runner.model.parameters(), math.inf).isfinite():
            self._stop(runner, ['The weights'], len(runner.train_dataloader))

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        self.after_train_epoch(runner)

    def _stop(self, runner: Runner, broken: list[str], step: int) -> None:
        raise UserError(
            f'{" and ".join(broken)} stopped being finite in epoch {runner.epoch + 1}, step {step}. Any '
            f'checkpoints in {runner.work_dir} are from before that. Lower the learning rate.'
        )


@HOOKS.register_module()
class EpochSeedHook(Hook):
    """Seeds torch from the epoch, or from the step where there are none, so that a resumed run draws alike."""

    def before_train_epoch(self, runner: Runner) -> None:
        for buffer in runner.model.buffers():  # A checkpoint holds only the first process's, such as its normalizer.
            broadcast(buffer)

    def before_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None) -> None:
        # Not sooner: starting the loader draws too, or not, by its number of workers.
        if batch_idx == 0 or by_iterations(runner):
            turn = runner.epoch + batch_idx
            torch.manual_seed(np.random.default_rng([runner.seed, turn, runner.rank]).integers(2**63))


@HOOKS.register_module()
class ProgressHook(Hook):
    """Tells the model how much of the schedule is done, for losses that follow a curriculum."""

    def before_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None) -> None:
        localizer(runner).progress = runner.iter / runner.max_iters


class ProgressBarHook(Hook):
    """Stands in for the log on a terminal."""

    def before_train(self, runner: Runner) -> None:
        self.bar = create_progress_bar(
            initial=runner.iter, total=runner.max_iters, unit='step', enabled=runner.rank == 0
        )

    def after_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        self.bar.set_postfix_str(f'loss {runner.message_hub.get_scalar("train/loss").mean(20):.3f}', refresh=False)
        self.bar.update()
        if self.is_last_train_iter(runner):
            self.bar.close()
