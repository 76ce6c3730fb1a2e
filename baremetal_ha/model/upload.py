"""A file that came in a request. It is read as a `Path` is."""

from dataclasses import dataclass, field
from pathlib import PurePath


@dataclass(frozen=True)
class Upload:
    name: str
    content: bytes = field(repr=False)

    @property
    def suffix(self) -> str:
        return PurePath(self.name).suffix

    def read_bytes(self) -> bytes:
        return self.content

    def __str__(self) -> str:
        return self.name
