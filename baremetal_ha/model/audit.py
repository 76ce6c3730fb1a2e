"""The audit: who changed what, when and why."""

from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Final

from baremetal_ha.model import request_ids
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.record import PublicRecord

REASON_HEADER: Final = "X-Audit-Reason"
LONGEST_REASON: Final = 1000


class Action(StrEnum):
    CREATE = "create"
    UPDATE = "update"
    DELETE = "delete"
    POWER = "power"
    PROVISION = "provision"
    MAINTENANCE = "maintenance"
    FENCE = "fence"
    RECOVERY = "recovery"
    # Sent to a BMC, and stored nowhere else: a boot device, for example.
    COMMAND = "command"


class Source(StrEnum):
    API = "api"
    RPC = "rpc"
    # A command that opens the database itself, such as `import`.
    COMMAND = "command"
    SERVICE = "service"


class Area(StrEnum):
    """The API that an object belongs to. Each has its own rule for reading the audit."""

    BAREMETAL = "baremetal"
    INSTANCE_HA = "instance-ha"


@dataclass(frozen=True)
class Actor:
    name: str
    source: Source
    user_id: str | None = None
    project: str | None = None
    address: str | None = None
    # What the actor gave as the reason for this request.
    reason: str | None = None


THE_SERVICE: Final = Actor("baremetal-ha", Source.SERVICE)
_SIGNATURE: ContextVar[tuple[str | None, Actor]] = ContextVar("actor", default=(None, THE_SERVICE))


def sign(actor: Actor) -> None:
    """Whatever this thread stores for the current request is the actor's doing."""
    _SIGNATURE.set((request_ids.current(), actor))


def current_actor() -> Actor:
    request_id, actor = _SIGNATURE.get()
    return actor if request_id and request_id == request_ids.current() else THE_SERVICE


@dataclass(frozen=True, kw_only=True)
class AuditEntry(PublicRecord):
    """Its time is `created_at`. It has no foreign key, so it outlives its object."""

    area: Area
    action: Action
    object_type: str
    object_uuid: str | None = None
    object_name: str | None = None
    # The object on whose page it shows too: a port's node, a host's segment, a recovery's host.
    parent_uuid: str | None = None
    # Each is {"field", "old", "new"}.
    changes: list[JsonObject] = field(default_factory=list)
    reason: str | None = None
    actor: str
    source: Source
    user_id: str | None = None
    project: str | None = None
    address: str | None = None
    request_id: str | None = None


@dataclass(frozen=True, kw_only=True)
class AuditQuery:
    """One page, the newest entry first."""

    # A UUID, or a name that the object has or once had.
    object: str | None = None
    object_type: str | None = None
    action: str | None = None
    actor: str | None = None
    source: str | None = None
    request_id: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    marker: str | None = None
    limit: int = 100
