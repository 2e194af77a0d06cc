"""Reading an extractor's spec from what the user calls its backbone."""

import json
import warnings
from pathlib import Path
from typing import Any

from mmengine import Config

from .. import CONFIGS
from ..compat import repair_mmengine
from ..errors import DataWarning, UserError
from ..formats.files import current
from ..stored import as_stored
from . import SNIPPETS_PER_SECOND, UNNAMED_BACKBONE, zoo
from .backbones import TRANSFORMERS, build_backbone
from .hub import HubModel
from .spec import VERSION, ExtractorSpec
from .weights import file_hash, locate_weights

DEFAULT = 'xclip'
KINETICS_FPS = 30  # Configs count frame intervals at the rate of the videos that they were trained on.
SPARSE_INTERVAL = 4  # For samplers that spread a clip over the whole video, which a snippet cannot do.
IMAGENET = {'mean': [123.675, 116.28, 103.53], 'std': [58.395, 57.12, 57.375]}
# TenCrop's mirrored views would average left with right.
VIEWS = {'CenterCrop': 1, 'ThreeCrop': 3, 'TenCrop': 3}
NO_EFFECT = ('Init', 'Decode', 'FormatShape', 'PackActionInputs')


def read_spec(backbone: str | None, weights: str | None, snippets_per_second: float | None) -> ExtractorSpec:
    name = backbone or default_backbone(weights)
    source = find_backbone(name)
    fields = _read_config(source) if isinstance(source, Path) and source.is_file() else _read_model(source)
    if not (weights := weights or fields['weights']):
        raise UserError(f'{source} names no weights. Give its checkpoint with --weights, or as `load_from` in it.')
    file, found_again = locate_weights(str(weights))
    description = {
        **fields,
        'version': VERSION,
        'weights': found_again,
        'weights_sha256': current(file_hash, file),
        'snippets_per_second': float(SNIPPETS_PER_SECOND if snippets_per_second is None else snippets_per_second),
    }
    return ExtractorSpec.from_description(description, f'The extractor ({name})')


def default_backbone(weights: str | None = None) -> str:
    """Weights that come with no backbone are a ResNet-18's."""
    return UNNAMED_BACKBONE if weights else DEFAULT


def find_backbone(name: str) -> Path | HubModel:
    """A config, by its path or by its name among ours or mmaction2's; a model's folder; or a model on the hub."""
    path = Path(name).expanduser()
    if path.is_file():
        return path
    for config in (*_shipped(), *zoo.RECOGNIZERS.rglob('*.py')):
        if name in (config.stem, config.name):
            return config
    if (path / 'config.json').is_file():
        return path
    if not path.exists() and (model := HubModel.parse(name)):
        return model
    raise UserError(
        f'There is no backbone {name!r}. Give {", ".join(config.stem for config in _shipped())}, a Hugging Face '
        "OWNER/NAME, a folder with a config.json, the name of an mmaction2 recognition config, or a config's path."
    )


def lasting_name(backbone: str | None, weights: str | None, in_use: dict | None) -> str | Path:
    """What a new config should call its backbone, to mean the same at any later time.

    ``in_use`` describes the features that are there already. If none is asked for, they keep their shipped backbone.
    """
    if not backbone:
        source = in_use and not weights and in_use.get('weights')
        kept = (config.stem for config in _shipped() if source and Config.fromfile(config).load_from == source)
        return next(kept, default_backbone(weights))
    found = find_backbone(backbone)
    if isinstance(found, HubModel):
        return str(found.get('config.json')[1])
    return found if found == Path(backbone).expanduser() else backbone


def _shipped() -> list[Path]:
    return sorted(CONFIGS.glob('extractors/*.py'))


def _read_model(source: Path | HubModel) -> dict:
    """The spec's fields for a model in transformers' layout."""
    from .transformers_configs import read_model

    network, preprocessing, weights = read_model(source)
    module: Any = build_backbone(network, str(source))
    return {
        'backbone': network,
        'weights': weights,
        'layout': 'NCTHW' if module.family.frames else 'NCHW',
        **preprocessing,
        'clip_frames': module.frames,
        'frame_seconds': SPARSE_INTERVAL / KINETICS_FPS,
        'motion': module.frames == 1,
        'group': module.group,
    }


