"""What only Dell's own resources say: the service tag, the PXE interfaces and the switches."""

import re
from collections.abc import Iterator

from baremetal_ha.drivers.redfish.bmc import Bmc
from baremetal_ha.drivers.redfish.documents import dig, text
from baremetal_ha.drivers.redfish.inspection import RedfishInspect
from baremetal_ha.model.json import JsonObject


class IdracInspect(RedfishInspect):
    def amend(
        self, bmc: Bmc, system: JsonObject, inventory: JsonObject, plugin_data: JsonObject
    ) -> None:
        # SerialNumber is the board's. The label, and the agent, have the service tag.
        if tag := text(system, "SKU"):
            inventory["system_vendor"]["serial_number"] = tag
        macs = {nic["name"]: nic["mac_address"] for nic in inventory["interfaces"]}
        legacy = inventory["boot"].get("current_boot_mode") == "bios"
        booting = _legacy_pxe(bmc, system) if legacy else _uefi_pxe(bmc, system)
        if pxe := [macs[name] for name in booting if name in macs]:
            inventory["boot"]["pxe_interface"], plugin_data["pxe_macs"] = pxe[0], pxe
        for name, heard in _switch_connections(bmc, system):
            if name in macs:
                plugin_data.setdefault("parsed_lldp", {}).setdefault(name, heard)


def _uefi_pxe(bmc: Bmc, system: JsonObject) -> Iterator[str]:
    settings = bmc.follow(system, "Bios").get("Attributes")
    for name in sorted(settings) if isinstance(settings, dict) else ():
        if re.fullmatch(r"PxeDev\d+EnDis", name) and text(settings, name) == "Enabled":
            yield text(settings, name.replace("EnDis", "Interface"))


def _legacy_pxe(bmc: Bmc, system: JsonObject) -> Iterator[str]:
    for chassis in bmc.chassis(system):
        for adapter in bmc.members(chassis, "NetworkAdapters"):
            for function in bmc.members(adapter, "NetworkDeviceFunctions"):
                settings = bmc.follow(function, "Links", "Oem", "Dell", "DellNetworkAttributes")
                if text(settings, "Attributes", "LegacyBootProto") == "PXE":
                    yield function["Id"]


def _switch_connections(bmc: Bmc, system: JsonObject) -> Iterator[tuple[str, JsonObject]]:
    links = dig(next(bmc.managers(system), {}), "Links", "Oem", "Dell")
    for connection in bmc.members(links, "DellSwitchConnectionCollection"):
        switch = text(connection, "SwitchConnectionID")
        port = text(connection, "SwitchPortConnectionID")
        # In place of the two it writes such words as "No Link".
        if switch and port and " " not in switch and text(connection, "StaleData") != "Stale":
            yield text(connection, "FQDD"), {"switch_chassis_id": switch, "switch_port_id": port}
