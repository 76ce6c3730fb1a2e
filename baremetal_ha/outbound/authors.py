"""Which of a node's settings a project wrote. Only the addresses among those are guarded.

An operator's own addresses are not, so that a BMC emulator or an image server can share the
service's host, and so that leasing a node out never cuts the service off from its BMC.
"""

from typing import Final

from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.node import Node
from baremetal_ha.model.operation import Operation

# The key of driver_internal_info that lists them, each as "driver_info/redfish_address".
BY_PROJECT: Final = "written_by_project"
FIELDS: Final = ("driver_info", "instance_info")


def changed(old: Node | None, new: Node) -> JsonObject:
    """The settings that `new` adds or alters, by their paths."""
    before = _settings(old) if old else {}
    return {path: value for path, value in _settings(new).items() if before.get(path) != value}


def signed(old: Node | None, new: Node, *, by_project: bool) -> JsonObject:
    """The driver_internal_info of `new`, with the author of its changes noted."""
    info, written = dict(new.driver_internal_info), changed(old, new).keys()
    earlier = _settings(new).keys() & info.pop(BY_PROJECT, ())
    paths = earlier | written if by_project else earlier - written
    return info | {BY_PROJECT: sorted(paths)} if paths else info


def wrote(node: Node, *keys: str) -> bool:
    """Whether a project wrote any of these keys of driver_info."""
    return any(
        f"driver_info/{key}" in node.driver_internal_info.get(BY_PROJECT, ()) for key in keys
    )


def urls(node: Node) -> set[str]:
    """Every text that a project wrote, for `Sources` to guard."""
    values = map(_settings(node).get, node.driver_internal_info.get(BY_PROJECT, ()))
    return {value.strip() for value in values if isinstance(value, str)}


def chose_steps(operation: Operation) -> bool:
    """Whether the steps' arguments come from a project, or from a project's runbook."""
    return bool(operation.request.get("by_project"))


def _settings(node: Node) -> JsonObject:
    return {
        f"{field}/{key}": value for field in FIELDS for key, value in getattr(node, field).items()
    }
