import io
import json
import os
import shutil
import warnings
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from pseudoformer_mm import cli, config_file
from pseudoformer_mm.errors import DataWarning

# Set before torch loads. Runs agree to the bit only at equal thread counts, and a forked process can have just one.
os.environ['OMP_NUM_THREADS'] = '1'
# On Linux, torch then allocates large tensors in huge pages, which avoids most page faults of the full-width models.
os.environ.setdefault('THP_MEM_ALLOC_ENABLE', '1')

settings.register_profile('quick', max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile('quick')

# These start first. Otherwise one xdist worker would still be running one of them after the others have finished.
LONGEST_FILES = [
    'tests/test_install.py',
    'tests/tools/test_robustness.py',
    'tests/test_configs.py',
    'tests/video/test_extractor.py',
    'tests/pipeline/test_distributed.py',
    'tests/review/test_page.py',
    'tests/cli/test_feature_cases.py',
    'tests/test_docs.py',
    'tests/tools/test_counting.py',
    'tests/tools/test_benchmarks.py',
    'tests/test_cola_configs.py',
]

BASES = ('_base_/weak/mil.py', '_base_/models/pseudoformer.py', '_base_/default_runtime.py')
TINY = """
_base_ = {bases!r}
data = dict(
    annotations={annotations!r},
    features=dict(path={features!r}, snippets_per_second=4.0),
    train_subset='train',
    test_subset='test',
)
weak = dict(
    model=dict(head=dict(channels=16, topk_ratio=4), precision='fp32'),
    train_dataloader=dict(batch_size=4),
    train_cfg=dict(max_epochs=4),
    optim_wrapper=dict(optimizer=dict(lr=2e-2)),
)
model = dict(
    encoder=dict(channels=16, mlp_channels=16, num_levels=3, embed_layers=1, stem_blocks=1),
    cls_head=dict(num_layers=2),
    reg_head=dict(num_layers=2, num_bins=8),
    attention_head=dict(threshold=0.3),
    nms=dict(max_segments=20),
    max_candidates=100,
    precision='fp32',
)
refinement = dict(begin=0.5, rounds=2)  # Before the third and the fourth epoch.
train_dataloader = dict(batch_size=4)
train_cfg = dict(max_epochs=4)
optim_wrapper = dict(optimizer=dict(lr=1e-2))
param_scheduler = dict(warmup=0.1)
default_hooks = dict(checkpoint=dict(interval=1))
"""


def pytest_collection_modifyitems(items):
    def get_file_rank(item):
        path = item.nodeid.partition('::')[0]
        return LONGEST_FILES.index(path) if path in LONGEST_FILES else len(LONGEST_FILES)

    items.sort(key=get_file_rank)


@dataclass(frozen=True)
class Outcome:
    status: int
    out: str
    err: str

    @property
    def error(self):
        """The message of a command that must have been refused."""
        assert self.status == 1 and 'Traceback' not in self.err and self.err.count('error: ') == 1, self
        return self.err.partition('error: ')[2]


def run_command(*arguments):
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err, warnings.catch_warnings():
        warnings.simplefilter('always', DataWarning)
        status = cli.main([str(argument) for argument in arguments])
    return Outcome(status, out.getvalue(), err.getvalue())


@dataclass(frozen=True)
class Project:
    """A user's folder, with generated data, a config that trains in a second or two, and a work dir."""

    folder: Path

    config = property(lambda self: self.folder / 'tiny.py')
    annotations = property(lambda self: self.folder / 'annotations.json')
    features = property(lambda self: self.folder / 'features')
    work = property(lambda self: self.folder / 'work')
    model = property(lambda self: self.work / 'model.pth')

    def create(self, **generated):
        """7 training and 5 test videos of 3 classes, 16 wide, at 4 snippets a second, unless told otherwise."""
        from pseudoformer_mm.datasets.generated import GeneratedSet

        sizes = dict(train=7, test=5, classes=3, width=16, rate=4.0, length=(30, 48), instances=(2, 2), strength=6.0)
        GeneratedSet(**sizes | generated).write(self.folder)
        return self.configure()

    def configure(self, *lines):
        """Write the config anew, ending with these lines."""
        paths = dict(annotations=str(self.annotations), features=str(self.features))
        self.config.write_text(TINY.format(bases=list(map(config_file, BASES)), **paths) + '\n'.join(lines) + '\n')
        return self

    def edit(self, change):
        """``change`` alters the annotations, a dict by video, in place."""
        content = json.loads(self.annotations.read_text())
        change(content['database'])
        self.annotations.write_text(json.dumps(content))

    def run(self, command, *arguments, options=()):
        work_dir = dict(check=[], train=['--work-dir', self.work, '--verbose']).get(command, ['--work-dir', self.work])
        return run_command(command, self.config, *work_dir, *arguments, *(['--cfg-options', *options] * bool(options)))

    def train(self, *arguments, options=()):
        outcome = self.run('train', *arguments, options=options)
        assert outcome.status == 0, outcome.err
        return outcome

    def read(self, name):
        return json.loads((self.work / name).read_text())

    def learned(self):
        """The weights and the labels that a run ends with, in a form that compares exactly."""
        import torch

        weights = torch.load(self.model, weights_only=True)['state_dict']
        return {name: value.numpy().tobytes() for name, value in weights.items()}, self.read('pseudo_labels.json')


@pytest.fixture(scope='session')
def real_data():
    """The folder of real annotations, predictions and features, which the project cannot ship."""
    folder = os.environ.get('PSEUDOFORMER_DATA')
    if not folder:
        pytest.skip('needs real data: set PSEUDOFORMER_DATA')
    return Path(folder).resolve()


@pytest.fixture(scope='session')
def command():
    """Runs ``pseudoformer ARGUMENT...`` in this process, and returns its ``Outcome``."""
    return run_command


@pytest.fixture
def project(tmp_path):
    """A project that has not been trained."""
    return Project(tmp_path / 'project').create()


@pytest.fixture(scope='session')
def finished(tmp_path_factory):
    """The same project after ``pseudoformer train``. All tests share it, so only read it."""
    project = Project(tmp_path_factory.mktemp('finished')).create()
    project.train()
    return project


@pytest.fixture
def trained(finished, tmp_path):
    """A copy of ``finished`` that a test may change."""
    return Project(shutil.copytree(finished.folder, tmp_path / 'trained')).configure()


@pytest.fixture(scope='module')
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which('chromium') or shutil.which('chromium-browser')):
        pytest.skip('needs chromium on the PATH')
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope='session')
def page_data():
    """Reads the data that one of our HTML pages draws."""
    opening = '<script id="data" type="application/json">'
    return lambda path: json.loads(path.read_text(encoding='utf-8').partition(opening)[2].partition('</script>')[0])
