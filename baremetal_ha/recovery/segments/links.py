"""The link from a host to the node whose BMC fences it."""

from collections.abc import Collection, Mapping
from datetime import datetime
from typing import Final

from baremetal_ha.cluster import plugins
from baremetal_ha.conf import Config
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries import fence_states
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.db.queries.recovery import HOSTS
from baremetal_ha.model.alarm import AlarmKind
from baremetal_ha.model.errors import Conflict
from baremetal_ha.model.fence_state import FenceState
from baremetal_ha.model.node import Node
from baremetal_ha.model.power import Power
from baremetal_ha.model.segment import Host
from baremetal_ha.recovery.detection import presence
from baremetal_ha.recovery.detection.heartbeats import Pulse
from baremetal_ha.recovery.reporting import alarms

FALSE_OFF: Final = "the BMC reports power off while the host keeps reporting to Nova"
_UNTESTED: Final = {
    "link_suspended": None,
    "link_contradicted": False,
    "link_proof": None,
    "fence_tested_at": None,
}


def link(tx: Tx, host: Host, node: Node, *, host_is_up: bool) -> Host:
    """Link on an operator's word. Linking the same pair again lifts a suspension."""
    if host.node_uuid not in (None, node.uuid):
        raise Conflict(f"Host {host.name} is linked to node {host.node_uuid}. Unlink it first.")
    if host.node_uuid and _drop_useless_hold(tx, host):
        node = NODES.get(tx, node.uuid)
    if obstacle := obstacle_to(host, node, host_is_up):
        raise Conflict(f"Cannot link host {host.name} to node {node.label}: {obstacle}.")
    if host.node_uuid is None:
        fence_states.protect(tx, node, host.name)
    else:
        fence_states.repin(tx, node.uuid)
    alarms.clear(tx, host.uuid, [AlarmKind.LINK])
    return HOSTS.update(tx, host, node_uuid=node.uuid, **_UNTESTED)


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
        _drop_useless_hold(tx, host)
        fence_states.unprotect(tx, host.node_uuid)
    alarms.clear(tx, host.uuid, [AlarmKind.LINK, AlarmKind.BMC, AlarmKind.SILENT])
    return HOSTS.update(tx, host, node_uuid=None, link_by_name=False, dumping_for=None, **_UNTESTED)


def swap(tx: Tx, first: Host, second: Host) -> Host:
    """Give each host the other's node, whatever the power: one of the two is usually dead."""
    if first.uuid == second.uuid:
        raise Conflict("Name two different hosts.")
    nodes = []
    for host in (first, second):
        if host.node_uuid is None:
            raise Conflict(f"Host {host.name} is linked to no node.")
        nodes.append(host.node_uuid)
    hosts = [unlink(tx, first), unlink(tx, second)]
    for index, node_uuid in enumerate(reversed(nodes)):
        fence_states.protect(tx, NODES.get(tx, node_uuid), hosts[index].name)
        hosts[index] = HOSTS.update(tx, hosts[index], node_uuid=node_uuid, noticed=None)
    return hosts[0]


def fence_state_of(tx: Tx, host: Host) -> FenceState | None:
    return fence_states.of_node(tx, host.node_uuid) if host.node_uuid else None


def suspend(
    tx: Tx,
    host: Host,
    reason: str,
    *,
    contradicted: bool = False,
    powering_on: bool = False,
    way_out: str | None = None,
) -> Host:
    """With `powering_on`, a power-on that undoes a wrong fence is still sent."""
    if (fencing := fence_state_of(tx, host)) is None:
        return host
    wanted = fencing.power_on_wanted and powering_on
    fence_states.FENCE_STATES.update(tx, fencing, suspended=True, power_on_wanted=wanted)
    way_out = way_out or (
        f"Once you know which machine is its, run `baremetal-ha host link {host.name} NODE`."
    )
    message = (
        f"The link of host {host.name} is suspended: {reason}. Nothing is sent through it, and a "
        f"recovery waits for an operator. {way_out}"
    )
    alarms.sound(tx, AlarmKind.LINK, host, message)
    return HOSTS.update(
        tx,
        host,
        link_suspended=host.link_suspended or reason,
        link_contradicted=host.link_contradicted or contradicted,
        link_proof=host.link_proof if reason == FALSE_OFF else None,
    )


def lift_suspension(tx: Tx, host: Host) -> Host:
    """For a proved link whose BMC has erred, and tells the truth again."""
    if fencing := fence_state_of(tx, host):
        fence_states.FENCE_STATES.update(tx, fencing, suspended=False)
    alarms.clear(tx, host.uuid, [AlarmKind.LINK])
    return HOSTS.update(tx, host, link_suspended=None, link_contradicted=False)


