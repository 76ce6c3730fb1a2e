"""A server's move off its host, by evacuation or by migration."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.record import PublicRecord


class MoveType(StrEnum):
    EVACUATION = "evacuation"
    LIVE = "live_migration"
    COLD = "migration"


class MoveStatus(StrEnum):
    PENDING = "pending"
    ONGOING = "ongoing"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    IGNORED = "ignored"


@dataclass(frozen=True, kw_only=True)
class VMove(PublicRecord):
    """One server's move in one recovery or job, however many attempts that takes."""

    work_uuid: str
    instance_uuid: str
    instance_name: str
    project_id: str | None = None
    source_host: str
    dest_host: str | None = None
    start_time: datetime | None = None
    end_time: datetime | None = None
    type: str = MoveType.EVACUATION.value
    status: MoveStatus = MoveStatus.PENDING
    message: str | None = None

    priority: int = 0
    server_group: str | None = None
    # Saved before the server is touched: the vm_state to leave it in.
    wanted_state: str | None = None
    # Saved before the lock is asked for, and cleared once it is gone.
    locked_by_us: bool = False
    # Each is {"at", "target", "result"}; an open one has no result.
    attempts: list[JsonObject] = field(default_factory=list)
    # Failed attempts since the destination last changed.
    failures: int = 0
    # Nova's records of earlier evacuations, which say nothing about the open attempt.
    past_migrations: list[str] = field(default_factory=list)
    # When the move entered its present step, for that step's timeout.
    step_started_at: datetime | None = None
    # No attempt starts before this time.
    retry_at: datetime | None = None
    # Why the server cannot move, and waits for its own host.
    stays_because: str | None = None
    # Nova may make a new disk from the server's image, because somebody has chosen that.
    rebuild: bool = False
    # Its last attempt relied on Nova's word that the destination sees its disk.
    disk_checked: bool = False

    @property
    def label(self) -> str:
        return f"{self.instance_name} ({self.instance_uuid})"

    @property
    def moving(self) -> bool:
        return not (self.ended or self.stays)

    @property
    def waits_for_host(self) -> bool:
        return self.stays and self.status not in (MoveStatus.SUCCEEDED, MoveStatus.IGNORED)

    @property
    def stays(self) -> bool:
        return self.stays_because is not None

    @property
    def ended(self) -> bool:
        return self.status not in (MoveStatus.PENDING, MoveStatus.ONGOING)

    @property
    def in_flight(self) -> bool:
        """Nova has been asked, or may have been, and the outcome is not known yet."""
        return bool(self.attempts) and "result" not in self.attempts[-1]

    @property
    def on_source(self) -> bool:
        return not self.in_flight and self.dest_host is None
