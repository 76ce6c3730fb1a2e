from collections.abc import Sequence
from typing import ClassVar

import sushy

from baremetal_ha.drivers.bmc.sensors import sensor_periodics
from baremetal_ha.drivers.interfaces.base import NodePeriodic
from baremetal_ha.drivers.interfaces.management import (
    BootDevice,
    BootOverride,
    Indicator,
    ManagementInterface,
)
from baremetal_ha.drivers.redfish import boot, indicators, media, nics, parts, sensors
from baremetal_ha.drivers.redfish.bmc import connect
from baremetal_ha.drivers.redfish.clock import SetClock, VerifyClock
from baremetal_ha.drivers.redfish.firmware import FlashImage, UpdateFirmware
from baremetal_ha.drivers.redfish.interface import RedfishInterface
from baremetal_ha.drivers.redfish.power import send_reset
from baremetal_ha.drivers.steps import Step, StepRun
from baremetal_ha.drivers.task import NodeTask
from baremetal_ha.model.errors import Unsupported
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.part_health import PartsReading
from baremetal_ha.model.steps import Done, Kind, Resume, StepResult


class RestoreKeys(Step):
    name = "reset_secure_boot_keys_to_default"
    resume = Resume.REPEAT
    priorities = {Kind.CLEAN: 0, Kind.DEPLOY: 0}
    reset_type: ClassVar[str] = "ResetAllKeysToDefault"

    def start(self, run: StepRun) -> StepResult:
        with connect(run) as bmc:
            secure_boot = boot.secure_boot(bmc)
            reset_type = sushy.SecureBootResetKeysType(self.reset_type)
            if reset_type not in secure_boot.get_allowed_reset_keys_values():
                raise Unsupported(f"BMC {bmc.name} does not offer {self.reset_type}.")
            secure_boot.reset_keys(reset_type)
        return Done()


class ClearKeys(RestoreKeys):
    name = "clear_secure_boot_keys"
    reset_type = "DeleteAllKeys"


class RedfishManagement(RedfishInterface, ManagementInterface):
    skips_bmc_detection = True

    def steps(self) -> Sequence[Step]:
        verify = [VerifyClock()] if self.context.conf.redfish.enable_verify_bmc_clock else []
        return (*verify, SetClock(), RestoreKeys(), ClearKeys(), UpdateFirmware(), FlashImage())

    def periodics(self) -> Sequence[NodePeriodic]:
        return sensor_periodics(self.context)

    def supported_boot_devices(self, task: NodeTask) -> Sequence[BootDevice]:
        with connect(task) as bmc:
            return boot.supported_devices(bmc.sushy_system())

    def boot_device(self, task: NodeTask) -> BootOverride:
        with connect(task) as bmc:
            return boot.override(task, bmc)

    def set_boot_device(self, task: NodeTask, device: BootDevice, *, persistent: bool) -> None:
        with connect(task) as bmc:
            boot.set_override(task, bmc, device, persistent=persistent)

    def set_http_boot_url(self, task: NodeTask, url: str | None) -> None:
        with connect(task) as bmc:
            if url is None:
                boot.clear_http_url(bmc)
            else:
                boot.set_override(task, bmc, BootDevice.UEFI_HTTP, persistent=False, url=url)

    def boot_mode(self, task: NodeTask) -> str | None:
        with connect(task) as bmc:
            return boot.mode_of(bmc.sushy_system())

    def set_boot_mode(self, task: NodeTask, mode: str) -> None:
        with connect(task) as bmc:
            boot.set_mode(bmc, mode)

    def secure_boot(self, task: NodeTask) -> bool | None:
        with connect(task) as bmc:
            enabled = boot.secure_boot(bmc).enabled
            return None if enabled is None else bool(enabled)

    def set_secure_boot(self, task: NodeTask, *, enabled: bool) -> None:
        with connect(task) as bmc:
            boot.set_secure_boot(task, bmc, enabled=enabled)

    def mac_addresses(self, task: NodeTask) -> Sequence[str]:
        with connect(task) as bmc, bmc.tolerant():
            return [nic["mac_address"] for nic in nics.interfaces(bmc, bmc.system())]

    def inject_nmi(self, task: NodeTask) -> None:
        with connect(task) as bmc:
            send_reset(bmc, bmc.system(), ("Nmi",))

    def indicators(self, task: NodeTask) -> Sequence[Indicator]:
        with connect(task) as bmc, bmc.tolerant():
            return indicators.find_all(bmc)

    def indicator_state(self, task: NodeTask, component: str, name: str) -> str:
        with connect(task) as bmc, bmc.tolerant():
            return indicators.state(bmc, component, name)

    def set_indicator_state(self, task: NodeTask, component: str, name: str, state: str) -> None:
        with connect(task) as bmc, bmc.tolerant():
            indicators.set_state(bmc, component, name, state)

    def virtual_media(self, task: NodeTask) -> Sequence[JsonObject]:
        with connect(task) as bmc:
            return media.describe(bmc)

    def insert_media(self, task: NodeTask, media_type: str, url: str) -> None:
        with connect(task) as bmc:
            media.insert(bmc, media_type, url)

    def eject_media(self, task: NodeTask, media_types: Sequence[str] | None = None) -> None:
        with connect(task) as bmc:
            media.eject(bmc, media_types)

    def sensors(self, task: NodeTask) -> JsonObject:
        with connect(task) as bmc, bmc.tolerant():
            return sensors.read(bmc, bmc.system())

    def parts(self, task: NodeTask, earlier: PartsReading | None) -> PartsReading:
        with connect(task) as bmc:
            bmc.in_bulk = True
            return parts.read(bmc, earlier)
