"""Every field of a port."""

from dataclasses import replace
from typing import Any, Final

from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.port import Port
from baremetal_ha.schemas import types
from baremetal_ha.schemas.fields import Field, Filter, Object, Write
from baremetal_ha.schemas.records import EVERY_RECORD, NodeIdent
from baremetal_ha.schemas.types import Bool, Choice, LogicalName, Mac, Nullable, Text, Uuid
from baremetal_ha.schemas.versions import ALWAYS, Version

VTEP: Final = {"vtep-logical-switch", "vtep-physical-switch"}
NETWORK_TYPE: Final = Field("network_type", Choice("managed", "unmanaged"), since=(1, 64))
NODE_UUID: Final = Field(
    "node_uuid", Uuid(), required=True, write=Write.ALWAYS, patch_type=NodeIdent()
)


class SwitchId(Text):
    def __init__(self) -> None:
        pattern = "[0-9A-Fa-f]{2}(:[0-9A-Fa-f]{2}){5}|[0-9A-Fa-f]{16}"
        super().__init__(pattern=pattern, hint="a MAC address or an OpenFlow datapath ID")

    def parse(self, value: Any, version: Version) -> Any:
        return super().parse(value, version).lower()


class LocalLink(Object):
    """Where a port is cabled."""

    def __init__(self) -> None:
        super().__init__(
            *(
                Field(name, Text())
                for name in ("port_id", "hostname", "switch_info", *sorted(VTEP))
            ),
            Field("switch_id", SwitchId()),
            # An older client must be able to patch the rest of a link that has this.
            replace(NETWORK_TYPE, since=ALWAYS),
        )

    def parse(self, value: Any, version: Version) -> JsonObject:
        link = {} if value is None else super().parse(value, version)
        far_end = link.keys() & {"switch_id", "hostname"} or link.keys() >= VTEP
        if link and link.get("network_type") != "unmanaged" and not (far_end and "port_id" in link):
            raise ValueError(
                "It needs 'port_id' with 'switch_id' or 'hostname', or 'network_type' unmanaged"
            )
        return link


def has_vtep(version: Version) -> bool:
    return (1, 90) <= version < (1, 105)


def _shown_link(port: Port, call: Any) -> JsonObject:
    hidden = VTEP & port.local_link_connection.keys() and not has_vtep(call.version)
    return {} if hidden else port.local_link_connection


PORT_FIELDS: Final = (
    *EVERY_RECORD,
    Field("address", Mac(), required=True, write=Write.ALWAYS, brief=True, filter=Filter.EQUALS),
    replace(NODE_UUID, required=False, filter=Filter.EQUALS),
    Field("internal_info", types.JsonObject(), since=(1, 18)),
    Field("pxe_enabled", Nullable(Bool()), since=(1, 19), write=Write.ALWAYS),
    Field(
        "local_link_connection", LocalLink(), since=(1, 19), write=Write.ALWAYS, read=_shown_link
    ),
    Field("portgroup_uuid", Nullable(Uuid()), since=(1, 24), write=Write.ALWAYS, sorts=False),
    Field("physical_network", Nullable(Text(64, 1)), since=(1, 34), write=Write.ALWAYS),
    Field("is_smartnic", Bool(), since=(1, 53), default=False, write=Write.ALWAYS),
    Field("name", Nullable(Text()), since=(1, 88), write=Write.ALWAYS),
    Field("node_ident", LogicalName(), since=(1, 94), write=Write.ON_CREATE, hidden=True),
    Field("description", Nullable(Text()), since=(1, 97), write=Write.ALWAYS),
    Field("vendor", Nullable(Text(32)), since=(1, 100), write=Write.ALWAYS),
    Field("category", Nullable(Text(80)), since=(1, 101), write=Write.ALWAYS),
    Field(
        "available_for_dynamic_portgroup", Bool(), since=(1, 111), default=True, write=Write.ALWAYS
    ),
)
