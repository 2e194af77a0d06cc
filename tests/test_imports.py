import ast
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / 'pseudoformer_mm'
# A part may import those of its own row and of the rows above it.
LAYERS = [
    {'errors', 'compat', 'device', 'progress', 'lazy', 'mistakes', 'stored', '__version__', 'config_file', 'CONFIGS'},
    {'segments'},
    {'formats'},
    {'video'},
    {'datasets'},
    {'models', 'evaluation'},
    {'pipeline'},
    {'visualization'},
    {'engine'},
    {'plugin'},
    {'apis'},
    {'review'},
    {'cli'},
    {'__init__', '__main__'},
]
HEIGHT = {part: height for height, parts in enumerate(LAYERS) for part in parts}
HEAVY = {'torch', 'mmengine', 'mmcv', 'mmaction'}
MODULES = sorted(path.relative_to(PACKAGE) for path in PACKAGE.rglob('*.py') if '.mim' not in path.parts)


def imported_parts(module):
    """The top-level parts of the package that a module imports, inside functions too."""
    package = '.'.join([PACKAGE.name, *module.parent.parts])
    names = []
    for node in ast.walk(ast.parse((PACKAGE / module).read_bytes())):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name('.' * node.level + (node.module or ''), package)
            names += [f'{base}.{alias.name}' for alias in node.names]
    return {name.split('.')[1] for name in names if name.startswith(f'{PACKAGE.name}.')}


def last_line(code):
    # Garbage collection, during the imports and at exit, would take a quarter of the run time.
    program = f'import atexit, gc; gc.disable(); atexit.register(gc.freeze)\n{code}'
    result = subprocess.run([sys.executable, '-c', program], capture_output=True, text=True, cwd=PACKAGE.parent)
    assert result.returncode == 0, result.stderr
    return result.stdout.splitlines()[-1]


def test_imports_point_one_way():
    parts = {module: Path(module.parts[0]).stem for module in MODULES}
    assert set(parts.values()) <= set(HEIGHT), 'Give each new part of the package a row in LAYERS.'
    edges = [(module, part) for module in MODULES for part in imported_parts(module)]
    assert (Path('formats/files.py'), 'errors') in edges
    assert [(module, part) for module, part in edges if HEIGHT[part] > HEIGHT[parts[module]]] == []


def test_light_layers_import_no_torch():
    names = [
        '.'.join(module.with_suffix('').parts).removesuffix('.__init__')
        for module in MODULES
        if module.parts[0] in ('segments', 'formats', 'evaluation') and module != Path('evaluation/metrics.py')
    ]
    imports = ', '.join(f'pseudoformer_mm.{name}' for name in names)
    assert not HEAVY & set(last_line(f'import sys, {imports}; print(*sys.modules)').split())


@pytest.mark.parametrize(
    'line',
    [
        '--help',
        'init --labels {project.annotations} --features {project.features} --snippets-per-second 4 --out {out}.py',
        'fuse {project.work}/weak/proposals.json --out {out}.json',
        'eval {project.annotations} {project.work}/predictions.json',
        'report {project.work} --out {out}.html',
    ],
)
def test_commands_that_run_no_model_import_no_torch(line, finished, tmp_path):
    arguments = line.format(project=finished, out=tmp_path / 'out').split()
    code = 'import atexit, sys; from pseudoformer_mm.cli import main; atexit.register(lambda: print(*sys.modules))'
    loaded = set(last_line(f'{code}; sys.exit(main({arguments}))').split())
    assert 'pseudoformer_mm.cli.train' in loaded and not HEAVY & loaded


@pytest.mark.parametrize(
    'start',
    [
        'import mmaction, pseudoformer_mm',
        'import pseudoformer_mm; pseudoformer_mm.register_all_modules()',
        'import pseudoformer_mm, mmengine; mmengine.Config.fromfile("configs/weak/delu_thumos14.py")',
    ],
)
def test_modules_are_registered_in_any_order(start):
    look_ups = 'MODELS.get("PseudoFormer"), TRANSFORMS.get("LoadPseudoLabels"), MODELS.get("ResNet")'
    code = f'{start}; from mmaction.registry import MODELS, TRANSFORMS; found = {look_ups}'
    owners = last_line(f'{code}; print(*(each.__module__.split(".")[0] for each in found))')
    assert owners == 'pseudoformer_mm pseudoformer_mm mmaction'


GUEST = """
import sys, torch
from mmaction.registry import MODELS
from mmengine.runner import CheckpointLoader

@MODELS.register_module()
class TransformerEncoder(torch.nn.Module):
    pass

torch.save(dict(meta=dict(config='theirs')), {path!r})
import pseudoformer_mm
pseudoformer_mm.register_all_modules()
assert MODELS.get('TransformerEncoder') is TransformerEncoder and 'LocalTransformerEncoder' in MODELS
assert not [finder for finder in sys.meta_path if 'pseudoformer' in repr(finder) and 'editable' not in repr(finder)]
print(CheckpointLoader.load_checkpoint({path!r})['meta'])
"""


def test_importing_leaves_other_projects_names_and_checkpoints_alone(tmp_path):
    assert last_line(GUEST.format(path=str(tmp_path / 'theirs.pth'))) == "{'config': 'theirs'}"
