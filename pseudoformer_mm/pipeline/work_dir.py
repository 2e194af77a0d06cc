"""A stage's folder: its files, and whether they can be reused."""

import errno
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from zlib import crc32

from filelock import FileLock, Timeout

from .. import __version__
from ..errors import UserError
from ..formats.files import PathLike, check_version, read_json, temporaries, write_json

MODEL = 'model.pth'
PROPOSALS = 'proposals.json'
SNIPPETS = 'snippets.npz'
FIRST_LABELS = 'first_labels.json'
PSEUDO_LABELS = 'pseudo_labels.json'
LABEL_QUALITY = 'label_quality.json'
PREDICTIONS = 'predictions.json'
METRICS = 'metrics.json'
REPORT = 'report.html'
REPORT_SOURCES = 'report_sources.json'
LAST_MODEL = 'runs/last_model.pth'
CHECK = 'check'
HELD_OUT = 'held_out.json'
SELF_CHECK = 'self_check.json'
TAG_CHECK = 'tag_check.csv'
STATE = 'stage.json'
CONFIG = 'stage_train.py'
TEST_CONFIG = 'stage_test.py'
# In the order in which they are set aside: a folder that is half moved must not look finished.
OUTPUTS = (
    MODEL, PROPOSALS, SNIPPETS, FIRST_LABELS, PSEUDO_LABELS, LABEL_QUALITY, PREDICTIONS, METRICS, REPORT,
    REPORT_SOURCES, SELF_CHECK, TAG_CHECK, 'last_checkpoint', CONFIG, TEST_CONFIG, STATE,
)  # fmt: skip
VERSION = 1


class CannotResume(UserError):
    """The folder holds a run of another config or of other data."""


@dataclass(frozen=True)
class WorkDir:
    """A ``fingerprint`` stands for the config and the data of a stage, and ``code`` for what runs it."""

    path: Path

    @contextmanager
    def locked(self, wait: bool = False) -> Iterator[None]:
        """Keep other runs out. The system frees the lock when its process ends, however it ends."""
        lock = FileLock(self.path.resolve() / 'runs' / '.lock', is_singleton=True)
        try:
            lock.acquire(blocking=wait)
        except Timeout:
            raise UserError(
                f'Another run is training in {self.path}. Wait for it, or use another --work-dir.'
            ) from None
        try:
            yield
        finally:
            lock.release()

    @contextmanager
    def writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            cure = 'Make room, then go on with --resume.'
            raise UserError(f'Cannot write in {self.path}: {error.strerror}. {cure}') from error

    def checkpoints(self, prefix: str = '') -> list[Path]:
        """Oldest first."""
        found = (path for path in self.path.glob('*.pth') if re.fullmatch(rf'{prefix}(epoch|iter)_\d+', path.stem))
        return sorted(found, key=lambda path: (len(path.name), path.name))

    def holds(self, path: PathLike) -> bool:
        """Whether this is one of the files that a run here replaces."""
        return Path(path).resolve() in [file.resolve() for file in self._files()]

    def is_finished(self, fingerprint: str, code: str | None = None) -> bool:
        """If ``code`` is given, the stage must also have begun with it."""
        state = self._state()
        if code not in (None, state.get('code')):
            return False
        present = [(self.path / name).exists() for name in state.get('outputs', ())]
        return state.get('fingerprint') == fingerprint and bool(present) and all(present)

    def has_other_code(self, code: str) -> bool:
        """Whether a stage was begun here with a ``code`` hash other than this one."""
        return self._state().get('code', code) != code

    def resume_point(self, fingerprint: str) -> Path | None:
        """The last checkpoint, if there is one."""
        checkpoints = self.checkpoints()
        if checkpoints and (state := self._state()).get('fingerprint') != fingerprint:
            other = 'config, seed, data or number of processes' if state.get('release') == __version__ else 'release'
            raise CannotResume(
                f'The run in {self.path} had another {other}, so it cannot be resumed. '
                'Run it as it was begun, or drop --resume to start anew; its results will be kept.'
            )
        return checkpoints[-1] if checkpoints else None

    def set_aside(self) -> None:
        """Move what an earlier run left to ``previous/N``."""
        stamped = (folder for folder in self.path.glob('*_*') if re.fullmatch(r'\d{8}_\d{6}', folder.name))
        logs = [folder for folder in stamped if (folder / f'{folder.name}.log').exists()]
        files = [file for file in (*logs, *self._files()) if file.exists()]
        if all(file.name == STATE for file in files):
            return
        target = next(folder for n in count(1) if not (folder := self.path / 'previous' / str(n)).exists())
        target.mkdir(parents=True)
        for file in files:
            file.rename(target / file.name)
        print(f'The results of an earlier run were moved to {target}.')

    def remove_temporaries(self) -> None:
        for name in ('*.pth', *OUTPUTS[1:]):
            for temporary in temporaries(self.path, name):
                temporary.unlink()

    def begin(self, fingerprint: str, code: str) -> None:
        write_json(self.path / STATE, dict(version=VERSION, release=__version__, fingerprint=fingerprint, code=code))

    def finish(self) -> None:
        outputs = [name for name in (MODEL, PROPOSALS, SNIPPETS, PSEUDO_LABELS) if (self.path / name).exists()]
        write_json(self.path / STATE, dict(self._state(), outputs=outputs))

    def for_testing(self, checkpoint: Path) -> Path:
        """Where a checkpoint's scores go: never over those of a run that was trained here."""
        if not (self.path / STATE).exists():
            return self.path
        return self.path / 'tests' / f'{checkpoint.stem}_{crc32(checkpoint.read_bytes()):08x}'

    def _state(self) -> dict:
        state = read_json(self.path / STATE) if (self.path / STATE).exists() else {}
        if not isinstance(state, dict):
            return {}
        check_version(self.path / STATE, state.get('version', VERSION), VERSION)
        return state

    def _files(self) -> list[Path]:
        return [*self.checkpoints('(best_.+_)?'), *(self.path / name for name in OUTPUTS)]
