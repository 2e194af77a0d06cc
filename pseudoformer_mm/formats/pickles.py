"""Reading pickled arrays and tensors, in .npy files or on their own, without running code from the file.

NumPy's own constructors trust their arguments: a forged dtype makes them take bytes for pointers. So a pickle gets
stand-ins, which pass NumPy nothing but plain types and data of the right size.
"""

import io
import math
import pickle
from collections import OrderedDict
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ..errors import UserError
from .files import PathLike, check_size

MAX_BYTES = 2000 * 10**6
ZIP_SIGNATURE = b'PK\x03\x04'
LEGACY_MAGIC_NUMBER = 0x1950A86A20F9469CFC6C
# The name of torch's dtype for each storage class.
STORAGE_DTYPES = dict(
    BoolStorage='bool', ByteStorage='uint8', CharStorage='int8', ShortStorage='int16', IntStorage='int32',
    LongStorage='int64', HalfStorage='float16', BFloat16Storage='bfloat16', FloatStorage='float32',
    DoubleStorage='float64',
)  # fmt: skip


class PickledDtype:
    def __init__(self, code: str, *flags: Any) -> None:
        self.str = code

    def __setstate__(self, state: tuple) -> None:
        self.str = state[1] + self.str  # The byte order; the rest follows from the code.


def plain_dtype(pickled: PickledDtype | np.dtype) -> np.dtype:
    dtype = np.dtype(str(pickled.str))
    if dtype.kind not in 'biufSUO':
        raise pickle.UnpicklingError(f'it holds values of type {dtype}')
    return dtype


class PickledArray(np.ndarray):
    def __setstate__(self, state: Any) -> None:
        shape, pickled, fortran, data = state[-4:]
        dtype = plain_dtype(pickled)
        if len(data) != math.prod(map(int, shape)) * (1 if dtype.hasobject else dtype.itemsize):
            raise pickle.UnpicklingError('an array does not have the size that it states')
        if dtype.hasobject:
            data = [np.asarray(item) if isinstance(item, PickledArray) else item for item in data]
        super().__setstate__((1, shape, dtype, fortran, data))


def scalar(dtype: PickledDtype, data: bytes | str) -> Any:
    data = data.encode('latin1') if isinstance(data, str) else data
    return np.frombuffer(data, plain_dtype(dtype))[0]


def from_buffer(data: bytes, dtype: PickledDtype, shape: tuple[int, ...], order: Any) -> np.ndarray:
    return np.frombuffer(data, plain_dtype(dtype)).reshape(shape, order=order)


class ArrayUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        match module.replace('._core', '.core'), name:
            case 'numpy', 'ndarray':
                return None  # Only ever an argument of _reconstruct.
            case 'numpy', 'dtype':
                return lambda *arguments: PickledDtype(*arguments)
            case 'numpy.core.multiarray', '_reconstruct':
                return lambda *_: PickledArray(0)
            case 'numpy.core.multiarray', 'scalar':
                return lambda *arguments: scalar(*arguments)
            case 'numpy.core.numeric', '_frombuffer':  # Protocol 5.
                return lambda *arguments: from_buffer(*arguments)
            case 'torch.storage', '_load_from_bytes':
                return lambda data: load_legacy_torch_file(io.BytesIO(data))
            case 'torch._utils', '_rebuild_tensor_v2':
                return lambda flat, offset, shape, strides, *_: flat.as_strided(shape, strides, offset)
            case 'collections', 'OrderedDict':
                return dict
            case '_codecs', 'encode':  # How Python 3 writes bytes for Python 2.
                return lambda text, _: text.encode('latin1')
            case '__builtin__', 'bytes':
                return lambda: b''
        raise pickle.UnpicklingError(f'it asks to run {module}.{name}')


