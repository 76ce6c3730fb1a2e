"""TripleO's `instackenv.json`, also in YAML: nodes whose BMC is in pm_ keys."""

from typing import Any, Final

from baremetal_ha.api.baremetal.nodes import NODE
from baremetal_ha.api.bulk import sheets
from baremetal_ha.api.bulk.enroll.entries import Kind, Order
from baremetal_ha.api.bulk.enroll.formats.translation import filled, listed, our_driver
from baremetal_ha.drivers.bmc.fields import Fields
from baremetal_ha.model.capabilities import format_capabilities
from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.json import JsonObject

_BMC: Final = {
    "pm_addr": "address",
    "pm_user": "username",
    "pm_password": "password",
    "pm_system_id": "system_id",
}
_SIZES: Final = {"cpu": "cpus", "memory": "memory_mb", "disk": "local_gb"}
_PROPERTIES: Final = {
    "arch": "cpu_arch",
    "capabilities": "capabilities",
    "root_device": "root_device",
}
_READ: Final = {*_BMC, *_SIZES, *_PROPERTIES, "pm_type", "pm_port", "mac", "ports", "_comment"}


def fits(document: Any) -> bool:
    nodes = _nodes(document)
    return any(isinstance(node, dict) and node.keys() & {"pm_type", "pm_addr"} for node in nodes)


def add(order: Order, place: str, document: Any) -> None:
    unused: set[str] = set()
    for number, given in enumerate(_nodes(document), 1):
        here = f"{place}, node {number}"
        try:
            if not isinstance(given, dict):
                raise Invalid("It must be a mapping of fields to values.")
            order.add(Kind.NODE, here, _node(given, unused))
        except Invalid as problem:
            order.complain(here, problem)
    if unused:
        order.notes.append(f"{place}: Passed over, as unknown: {', '.join(sorted(unused))}.")


def _nodes(document: Any) -> list[Any]:
    nodes = document.get("nodes") if isinstance(document, dict) else document
    return nodes if isinstance(nodes, list) else []


def _node(given: JsonObject, unused: set[str]) -> JsonObject:
    given = filled(given)
    driver = our_driver(given.get("pm_type", "ipmi"))
    info = {key: value for key, value in given.items() if key.startswith(f"{driver}_")}
    fields = {key: value for key, value in given.items() if key in NODE.creation.fields}
    unused |= given.keys() - {*_READ, *info, *fields}
    if driver in ("redfish", "ipmi"):
        info |= {f"{driver}_{ours}": given[key] for key, ours in _BMC.items() if key in given}
    if "pm_port" in given and driver == "ipmi":
        info["ipmi_port"] = given["pm_port"]
    elif "pm_port" in given and driver == "redfish":
        address = Fields(given, "it").address("pm_addr", ("https", "http"))
        host = f"[{address.host}]" if ":" in address.host else address.host
        where = f"{host}:{address.port or given['pm_port']}{address.path}"
        info["redfish_address"] = f"{address.scheme or 'https'}://{where}"
    properties = {ours: given[key] for key, ours in _PROPERTIES.items() if key in given}
    if isinstance(properties.get("capabilities"), dict):
        properties["capabilities"] = format_capabilities(properties["capabilities"])
    for key in _SIZES.keys() & given.keys():
        properties[_SIZES[key]] = sheets.whole_number(key, str(given[key]))
    ports = [{"address": sheets.mac(str(mac))} for mac in listed(given, "mac")]
    ports += listed(given, "ports")
    ours = {"driver": driver, "driver_info": info, "properties": properties, "ports": ports}
    return fields | filled(ours)
