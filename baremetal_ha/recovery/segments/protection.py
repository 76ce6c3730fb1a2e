"""A host's link and fence as operators see them, and the jobs and alarms around those."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries import tallies
from baremetal_ha.db.queries.alarms import dismiss
from baremetal_ha.db.queries.fence_states import FENCE_STATES
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.db.queries.part_health import PART_HEALTH
from baremetal_ha.db.queries.recovery import ALARMS, HOSTS, SEGMENTS, confirmers, unfinished
from baremetal_ha.db.queries.recovery_lists import page
from baremetal_ha.inventory.access import NodeAccess
from baremetal_ha.model.alarm import Alarm, AlarmKind
from baremetal_ha.model.caller import Caller
from baremetal_ha.model.fence_state import FenceState
from baremetal_ha.model.host_failure import ReadingRequest, Taken
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.part_health import PartHealth
from baremetal_ha.model.recovery import Notification, Work
from baremetal_ha.model.requests import ListQuery
from baremetal_ha.model.segment import Host, ProtectionState, Segment
from baremetal_ha.recovery.detection import presence
from baremetal_ha.recovery.flows.host_failure import orders
from baremetal_ha.recovery.notifications import operator
from baremetal_ha.recovery.reporting import downtime
from baremetal_ha.recovery.segments import links
from baremetal_ha.recovery.segments.fenceability import protection_state_of, reason_for
from baremetal_ha.recovery.segments.hosts import SegmentHost, require_idle
from baremetal_ha.recovery.segments.use_case import UseCase


@dataclass(frozen=True, kw_only=True)
class ProtectedHost(SegmentHost):
    node_name: str | None
    fencing: FenceState | None
    standing: ProtectionState
    standing_reason: str | None
    health: PartHealth


@dataclass(frozen=True, kw_only=True)
class SegmentCover(Segment):
    hosts: Counter[ProtectionState]


class Protection(UseCase):
    def overview(self, caller: Caller) -> tuple[list[SegmentCover], list[Work]]:
        """Each segment's hosts, counted by standing, and all the work that is unfinished."""
        for rule in ("segments:index", "segments:detail", "os-hosts:index", "notifications:index"):
            self._require(caller, rule)

        def work(tx: Tx) -> tuple[list[SegmentCover], list[Work]]:
            hosts = tallies.protection_states(tx)
            segments = sorted(SEGMENTS.select(tx), key=lambda segment: segment.name)
            return [SegmentCover(**vars(s), hosts=hosts[s.uuid]) for s in segments], unfinished(tx)

        return self._db.read(work)

    def hosts(
        self, caller: Caller, segment: str | None, query: ListQuery
    ) -> Sequence[ProtectedHost]:
        self._require(caller, "os-hosts:index")

        def work(tx: Tx) -> Sequence[ProtectedHost]:
            within = {"segment_uuid": SEGMENTS.get(tx, segment).uuid} if segment else {}
            return _protected(tx, *page(tx, HOSTS, query, **within))

        return self._db.read(work)

    def host(self, caller: Caller, ident: str) -> ProtectedHost:
        self._require(caller, "os-hosts:detail")
        return self._db.read(lambda tx: _protected(tx, HOSTS.get(tx, ident))[0])

    def link(self, caller: Caller, ident: str, node_ident: str) -> ProtectedHost:
        self._require(caller, "os-hosts:link")
        name = self._db.read(lambda tx: HOSTS.get(tx, ident)).name
        up = any(service.up for service in self._cloud.compute.services(name))

        def work(tx: Tx) -> ProtectedHost:
            host = HOSTS.get(tx, ident, name=name)
            node = NODES.find(tx, uuid=host.node_uuid) if host.node_uuid else None
            if node is None or node_ident not in (node.uuid, node.name):
                # A new link lets this API power the node off, so the caller must have that right.
                access = NodeAccess(self._runtime, self._policy)
                node = access.find(tx, caller, node_ident, "baremetal:node:set_power_state")
            return _protected(tx, links.link(tx, host, node, host_is_up=up))[0]

        return self._write_and_wake(work)

    def unlink(self, caller: Caller, ident: str) -> None:
        self._require(caller, "os-hosts:link")

        def work(tx: Tx) -> None:
            host = HOSTS.get(tx, ident)
            require_link_unused(tx, host)
            links.unlink(tx, host)

        self._write_and_wake(work)

    def swap_links(self, caller: Caller, ident: str, other_ident: str) -> ProtectedHost:
        self._require(caller, "os-hosts:link")

        def work(tx: Tx) -> ProtectedHost:
            first, second = HOSTS.get(tx, ident), HOSTS.get(tx, other_ident)
            for host in (first, second):
                require_link_unused(tx, host)
            return _protected(tx, links.swap(tx, first, second))[0]

        return self._write_and_wake(work)

    def configure(self, caller: Caller, ident: str, settings: JsonObject) -> ProtectedHost:
        """This works during a recovery too, which may be waiting for it."""
        self._require(caller, "os-hosts:update")
        return self._write_and_wake(
            lambda tx: _protected(tx, HOSTS.update(tx, HOSTS.get(tx, ident), **settings))[0]
        )

    def recover(self, caller: Caller, ident: str) -> Notification:
        self._require(caller, "os-hosts:recover")
        by = operator(caller)
        return self._write_and_wake(
            lambda tx: orders.recover(tx, self._conf, HOSTS.get(tx, ident), by)
        )

    def alarms(self, caller: Caller, query: ListQuery, *, cleared_too: bool) -> Sequence[Alarm]:
        self._require(caller, "alarms:index")
        raised = {} if cleared_too else {"cleared_at": None}
        return self._db.read(lambda tx: page(tx, ALARMS, query, **raised))

    def dismiss_alarm(self, caller: Caller, uuid: str) -> None:
        self._require(caller, "alarms:delete")

        def work(tx: Tx) -> None:
            alarm = ALARMS.get(tx, uuid)
            dismiss(tx, alarm, f"{operator(caller)} has dismissed it.")
            if alarm.kind is AlarmKind.SERVERS_DOWN and alarm.cleared_at is None:
                downtime.give_up(tx, alarm)

        self._db.write(work)


