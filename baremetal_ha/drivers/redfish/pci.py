"""A machine's PCI devices, which a BMC may list under the system or under any of its chassis."""

import re
from collections.abc import Iterator
from typing import Final

from baremetal_ha.drivers.redfish.bmc import Bmc
from baremetal_ha.drivers.redfish.documents import is_present, known, link, text
from baremetal_ha.model.json import JsonObject

IDS: Final = {
    "vendor_id": "VendorId",
    "product_id": "DeviceId",
    "subsystem_vendor_id": "SubsystemVendorId",
    "subsystem_id": "SubsystemId",
}


def pci_devices(bmc: Bmc, system: JsonObject) -> list[JsonObject]:
    """One entry for each function, with its numbers as the agent writes them."""
    found = [(device, each) for device, each in _functions(bmc, system) if is_present(each)]
    # The standard wants 0x and four digits. Without the 0x, BMCs mean either base.
    bare = [text(function, key) for _, function in found for key in IDS.values()]
    bare = [each for each in bare if each and not each.lower().startswith("0x")]
    decimal = all(map(str.isdecimal, bare)) and any(len(each) != 4 for each in bare)
    described = (_describe(device, function, 10 if decimal else 16) for device, function in found)
    return [each for each in described if each]


def _functions(bmc: Bmc, system: JsonObject) -> Iterator[tuple[JsonObject, JsonObject]]:
    own = list(bmc.members(system, "PCIeDevices"))
    devices = {_key(each): each for each in own}
    for chassis in bmc.enclosures(system):
        listed = *bmc.members(chassis, "PCIeDevices"), *bmc.members(chassis, "Links", "PCIeDevices")
        for device in listed:
            # Some BMCs give one device a path under the system, and another under the chassis.
            if not any(each["Id"] == device["Id"] and _alike(each, device) for each in own):
                devices.setdefault(_key(device), device)
    seen = set()
    for device in filter(is_present, devices.values()):
        functions = list(bmc.members(device, "PCIeFunctions"))
        functions = functions or list(bmc.members(device, "Links", "PCIeFunctions"))
        seen |= {key for each in functions for key in (_key(each), _number(each))}
        yield from ((device, function) for function in functions or [{}])
    for function in bmc.members(system, "PCIeFunctions"):
        if seen.isdisjoint((_key(function), _number(function))):
            yield {}, function


def _key(resource: JsonObject) -> str:
    return str(link(resource)).rstrip("/").casefold()


def _number(function: JsonObject) -> str:
    return " ".join(text(function, name) for name in ("Id", "VendorId", "DeviceId"))


def _alike(device: JsonObject, other: JsonObject) -> bool:
    return all(device.get(name) == other.get(name) for name in ("Model", "SerialNumber"))


def _describe(device: JsonObject, function: JsonObject, base: int) -> JsonObject:
    def number(key: str, highest: int) -> int | None:
        written = text(function, key).lower()
        if not re.fullmatch(r"0x[0-9a-f]+|\d+" if base == 10 else r"(0x)?[0-9a-f]+", written):
            return None
        value = int(written, 16 if written.startswith("0x") else base)
        return value if value <= highest else None

    facts: JsonObject = {}
    # No vendor has 0000 or ffff: the BMC does not know.
    if number("VendorId", 0xFFFE):
        ids = {name: number(key, 0xFFFF) for name, key in IDS.items()}
        facts = {name: f"{value:04x}" for name, value in ids.items() if value is not None}
    if code := number("ClassCode", 0xFFFFFF):
        # Some give only the first of its three bytes.
        facts["class"] = f"{code << 16 if code <= 0xFF else code:06x}"
    if (revision := number("RevisionId", 0xFF)) is not None:
        facts["revision"] = f"{revision:02x}"
    facts |= known(
        device_class=text(function, "DeviceClass"),
        vendor=text(device, "Manufacturer"),
        model=text(device, "Model"),
    )
    return facts and facts | known(name=text(device, "Name") or text(function, "Name"))
