"""What a finished run notes down for its report."""

import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from ..errors import UserError
from ..formats.annotations import as_sources
from ..formats.files import PathLike, check_version, read_json, reading, write_json
from . import work_dir

if TYPE_CHECKING:
    from .stages import Stage

VERSION = 2


@dataclass(frozen=True)
class Record:
    """What the report needs of the config, kept as plain data so that rebuilding it runs no code.

    Attributes:
        stages: each one's folder.
        folder: where the work dir was.
        fusion, mask: the arguments of the ``RickerFusion`` and of the ``UncertaintyMask``, if the run had them.
        missing_videos: the training and test videos that were removed from the ground truth for lack of features.
    """

    stages: dict[str, str]
    annotations: str | list[Any]
    train_subset: Any
    test_subset: Any
    classes: list[str]
    protocol: Any
    videos: str | None
    proposals: str | None
    snippets: str | None
    fusion: dict[str, float] | None
    mask: dict[str, float] | None
    folder: str = ''
    version: int = VERSION
    missing_videos: list[str] = field(default_factory=list)

    def find(self, path: PathLike, folder: Path) -> Path:
        """Where a file is, now that the work dir is ``folder``. One that was copied along comes before the original."""
        now = folder.resolve()
        beside = (now / os.path.relpath(now / path, self.folder or now)).resolve()
        return beside if beside.exists() else now / path

    @classmethod
    def read(cls, folder: Path) -> Self:
        if not ((path := folder / work_dir.REPORT_SOURCES).is_file() and (folder / work_dir.MODEL).is_file()):
            raise UserError(f'{folder} holds no finished run. Give the work dir of `pseudoformer train`, once it ends.')
        with reading(path):
            check_version(path, (stored := read_json(path)).get('version', VERSION), VERSION)
            return cls(**stored)


def record(stages: list[Stage]) -> None:
    first, last = stages[0], stages[-1]
    cfg, data, folder = last.cfg, last.data, last.path.resolve()

    def stored(path: PathLike | None) -> Any:
        return path and str(Path(path).expanduser().resolve())

    def arguments(part: dict[str, Any] | None, kind: str) -> dict[str, Any] | None:
        used = part and part['type'] == kind and last.proposals
        return {key: value for key, value in (part or {}).items() if key != 'type'} if used else None

    weak = first.name == 'weak'
    content = Record(
        folder=str(folder),
        stages={stage.name: stored(stage.path) for stage in stages},
        annotations=[source.setting(stored) for source in as_sources(data.annotations)],
        train_subset=data.train_subset,
        test_subset=data.test_subset,
        classes=list(data.class_names),
        protocol=data.protocol,
        videos=stored(data.videos),
        proposals=stored(first.path / work_dir.PROPOSALS if weak else cfg.get('proposals')),
        snippets=stored(first.path / work_dir.SNIPPETS if weak else cfg.get('snippets')),
        fusion=arguments((cfg.get('labeler') or {}).get('fusion'), 'RickerFusion'),
        mask=arguments(cfg['model'].get('uncertainty_mask'), 'UncertaintyMask'),
        missing_videos=list(data.drop_missing(data.used).missing_videos),
    )
    write_json(folder / work_dir.REPORT_SOURCES, asdict(content), indent=1)
