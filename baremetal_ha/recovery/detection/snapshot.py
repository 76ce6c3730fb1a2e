"""All that is stored about the hosts, as one look of detection sees it, and its writes."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any

from baremetal_ha.db.database import Tx
from baremetal_ha.db.mirror import whole
from baremetal_ha.db.queries import fence_states
from baremetal_ha.db.queries.machines import MACHINES
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.db.queries.recovery import ALARMS, HOSTS, NOTIFICATIONS, SEGMENTS, WATCHES
from baremetal_ha.model.alarm import AlarmKind
from baremetal_ha.model.fence_state import FenceState
from baremetal_ha.model.node import Node
from baremetal_ha.model.recovery import UNFINISHED, Notification, NotificationType
from baremetal_ha.model.segment import Host, Segment, SegmentWatch
from baremetal_ha.recovery.detection.heartbeats import Pulse
from baremetal_ha.recovery.detection.monitors import machines
from baremetal_ha.recovery.detection.monitors.contact import Contact
from baremetal_ha.recovery.reporting import alarms
from baremetal_ha.recovery.run import EngineContext


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    engine: EngineContext
    now: datetime
    pulses: Mapping[str, Pulse]
    # By name, for the hosts that have a monitor.
    contacts: Mapping[str, Contact]
    # The UUID of the node that each beating monitor runs on, and the other way round.
    node_of: Mapping[str, str]
    host_on: Mapping[str | None, str]
    # Those that this engine watches.
    segments: Mapping[str, Segment]
    watches: Mapping[str, SegmentWatch]
    # Of all segments, since a wrong link can lead into another.
    hosts: list[Host]
    # These two are by the node's UUID.
    nodes: Mapping[str, Node]
    fence_states: Mapping[str | None, FenceState]
    # Nodes that have the name of an unlinked host.
    namesakes: Mapping[str | None, Node]
    # The unfinished recovery of each host that has one, by the host's UUID.
    recoveries: Mapping[str, Notification]
    raised: set[str | None]
    # The UUID of each host or segment that has had an alarm during this look.
    alarmed: set[str]

    def members(self) -> Iterator[tuple[Segment, list[Host]]]:
        by_segment = defaultdict[str, list[Host]](list)
        for host in self.hosts:
            by_segment[host.segment_uuid].append(host)
        return ((segment, by_segment[uuid]) for uuid, segment in self.segments.items())

    def change(self, seen: Host, change: Callable[[Tx, Host], Host]) -> Host:
        """Unless the host has changed since it was seen: then the next look decides."""

        def if_unchanged(tx: Tx) -> Host:
            host = HOSTS.find(tx, uuid=seen.uuid, version=seen.version)
            return change(tx, host) if host else seen

        return self.engine.runtime.db.write(if_unchanged)

    def update(self, host: Host, **changes: Any) -> Host:
        if all(getattr(host, name) == value for name, value in changes.items()):
            return host
        return self.change(host, partial(HOSTS.update, **changes))

    def is_raised(self, kind: AlarmKind, subject: Host | Segment) -> bool:
        return subject.uuid in self.alarmed and alarms.key(kind, subject.uuid) in self.raised

    def sound(self, kind: AlarmKind, subject: Host | Segment, text: str) -> None:
        if not self.is_raised(kind, subject):
            self.engine.runtime.db.write(lambda tx: alarms.sound(tx, kind, subject, text))
            self.alarmed.add(subject.uuid)
            self.raised.add(alarms.key(kind, subject.uuid))

    def clear(self, kind: AlarmKind, subject: Host | Segment) -> None:
        if self.is_raised(kind, subject):
            self.engine.runtime.db.write(lambda tx: alarms.clear(tx, subject.uuid, [kind]))
            self.raised.discard(alarms.key(kind, subject.uuid))


class Snapshots:
    """For one thread."""

    def __init__(self, engine: EngineContext, watches: Callable[[str], bool]) -> None:
        self._engine = engine
        self._watches = watches
        self._hosts, self._protected = whole(HOSTS), fence_states.ProtectedNodes()
        self._machines = whole(MACHINES)
        self._matched: tuple[object, dict[str, str]] = None, {}

    def take(self) -> Snapshot:
        return self._engine.runtime.db.read(self._read)

    def _read(self, tx: Tx) -> Snapshot:
        segments = {s.uuid: s for s in SEGMENTS.select(tx) if self._watches(s.uuid)}
        hosts = self._hosts.select(tx) if segments else []
        protected, watches, namesakes, reports, raised = [], [], [], [], []
        if hosts:
            unlinked = [host.name for host in hosts if not host.node_uuid and host.link_by_name]
            protected, watches = self._protected.select(tx), WATCHES.select(tx)
            namesakes = NODES.select(tx, name=unlinked)
            reports = NOTIFICATIONS.select(
                tx, status=UNFINISHED, type=NotificationType.COMPUTE_HOST
            )
        if segments:
            raised = ALARMS.select(tx, cleared_at=None)
        contacts = self._engine.monitors.contacts() if hosts else {}
        matched = self._match(tx, contacts) if contacts else {}
        node_of = {name: uuid for name, uuid in matched.items() if contacts[name].beating}
        return Snapshot(
            engine=self._engine,
            now=tx.now,
            pulses=self._engine.heartbeats.latest,
            contacts=contacts,
            node_of=node_of,
            host_on={uuid: name for name, uuid in node_of.items()},
            segments=segments,
            watches={watch.segment_uuid: watch for watch in watches},
            hosts=hosts,
            nodes={node.uuid: node for node, _ in protected},
            fence_states={node.uuid: fencing for node, fencing in protected},
            namesakes={node.name: node for node in namesakes},
            recoveries={each.host_uuid: each for each in reports if each.is_host_failure},
            raised={alarm.open_key for alarm in raised},
            alarmed={(alarm.open_key or "").rpartition(":")[2] for alarm in raised},
        )

    def _match(self, tx: Tx, contacts: Mapping[str, Contact]) -> dict[str, str]:
        known = [contact.monitor for contact in contacts.values()], self._machines.select(tx)
        if known != self._matched[0]:
            self._matched = known, machines.match(*known)
        return self._matched[1]
