"""The draft that hooks and rules edit. Nothing of it is stored unless they all succeed."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from baremetal_ha.conf import Config
from baremetal_ha.model.capabilities import format_capabilities, parse_capabilities
from baremetal_ha.model.errors import Error
from baremetal_ha.model.inspection import UNREAD
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.port import Port
from baremetal_ha.model.record import Record


class InspectionFailed(Error):
    pass


@dataclass
class Findings:
    conf: Config
    inventory: JsonObject
    plugin_data: JsonObject
    # The fields of the node's record, as JSON values.
    node: JsonObject
    # The same for each of its ports, by MAC address.
    ports: dict[str, JsonObject] = field(default_factory=dict)
    # Addresses in the inventory that ports of other nodes have.
    taken_addresses: Collection[str] = ()
    previous_inventory: JsonObject | None = None
    # The node's fields that a rule has set, if only to the value that they had.
    assigned: set[str] = field(default_factory=set)

    @property
    def properties(self) -> JsonObject:
        properties: JsonObject = self.node["properties"]
        return properties

    @property
    def from_bmc(self) -> bool:
        """A BMC need not know of every part, so what its inventory lacks may still be there."""
        return UNREAD in self.plugin_data

    def add_port(self, address: str, *, pxe_enabled: bool) -> None:
        port = Port(node_uuid=self.node["uuid"], address=address, pxe_enabled=pxe_enabled)
        self.ports[address] = as_json(port)

    def set_capabilities(self, changes: Mapping[str, Any]) -> None:
        """None removes a capability."""
        merged = {
            name: str(value).lower() if isinstance(value, bool) else str(value)
            for name, value in {**parse_capabilities(self.properties), **changes}.items()
            if value is not None
        }
        if any(not name or ":" in name or "," in name + merged[name] for name in merged):
            raise InspectionFailed("a capability cannot hold a comma, nor its name a colon.")
        if merged:
            self.properties["capabilities"] = format_capabilities(merged)
        else:
            self.properties.pop("capabilities", None)


def as_json(record: Record) -> JsonObject:
    fields: JsonObject = json.loads(json.dumps(vars(record), default=str))
    return fields
