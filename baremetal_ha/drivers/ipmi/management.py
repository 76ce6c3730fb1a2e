from collections import defaultdict
from collections.abc import Sequence
from typing import Final

from baremetal_ha.drivers.bmc.sensors import sensor_periodics
from baremetal_ha.drivers.interfaces.base import NodePeriodic
from baremetal_ha.drivers.interfaces.management import BootDevice, BootOverride, ManagementInterface
from baremetal_ha.drivers.ipmi import boot, parts
from baremetal_ha.drivers.ipmi.access import IpmiInterface
from baremetal_ha.drivers.ipmi.bmc import connect
from baremetal_ha.drivers.ipmi.power import CHASSIS_CONTROL
from baremetal_ha.drivers.task import NodeTask
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.part_health import PartsReading

DIAGNOSTIC_INTERRUPT: Final = (*CHASSIS_CONTROL, 4)
# Consumers parse ipmitool's spelling of units and states.
UNITS: Final = {"°C": "degrees C", "°F": "degrees F", "V": "Volts", "A": "Amps", "W": "Watts"}
STATUSES: Final = ("ok", "nc", "cr", "nr")


class IpmiManagement(IpmiInterface, ManagementInterface):
    def periodics(self) -> Sequence[NodePeriodic]:
        return sensor_periodics(self.context)

    def supported_boot_devices(self, task: NodeTask) -> Sequence[BootDevice]:
        return list(boot.SELECTORS)

    def boot_device(self, task: NodeTask) -> BootOverride:
        with connect(task) as bmc:
            return boot.override(task, bmc)

    def set_boot_device(self, task: NodeTask, device: BootDevice, *, persistent: bool) -> None:
        with connect(task) as bmc:
            boot.set_override(task, bmc, device, persistent=persistent)

    def inject_nmi(self, task: NodeTask) -> None:
        with connect(task) as bmc:
            bmc.command(DIAGNOSTIC_INTERRUPT, once=True)

    def parts(self, task: NodeTask, earlier: PartsReading | None) -> PartsReading:
        return parts.read(task, earlier)

    def sensors(self, task: NodeTask) -> JsonObject:
        with connect(task) as bmc:
            readings = bmc.sensors()
        found: defaultdict[str, JsonObject] = defaultdict(dict)
        for each in readings:
            units = UNITS.get(each["units"].strip(), each["units"].strip())
            value = "0h" if each["value"] is None else f"{each['value']:g} (+/- 0) {units}".strip()
            found[each["type"]][each["name"]] = {
                "Sensor ID": each["name"],
                "Sensor Reading": value,
                "States Asserted": ", ".join(each["states"]),
                "Status": STATUSES[each["health"].bit_length()],
            }
        return dict(found)