class LegacyTorchUnpickler(ArrayUnpickler):
    """Creates each storage as a flat tensor of zeros, since the values follow the pickle in the file."""

    def __init__(self, file: BinaryIO, max_bytes: int) -> None:
        super().__init__(file, encoding='latin1')
        self.remaining_bytes = max_bytes
        self.storages: dict[str, Any] = {}

    def find_class(self, module: str, name: str) -> Any:
        import torch

        match module, name:
            case 'torch', _ if name in STORAGE_DTYPES:
                return getattr(torch, STORAGE_DTYPES[name])
            case 'torch._utils', '_rebuild_parameter':
                return lambda tensor, *_: tensor
            case 'collections', 'OrderedDict':  # A state dict has the attribute `_metadata`, which a dict rejects.
                return OrderedDict
            case 'collections', 'Counter':  # MultiStepLR's milestones.
                return dict
            case 'torch', 'Size':
                return tuple
        return super().find_class(module, name)

    def persistent_load(self, persistent_id: Any) -> Any:
        import torch

        kind, dtype, key, _device, length, view = persistent_id
        if kind != 'storage' or view is not None:
            raise pickle.UnpicklingError(f'it holds an unsupported record of kind {kind!r}')
        if key not in self.storages:
            self.remaining_bytes -= length * dtype.itemsize
            if self.remaining_bytes < 0:
                raise pickle.UnpicklingError('its storages are larger than the file')
            self.storages[key] = torch.zeros(length, dtype=dtype)
        return self.storages[key]


def load_legacy_torch_file(file: BinaryIO) -> Any:
    """Read the format of torch before 1.6, which ``pickle`` still uses for a tensor's storage.

    It consists of five pickles (magic number, version, system, content, storage keys), and then each storage's
    length and values. ``torch.load`` rejects it with ``weights_only=True``.
    """
    import torch

    file_size = file.seek(0, io.SEEK_END)
    file.seek(0)
    magic_number, _version, _system = (ArrayUnpickler(file).load() for _ in range(3))
    if magic_number != LEGACY_MAGIC_NUMBER:
        raise pickle.UnpicklingError('it was not written by torch.save')
    unpickler = LegacyTorchUnpickler(file, file_size)
    content = unpickler.load()
    keys = ArrayUnpickler(file).load()
    if sorted(keys) != sorted(unpickler.storages):
        raise pickle.UnpicklingError('its storage keys do not match its tensors')
    for key in keys:
        storage = unpickler.storages[key]
        length, data = int.from_bytes(file.read(8), 'little'), file.read(storage.nbytes)
        if length != len(storage) or len(data) != storage.nbytes:
            raise pickle.UnpicklingError(f'storage {key} does not have the size that it states')
        storage.view(torch.uint8).numpy()[:] = np.frombuffer(data, np.uint8)
    return content


def load_torch_file(path: PathLike) -> Any:
    """What ``torch.save`` wrote, in either of its formats, with all tensors on the CPU."""
    import torch

    with Path(path).open('rb') as file:
        if file.read(len(ZIP_SIGNATURE)) != ZIP_SIGNATURE:
            return load_legacy_torch_file(file)
    return torch.load(path, map_location='cpu', weights_only=True)


def load_pickle(path: Path) -> Any:
    """Arrays, tensors and plain data."""
    check_size(path, path.stat().st_size, MAX_BYTES)
    with path.open('rb') as file:
        return ArrayUnpickler(file, encoding='latin1').load()


def load_array(path: PathLike) -> np.ndarray:
    """The array in a .npy file. An object array may hold arrays, lists, numbers and text, from Python 2 or 3."""
    npy = np.lib.format
    try:
        with Path(path).open('rb') as file:
            read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
            if not read_header(file)[2].hasobject:
                file.seek(0)
                return npy.read_array(file, allow_pickle=False)
            return np.asarray(ArrayUnpickler(file, encoding='latin1').load())
    except OSError as error:
        raise UserError(f'Cannot read {path}: {error.strerror or error}.') from error
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise UserError(f'{path} is not a readable .npy array: {error}. Save it again with numpy.save.') from error
