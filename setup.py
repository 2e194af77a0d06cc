"""The one build step that pyproject.toml cannot express."""

import shutil
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py


class BuildWithMim(build_py):
    """Copies the configs, the tools and the model index to the package's ``.mim`` folder, where mim looks for them."""

    def run(self) -> None:
        super().run()
        mim = Path(self.build_lib, 'pseudoformer_mm', '.mim')
        for folder in ('configs', 'tools'):
            shutil.copytree(folder, mim / folder, ignore=shutil.ignore_patterns('__pycache__'), dirs_exist_ok=True)
        shutil.copy('model-index.yml', mim)


setup(cmdclass={'build_py': BuildWithMim})
