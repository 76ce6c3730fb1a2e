"""Each host's fence, by the path that a real one takes: its conductor reads its BMC now."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Final

from baremetal_ha.cli.doctor.examination import Examination, Finding, Result, Skip
from baremetal_ha.cli.progress import ProgressLines
from baremetal_ha.cluster.ring import RingCache
from baremetal_ha.conductor.fencing.feeds import too_few_feeds
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries import fence_states
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.db.queries.recovery import HOSTS, SEGMENTS, confirmers
from baremetal_ha.drivers.registry import Drivers
from baremetal_ha.model.errors import Error
from baremetal_ha.model.explanation import sentence
from baremetal_ha.model.fence_state import FenceState
from baremetal_ha.model.member import Role
from baremetal_ha.model.node import Node
from baremetal_ha.model.power import Power
from baremetal_ha.model.segment import Host, ProtectionState, Segment
from baremetal_ha.recovery.segments import links
from baremetal_ha.recovery.segments.fenceability import protection_state_of, reason_for

POLL: Final = 0.25
_FENCE_IN_TROUBLE: Final = (
    ProtectionState.DOWN,
    ProtectionState.LINK_SUSPENDED,
    ProtectionState.BMC_UNREACHABLE,
    ProtectionState.BEING_FENCED,
)


@dataclass(frozen=True)
class _Seen:
    host: Host
    node: Node | None
    fencing: FenceState | None
    state: ProtectionState
    reason: str | None


def fences(exam: Examination) -> Iterator[Finding]:
    exam.require_database()
    db = exam.runtime.db
    segments, hosts = db.read(lambda tx: (SEGMENTS.select(tx), HOSTS.select(tx)))
    if not hosts:
        raise Skip("No segment has a host.")
    unread = _have_read(exam, [host.node_uuid for host in hosts if host.node_uuid])
    seen = db.read(lambda tx: [_see(tx, host) for host in HOSTS.select(tx)])
    findings = [_judge(exam, each, unread) for each in seen]
    with closing(Drivers(exam.runtime)) as drivers, ThreadPoolExecutor(16) as pool:
        feeds = pool.map(partial(_feeds, drivers), seen)
        findings += filter(None, [*feeds, *map(_idle, segments)])
    # The worst come last, where a long list leaves them on the screen.
    yield from sorted(findings, key=lambda each: (list(Result).index(each.result), each.subject))


def _have_read(exam: Examination, node_uuids: list[str]) -> set[str]:
    """Return the nodes that no conductor has read in time."""
    db = exam.runtime.db
    if not db.read(RingCache(exam.runtime, Role.CONDUCTOR).ring).members:
        return set(node_uuids)
    # A transaction each: a long one would hold up a real fence.
    tickets = {
        uuid: db.write(partial(fence_states.request_reading, node_uuid=uuid)) for uuid in node_uuids
    }
    deadline, progress = time.monotonic() + exam.timeout, ProgressLines()
    while True:
        stored = db.read(fence_states.FENCE_STATES.select)
        unread = {g.node_uuid for g in stored if g.readings_served < tickets.get(g.node_uuid, 0)}
        if not unread or time.monotonic() >= deadline:
            return unread
        progress("BMCs read", len(tickets) - len(unread), len(tickets))
        time.sleep(POLL)


def _see(tx: Tx, host: Host) -> _Seen:
    fencing = links.fence_state_of(tx, host)
    node = NODES.get(tx, host.node_uuid) if host.node_uuid else None
    confirmed = confirmers(tx, [fencing] if fencing else [])
    reason = reason_for(host, fencing, NODES.find(tx, name=host.name), confirmed)
    return _Seen(host, node, fencing, protection_state_of(host, fencing, confirmed), reason)


def _judge(exam: Examination, seen: _Seen, unread: set[str]) -> Finding:
    host, fencing = seen.host, seen.fencing
    state, found = seen.state, partial(Finding, subject=host.name)
    if exam.compute_hosts is not None and host.name not in exam.compute_hosts:
        return found(Result.FAILED, "Nova lists no compute service of this name.")
    if host.node_uuid in unread:
        return found(Result.FAILED, "No conductor has read its BMC in time.")
    if fencing is None or state is not ProtectionState.PROTECTED:
        result = Result.FAILED if state in _FENCE_IN_TROUBLE else Result.WARNING
        trouble = (
            f" {fencing.bmc_error}" if fencing and fencing.bmc_error and host.on_maintenance else ""
        )
        title = state.capitalize().replace("Bmc", "BMC")
        return found(result, f"{title}. {sentence(seen.reason or '')}{trouble}")
    if fencing.power is not Power.ON:
        return found(Result.WARNING, f"Its BMC reports {fencing.power or 'no power state'}.")
    proof = "It has had no fence test, and its link is unverified."
    if tested := host.fence_tested_at:
        proof = f"Its fence test passed on {tested:%Y-%m-%d}."
    elif host.link_proof:
        proof = f"A {host.link_proof} has proved its link."
    return found(Result.OK, f"Its BMC answers its conductor. {proof}")


def _feeds(drivers: Drivers, seen: _Seen) -> Finding | None:
    """Conductors ask a PDU only during a fence, so it is read from here."""
    if seen.node is None:
        return None
    try:
        states = [
            method.read(device)
            for method in drivers.fence_methods().values()
            for device in method.devices(seen.node)
        ]
    except Error as error:
        return Finding(Result.FAILED, f"A power feed cannot be read. {error}", seen.host.name)
    fencing = seen.fencing
    if states and fencing and (why := too_few_feeds(len(states), fencing.power_supplies)):
        return Finding(Result.FAILED, why, seen.host.name)
    if fencing and fencing.power is Power.ON and set(states) == {Power.OFF}:
        text = "Its machine is on although every listed feed is off. Correct pdu_outlets."
        return Finding(Result.FAILED, text, seen.host.name)
    text = f"Its power feeds answer: {', '.join(state or 'changing' for state in states)}."
    return Finding(Result.OK, text, seen.host.name) if states else None


def _idle(segment: Segment) -> Finding | None:
    for applies, mode in (
        (not segment.enabled, "is disabled"),
        (segment.paused, "is paused"),
        (segment.observe, "only observes"),
    ):
        if applies:
            return Finding(Result.WARNING, f"The segment {mode}, so it fences none.", segment.name)
    return None
