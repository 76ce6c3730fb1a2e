"""The RPC calls that need a BMC's answer now. The API has applied policy."""

import re
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any, Final

from baremetal_ha.cluster.bus import Methods
from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.conductor import identity
from baremetal_ha.conductor.tasks import NodeTasks
from baremetal_ha.drivers.bmc.errors import CredentialsRefused
from baremetal_ha.drivers.boot.plan import Plan, media_plan_key
from baremetal_ha.drivers.interfaces.console import ConsoleInterface
from baremetal_ha.drivers.interfaces.management import BootDevice, ManagementInterface
from baremetal_ha.drivers.interfaces.power import PowerInterface
from baremetal_ha.drivers.interfaces.vendor import VendorInterface
from baremetal_ha.drivers.task import NodeTask
from baremetal_ha.events.nodes import console_change
from baremetal_ha.images.store import ImageRef
from baremetal_ha.model.errors import BmcError, Invalid, NodeHeld
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.masking import MASK
from baremetal_ha.model.steps import Kind

# Some BMCs tell the kind of an image from its file name's extension.
_COPY_NAMES: Final = {
    "cdrom": "media-cdrom.iso",
    "disk": "media-disk.img",
    "floppy": "media-floppy.img",
}
_SIGNATURE: Final = re.compile(r"(?<=/files/[0-9a-f-]{36}/)[0-9a-f]+")


class ConductorCalls:
    def __init__(self, runtime: Runtime, tasks: NodeTasks) -> None:
        self._tasks = tasks

    def methods(self) -> Methods:
        return {call.__name__: self._on_node(call) for call in _CALLS}

    def _on_node(self, call: Callable[..., Any]) -> Callable[..., Any]:
        return lambda node_uuid, **arguments: call(self._tasks.open(node_uuid), **arguments)


def boot_device(task: NodeTask) -> JsonObject:
    override = _management(task).boot_device(task)
    return {"boot_device": override.device, "persistent": override.persistent}


def supported_boot_devices(task: NodeTask) -> list[str]:
    return [str(device) for device in _management(task).supported_boot_devices(task)]


def set_boot_device(task: NodeTask, device: str, persistent: bool) -> None:
    _management(task).set_boot_device(task, BootDevice(device), persistent=persistent)


def inject_nmi(task: NodeTask) -> None:
    management = _management(task)
    task.note_command()
    management.inject_nmi(task)


def indicators(task: NodeTask) -> list[JsonObject]:
    return [asdict(indicator) for indicator in _management(task).indicators(task)]


def indicator_state(task: NodeTask, component: str, name: str) -> str:
    return _management(task).indicator_state(task, component, name)


def set_indicator_state(task: NodeTask, component: str, name: str, state: str) -> None:
    _management(task).set_indicator_state(task, component, name, state)


def virtual_media(task: NodeTask) -> list[JsonObject]:
    # Whoever has a boot ISO's address can read the agent's token and the config drive.
    return [
        slot | {"image": _SIGNATURE.sub(MASK, str(slot.get("image", "")))}
        for slot in _management(task).virtual_media(task)
    ]


def insert_media(task: NodeTask, media_type: str, url: str, copy: JsonObject | None = None) -> None:
    """With `copy`, an `ImageRef`, the BMC reads the image from us."""
    management, name, plan = _management(task), _COPY_NAMES[media_type], None
    if copy:
        plan = Plan({name: ImageRef.from_json(copy)})
        url = plan.url(task.conf, task.node, name, for_bmc=True)
    task.note(**{media_plan_key(name): plan and plan.to_json()})
    management.insert_media(task, media_type, url)


def eject_media(task: NodeTask, media_types: list[str] | None) -> None:
    _management(task).eject_media(task, media_types)
    task.note(**{media_plan_key(_COPY_NAMES[each]): None for each in media_types or _COPY_NAMES})


def console(task: NodeTask) -> JsonObject:
    enabled = task.node.console_enabled
    info = ConsoleInterface.of(task).info(task) if enabled else None
    return {"console_enabled": enabled, "console_info": info}


def set_console(task: NodeTask, enabled: bool) -> None:
    _prepare(task, "console")
    with console_change(task, "set"):
        if enabled:
            ConsoleInterface.of(task).start(task)
        elif task.node.console_enabled:
            ConsoleInterface.of(task).stop(task)
        task.update_node(console_enabled=enabled)


def passthru_methods(task: NodeTask) -> JsonObject:
    return {
        name: {
            "description": method.description,
            "http_methods": method.http_methods,
            "async": method.is_async,
            "attach": False,
            "require_exclusive_lock": True,
        }
        for name, method in VendorInterface.of(task).methods().items()
    }


def passthru(task: NodeTask, name: str, http_method: str, arguments: JsonObject) -> JsonObject:
    node, methods = task.node, VendorInterface.of(task).methods()
    if name not in methods:
        offer = ", ".join(sorted(methods)) or "none"
        raise Invalid(f"Node {node.label} has no vendor method '{name}'. It has: {offer}.")
    method = methods[name]
    if http_method not in method.http_methods:
        raise Invalid(f"Vendor method '{name}' takes only {', '.join(method.http_methods)}.")
    if node.held_by and http_method != "GET":
        # A raw command can power a machine on.
        raise NodeHeld(
            f"Cannot call '{name}' on node {node.label}: recovery {node.held_by} holds it off. "
            "Release the hold first."
        )
    _prepare(task, "vendor")
    if method.may_stop_machine(http_method, arguments):
        task.note_command()
    return {"async": method.is_async, "result": method.run(task, arguments)}


def try_login(task: NodeTask, username: str | None, password: str | None) -> JsonObject:
    """One login at the node's own BMC, with these in place of what is stored."""
    if (account := PowerInterface.of(task).account) is None:
        return {"accepted": None, "reason": f"Driver {task.node.driver} has no login to try."}
    stored = task.node.driver_info
    named = {f"{account.prefix}_username": username} if username else {}
    task.node = replace(task.node, driver_info=stored | named)
    try:
        account.log_in(task, password or str(stored.get(f"{account.prefix}_password") or ""))
    except CredentialsRefused:
        return {"accepted": False, "reason": "The BMC refuses this user name or password."}
    except BmcError as error:
        return {"accepted": None, "reason": str(error)}
    return {"accepted": True, "reason": None}


def _management(task: NodeTask) -> ManagementInterface:
    _prepare(task, "management")
    return ManagementInterface.of(task)


def _prepare(task: NodeTask, kind: str) -> None:
    task.driver.validate([kind], task.ports(), Kind.CONTROL)
    if kind != "console":  # which changes nothing, and must stop even if its BMC is gone
        identity.require_checked(task)
    task.check_lease()


_CALLS: tuple[Callable[..., Any], ...] = (
    boot_device,
    supported_boot_devices,
    set_boot_device,
    inject_nmi,
    indicators,
    indicator_state,
    set_indicator_state,
    virtual_media,
    insert_media,
    eject_media,
    console,
    set_console,
    passthru_methods,
    passthru,
    try_login,
)
