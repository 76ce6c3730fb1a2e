"""Makes links by name, proves them by monitors, and suspends those that are contradicted."""

import logging
from functools import partial
from typing import Final

from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries import fence_states
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.model.fence_state import FenceState
from baremetal_ha.model.identity import Identity, real_uuid
from baremetal_ha.model.power import Power
from baremetal_ha.model.segment import Host
from baremetal_ha.recovery.detection import presence
from baremetal_ha.recovery.detection.heartbeats import BEATS_AGAINST_OFF, Pulse
from baremetal_ha.recovery.detection.snapshot import Snapshot
from baremetal_ha.recovery.segments import links

LOG = logging.getLogger(__name__)

_BY_MONITOR: Final = "monitor"


def check(seen: Snapshot, host: Host, *, nova_answers: bool) -> Host:
    fencing, pulse = seen.fence_states.get(host.node_uuid), seen.pulses.get(host.name)
    if fencing is None:
        return _link_by_name(seen, host, pulse) if pulse and nova_answers else host
    if host.link_suspended:
        mended = fencing.power is Power.ON and not (fencing.other_machine or fencing.held_by)
        if host.link_proof and mended and pulse and pulse.reporting:
            return seen.change(host, links.lift_suspension)
        return host
    if fencing.other_machine:
        return seen.change(host, partial(links.suspend, reason=fencing.other_machine))
    if seen.node_of.get(host.name) == host.node_uuid:
        host = _prove(seen, host, fencing)
    elif host.name in seen.node_of or host.node_uuid in seen.host_on:
        return seen.change(host, partial(_suspend_for_monitor, seen=seen))
    elif host.link_proof == _BY_MONITOR and (contact := seen.contacts.get(host.name)):
        host = _withdraw_proof(seen, host) if contact.beating else host
    if pulse is None:
        return host
    if reason := _contradiction(seen, fencing, pulse):
        return seen.change(host, partial(links.suspend, reason=reason, contradicted=True))
    if other := _swapped_with(seen, host, fencing, pulse):
        why = (
            f"the host fell silent just as the node of {other.name}, which still reports, went off"
        )
        return seen.change(
            host, lambda tx, host: links.suspend_as_swapped(tx, host, other.name, why)
        )
    return host


def _prove(seen: Snapshot, host: Host, fencing: FenceState) -> Host:
    """The match rests on an earlier reading of the BMC, so the link's own has to agree."""
    if host.link_proof or seen.nodes[fencing.node_uuid].identity_unchecked:
        return host
    own, read = seen.contacts[host.name].monitor.identity, real_uuid(fencing.identity)
    if fencing.read_at is None or fencing.bmc_error or own.contradicts(Identity(uuid=read)):
        return host
    LOG.info("The monitor of host %s proves its link to node %s", host.name, host.node_uuid)
    return seen.update(host, link_proof=_BY_MONITOR)


def _withdraw_proof(seen: Snapshot, host: Host) -> Host:
    """As when a second host's monitor turns out to give the same UUID."""
    LOG.warning("The monitor of host %s no longer proves its link", host.name)
    return seen.update(host, link_proof=None)


def _suspend_for_monitor(tx: Tx, host: Host, seen: Snapshot) -> Host:
    if (right := seen.node_of.get(host.name)) is None:
        why = f"the monitor of host {seen.host_on[host.node_uuid]} runs on that node's machine"
        return links.suspend(tx, host, why, contradicted=True)
    node = NODES.find(tx, uuid=right)
    label = node.label if node else right
    way_out = f"Run `baremetal-ha host unlink {host.name}`, and link it to that node."
    if node and node.protected_host:
        way_out = f"Run `baremetal-ha host swap-links {host.name} {node.protected_host}`."
    why = f"its monitor runs on the machine of node {label}"
    return links.suspend(tx, host, why, contradicted=True, way_out=way_out)


def _link_by_name(seen: Snapshot, host: Host, pulse: Pulse) -> Host:
    node = seen.namesakes.get(host.name)
    # Nova calls a dead host up for a minute, so this waits for a heartbeat of our own seeing.
    up = pulse.service.up and pulse.reporting and not host.failed
    if node and seen.node_of.get(host.name, node.uuid) != node.uuid:
        return host
    if node is None or not links.may_link_by_name(host, node, up):
        return host
    LOG.info("Host %s is linked to node %s, which has its name", host.name, node.uuid)
    return seen.change(host, partial(links.link_by_name, host_is_up=up))


def _contradiction(seen: Snapshot, fencing: FenceState, pulse: Pulse) -> str | None:
    if fencing.power is Power.OFF and not fencing.bmc_error:
        since = presence.power_since(fencing)
        # Only heartbeats between two readings of off count: the last may be out of date.
        if pulse.beats_since(since, fencing.read_at) >= BEATS_AGAINST_OFF:
            return links.FALSE_OFF
        if pulse.beats_since(since) >= BEATS_AGAINST_OFF:
            read_again(seen, fencing)
    elif fencing.fenced_at and pulse.beats_since(fencing.fenced_at) >= BEATS_AGAINST_OFF:
        return f"the host reports to Nova although {fencing.fenced_through} proves it off"
    return None


def _swapped_with(seen: Snapshot, host: Host, fencing: FenceState, pulse: Pulse) -> Host | None:
    if host.link_proof or host.down_since is None or fencing.power is not Power.ON:
        return None
    for other in seen.hosts:
        theirs = seen.fence_states.get(other.node_uuid)
        if other.link_contradicted and theirs and theirs.power is Power.OFF:
            later = presence.power_since(theirs) - pulse.unchanged_since
            # An engine that has never heard the host does not know how long ago it fell silent.
            if (abs(later) if pulse.beats else later) <= pulse.rhythm.silence:
                return other
    return None


def read_again(seen: Snapshot, fencing: FenceState) -> None:
    def ask(tx: Tx) -> None:
        fence_states.request_reading(tx, fencing.node_uuid)
        seen.engine.wake_conductor(tx, fencing.node_uuid)

    if fencing.readings_served >= fencing.readings_wanted:
        seen.engine.runtime.db.write(ask)
