"""The link from a host to the node whose BMC fences it."""

from typing import Final

from baremetal_ha.db import guards
from baremetal_ha.db.database import Tx
from baremetal_ha.db.nodes import NODES
from baremetal_ha.db.recovery import HOSTS
from baremetal_ha.model.alarm import AlarmKind
from baremetal_ha.model.errors import Conflict
from baremetal_ha.model.guard import Guard
from baremetal_ha.model.node import Node
from baremetal_ha.model.power import Power
from baremetal_ha.model.recovery import Host
from baremetal_ha.recovery import alarms

FENCING_INTERFACES: Final = frozenset({"redfish", "ipmitool"})


def link(tx: Tx, host: Host, node: Node, *, host_is_up: bool) -> Host:
    """Link on an operator's word. Linking the same pair again lifts a suspension."""
    if host.node_uuid not in (None, node.uuid):
        raise Conflict(f"Host {host.name} is linked to node {host.node_uuid}. Unlink it first.")
    if obstacle := obstacle_to(host, node, host_is_up):
        raise Conflict(f"Cannot link host {host.name} to node {node.label}: {obstacle}.")
    if host.node_uuid is None:
        guards.protect(tx, node, host.name)
    else:
        guards.repin(tx, node.uuid)
    alarms.clear(tx, host.uuid, [AlarmKind.LINK])
    return HOSTS.update(tx, host, node_uuid=node.uuid, link_suspended=None, fence_tested_at=None)


def link_by_name(tx: Tx, host: Host, *, host_is_up: bool) -> Host:
    """Link to the node of exactly the host's name, if there is one and it qualifies."""
    node = NODES.find(tx, name=host.name)
    if node is None or not may_link_by_name(host, node, host_is_up):
        return host
    return link(tx, host, node, host_is_up=host_is_up)


def may_link_by_name(host: Host, node: Node, host_is_up: bool) -> bool:
    return (
        host.node_uuid is None
        and host.link_by_name
        and node.owner in (None, host.project_id)
        and obstacle_to(host, node, host_is_up) is None
    )


def unlink(tx: Tx, host: Host) -> Host:
    """Also due before a host is renamed or deleted. Raises `NodeHeld` while it is held off."""
    if host.node_uuid is not None:
        guards.unprotect(tx, host.node_uuid)
    alarms.clear(tx, host.uuid, [AlarmKind.LINK, AlarmKind.BMC, AlarmKind.SILENT])
    return HOSTS.update(
        tx, host, node_uuid=None, link_by_name=False, link_suspended=None, fence_tested_at=None
    )


def guard_of(tx: Tx, host: Host) -> Guard | None:
    return guards.of_node(tx, host.node_uuid) if host.node_uuid else None


def suspend(tx: Tx, host: Host, reason: str) -> Host:
    message = (
        f"The link of host {host.name} is suspended: {reason}. Until it is linked again, "
        "a recovery waits for an operator."
    )
    alarms.sound(tx, AlarmKind.LINK, host, message)
    return HOSTS.update(tx, host, link_suspended=host.link_suspended or reason)


def obstacle_to(host: Host, node: Node, host_is_up: bool) -> str | None:
    if node.protected_host is not None and host.node_uuid != node.uuid:
        return f"the node protects host {node.protected_host}"
    if node.power_interface not in FENCING_INTERFACES:
        return f"its power interface is {node.power_interface}, and a fence needs Redfish or IPMI"
    if node.disable_power_off:
        return "the node has disable_power_off set"
    if node.held_by:
        return f"recovery {node.held_by} holds the node off"
    if node.power_state is not Power.ON:
        return "the node was not last read as powered on"
    if not host_is_up:
        return "Nova does not see the host as up"
    return None
