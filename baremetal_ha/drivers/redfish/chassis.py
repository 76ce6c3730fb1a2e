"""What a system's chassis adds to the evidence for a fence."""

from typing import Final

from sushy.exceptions import HTTPError

from baremetal_ha.drivers.redfish.bmc import Bmc
from baremetal_ha.drivers.redfish.documents import is_present, links
from baremetal_ha.model.json import JsonObject

# Others may stay on while the system is off. NVIDIA's systems name the BMC's own board, a
# Component, as their chassis, and an Enclosure has fans and a manager to run.
SERVER_CASES: Final = ("RackMount", "StandAlone", "Blade", "Sled", "Cartridge")


def may_be_on(bmc: Bmc, system: JsonObject) -> bool:
    """Whether a chassis that holds this system alone fails to confirm that it is off."""
    try:
        return any(
            chassis.get("ChassisType") in SERVER_CASES
            and len(links(chassis, "Links", "ComputerSystems")) == 1
            and chassis.get("PowerState") not in (None, "Off")
            for chassis in bmc.chassis(system)
        )
    except HTTPError as refusal:
        # A BMC that is starting gives server errors, and that is when its Off is wrong.
        return bool(refusal.status_code >= 500)


def count_supplies(bmc: Bmc, system: JsonObject) -> int:
    """0 if none is listed. A supply that has no input counts, since it may be plugged in."""
    return max((_supplies_of(bmc, chassis) for chassis in bmc.chassis(system)), default=0)


def _supplies_of(bmc: Bmc, chassis: JsonObject) -> int:
    supplies = bmc.follow(chassis, "Power").get("PowerSupplies") or bmc.members(
        bmc.follow(chassis, "PowerSubsystem"), "PowerSupplies"
    )
    return sum(is_present(supply) for supply in supplies if supply)