def require_link_unused(tx: Tx, host: Host) -> None:
    """A recovery that has yet to fence the host, or cannot, may be waiting for a better link."""
    works = unfinished(tx, host_uuid=host.uuid)
    distrusted = presence.distrust(host, links.fence_state_of(tx, host))
    for work in works:
        # One that has not seen the link yet would take the monitor's word for the fence.
        if not work.has(ReadingRequest) or (work.has(Taken) and not distrusted):
            require_idle(tx, host)


def _protected(tx: Tx, *hosts: Host) -> list[ProtectedHost]:
    linked = [host.node_uuid for host in hosts if host.node_uuid]
    unlinked = [host.name for host in hosts if not host.node_uuid]
    segments = {s.uuid: s for s in SEGMENTS.select(tx, uuid={h.segment_uuid for h in hosts})}
    fence_states = {
        fencing.node_uuid: fencing for fencing in FENCE_STATES.select(tx, node_uuid=linked)
    }
    names = {node.uuid: node.name for node in NODES.select(tx, uuid=linked)}
    healths = {each.node_uuid: each for each in PART_HEALTH.select(tx, node_uuid=linked)}
    namesakes = {node.name: node for node in NODES.select(tx, name=unlinked)}
    confirmed = confirmers(tx, fence_states.values())

    def describe(host: Host) -> ProtectedHost:
        fencing = fence_states.get(host.node_uuid or "")
        return ProtectedHost(
            **vars(host),
            segment=segments[host.segment_uuid],
            node_name=names.get(host.node_uuid or ""),
            fencing=fencing,
            standing=protection_state_of(host, fencing, confirmed),
            standing_reason=reason_for(host, fencing, namesakes.get(host.name), confirmed),
            health=healths.get(host.node_uuid or "") or PartHealth(node_uuid=""),
        )

    return list(map(describe, hosts))
