"""Ports and port groups."""

from dataclasses import replace
from typing import Any, Final

from baremetal_ha.api import types
from baremetal_ha.api.baremetal.crud import RecordsController
from baremetal_ha.api.baremetal.node_ident import NodeIdent
from baremetal_ha.api.baremetal.record_fields import EVERY_RECORD, NODE_FILTER
from baremetal_ha.api.call import ApiCall, Call
from baremetal_ha.api.fields import Field, Filter, Object, Write
from baremetal_ha.api.listing import Listing
from baremetal_ha.api.resource import Resource, links_to
from baremetal_ha.api.types import Bool, Choice, ListOf, LogicalName, Mac, Nullable, Text, Uuid
from baremetal_ha.api.versions import ALWAYS, Version
from baremetal_ha.inventory.ports import Portgroups, Ports
from baremetal_ha.model.errors import Error, Forbidden, Invalid, NotAcceptable
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.port import Port, Portgroup
from baremetal_ha.model.requests import Edit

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


def _has_vtep(version: Version) -> bool:
    return (1, 90) <= version < (1, 105)


def _shown_link(port: Port, call: Call) -> JsonObject:
    hidden = VTEP & port.local_link_connection.keys() and not _has_vtep(call.version)
    return {} if hidden else port.local_link_connection


class _PortResource(Resource[Port]):
    def values(self, body: Any, call: Call) -> JsonObject:
        values = super().values(body, call)
        if ("node_uuid" in values) == ("node_ident" in values):
            raise Invalid("Name the port's node with either 'node_uuid' or 'node_ident'.")
        if "node_ident" in values:
            values["node_uuid"] = values.pop("node_ident")
        link = values.get("local_link_connection", {})
        if link and values["is_smartnic"] and not {"port_id", "hostname"} <= link.keys():
            raise Invalid("A smart NIC's local_link_connection needs 'port_id' and 'hostname'.")
        if "network_type" in link:
            NETWORK_TYPE.check_version(call.version)
        if VTEP & link.keys() and not _has_vtep(call.version):
            raise NotAcceptable("A VTEP switch needs an API version from 1.90 to 1.104.")
        return values

    def patch(self, operations: Any, call: Call) -> Edit[Port]:
        edit = super().patch(operations, call)
        if any(op["path"] == "/local_link_connection/network_type" for op in operations):
            NETWORK_TYPE.check_version(call.version)

        def changes(port: Port) -> JsonObject:
            changed = edit.changes(port)
            stays_in_group = port.portgroup_uuid and "portgroup_uuid" not in changed
            if stays_in_group and "physical_network" in changed and call.version >= (1, 102):
                raise Invalid(f"Change 'physical_network' on port group {port.portgroup_uuid}.")
            return changed

        return replace(edit, changes=changes)


PORT: Final = _PortResource(
    Port,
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
    path="ports",
    update_policy="baremetal:port:update",
)

PORTGROUP: Final = Resource(
    Portgroup,
    *EVERY_RECORD,
    Field("name", Nullable(LogicalName()), write=Write.ALWAYS, brief=True),
    Field("address", Nullable(Mac()), write=Write.ALWAYS, brief=True, filter=Filter.EQUALS),
    NODE_UUID,
    Field("internal_info", types.JsonObject()),
    Field("standalone_ports_supported", Bool(), default=True, write=Write.ALWAYS),
    Field("ports", types.Links(), read=links_to("portgroups", "ports")),
    Field("mode", Nullable(Text()), since=(1, 26), write=Write.ALWAYS),
    Field("properties", types.JsonObject(), since=(1, 26), write=Write.ALWAYS),
    Field("physical_network", Nullable(Text(64, 1)), since=(1, 102), write=Write.ALWAYS),
    Field("category", Nullable(Text(80)), since=(1, 103), write=Write.ALWAYS),
    Field("dynamic_portgroup", Bool(), since=(1, 111)),
    path="portgroups",
    update_policy="baremetal:portgroup:update",
)

_BY_NODE: Final = (
    NODE_FILTER,
    Field("conductor_groups", ListOf(Text()), attribute="conductor_group"),
)
PORTS: Final = Listing(
    PORT,
    "ports",
    *_BY_NODE,
    Field("portgroup", LogicalName(), since=(1, 24)),
    Field("shard", ListOf(Text()), since=(1, 82)),
    Field("description_contains", Text()),
)
PORTGROUPS: Final = Listing(
    PORTGROUP, "portgroups", *_BY_NODE, Field("shard", ListOf(Text()), since=(1, 106))
)


def _one_filter(filters: JsonObject, *names: str, refusal: type[Error] = Invalid) -> None:
    given = {"node" if name == "node_uuid" else name for name, value in filters.items() if value}
    if len(clash := sorted(given.intersection(names))) > 1:
        raise refusal(f"These filters cannot be combined: {', '.join(clash)}.")


class PortsController(RecordsController[Port]):
    def __init__(self, store: Ports) -> None:
        super().__init__(PORTS, store, with_detail=True)

    def _check_filters(self, call: ApiCall, fixed: JsonObject) -> None:
        _one_filter(call.query | fixed, "node", "portgroup", "shard", refusal=Forbidden)
        _one_filter(call.query | fixed, "conductor_group", "node", "portgroup")
        _one_filter(call.query, "conductor_group", "address")


class PortgroupsController(RecordsController[Portgroup]):
    def __init__(self, store: Portgroups, ports: PortsController) -> None:
        members = ports.listed_by("portgroup", (1, 24))
        super().__init__(PORTGROUPS, store, (1, 23), with_detail=True, ports=members)

    def _check_filters(self, call: ApiCall, fixed: JsonObject) -> None:
        _one_filter(call.query | fixed, "node", "address", "shard", "conductor_group")
