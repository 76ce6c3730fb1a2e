"""Ports and port groups."""

from dataclasses import replace
from typing import Any, Final

from baremetal_ha.api.baremetal.crud import RecordsController
from baremetal_ha.api.call import ApiCall, Call
from baremetal_ha.api.listing import Listing
from baremetal_ha.api.resource import Resource
from baremetal_ha.inventory.ports import Portgroups, Ports
from baremetal_ha.model.errors import Error, Forbidden, Invalid, NotAcceptable
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.port import Port, Portgroup
from baremetal_ha.model.requests import Edit
from baremetal_ha.schemas import types
from baremetal_ha.schemas.fields import Field, Filter, Write
from baremetal_ha.schemas.ports import NETWORK_TYPE, NODE_UUID, PORT_FIELDS, VTEP, has_vtep
from baremetal_ha.schemas.records import EVERY_RECORD, NODE_FILTER, links_to
from baremetal_ha.schemas.types import Bool, ListOf, LogicalName, Mac, Nullable, Text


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
        if VTEP & link.keys() and not has_vtep(call.version):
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
    *PORT_FIELDS,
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