def suspend_as_swapped(
    tx: Tx, host: Host, other: str, reason: str, *, powering_on: bool = False
) -> Host:
    way_out = f"If their BMCs are swapped, run `baremetal-ha host swap-links {host.name} {other}`."
    return suspend(tx, host, reason, contradicted=True, powering_on=powering_on, way_out=way_out)


def doubt(tx: Tx, host: Host, pulses: Mapping[str, Pulse]) -> str | None:
    """Why no running machine may be fenced through this host's link for now, if so."""
    if host.link_proof:
        return None
    if other := HOSTS.find(tx, link_contradicted=True):
        return (
            f"The link is unverified, and that of host {other.name} is contradicted, so the node "
            f"may be another machine. Mend that link with `baremetal-ha host link {other.name} "
            "NODE`, or do without the BMC."
        )
    off = [fencing.node_uuid for fencing in fence_states.FENCE_STATES.select(tx, power=Power.OFF)]
    for other in HOSTS.select(tx, node_uuid=off):
        if other.name in pulses and pulses[other.name].reporting:
            return f"The link is unverified, and host {other.name} reports while its node is off."
    return None


def bystanders(tx: Tx, host: Host, pulses: Mapping[str, Pulse]) -> list[str]:
    """The living hosts whose machine this host's node could be."""
    if host.link_proof:
        return []
    known = HOSTS.select(tx)
    ruled_out = {other.name for other in known if other.link_proof or other.down_since}
    return sorted(
        name
        for name, pulse in pulses.items()
        if name != host.name and name not in ruled_out and pulse.service.up and not pulse.overdue
    )


def look_alikes(
    tx: Tx, host: Host, pulses: Mapping[str, Pulse], since: datetime | None = None
) -> list[str]:
    """The segment's other silent hosts whose node is on, and so could be this host's machine.

    Their silence would hide that a fence has hit one of them. A heartbeat after `since` clears one.
    """
    if host.link_proof:
        return []
    return sorted(
        other.name
        for other in HOSTS.select(tx, segment_uuid=host.segment_uuid, link_proof=None)
        if other.uuid != host.uuid and (other.failed or not other.on_maintenance)
        if (pulse := pulses.get(other.name))
        and (not pulse.beats_since(since) if since else pulse.overdue or not pulse.service.up)
        if (fencing := fence_state_of(tx, other))
        and fencing.power is Power.ON
        and not fencing.bmc_error
    )


def unexplained(tx: Tx, conf: Config, names: Collection[str]) -> list[str]:
    """Those of these hosts whose own BMC gives no reason for their silence."""
    explained = {
        host.name
        for host in HOSTS.select(tx, name=names)
        if (fencing := fence_state_of(tx, host))
        and (presence.reads_off(host, fencing) or presence.is_booting(conf, fencing, tx.now))
    }
    return [name for name in names if name not in explained]


def _drop_useless_hold(tx: Tx, host: Host) -> bool:
    """A hold through a link that is not trusted keeps nothing off."""
    fencing = fence_state_of(tx, host)
    if not (fencing and fencing.held_by and presence.distrust(host, fencing)):
        return False
    released = fence_states.release(tx, fencing.node_uuid, power_on=False)
    fence_states.FENCE_STATES.update(tx, released, off_on_request=False, commanded_at=None)
    return True


def obstacle_to(host: Host, node: Node, host_is_up: bool) -> str | None:
    if node.protected_host is not None and host.node_uuid != node.uuid:
        return f"the node protects host {node.protected_host}"
    if not plugins.declared("power", node.power_interface, "can_fence"):
        return f"its power interface, {node.power_interface}, cannot fence"
    if node.disable_power_off:
        return "the node has disable_power_off set"
    if node.held_by:
        return f"recovery {node.held_by} holds the node off"
    if doubt := node.identity_doubt:
        return doubt
    if node.power_state is not Power.ON:
        return "the node was not last read as powered on"
    if not host_is_up:
        return "Nova does not see the host as up"
    return None


def worked_on(tx: Tx, host: Host) -> str | None:
    """Why planned work must leave the machine's power alone: somebody may have it open."""
    node = NODES.find(tx, uuid=host.node_uuid) if host.node_uuid else None
    if node and node.maintenance and not node.fault:
        return f"somebody has put its node, {node.label}, in maintenance"
    return None


def require_usable(tx: Tx, host: Host) -> FenceState:
    """Raise `Conflict` unless a job may change the power of this host."""
    fencing = fence_state_of(tx, host)
    if fencing is None:
        raise Conflict(f"Host {host.name} is linked to no node, so its power cannot be changed.")
    if distrust := presence.distrust(host, fencing):
        raise Conflict(f"The link of host {host.name} is suspended: {distrust}.")
    if host.failed or fencing.held_by:
        raise Conflict(f"Host {host.name} has failed. Run `baremetal-ha host release {host.name}`.")
    return fencing
