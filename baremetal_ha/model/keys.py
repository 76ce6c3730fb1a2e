"""What the members know of each other's encryption keys: names, never the keys."""

from dataclasses import dataclass
from datetime import datetime

from baremetal_ha.model.record import Record


@dataclass(frozen=True, kw_only=True)
class KeyChoice(Record):
    """The one row. It is absent until the members have agreed, or an operator has chosen."""

    name: str = "site"
    # A key's name, or "none" for plain text.
    key_name: str
    # SQLite's free pages or its log may still hold what was overwritten.
    remnants: bool = True


@dataclass(frozen=True, kw_only=True)
class KeyHolder(Record):
    """A process, of any kind, that waits for the choice."""

    name: str
    host: str
    key_names: list[str]
    seen_at: datetime
