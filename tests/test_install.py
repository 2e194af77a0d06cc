"""Installs the package as users do, in new environments outside the checkout.

uv links the large dependencies from its cache, so an environment takes seconds to create.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from zipfile import ZipFile

import pytest

from pseudoformer_mm import __version__

from .video.planted import plant_videos

ROOT = Path(__file__).parents[1]
PYPROJECT = tomllib.loads((ROOT / 'pyproject.toml').read_text())
REQUIREMENTS = PYPROJECT['project']['dependencies'] + PYPROJECT['project']['optional-dependencies']['onnx']
UV = sys.executable, '-m', 'uv'
SOURCES = ['pseudoformer_mm', 'configs', 'tools']
SHORT = ['--cfg-options', 'train_cfg.max_epochs=1', 'weak.train_cfg.max_epochs=1']
# mim would download these with pip, which has no shared cache of unpacked wheels.
LARGE_PACKAGES = ['av', 'h5py', 'matplotlib', 'numba', 'numpy', 'plotly', 'scipy', 'torch', 'transformers']
# Without bytecode, every command would compile torch again.
UNSET_VARIABLES = {'PYTHONPATH', 'PYTHONDONTWRITEBYTECODE', 'VIRTUAL_ENV'}


class Environment:
    """A virtual environment, and a copy of the sources that is deleted once the package is installed."""

    def __init__(self, folder):
        self.folder, self.source = folder, folder / 'source'
        for name in SOURCES:
            shutil.copytree(ROOT / name, self.source / name, ignore=shutil.ignore_patterns('__pycache__'))
        for file in filter(Path.is_file, ROOT.iterdir()):
            if file.name != '.git':  # A file in a Git worktree.
                shutil.copy(file, self.source)
        (folder / 'no_wheels').mkdir()
        self.variables = {name: value for name, value in os.environ.items() if name not in UNSET_VARIABLES} | {
            'PATH': f'{folder / "venv/bin"}{os.pathsep}{os.environ["PATH"]}',
            'MMCV_BASE_URL': (folder / 'no_wheels').as_uri(),  # Or mim would add OpenMMLab's own index.
        }
        self.run(*UV, 'venv', '--python', sys.executable, 'venv')

    def run(self, *command, cwd=None):
        result = subprocess.run(command, cwd=cwd or self.folder, env=self.variables, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout[-4000:] + result.stderr[-4000:]
        return result.stdout

    def install(self, *arguments):
        self.run(*UV, 'pip', 'install', '--python', 'venv', *arguments)

    def run_demo(self):
        shutil.rmtree(self.source)
        self.install('--reinstall', '--no-deps', 'opencv-python-headless')
        self.demo_output = self.run('pseudoformer', 'demo', '--work-dir', 'demo')

    def package(self, name):
        (path,) = self.folder.glob(f'venv/lib/*/site-packages/{name}')
        return path

    def assert_trained(self, work_dir):
        assert (self.folder / work_dir / 'model.pth').is_file()
        assert json.loads((self.folder / work_dir / 'predictions.json').read_text())['results']


def pin_to_lower_bound(requirement):
    return requirement.replace('>=', '==', 1)


def read_locked_versions():
    packages = tomllib.loads((ROOT / 'uv.lock').read_text())['package']
    return {package['name']: package.get('version') for package in packages}


def read_wheel_files(path):
    with ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@pytest.fixture(scope='module')
def wheel(tmp_path_factory):
    """With the onnx extra, and every requirement at its lower bound."""
    environment = Environment(tmp_path_factory.mktemp('wheel'))
    # This makes the sdist and then the wheel from it, so it checks both.
    environment.run(*UV, 'build', '--python', sys.executable, '--out-dir', 'dist', environment.source)
    (wheel_file,) = environment.folder.glob('dist/*.whl')
    environment.install(f'{wheel_file}[onnx]', *map(pin_to_lower_bound, REQUIREMENTS))
    environment.run_demo()
    yield environment
    shutil.rmtree(environment.folder / 'venv')


@pytest.fixture(scope='module')
def mim(tmp_path_factory):
    environment = Environment(tmp_path_factory.mktemp('mim'))
    versions = read_locked_versions()
    environment.install('pip', 'openmim', 'setuptools<81', *(f'{name}=={versions[name]}' for name in LARGE_PACKAGES))
    environment.install('decord', 'opencv-python', 'opencv-contrib-python')
    environment.run('mim', 'install', '--no-compile', '.', cwd=environment.source)
    environment.run_demo()
    yield environment
    shutil.rmtree(environment.folder / 'venv')


@pytest.fixture(params=['wheel', 'mim'])
def installed(request):
    return request.getfixturevalue(request.param)


@pytest.mark.slow
def test_demo_runs(installed):
    assert 'mAP' in installed.demo_output
    assert installed.run('pseudoformer', '--version').strip() == __version__


@pytest.mark.slow
def test_every_file_is_shipped(installed):
    package = installed.package('pseudoformer_mm')
    files = [path for name in SOURCES for path in (ROOT / name).rglob('[!.]*') if path.is_file()]
    expected = [
        package.parent / path if path.parts[0] == package.name else package / '.mim' / path
        for path in (file.relative_to(ROOT) for file in [*files, ROOT / 'model-index.yml'])
        if '__pycache__' not in path.parts
    ]
    assert [path for path in expected if not path.is_file()] == []


@pytest.mark.slow
def test_outside_config_inherits_ours(wheel):
    (wheel.folder / 'mine.py').write_text(
        "_base_ = __import__('pseudoformer_mm').config_file('pseudoformer/pseudoformer_shrec21.py')\n"
        'train_cfg = dict(max_epochs=777)\n'
    )
    code = 'from mmengine import Config; c = Config.fromfile("mine.py"); print(c.model.type, c.train_cfg.max_epochs)'
    assert wheel.run('python', '-c', code).split()[-2:] == ['PseudoFormer', '777']


@pytest.mark.slow
def test_mmaction2s_own_train_tool(wheel):
    tool = wheel.package('mmaction') / '.mim/tools/train.py'
    wheel.run('python', tool, 'demo/demo.py', '--work-dir', 'by_mmaction2', *SHORT)
    wheel.assert_trained('by_mmaction2')


@pytest.mark.slow
def test_from_videos_and_tags_to_timelines(wheel):
    """With the real ResNet-18, which is quick. Two of the three planted actions differ only in their direction."""
    plant_videos(wheel.folder)
    wheel.run('pseudoformer', 'init', '--videos=clips/', '--backbone=resnet18', '--labels=tags.csv', '--out=my.py')
    wheel.run('pseudoformer', 'train', 'my.py', '--cfg-options', 'self_check=None')
    wheel.run('pseudoformer', 'predict', 'work_dirs/my/model.pth', 'unseen', '--out', 'found.json')
    print(wheel.run('pseudoformer', 'eval', 'truth.json', 'found.json', '--tiou', '0.5', '--json', 'scores.json'))
    assert json.loads((wheel.folder / 'scores.json').read_text())['average'] >= 70
    video = min((wheel.folder / 'unseen').iterdir())
    wheel.run('pseudoformer', 'predict', 'work_dirs/my/model.pth', video, '--out', 'new.html')
    for page in ('new.html', 'work_dirs/my/report.html'):
        assert 'move left' in (wheel.folder / page).read_text('utf-8')


@pytest.mark.slow
def test_mim_lists_us_and_the_lite_mmcv(mim):
    names = {line.split()[0].replace('_', '-') for line in mim.run('mim', 'list').splitlines()}
    assert {'pseudoformer-mm', 'mmcv-lite'} <= names and 'mmcv' not in names


@pytest.mark.slow
@pytest.mark.parametrize('launch', [(), ('--launcher', 'pytorch', '--gpus', '2')], ids=['alone', 'two processes'])
def test_mim_train_and_test(mim, launch):
    shutil.rmtree(mim.folder / 'by_mim', ignore_errors=True)
    mim.run('mim', 'train', 'pseudoformer_mm', 'demo/demo.py', *launch, '--work-dir', 'by_mim', *SHORT)
    mim.assert_trained('by_mim')
    assert 'mAP' in mim.run('mim', 'test', 'pseudoformer_mm', 'demo/demo.py', '--checkpoint', 'by_mim/model.pth')


def test_every_requirement_has_a_lower_bound():
    assert [line for line in REQUIREMENTS if not re.match(r'[\w-]+>=\d', line)] == []


@pytest.mark.slow
def test_the_oldest_supported_versions_train_predict_extract_and_export(wheel):
    wheel.assert_trained('demo')
    wheel.run('pseudoformer', 'predict', 'demo/model.pth', 'demo/data/features/test_000.npy', '--out', 'demo.json')
    assert json.loads((wheel.folder / 'demo.json').read_text())['results']['test_000']
    plant_videos(wheel.folder / 'one_video', train=1, test=0)
    wheel.run('pseudoformer', 'extract', 'one_video/clips', '--out', 'features')
    assert (wheel.folder / 'features/clip 0.npz').is_file()
    wheel.run('pseudoformer', 'export', 'demo/model.pth', '--out', 'model.onnx')  # It checks the file against torch.
    assert (wheel.folder / 'model.onnx').is_file()


@pytest.mark.slow
def test_a_git_url_gives_the_same_wheel(wheel, tmp_path):
    environment = Environment(tmp_path)
    environment.run('git', 'init', cwd=environment.source)
    environment.run('git', 'add', '.', cwd=environment.source)
    author = '-c', 'user.name=Test', '-c', 'user.email=test@example.com'
    environment.run('git', *author, 'commit', '--message', 'Add the sources', cwd=environment.source)
    environment.install('pip')
    environment.run('pip', 'wheel', '--no-deps', f'git+{environment.source.as_uri()}')
    assert read_wheel_files(*tmp_path.glob('*.whl')) == read_wheel_files(*wheel.folder.glob('dist/*.whl'))


def test_a_clone_needs_no_symbolic_links():
    """On Windows, Git checks a link out as a text file."""
    assert [path for name in SOURCES for path in (ROOT / name).rglob('*') if path.is_symlink()] == []
