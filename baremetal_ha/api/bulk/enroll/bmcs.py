"""Which nodes have one BMC. Each would erase the other's disks."""

from collections import defaultdict
from dataclasses import dataclass

from baremetal_ha.conf import Config
from baremetal_ha.drivers.hardware_types import HARDWARE_TYPE, stand_in
from baremetal_ha.drivers.ipmi import access as ipmi
from baremetal_ha.drivers.redfish import access as redfish
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.masking import MASK
from baremetal_ha.model.node import Node


@dataclass(frozen=True)
class Bmc:
    name: str
    # On their usual ports, IPMI and Redfish at one host are one device.
    device: str
    # None stands for the device's only system.
    system: str | None = None

    def may_be(self, other: "Bmc") -> bool:
        systems = self.system, other.system
        return self.device == other.device and (None in systems or self.system == other.system)


def protocol_of(driver: str) -> str:
    """What the driver's keys in driver_info start with: redfish for idrac too."""
    return stand_in(HARDWARE_TYPE, driver) or driver


def bmc_of(values: JsonObject, conf: Config) -> Bmc | None:
    driver, given = protocol_of(values["driver"]), values.get("driver_info") or {}
    info = {key: value for key, value in given.items() if value != MASK}
    if not any(key.startswith(f"{driver}_") for key in info):
        return None
    node = Node(driver=driver, driver_info=info, name=values.get("name"), uuid=values["uuid"])
    if driver == "redfish":
        access = redfish.node_access(node, conf)
        name, place = access.service.name + (access.path or ""), redfish.place_of(access)
    elif driver == "ipmi":
        found = ipmi.node_access(node)
        name = f"IPMI at {found.name}" + (f", bridged to {found.bridge}" if found.bridge else "")
        place = ipmi.place_of(found)
    else:
        return None
    return Bmc(name, place.bmc_at(place.host), place.system)


class Holders:
    def __init__(self) -> None:
        self._by_device: defaultdict[str, list[tuple[Bmc, str]]] = defaultdict(list)

    def add(self, bmc: Bmc, holder: str) -> None:
        self._by_device[bmc.device].append((bmc, holder))

    def of(self, bmc: Bmc) -> list[str]:
        return [holder for held, holder in self._by_device[bmc.device] if held.may_be(bmc)]
