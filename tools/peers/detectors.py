"""TriDet and ActionFormer, whose repositories have one layout."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from .checkout import file_in, importing

NMS = 'nms_1d_cpu'


@dataclass
class Detector:
    """A peer's detector.

    Attributes:
        model: takes a list of ``video`` dicts. It gives losses in training mode, and otherwise detections.
        cfg: its whole config.
        utils: its ``libs.utils``, with ``make_optimizer``, ``make_scheduler``, ``ModelEma`` and ``train_one_epoch``.
        has_nms: whether its NMS extension is compiled. Without it, detecting needs ``test_cfg.nms_method = 'none'``.
    """

    model: Any
    cfg: dict[str, Any]
    utils: ModuleType
    has_nms: bool

    def video(self, features: torch.Tensor, spans: Any = (), labels: Any = (), fps: float = 30.0) -> dict[str, Any]:
        """What its data set yields, from features (T, D), spans (N, 2) in snippets and class indices (N,)."""
        stride, window = self.cfg['dataset']['feat_stride'], self.cfg['dataset']['num_frames']
        return dict(
            video_id='video',
            feats=features.T.contiguous(),
            segments=torch.as_tensor(spans, dtype=torch.float32).view(-1, 2),
            labels=torch.as_tensor(labels, dtype=torch.long),
            fps=fps,
            duration=((len(features) - 1) * stride + window) / fps,
            feat_stride=stride,
            feat_num_frames=window,
        )


def build_detector(
    checkout: str | Path, device: str = 'cpu', config: str = 'thumos_i3d', changes: Mapping[str, Any] | None = None
) -> Detector:
    """The detector of ``configs/<config>.yaml``. ``changes`` has keys such as ``'model.num_classes'``."""
    checkout = Path(checkout).resolve()
    path = file_in(checkout, f'configs/{config}.yaml')
    with importing(checkout, checkout / 'libs/utils'):  # An in-place build leaves the extension in the second.
        if not (has_nms := find_spec(NMS) is not None):
            sys.modules[NMS] = ModuleType(NMS)
        # Its modeling and utils import each other, and only this order resolves.
        core, modeling, utils = (import_module(f'libs.{name}') for name in ('core', 'modeling', 'utils'))
        del sys.modules[NMS]
    cfg = core.load_config(str(path))
    for key, value in (changes or {}).items():
        section, option = key.split('.')
        cfg[section][option] = value
    return Detector(modeling.make_meta_arch(cfg['model_name'], **cfg['model']).to(device), cfg, utils, has_nms)
