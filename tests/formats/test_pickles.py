import pickle
from collections import Counter

import numpy as np
import pytest
import torch

from pseudoformer_mm import UserError
from pseudoformer_mm.formats.checkpoints import read_checkpoint
from pseudoformer_mm.formats.pickles import load_array


def save_pickle(path, payload):
    with path.open('wb') as file:
        np.lib.format.write_array_header_1_0(file, {'descr': '|O', 'fortran_order': False, 'shape': (1,)})
        file.write(payload)
    return path


class Calls:
    def __init__(self, *reduced):
        self.reduced = reduced

    def __reduce__(self):
        return self.reduced


def test_a_plain_array(tmp_path):
    np.save(tmp_path / 'a.npy', np.arange(6, dtype=np.float16).reshape(2, 3))
    array = load_array(tmp_path / 'a.npy')
    assert (array.dtype, array.tolist()) == (np.float16, [[0, 1, 2], [3, 4, 5]])


@pytest.mark.parametrize('protocol', [2, 3, 4])
def test_an_object_array(tmp_path, protocol):
    items = [np.arange(6, dtype='>f4').reshape(2, 3).T, np.empty((0, 2)), np.array(['é']), [np.float32(2), b'x', None]]
    ragged = np.fromiter(items, dtype=object)
    loaded = load_array(save_pickle(tmp_path / 'a.npy', pickle.dumps(ragged, protocol)))
    assert type(loaded) is type(loaded[0]) is np.ndarray
    for found, expected in zip(loaded[:3], items, strict=False):
        np.testing.assert_array_equal(found, expected)
    assert loaded[3] == [2, b'x', None]


def test_an_array_from_python_2(real_data):
    segments = load_array(real_data / 'thumos14/annotations/wtalc/segments.npy')
    assert (segments.shape, segments[1]) == ((412,), [[24.3, 24.8]])


def test_code_is_never_run(tmp_path):
    marker = tmp_path / 'marker'
    path = save_pickle(tmp_path / 'a.npy', pickle.dumps(Calls(open, (str(marker), 'w'))))
    with pytest.raises(UserError, match=r'a\.npy.*asks to run .*open'):
        load_array(path)
    assert not marker.exists()


@pytest.mark.parametrize(
    'content',
    [
        Calls(np.ndarray, ((1,), 'f8', bytes(8))),
        Calls(*np.empty(0).__reduce__()[:2], (1, (5,), np.dtype(object), False, [1])),
        np.zeros(1, dtype=[('field', object)]),
    ],
    ids=['a bare constructor', 'a wrong size', 'a record type'],
)
def test_only_ordinary_arrays_are_built(tmp_path, content):
    with pytest.raises(UserError, match='not a readable'):
        load_array(save_pickle(tmp_path / 'a.npy', pickle.dumps(content, 4)))


@pytest.mark.parametrize('dtype', [float, object])
@pytest.mark.parametrize('keep', [0, 20, -9])
def test_a_truncated_file_is_named(tmp_path, dtype, keep):
    path = tmp_path / 'cut.npy'
    np.save(path, np.ones(9, dtype))
    path.write_bytes(path.read_bytes()[:keep])
    with pytest.raises(UserError, match='cut.npy'):
        load_array(path)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(UserError, match='Cannot read .*none.npy'):
        load_array(tmp_path / 'none.npy')


def save_legacy_checkpoint(path, content):
    torch.save(content, path, _use_new_zipfile_serialization=False)
    return path


def test_a_legacy_checkpoint_gives_the_saved_tensors(tmp_path):
    matrix = torch.arange(12.0).reshape(3, 4)
    expected = torch.nn.BatchNorm1d(2).state_dict(keep_vars=True)
    expected.update(matrix=matrix, view=matrix.T[1:], bf16=matrix.bfloat16(), mask=matrix > 4, empty=torch.zeros(0, 2))
    meta = dict(epoch=3, milestones=Counter([5, 8]), shape=matrix.shape)
    path = save_legacy_checkpoint(tmp_path / 'old.pth', dict(state_dict=expected, meta=meta))
    checkpoint = read_checkpoint(path)
    torch.testing.assert_close(checkpoint['state_dict'], expected, atol=0, rtol=0)
    assert checkpoint['meta'] == dict(epoch=3, milestones={5: 1, 8: 1}, shape=(3, 4))


@pytest.mark.parametrize('byte_count', [0, 20, 500, -1])
def test_a_truncated_legacy_checkpoint_is_named(tmp_path, byte_count):
    path = save_legacy_checkpoint(tmp_path / 'cut.pth', dict(weight=torch.ones(1000)))
    path.write_bytes(path.read_bytes()[:byte_count])
    with pytest.raises(UserError, match='cut.pth'):
        read_checkpoint(path)
