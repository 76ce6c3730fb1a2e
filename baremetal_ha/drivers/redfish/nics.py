"""A machine's network interfaces, and the switches that they are cabled to."""

import re
from collections.abc import Iterator
from typing import Final

from baremetal_ha.drivers.redfish.bmc import Bmc
from baremetal_ha.drivers.redfish.documents import count, dig, is_present, known, link, text, texts
from baremetal_ha.model.json import JsonObject

CARRIER: Final = {"LinkUp": True, "Up": True, "LinkDown": False, "Down": False, "NoLink": False}
LLDP: Final = {
    "switch_chassis_id": "ChassisId",
    "switch_port_id": "PortId",
    "switch_system_name": "SystemName",
    "switch_system_description": "SystemDescription",
}


def mac_address(written: str) -> str | None:
    digits = re.sub(r"[:.-]", "", written.lower())
    if not re.fullmatch(r"[0-9a-f]{12}", digits) or digits in ("0" * 12, "f" * 12):
        return None
    return bytes.fromhex(digits).hex(":")


def system_interfaces(bmc: Bmc, system: JsonObject) -> list[JsonObject]:
    """Those that the system itself lists. One with no link may be Disabled, and counts too."""
    # Neither a VLAN nor the USB link to the BMC is a port that can be cabled.
    return _distinct(
        _interface(nic["Id"], _own_mac(nic), nic)
        for nic in bmc.members(system, "EthernetInterfaces")
        if nic.get("EthernetInterfaceType") != "Virtual" and not dig(nic, "Links", "HostInterface")
    )


def host_interfaces(bmc: Bmc, system: JsonObject) -> list[JsonObject]:
    """The links to the BMC. Their addresses may be the same in each machine of a model."""
    return _distinct(
        _interface(nic["Id"], _own_mac(nic), nic)
        for nic in bmc.members(system, "EthernetInterfaces")
        if dig(nic, "Links", "HostInterface")
    )


def interfaces(bmc: Bmc, system: JsonObject) -> list[JsonObject]:
    """With those that only their adapters list."""
    return _distinct(iter([*system_interfaces(bmc, system), *_of_adapters(bmc, system)]))


def adapters(bmc: Bmc, system: JsonObject) -> list[JsonObject]:
    found = [
        adapter
        for chassis in bmc.enclosures(system)
        for adapter in bmc.members(chassis, "NetworkAdapters")
    ]
    # In a chassis that is shared, only these links say which adapter is whose.
    for interface in bmc.members(system, "NetworkInterfaces"):
        if path := link(interface, "Links", "NetworkAdapter"):
            found += bmc.each([path])
    # One adapter may be listed under several chassis, and under the system.
    distinct: dict[tuple[str, str], JsonObject] = {}
    for adapter in filter(is_present, found):
        distinct.setdefault((adapter["Id"], text(adapter, "SerialNumber")), adapter)
    return list(distinct.values())


def neighbours(bmc: Bmc, system: JsonObject, nics: list[JsonObject]) -> JsonObject:
    """What each interface's switch has said through LLDP."""
    names = {nic["mac_address"]: nic["name"] for nic in nics}
    found: JsonObject = {}
    for adapter in adapters(bmc, system):
        for port in bmc.members(adapter, "Ports"):
            heard = dig(port, "Ethernet", "LLDPReceive")
            # 4095 stands for none.
            vlan = count(heard, "ManagementVlanId") % 4095 or None
            facts = known(
                **{name: text(heard, key) for name, key in LLDP.items()},
                switch_vlan_id=vlan,
            )
            macs = [*_macs_of(port), *map(_function_mac, _functions_on(bmc, adapter, port))]
            found |= {names[mac]: facts for mac in macs if facts and mac in names}
    return found


def _functions_on(bmc: Bmc, adapter: JsonObject, port: JsonObject) -> Iterator[JsonObject]:
    for function in bmc.members(adapter, "NetworkDeviceFunctions"):
        if link(function, "Links", "PhysicalNetworkPortAssignment") == link(port):
            yield function


def _of_adapters(bmc: Bmc, system: JsonObject) -> Iterator[JsonObject]:
    for adapter in adapters(bmc, system):
        functions = list(bmc.members(adapter, "NetworkDeviceFunctions"))
        for function in functions:
            kind = text(function, "NetDevFuncType")
            kinds = [kind] if kind else texts(function, "NetDevFuncCapabilities")
            ethernet = "InfiniBand" not in kinds and (
                "Ethernet" in kinds or "NetDevFuncType" not in function
            )
            if ethernet and function.get("DeviceEnabled") is not False:
                name = f"{adapter['Id']}/{function['Id']}"
                yield _interface(name, _function_mac(function), function)
        # A port also lists addresses that are not the host's, so it is the last resort.
        for kind in () if functions else ("Ports", "NetworkPorts"):
            for port in bmc.members(adapter, kind):
                name = f"{adapter['Id']}/{port['Id']}"
                yield _interface(name, next(iter(_macs_of(port)), None), port)


def _own_mac(resource: object) -> str | None:
    given = (mac_address(text(resource, name)) for name in ("MACAddress", "PermanentMACAddress"))
    return next(filter(None, given), None)


def _function_mac(function: JsonObject) -> str | None:
    return _own_mac(function.get("Ethernet"))


def _macs_of(port: JsonObject) -> list[str]:
    listed = texts(port, "Ethernet", "AssociatedMACAddresses")
    return list(filter(None, map(mac_address, listed or texts(port, "AssociatedNetworkAddresses"))))


def _interface(name: str, mac: str | None, part: JsonObject) -> JsonObject:
    return known(
        name=name,
        mac_address=mac if is_present(part) else None,
        speed_mbps=count(part, "SpeedMbps") or None,
        has_carrier=CARRIER.get(text(part, "LinkStatus")),
    )


def _distinct(nics: Iterator[JsonObject]) -> list[JsonObject]:
    """The first of each address. Hooks tell interfaces apart by name, so that is unique too."""
    found: dict[str, JsonObject] = {}
    for nic in nics:
        if (mac := nic.get("mac_address")) and mac not in found:
            taken = any(other["name"] == nic["name"] for other in found.values())
            found[mac] = nic | {"name": mac} if taken else nic
    return list(found.values())
