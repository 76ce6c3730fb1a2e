"""Alarms, and the webhook that announces them."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

from baremetal_ha.model import request_ids
from baremetal_ha.model.record import PublicRecord, Record


class AlarmKind(StrEnum):
    SILENT = "host silent"
    DOWN = "host down"
    HOST_FAILED = "host failed"
    SERVERS_DOWN = "servers down"
    OUTAGE = "outage"
    BRAKE = "brake"
    UNENCRYPTED = "passwords unencrypted"
    DISK = "disk filling"
    RESTART_BLOCKED = "restart blocked"
    SERVER_LEFT = "server left"
    NOVA_SLOW = "nova slow"
    UNFENCED = "fence unproved"
    CONFIRMATION = "confirmation needed"
    LINK = "link suspended"
    BMC = "bmc unreachable"
    MONITOR = "monitor silent"
    DEAF = "monitors unheard"
    FLAPPING = "flapping"
    RECOVERY_FAILED = "recovery failed"
    HOST_READY = "host ready"
    JOB_FAILED = "job failed"
    CRASH_LOOP = "crash loop"
    UNKNOWN_MACHINE = "unknown machine"
    DESTRUCTION = "destruction brake"
    DUPLICATE = "duplicate node"
    UNPROTECTED = "hosts unprotected"
    NO_ROOM = "no room"
    HARDWARE = "hardware fault"
    HARDWARE_BRAKE = "hardware brake"


class AlarmEvent(StrEnum):
    RAISED = "raised"
    CLEARED = "cleared"


@dataclass(frozen=True, kw_only=True)
class Alarm(PublicRecord):
    """Something that needs an operator. It was raised at `created_at`."""

    kind: AlarmKind
    message: str
    # None for an alarm that concerns no segment.
    segment_uuid: str | None = None
    # None for an alarm about the whole segment.
    host_uuid: str | None = None
    host_name: str | None = None
    work_uuid: str | None = None
    # Unique while the alarm is raised.
    open_key: str | None = None
    cleared_at: datetime | None = None
    # How it ended, where there is more to say than that it has.
    outcome: str | None = None
    request_id: str | None = field(default_factory=request_ids.current)
    # The last event that the webhook's receiver has taken.
    announced: AlarmEvent | None = None

    def time_of(self, event: AlarmEvent) -> datetime:
        return (self.cleared_at if event is AlarmEvent.CLEARED else None) or self.created_at


@dataclass(frozen=True, kw_only=True)
class Webhook(Record):
    """Alarms that were cleared before its `created_at` are never sent."""

    name: str
    # The session of the member that delivers.
    owner: str | None = None
    last_error: str | None = None
