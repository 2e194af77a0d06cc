"""The options that ``test`` shares with mmaction2's tools/test.py."""

import pickle
import subprocess
import sys
from pathlib import Path

import mmaction
import numpy as np
from mmengine.visualization import Visualizer
from PIL import Image, ImageColor

from pseudoformer_mm.visualization.timeline import PALETTE

VIDEO_IDS = [f'test_00{index}' for index in range(5)]


def test_dump_writes_a_pickle_of_samples(trained):
    path = trained.folder / 'dump.pkl'
    assert trained.run('test', trained.model, '--dump', path).status == 0
    samples = pickle.loads(path.read_bytes())
    assert [sample['video'] for sample in samples] == VIDEO_IDS
    expected_spans = [entry['segment'] for entry in trained.read('predictions.json')['results']['test_000']]
    assert samples[0]['pred_segments'].spans.tolist() == expected_spans


def test_show_dir_gets_a_timeline_at_each_interval(trained):
    directory = trained.folder / 'timelines'
    assert trained.run('test', trained.model, '--show-dir', directory, '--interval', 2).status == 0
    assert sorted(path.stem for path in directory.iterdir()) == VIDEO_IDS[::2]
    pixels = np.array(Image.open(directory / 'test_000.png'))
    assert max((pixels == ImageColor.getrgb(color)).all(axis=2).sum() for color in PALETTE[:3]) > 1000
    assert 'interval' in trained.run('test', trained.model, '--show-dir', directory, '--interval', 0).error


def test_show_opens_a_window_for_each_video(trained, monkeypatch):
    windows = []
    monkeypatch.setattr(Visualizer, 'show', lambda self, image, **options: windows.append(options))
    assert trained.run('test', trained.model, '--show', '--wait-time', 0.5).status == 0
    assert windows == [dict(win_name=video_id, wait_time=0.5) for video_id in VIDEO_IDS]


def test_mmaction2_tool_takes_both_options(trained):
    tool = Path(mmaction.__file__).parent / '.mim/tools/test.py'
    directory, path = trained.folder / 'timelines', trained.folder / 'dump.pkl'
    arguments = [trained.config, trained.model, '--work-dir', trained.work, '--show-dir', directory, '--dump', path]
    process = subprocess.run([sys.executable, tool, *arguments], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    assert sorted(file.stem for file in directory.iterdir()) == VIDEO_IDS
    assert len(pickle.loads(path.read_bytes())) == 5