def _read_config(path: Path) -> dict:
    """The spec's fields for an mmaction2 config."""
    try:
        repair_mmengine()
        cfg = Config.fromfile(path).to_dict()
    except Exception as error:  # A config is a program, and can fail in any way.
        raise UserError(f'Cannot read the config {path}: {error}') from error
    model = cfg.get('model', cfg)
    network = model.get('backbone', model)
    if 'type' not in network:
        raise UserError(f'{path} has no backbone. Give a config with `model = dict(backbone=dict(type=...))`.')
    network = json.loads(json.dumps(as_stored(network, pretrained=None), default=repr))
    # In the zoo, `load_from` is where a model's training began.
    weights = zoo.PREFIX + path.stem if path.is_relative_to(zoo.RECOGNIZERS) else cfg.get('load_from')
    return {'backbone': network, 'weights': weights, **_read_inputs(cfg, model, network, path)}


def _read_inputs(cfg: dict, model: dict, network: dict, path: Path) -> dict:
    """What the backbone is fed: the spec's fields for layout, normalisation, crop and clip."""
    dataset = (cfg.get('test_dataloader') or {}).get('dataset', {})
    pipeline = dataset.get('pipeline') or cfg.get('test_pipeline') or []
    normalisation = model.get('data_preprocessor') or cfg.get('data_preprocessor')
    module = build_backbone(network, str(path))
    # A config with no recognizer says nothing of the layout. These are the roots of mmaction2's image backbones.
    families = {kind.__name__ for kind in type(module).__mro__}
    takes_frames = bool(families & {'ResNet', 'MobileNetV2'}) and 'C2D' not in families
    takes_frames = {'Recognizer2D': True, 'Recognizer3D': False}.get(model.get('type', ''), takes_frames)

    assumed = []
    if not normalisation:
        normalisation = IMAGENET
        assumed.append("ImageNet's normalisation")
    if not pipeline:
        pipeline = [
            {'type': 'SampleFrames', 'clip_len': network.get('num_frames', 16), 'frame_interval': SPARSE_INTERVAL},
            {'type': 'Resize', 'scale': (-1, 256)},
            {'type': 'CenterCrop', 'crop_size': 224},
        ]
        assumed.append('a centre crop of 224 from 256' + ('' if takes_frames else ' and every fourth frame'))
    if assumed:
        message = f'{path} lacks a data_preprocessor or a test_pipeline; using {" and ".join(assumed)}.'
        warnings.warn(message, DataWarning, stacklevel=2)

    sampler, geometry = _read_pipeline(pipeline, path)
    # TSM and its kin take frames, but mix each run of `num_segments` of them.
    frames = getattr(module, 'num_segments', 1) if takes_frames else sampler.get('clip_len', 1)
    dense = sampler['type'].endswith('SampleFrames') and sampler.get('clip_len') == frames
    interval = sampler.get('frame_interval', 1) if dense else SPARSE_INTERVAL
    return {
        'layout': 'NCHW' if takes_frames else 'NCTHW',
        'mean': list(normalisation.get('mean') or (0, 0, 0)),
        'std': list(normalisation.get('std') or (1, 1, 1)),
        'bgr': bool(normalisation.get('to_rgb')),  # It reverses the channels, which mmaction2 decodes as RGB.
        **geometry,
        'clip_frames': frames,
        'frame_seconds': interval / (sampler.get('target_fps') or KINETICS_FPS),
        'motion': frames == 1,
        'resample': None,
        'group': module.group if network['type'] == TRANSFORMERS else 1,
    }


def _read_pipeline(pipeline: list[dict], path: Path) -> tuple[dict, dict]:
    """The sampling step, and the spec's fields for resizing and cropping."""
    sampler: dict = {'type': ''}
    geometry: dict = {'crop': None, 'views': 1}
    for step in pipeline:
        kind = step['type'].rpartition('.')[2]
        if 'Sample' in kind:
            sampler = step
        elif kind == 'Resize' and 'scale' not in geometry and geometry['crop'] is None:
            geometry.update(scale=_pair(step['scale']), keep_ratio=step.get('keep_ratio', True))
        elif kind in VIEWS and geometry['crop'] is None:
            geometry.update(crop=_pair(step['crop_size']), views=VIEWS[kind])
        elif not kind.endswith(NO_EFFECT):
            raise UserError(
                f'{path}: extraction cannot follow the step {kind} of the test pipeline. '
                f'Keep to a sampler, one Resize and then at most one of {", ".join(VIEWS)}.'
            )
    if 'scale' not in geometry:
        raise UserError(f'{path}: the test pipeline has no Resize. Add one, since videos come in all sizes.')
    return sampler, geometry


def _pair(value: Any) -> list:
    return list(value) if isinstance(value, list | tuple) else [value, value]
