"""Which changes a node can take in which state. No I/O."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Final

from baremetal_ha.model.errors import Conflict, Forbidden, Invalid, NodeHeld
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.member import INTERFACE_FIELDS
from baremetal_ha.model.node import ROTATED_AT, Node
from baremetal_ha.model.states import FAILED_STATES, State

AUTOMATIC_LESSEE: Final = "automatic_lessee"  # a key of driver_internal_info
_OF_THE_LOGIN: Final = ("_address", "_port", "_username", "_password", "_verify_ca")

# States that have a target, and in which an edit cannot upset a running step.
_EDITABLE_ON_THE_WAY: Final = {
    State.VERIFYING,
    State.INSPECTING,
    State.INSPECT_WAIT,
    State.INSPECT_FAILED,
    State.DEPLOY_FAILED,
    State.CLEAN_FAILED,
    State.SERVICE_HOLD,
    State.SERVICE_FAILED,
    State.ADOPT_FAILED,
    State.RESCUE_FAILED,
    State.UNRESCUE_FAILED,
    State.ERROR,
}
_UNDEPLOYED: Final = (
    State.ENROLL,
    State.INSPECTING,
    State.INSPECT_WAIT,
    State.MANAGEABLE,
    State.AVAILABLE,
)


def check_editable(node: Node, changes: JsonObject) -> None:
    frees_a_stuck_node = node.maintenance and changes == {"instance_uuid": None}
    in_transition = node.target_provision_state and node.provision_state not in _EDITABLE_ON_THE_WAY
    if in_transition and not frees_a_stuck_node:
        raise Conflict(
            f"Cannot edit node {node.label} in state '{node.provision_state}'. "
            f"Wait until it is '{node.target_provision_state}'."
        )


def with_consequences(node: Node, changes: JsonObject) -> JsonObject:
    """The changes, with those that follow from them."""
    implied: JsonObject = {}
    if changes.get("maintenance") is False:
        implied |= {"maintenance_reason": None, "fault": None}
    for flag in ("protected", "retired"):
        if changes.get(flag) is False:
            implied[f"{flag}_reason"] = None
    display_name = changes.get("instance_info", {}).get("display_name")
    unnamed = not changes.get("instance_name", node.instance_name)
    if unnamed and display_name and isinstance(display_name, str):
        implied["instance_name"] = display_name[:255]
    if _outdates_error(node, changes.get("driver_info", node.driver_info)):
        implied["last_error"] = None
    return changes | implied


def _outdates_error(node: Node, driver_info: JsonObject) -> bool:
    """What the BMC said to the old login says nothing of the new one.

    A failed state keeps its cause, and power sync ends its own fault.
    """
    if "BMC " not in (node.last_error or "") or node.fault or node.provision_state in FAILED_STATES:
        return False
    keys = (key for key in node.driver_info | driver_info if key.endswith(_OF_THE_LOGIN))
    return any(node.driver_info.get(key) != driver_info.get(key) for key in keys)


def check_changes(node: Node, changes: JsonObject) -> None:
    after = replace(node, **changes)
    if changes.get("protected"):
        _require_state(node, "protect", (State.ACTIVE, State.RESCUE))
    if changes.get("retired") and node.provision_state is State.AVAILABLE:
        raise Conflict(f"Cannot retire node {node.label} while it is available. Manage it first.")
    for flag in ("protected", "retired"):
        if changes.get(f"{flag}_reason") and not getattr(after, flag):
            raise Invalid(f"Node {node.label} can have a {flag}_reason only while it is {flag}.")
    if "resource_class" in changes and node.resource_class:
        _require_state(node, "change the resource class of", _UNDEPLOYED)
    if changes.get("instance_uuid") and node.instance_uuid:
        raise Conflict(f"Node {node.label} already has instance {node.instance_uuid}.")
    if "driver" in changes and node.console_enabled:
        raise Conflict(f"Cannot change the driver of node {node.label}. Stop its console first.")
    if changes.keys() & {"driver", "power_interface"}:
        _refuse_if_recovery_needs(node, "change the driver or power interface of")
    if changes.get("disable_power_off"):
        _refuse_if_recovery_needs(node, "set disable_power_off on")
    if node.maintenance or after.maintenance:
        return
    if changes.keys() & INTERFACE_FIELDS:
        _require_state(node, "change an interface of", _UNDEPLOYED, ", or in maintenance")
    if "instance_uuid" in changes and node.allocation_uuid:
        _require_state(node, "end the allocation of", _UNDEPLOYED, ", or in maintenance")


def check_deletable(node: Node, *, even_if_available: bool) -> None:
    _refuse_if_recovery_needs(node, "delete")
    if node.instance_uuid and not node.maintenance:
        raise Conflict(
            f"Cannot delete node {node.label}: it has instance {node.instance_uuid}. "
            "Undeploy it, or put it in maintenance."
        )
    if node.protected:
        raise Forbidden(f"Cannot delete node {node.label}: it is protected. Unprotect it first.")
    if ROTATED_AT in node.driver_internal_info and not node.maintenance:
        raise Conflict(
            f"Cannot delete node {node.label}: its rotated BMC password exists nowhere else. Give "
            "its BMC another administrator's account, and then put the node in maintenance."
        )
    if not node.maintenance:
        idle = [State.ENROLL, State.MANAGEABLE, State.ADOPT_FAILED]
        idle += [State.AVAILABLE] if even_if_available else []
        _require_state(node, "delete", idle, ", or in maintenance")


def _refuse_if_recovery_needs(node: Node, action: str) -> None:
    if node.held_by:
        raise NodeHeld(
            f"Cannot {action} node {node.label}: recovery {node.held_by} holds it off. "
            "Release the hold first."
        )
    if node.protected_host:
        raise Conflict(
            f"Cannot {action} node {node.label}: it fences compute host {node.protected_host}. "
            "Unlink the host first."
        )


def _require_state(node: Node, action: str, states: Iterable[State], other_way: str = "") -> None:
    if node.provision_state not in states:
        raise Conflict(
            f"Cannot {action} node {node.label} in state '{node.provision_state}'. "
            f"It must be in one of: {', '.join(states)}{other_way}."
        )
