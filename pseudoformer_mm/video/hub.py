"""Files of a Hugging Face model, from the client's cache or else from the hub."""

import re
from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import GatedRepoError, RemoteEntryNotFoundError

from ..errors import UserError

NAME = re.compile(r'(?P<repo>\w[\w.-]*/\w[\w.-]*?)(@(?P<revision>\w[\w.-]*))?')
FILE_SUFFIXES = ('.py', '.json', '.pth', '.pt', '.bin', '.ckpt', '.safetensors')


@dataclass(frozen=True)
class HubModel:
    """``OWNER/NAME[@REVISION]``. A cached file is never asked for again, so a branch stays at the commit first seen."""

    repo: str
    revision: str | None

    @classmethod
    def parse(cls, name: str) -> HubModel | None:
        match = NAME.fullmatch(name)
        return cls(match['repo'], match['revision']) if match and not name.endswith(FILE_SUFFIXES) else None

    def __str__(self) -> str:
        return f'{self.repo}@{self.revision}' if self.revision else self.repo

    def find(self, name: str) -> Path | None:
        """The file, or None if the model has no such file."""
        try:
            if cached := try_to_load_from_cache(self.repo, name, revision=self.revision):
                return Path(cached) if isinstance(cached, str) else None  # The cache also remembers what is absent.
            return Path(hf_hub_download(self.repo, name, revision=self.revision))
        except RemoteEntryNotFoundError:
            return None
        except GatedRepoError as error:
            raise UserError(f'{self} is gated. Accept its terms on Hugging Face, and run `hf auth login`.') from error
        except Exception as error:  # The client passes on the errors of whichever HTTP library it uses.
            raise UserError(
                f'Cannot get {name} of {self} from Hugging Face ({type(error).__name__}). Check the name and the '
                'connection, or download the model elsewhere and give its path.'
            ) from error

    def get(self, name: str) -> tuple[Path, HubModel]:
        """A file that the model must have, and the model at the commit that it came from."""
        if (path := self.find(name)) is None:
            raise UserError(f'{self} has no {name} on Hugging Face. Check the name, or choose a model that has one.')
        return path, HubModel(self.repo, path.parent.name)  # The client keeps each commit in a folder of that name.
