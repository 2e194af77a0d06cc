"""The hook that gives a detector's ``WeakPrior`` the weak stage's weights."""

from dataclasses import dataclass

from mmaction.registry import HOOKS
from mmengine.hooks import Hook
from mmengine.runner import Runner

from ...pipeline.model_file import ModelFile, load_weights
from ..teacher import localizer, teacher


@HOOKS.register_module()
@dataclass
class WeakPriorHook(Hook):
    """Loads ``model_file`` after any checkpoint, since ``load_from`` may hold an older weak branch."""

    model_file: str

    def before_train(self, runner: Runner) -> None:
        weights = ModelFile.read(self.model_file).state_dict
        for detector in (localizer(runner), teacher(runner)):
            load_weights(detector.weak_prior.weak_model, weights, self.model_file)
