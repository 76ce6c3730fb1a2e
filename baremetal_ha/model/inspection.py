from dataclasses import dataclass, field
from typing import Final

from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.record import PublicRecord, Record

# In the plugin data of an inventory that a BMC gave: why each resource could not be read, by path.
UNREAD: Final = "unread"


@dataclass(frozen=True, kw_only=True)
class InspectionRule(PublicRecord):
    """Its actions run after the hooks, on each node that meets all of its conditions."""

    # Each has op and args, and may have a loop.
    actions: list[JsonObject] = field(repr=False)
    conditions: list[JsonObject] = field(default_factory=list, repr=False)
    description: str | None = None
    priority: int = 0
    phase: str = "main"
    sensitive: bool = False


@dataclass(frozen=True, kw_only=True)
class InspectionReport(Record):
    """What an agent or a BMC found, until the operation has processed it."""

    operation_uuid: str
    inventory: JsonObject = field(repr=False)
    plugin_data: JsonObject = field(repr=False)
