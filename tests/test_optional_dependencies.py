"""h5py and the ONNX libraries are needed only by the features that use them."""

import sys

import pytest


def test_hdf5_features_name_the_missing_library(finished, command, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, 'h5py', None)
    path = tmp_path / 'video.h5'
    path.write_bytes(b'\x89HDF\r\n\x1a\n')
    outcome = command('predict', finished.model, path, '--out', tmp_path / 'events.json')
    assert outcome.error == f'Reading {path} needs h5py. Run: pip install h5py\n'


@pytest.mark.parametrize('module_name', ['onnxruntime', 'onnxscript'])
def test_export_names_the_missing_library(finished, command, tmp_path, monkeypatch, module_name):
    monkeypatch.setitem(sys.modules, module_name, None)
    outcome = command('export', finished.model, '--out', tmp_path / 'model.onnx')
    assert outcome.error == f'Export needs the onnx extra. Run: pip install {module_name}\n'
    assert outcome.out == ''
