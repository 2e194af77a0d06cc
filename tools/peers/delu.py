"""DELU. Its code assumes CUDA, a batch of ten, and two streams of 1,024 channels."""

import shlex
from argparse import Namespace
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor

from .checkout import file_in, importing


@dataclass
class Delu:
    """Its network, and the options of its training script. It trains with Adam at ``lr`` and ``weight_decay``."""

    model: Any
    options: Namespace

    def losses(self, features: Tensor, tags: Tensor, step: int) -> dict[str, Tensor]:
        """Its weighted terms and their ``total_loss``, for features (10, T, 2048) and 0/1 tags (10, C).

        The first three pairs of videos must share a class.
        """
        outputs, device = self.model(features), features.device
        with device, patch.object(Tensor, 'cuda', lambda tensor: tensor.to(device)):
            return self.model.criterion(outputs, tags, opt=self.options, itr=step)[1]


def build_delu(checkout: str | Path, device: str = 'cpu', script: str = 'thumos', **changes: Any) -> Delu:
    """The model of ``scripts/train_<script>.sh``. ``changes`` override its options, such as ``num_class``."""
    checkout = Path(checkout).resolve()
    words = shlex.split(file_in(checkout, f'scripts/train_{script}.sh').read_text('utf-8').replace('\\\n', ' '))
    # Importing it would make CUDA the default for the whole process.
    with importing(checkout), patch.object(torch, 'set_default_tensor_type'):
        networks, parser = import_module('model'), import_module('options').parser
    options = parser.parse_args(words[words.index('main.py') + 1 :])
    vars(options).update(changes)
    model = getattr(networks, options.use_model)(options.feature_size, options.num_class, opt=options)
    return Delu(model.to(device), options)
