"""The brake on destruction: a limit on how many deployed nodes lose their disks in a period."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Final

from baremetal_ha.model.errors import Conflict
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.record import Record

# What a held erasure's operation awaits.
RELEASE: Final = "the release of the brake on destruction"


class Braked(Conflict):
    """The brake on destruction refuses the request."""


@dataclass(frozen=True, kw_only=True)
class Brake(Record):
    """The site has one. Whatever it lets through, holds or releases writes this row."""

    name: str = "destruction"
    # For each node that counts, by UUID: {"at": when it passed, "fake": whether it has no disk}.
    passed: JsonObject = field(default_factory=dict)
    applied_at: datetime | None = None
    # How many nodes an operator lets through uncounted, and until when.
    allowance: int = 0
    allowance_until: datetime | None = None

    def allowance_at(self, now: datetime) -> int:
        return self.allowance if self.allowance_until and now < self.allowance_until else 0


@dataclass(frozen=True, kw_only=True)
class HeldErasure(Record):
    """A node that is torn down, and whose disks still hold its instance."""

    node_uuid: str
    instance_uuid: str | None = None
    instance_name: str | None = None
    # What taking the node back restores of its instance_info and driver_internal_info.
    instance: JsonObject = field(default_factory=dict, repr=False)
