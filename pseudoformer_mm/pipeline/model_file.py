"""``model.pth``: a trained model and all that is needed to use it, as tensors and plain data."""

import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from hashlib import sha256
from pathlib import Path
from typing import Any

import torch
from mmaction.registry import MODELS
from torch import Tensor, nn

from ..errors import UserError, examples
from ..formats.checkpoints import read_checkpoint
from ..formats.features import Preparation, extractor_identity
from ..formats.files import PathLike, check_version, reading, write_bytes
from ..mistakes import building
from ..models import BaseLocalizer
from ..segments import Calibration, Segments, ShortList
from ..stored import check_stored
from .as_trained import AsTrained
from .work_dir import MODEL

VERSION = 2
OPTIONAL = 'channels', 'learned_from', 'videos', 'calibration', 'short_list'  # Version 1 may lack these.


@dataclass(frozen=True)
class ModelFile:
    """The file's content.

    Attributes:
        model: the model's config.
        timing: the ``Preparation`` arguments that give the time grid of features that carry none.
        preparation: those that make new features like the training ones: their rates, and what is taken of tracks.
        extractor: how the features were made from videos, if this package made them.
        state_dict: the weights, with the feature statistics.
        channels: the names of the features' columns, if their files gave any.
        stage: weak or full.
        learned_from: the number of training videos of each ``Video.kind``, if that was recorded.
        videos: a hash of the name of each, with those of any model that training started from.
        calibration, short_list: the arguments of a ``Calibration``, if the run checked itself, and of a ``ShortList``.
    """

    model: dict[str, Any]
    classes: list[str]
    timing: dict[str, float]
    extractor: dict[str, Any] | None
    state_dict: dict[str, Tensor]
    channels: Sequence[str] | None = None
    stage: str = 'full'
    learned_from: dict[str, int] | None = None
    calibration: dict[str, Any] | None = None
    short_list: dict[str, Any] | None = None
    preparation: dict[str, Any] = field(default_factory=dict)
    videos: list[str] | None = None

    @property
    def as_trained(self) -> AsTrained:
        return AsTrained(vars(self))

    @property
    def content(self) -> dict[str, Any]:
        return dict(vars(self), format_version=VERSION)

    def write(self, path: PathLike) -> None:
        content = io.BytesIO()  # Writing to a file itself, torch reports a full disk as an internal fault.
        torch.save(self.content, content)
        write_bytes(path, content.getbuffer())

    @classmethod
    def read(cls, path: PathLike) -> ModelFile:
        content: dict[str, Any] = dict.fromkeys(OPTIONAL) | dict(preparation={}) | read_versioned(path)
        if not content.keys() >= {'format_version', *(field.name for field in fields(cls))}:
            raise UserError(f'{path} is not a finished model. Give the model.pth that training leaves in its work dir.')
        check_stored([content['model'], content['classes'], content['timing'], content['preparation']], path)
        file = cls(*(content[field.name] for field in fields(cls)))
        if not (
            all(isinstance(part, dict) for part in (file.model, file.timing, file.preparation, file.state_dict))
            and isinstance(file.extractor, dict | None)
            and are_names(file.classes)
            and are_names(file.channels or ())
            and are_names(list(file.state_dict))
            and len(file.classes) == file.model.get('num_classes')
            and file.timing.keys() <= set(Preparation.TIMING)
            and file.preparation.keys() <= {field.name for field in fields(Preparation)}
        ):
            raise UserError(f'{path} is damaged: its parts are not those of a model. Copy it again.')
        with reading(path):
            Calibration(**file.calibration or {})(Segments.of([(0, 1)], ['']), 1)
            ShortList(**file.short_list or {})
        return file

    def build(self, source: PathLike, **options: Any) -> BaseLocalizer:
        """The model in evaluation mode; ``options`` replace arguments of its config."""
        with building(f'The model in {source}', self.model):
            model = MODELS.build(dict(self.model, **options))
        if not isinstance(model, BaseLocalizer):
            raise UserError(f'{source} holds a {type(model).__name__}, which is not a localizer.')
        load_weights(model, self.state_dict, source)
        return model.eval()


def check_extractor(trained: Any, given: dict[str, Any] | None, source: object) -> None:
    """Refuse features whose channels mean something else than in training, where both extractors are known."""
    if not (isinstance(trained, dict) and given):
        return
    trained, given = extractor_identity(trained), extractor_identity(given)
    if changed := [key for key in trained if key != 'snippets_per_second' and trained[key] != given.get(key)]:
        raise UserError(
            f"The features in {source} come from another extractor than the model's, which differs in "
            f'{examples(changed)}. Extract them with the backbone and the weights that the model was trained with.'
        )


def are_names(classes: Any) -> bool:
    return isinstance(classes, list | tuple) and all(isinstance(name, str) for name in classes)


def read_versioned(path: PathLike) -> dict[str, Any]:
    """A ``model.pth`` of any version that this release knows, as the newest; or any other checkpoint."""
    if Path(path, MODEL).is_file():
        raise UserError(f'{path} is a work dir. Give its model: {Path(path, MODEL)}')
    content = read_checkpoint(path)
    with reading(path):
        check_version(path, content.get('format_version', VERSION), VERSION)
        if 'stage' not in content:  # Version 1 did not say, and had our transformer under a common name.
            content['stage'] = (
                'weak' if any(key.startswith('head.') for key in content.get('state_dict', ())) else 'full'
            )
            if (encoder := content.get('model', {}).get('encoder', {})).get('type') == 'TransformerEncoder':
                encoder['type'] = 'LocalTransformerEncoder'
    return content


def classes_of(checkpoint: dict[str, Any]) -> list[str]:
    """Empty for a checkpoint that is not ours."""
    classes = checkpoint.get('classes') or checkpoint.get('meta', {}).get('dataset_meta', {}).get('classes')
    return list(classes) if are_names(classes) else []


def read_trained(path: PathLike) -> dict[str, Any]:
    """A ``model.pth`` or an ``epoch_N.pth``, with its ``path``, ``classes``, ``stage`` and ``state_dict``."""
    content = read_versioned(path)
    with reading(path):
        classes, weights = classes_of(content), content.get('state_dict')
    if not (classes and isinstance(weights, dict) and are_names(list(weights))):
        raise UserError(f'{path} is not a checkpoint of this package. Give a model.pth or an epoch_N.pth.')
    return dict(content, classes=classes, path=path)


def amend(path: Path, **parts: Any) -> None:
    """Put what was settled after training into a model's file."""
    file = ModelFile.read(path)
    if any(getattr(file, name) != value for name, value in parts.items()):
        replace(file, **parts).write(path)


def marks_of(videos: Iterable[str]) -> dict[str, str]:
    """The videos by hashes of their names, which a model can carry without telling them."""
    return {sha256(ascii(name).encode()).hexdigest()[:16]: name for name in videos}


def for_detection(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name: value for name, value in weights.items() if not name.startswith('attention_head.')}


def load_weights(model: nn.Module, weights: dict[str, Tensor], source: PathLike) -> None:
    """Load all weights or refuse; mmengine would warn, and go on with random ones."""
    try:
        model.load_state_dict(weights)
    except RuntimeError as error:
        reason = str(error).splitlines()[1].strip()
        raise UserError(f'The weights in {source} do not fit the configured model: {reason[:300]}') from error
