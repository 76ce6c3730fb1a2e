"""The machine's boot mode, boot device and secure boot, as far as its BMC can set them."""

from contextlib import suppress

from baremetal_ha.drivers.interfaces.management import BootDevice, ManagementInterface
from baremetal_ha.drivers.task import NodeTask
from baremetal_ha.model.capabilities import requested_boot_mode, wants_secure_boot
from baremetal_ha.model.errors import Unsupported


def choose_boot_mode(task: NodeTask) -> str:
    return (
        requested_boot_mode(task.node) or _reported_mode(task) or task.conf.deploy.default_boot_mode
    )


def apply_boot_mode(task: NodeTask, mode: str) -> None:
    reported = _reported_mode(task)
    if reported == mode:
        return
    try:
        ManagementInterface.of(task).set_boot_mode(task, mode)
    except Unsupported:
        # IPMI passes the mode along with the boot device. Only a known mismatch is fatal.
        if reported:
            raise
    else:
        task.update_node(boot_mode=mode)


def boot_from(task: NodeTask, device: BootDevice, *, persistent: bool) -> None:
    forced = str(task.node.driver_info.get("force_persistent_boot_device")).lower()
    persistent = {"always": True, "true": True, "never": False}.get(forced, persistent)
    ManagementInterface.of(task).set_boot_device(task, device, persistent=persistent)


def apply_secure_boot(task: NodeTask, *, enabled: bool) -> None:
    """Turn it on for an instance that asks for it, and off again after that instance."""
    if not wants_secure_boot(task.node):
        return
    with suppress(*(() if enabled else (Unsupported,))):
        ManagementInterface.of(task).set_secure_boot(task, enabled=enabled)
        task.update_node(secure_boot=enabled)


def _reported_mode(task: NodeTask) -> str | None:
    try:
        return ManagementInterface.of(task).boot_mode(task)
    except Unsupported:
        return None
