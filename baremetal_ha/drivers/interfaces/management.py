from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import ClassVar

from baremetal_ha.drivers.interfaces.base import Interface, unsupported
from baremetal_ha.drivers.task import NodeTask
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.part_health import PartsReading


class BootDevice(StrEnum):
    PXE = "pxe"
    DISK = "disk"
    CDROM = "cdrom"
    BIOS = "bios"
    SAFE = "safe"
    FLOPPY = "floppy"
    UEFI_HTTP = "uefihttp"


@dataclass(frozen=True)
class BootOverride:
    device: BootDevice | None
    persistent: bool | None


@dataclass(frozen=True)
class Indicator:
    component: str
    name: str
    states: Sequence[str]
    readonly: bool = False


class ManagementInterface(Interface):
    """Boot modes are "bios" and "uefi". Media types are "cdrom", "disk" and "floppy"."""

    kind = "management"
    # True if the agent need not look for a BMC over IPMI, which is slow where there is none.
    skips_bmc_detection: ClassVar[bool] = False

    def supported_boot_devices(self, task: NodeTask) -> Sequence[BootDevice]:
        raise unsupported(task.node, "boot devices")

    def boot_device(self, task: NodeTask) -> BootOverride:
        raise unsupported(task.node, "boot devices")

    def set_boot_device(self, task: NodeTask, device: BootDevice, *, persistent: bool) -> None:
        raise unsupported(task.node, "boot devices")

    def set_http_boot_url(self, task: NodeTask, url: str | None) -> None:
        raise unsupported(task.node, "UEFI HTTP boot")

    def boot_mode(self, task: NodeTask) -> str | None:
        raise unsupported(task.node, "boot modes")

    def set_boot_mode(self, task: NodeTask, mode: str) -> None:
        raise unsupported(task.node, "boot modes")

    def secure_boot(self, task: NodeTask) -> bool | None:
        raise unsupported(task.node, "secure boot")

    def set_secure_boot(self, task: NodeTask, *, enabled: bool) -> None:
        raise unsupported(task.node, "secure boot")

    def mac_addresses(self, task: NodeTask) -> Sequence[str]:
        """Those that the BMC knows of."""
        return ()

    def inject_nmi(self, task: NodeTask) -> None:
        raise unsupported(task.node, "NMI")

    def indicators(self, task: NodeTask) -> Sequence[Indicator]:
        raise unsupported(task.node, "indicators")

    def indicator_state(self, task: NodeTask, component: str, name: str) -> str:
        raise unsupported(task.node, "indicators")

    def set_indicator_state(self, task: NodeTask, component: str, name: str, state: str) -> None:
        raise unsupported(task.node, "indicators")

    def virtual_media(self, task: NodeTask) -> Sequence[JsonObject]:
        raise unsupported(task.node, "virtual media")

    def insert_media(self, task: NodeTask, media_type: str, url: str) -> None:
        raise unsupported(task.node, "virtual media")

    def eject_media(self, task: NodeTask, media_types: Sequence[str] | None = None) -> None:
        raise unsupported(task.node, "virtual media")

    def sensors(self, task: NodeTask) -> JsonObject:
        raise unsupported(task.node, "sensors")

    def parts(self, task: NodeTask, earlier: PartsReading | None) -> PartsReading:
        """Their health. It may return `earlier`, if a cheap look shows that nothing is new."""
        raise unsupported(task.node, "the health of parts")
