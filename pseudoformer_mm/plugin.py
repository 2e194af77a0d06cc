"""Importing this puts all of the package's modules in mmaction2's registries."""

from importlib import import_module

from . import datasets
from .compat import repair_mmengine

repair_mmengine()
for name in ('.models', '.engine', '.evaluation.metrics', '.visualization.visualizer'):
    import_module(name, __package__)
for name in datasets.REGISTERED:
    import_module(name, datasets.__name__)
