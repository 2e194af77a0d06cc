"""The peers' side of each comparison: their own data sets, loaders, loops and settings.

As they ship, they train in float32 with deterministic kernels. ``tuned`` gives them bf16 autocast and cuDNN's fastest.
"""

import pickle
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest.mock import patch

import torch
from torch.utils._pytree import tree_map_only

from pseudoformer_mm.errors import UserError

from ..peers import build_delu, build_detector
from ..peers.checkout import importing
from ..peers.detectors import NMS
from .loads import WINDOW, Load
from .measuring import Timing, own_memory, repeated

DEVICE = 'cuda' if torch.cuda.is_available() else 'cpu'


@contextmanager
def on_any_device() -> Iterator[None]:
    """Their code assumes CUDA."""
    with ExitStack() as stack:
        if DEVICE == 'cpu':
            stack.enter_context(patch.object(torch.cuda, 'synchronize'))
            stack.enter_context(patch.object(torch, 'set_default_tensor_type'))
            stack.enter_context(patch.object(torch.Tensor, 'cuda', lambda tensor: tensor))
        yield


def under_autocast(model: Any, outputs: list[torch.nn.Module]) -> None:
    """The modules in ``outputs`` give float32, which the peers' losses and NMS need."""
    model.forward = torch.autocast(DEVICE, torch.bfloat16)(model.forward)
    for module in outputs:
        module.register_forward_hook(lambda _, __, result: tree_map_only(torch.Tensor, torch.Tensor.float, result))


@on_any_device()
def detector(
    load: Load, checkout: Path, config: str, changes: dict[str, Any], tuned: bool, rounds: int
) -> dict[str, Timing]:
    """What their train.py and eval.py do, without checkpoints and scoring."""
    with importing(checkout, checkout / 'libs/utils'):
        if not find_spec(NMS):
            raise UserError(f'Compile the NMS extension in {checkout}/libs/utils, there or in a folder on PYTHONPATH.')
        datasets = import_module('libs.datasets')
    sizes = dict(input_dim=load.width, num_classes=len(load.classes))
    files = dict(json_file=str(load.annotations), feat_folder=str(load.features), file_prefix=None)
    dataset = dict(sizes, **files, feat_stride=load.stride, num_frames=WINDOW, default_fps=None)
    changes = changes | {f'model.{k}': v for k, v in sizes.items()} | {f'dataset.{k}': v for k, v in dataset.items()}

    def build() -> tuple[Any, torch.nn.Module]:
        peer = build_detector(checkout, DEVICE, config, changes)
        if tuned:
            under_autocast(peer.model, [part for name, part in peer.model.named_children() if name.endswith('_head')])
        return peer, torch.nn.DataParallel(peer.model, device_ids=[0])

    def loader(training: bool, **options: Any) -> Any:
        videos = datasets.make_dataset(
            cfg['dataset_name'], training, ['validation' if training else 'test'], **cfg['dataset']
        )
        return datasets.make_data_loader(videos, training, generator, **cfg['loader'] | options)

    baseline = own_memory('VmRSS')
    peer, model = build()
    cfg, utils = peer.cfg, peer.utils
    generator = utils.fix_random_seed(cfg['init_rand_seed'], include_cuda=not tuned)
    batches = loader(True)
    optimizer = utils.make_optimizer(model, cfg['opt'])
    scheduler, ema = utils.make_scheduler(optimizer, cfg['opt'], len(batches)), utils.ModelEma(model)
    options = dict(model_ema=ema, clip_grad_l2norm=cfg['train_cfg']['clip_grad_l2norm'], print_freq=10)
    training = repeated(lambda: utils.train_one_epoch(batches, model, optimizer, scheduler, 0, **options), rounds)
    training.peak_since(baseline)

    videos, untrained, out = loader(False, batch_size=1), build()[1], load.folder / 'detections.pkl'

    def detect() -> int:
        with patch.object(pickle, 'dump') as dump:
            utils.valid_one_epoch(videos, untrained, -1, output_file=out, print_freq=10)
        return len(dump.call_args.args[0]['score'])

    return {'training epoch': training, 'inference': repeated(detect, rounds)}


def delu_modules(checkout: Path, *names: str) -> list[Any]:
    sys.modules.setdefault('wandb', ModuleType('wandb'))  # Imported, and then switched off by an option.
    with importing(checkout), patch.object(sys, 'argv', ['main.py']):
        return [import_module(name) for name in names]


@on_any_device()
def delu(load: Load, checkout: Path, tuned: bool, rounds: int) -> dict[str, Timing]:
    """What its main.py does, for as many steps as our epoch has."""
    datasets, training = delu_modules(checkout, 'wsad_dataset', 'train')
    torch.backends.cudnn.deterministic = not tuned
    baseline = own_memory('VmRSS')
    peer = build_delu(checkout, DEVICE, path_dataset=str(load.folder), without_wandb=True)
    model, options = peer.model, peer.options
    if tuned:
        under_autocast(model, [model])
    dataset = datasets.SampleDataset(options)
    dataset.classwiseidx = [videos for videos in dataset.classwiseidx if len(videos) > 1]  # It draws pairs of these.
    optimizer = torch.optim.Adam(model.parameters(), lr=options.lr, weight_decay=options.weight_decay)

    def epoch() -> None:
        for step in range(-(-len(load.train) // options.batch_size)):
            training.train(step, dataset, options, model, optimizer, DEVICE)

    return {'training epoch': repeated(epoch, rounds).peak_since(baseline)}


def proposals(load: Load, checkout: Path, rounds: int) -> dict[str, Timing]:
    (methods,) = delu_modules(checkout, 'proposal_methods')
    videos = [dict(cas=torch.from_numpy(cas), attn=torch.from_numpy(attn)) for cas, attn in load.activations()]
    return {
        'with soft-NMS': repeated(lambda: sum(len(methods.multiple_threshold_hamnet(b'', v)) for v in videos), rounds)
    }
