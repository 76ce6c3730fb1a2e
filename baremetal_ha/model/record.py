"""What every stored record has, and the clock that dates it."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Protocol
from uuid import uuid4

_UNSTORED = datetime.min.replace(tzinfo=UTC)


def new_uuid() -> str:
    return str(uuid4())


@dataclass(frozen=True, kw_only=True)
class Record:
    """A stored row. The database layer fills these fields in."""

    id: int = 0
    version: int = 0
    created_at: datetime = _UNSTORED
    updated_at: datetime | None = None


@dataclass(frozen=True, kw_only=True)
class PublicRecord(Record):
    """A record that clients name by UUID."""

    uuid: str = field(default_factory=new_uuid)


@dataclass(frozen=True, kw_only=True)
class NodePart(PublicRecord):
    """A record that belongs to one node, and is deleted with it."""

    node_uuid: str


class Clock(Protocol):
    def now(self) -> datetime:
        """The time that all members agree on, in UTC and with its zone."""
