"""Opens torch and mmengine checkpoints without running code from them."""

from typing import Any

from ..errors import UserError
from .files import PathLike, reading
from .pickles import PickledDtype, load_torch_file, scalar


class Skipped:
    """Stands in for mmengine's log history, with its methods and its NumPy arrays. No result depends on it."""

    def __init__(self, *arguments: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        pass


def _stand_ins() -> list[Any]:
    """For what mmengine stores beside the tensors. ``pickles`` says why NumPy's own constructors are not safe."""
    return [
        (Skipped, 'mmengine.logging.history_buffer.HistoryBuffer'),
        (Skipped, 'builtins.getattr'),
        (Skipped, 'numpy.ndarray'),
        (PickledDtype, 'numpy.dtype'),
        *((Skipped, f'numpy.{core}.multiarray._reconstruct') for core in ('core', '_core')),
        *((scalar, f'numpy.{core}.multiarray.scalar') for core in ('core', '_core')),
    ]


def read_checkpoint(path: PathLike) -> dict[str, Any]:
    import torch

    with reading(path), torch.serialization.safe_globals(_stand_ins()):
        checkpoint = load_torch_file(path)
        if not isinstance(checkpoint, dict):
            raise UserError(f'{path} holds a {type(checkpoint).__name__}, not a checkpoint.')
        checkpoint.get('meta', {}).pop('config', None)  # Runner.resume would execute this text.
        without_logs(checkpoint)
    return checkpoint


def without_logs(checkpoint: dict[str, Any]) -> None:
    """Take out the log's history and its estimate of the time left, which are not plain data."""
    if hub := checkpoint.get('message_hub'):
        for name in (*hub['log_scalars'], 'eta'):
            hub['resumed_keys'].pop(name, None)
        hub['runtime_info'].pop('eta', None)
        hub['log_scalars'] = {}
