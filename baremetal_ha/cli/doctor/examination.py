"""What a check is given, and what it reports."""

from dataclasses import dataclass, field
from datetime import timedelta
from enum import StrEnum

from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.db.admin.disks import Disk


class Result(StrEnum):
    OK = "ok"
    WARNING = "warning"
    FAILED = "failed"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class Finding:
    result: Result
    message: str
    subject: str | None = None


class Skip(Exception):
    """The check does not apply, or needs something that has failed."""


@dataclass
class Examination:
    """Checks run in order, and leave here what later ones need."""

    runtime: Runtime
    services: list[str]
    timeout: float
    # The SQLite file that `serve` has yet to create. `runtime.db` is then a stand-in.
    missing_database: str | None = None
    database_works: bool = False
    disks: list[Disk] = field(default_factory=list)
    # How far each peer's clock is ahead of ours.
    clocks: dict[str, timedelta] = field(default_factory=dict)
    # None unless Nova has answered.
    compute_hosts: set[str] | None = None

    def require_database(self) -> None:
        if not self.database_works:
            raise Skip("It needs the database.")
