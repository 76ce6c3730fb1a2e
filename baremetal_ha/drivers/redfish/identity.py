"""Which machine a Redfish system is."""

from contextlib import suppress

from sushy.exceptions import HTTPError

from baremetal_ha.drivers.redfish.bmc import Bmc
from baremetal_ha.drivers.redfish.documents import links
from baremetal_ha.drivers.redfish.inventory import interfaces
from baremetal_ha.model.identity import Identity, real_serial, real_uuid
from baremetal_ha.model.json import JsonObject


def read_identity(bmc: Bmc) -> Identity:
    """One request, unless the serial number is all there is to go by."""
    bmc.timeout = bmc.options.power_read_timeout
    system = bmc.system()
    uuid, serial = real_uuid(system.get("UUID")), real_serial(system.get("SerialNumber"))
    macs: tuple[str, ...] = ()
    if serial and not uuid:
        # These only tell machines apart, so to go without them is to err on the safe side.
        with suppress(HTTPError):
            macs = tuple(nic["mac_address"] for nic in interfaces(bmc, system))
        with suppress(HTTPError):
            serial = None if serial in _shared_serials(bmc, system) else serial
    name = str(system.get("Id") or "").casefold()[:255] or None
    return Identity(uuid=uuid, serial=serial, system=name, macs=macs)


def _shared_serials(bmc: Bmc, system: JsonObject) -> set[str | None]:
    """Those of the chassis that hold other machines too, or are built to."""
    shared = set()
    for own in bmc.chassis(system):
        for chassis in (own, bmc.follow(own, "Links", "ContainedBy")):
            several = len(links(chassis, "Links", "ComputerSystems")) > 1
            if several or chassis.get("ChassisType") == "Enclosure":
                shared.add(real_serial(chassis.get("SerialNumber")))
    return shared
