"""Bifrost's inventory: a mapping of host names to Ansible variables."""

from typing import Any, Final

from baremetal_ha.api.baremetal.nodes import NODE
from baremetal_ha.api.bulk import sheets
from baremetal_ha.api.bulk.enroll.entries import Kind, Order
from baremetal_ha.api.bulk.enroll.formats.translation import (
    filled,
    listed,
    mapping,
    our_driver,
    with_our_keys,
)
from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.json import JsonObject

# Older inventories sort driver_info under these.
_SECTIONS: Final = ("power", "deploy", "management", "console")
_RAMDISK: Final = {"ipa_kernel_url": "deploy_kernel", "ipa_ramdisk_url": "deploy_ramdisk"}
_SIZES: Final = {"ram": "memory_mb", "disk_size": "local_gb", "cpus": "cpus"}


def fits(document: Any) -> bool:
    hosts = list(document.values()) if isinstance(document, dict) else []
    mappings = all(isinstance(host, dict) for host in hosts)
    return mappings and any(host.keys() & {"driver", "driver_info", "nics"} for host in hosts)


def add(order: Order, place: str, document: JsonObject) -> None:
    unused: set[str] = set()
    for number, (name, host) in enumerate(document.items(), 1):
        unused |= host.keys() - {*NODE.creation.fields, *_RAMDISK, "nics", "traits"}
        try:
            order.add(Kind.NODE, f"{place}, host {number}", _node(name, host))
        except Invalid as problem:
            order.complain(f"{place}, host {number} ({name[:80]})", problem)
    if unused:
        order.notes.append(
            f"{place}: Passed over, as no part of a node: {', '.join(sorted(unused))}."
        )


def _node(name: str, host: JsonObject) -> JsonObject:
    given = mapping(host, "driver_info")
    info = {ours: host[theirs] for theirs, ours in _RAMDISK.items() if theirs in host}
    info |= {key: value for key, value in given.items() if key not in _SECTIONS}
    for section in _SECTIONS:
        info |= mapping(given, section)
    if any("{{" in str(value) and "}}" in str(value) for value in info.values()):
        raise Invalid("Its driver_info holds an Ansible template. Write the value itself.")
    properties = {
        _SIZES.get(key, key): sheets.whole_number(key, str(value)) if key in _SIZES else value
        for key, value in filled(mapping(host, "properties")).items()
    }
    node = {key: value for key, value in host.items() if key in (*NODE.creation.fields, "traits")}
    return filled(
        node
        | {
            "name": host.get("name") or name,
            "driver": host.get("driver") and our_driver(host["driver"]),
            "driver_info": filled(with_our_keys(info)),
            "properties": properties,
            "ports": list(map(_port, listed(host, "nics"))),
        }
    )


def _port(nic: Any) -> JsonObject:
    if not (isinstance(nic, dict) and nic.get("mac")):
        raise Invalid("Each of its nics needs a mac.")
    rest = {key: value for key, value in nic.items() if key != "mac"}
    return rest | {"address": sheets.mac(str(nic["mac"]))}
