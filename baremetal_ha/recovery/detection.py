"""Notices failures with no monitor, keeps links honest, and raises and clears alarms."""

import logging
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import Final

from baremetal_ha.cloud.errors import CloudError
from baremetal_ha.db import guards
from baremetal_ha.db.database import Tx
from baremetal_ha.db.mirror import whole
from baremetal_ha.db.nodes import NODES
from baremetal_ha.db.recovery import ALARMS, HOSTS, NOTIFICATIONS, SEGMENTS
from baremetal_ha.model.alarm import AlarmKind
from baremetal_ha.model.errors import Conflict
from baremetal_ha.model.guard import Guard
from baremetal_ha.model.node import Node
from baremetal_ha.model.power import Power
from baremetal_ha.model.recovery import Host, NotificationType, Segment, Status
from baremetal_ha.recovery import alarms, intake, links
from baremetal_ha.recovery.heartbeats import BEATS_AGAINST_OFF, Pulse
from baremetal_ha.recovery.run import Engine
from baremetal_ha.recovery.silence import is_booting, is_busy, may_fence_silent

LOG = logging.getLogger(__name__)

_OFF: Final = "off"
_SILENT: Final = "silent"


@dataclass(frozen=True)
class _Sight:
    """All that is stored about the segments that this engine watches."""

    segments: Mapping[str, Segment]
    hosts: list[Host]
    guarded: Mapping[str | None, tuple[Node, Guard]]
    namesakes: Mapping[str | None, Node]
    alarms: frozenset[str | None]
    braked_segments: frozenset[str]


class Detector:
    """A look writes nothing while all is well. Several engines may look at one segment."""

    def __init__(self, engine: Engine, watches: Callable[[str], bool]) -> None:
        self._engine = engine
        self._conf = engine.runtime.conf
        self._db = engine.runtime.db
        self._watches = watches
        self._hosts, self._guarded = whole(HOSTS), guards.GuardedNodes()
        self._bmc_failing_since: dict[str, datetime] = {}
        self._nova_answers = True

    def listen(self) -> None:
        """Every engine does, so that one that takes a recovery over knows the heartbeats."""
        if not self._db.read(HOSTS.count):
            return
        try:
            self._engine.heartbeats.read()
        except CloudError as error:
            if self._nova_answers:
                LOG.warning("Heartbeats cannot be watched for now. %s", error)
            self._nova_answers = False
        else:
            self._nova_answers = True

    def look(self) -> bool:
        """Return whether a recovery was opened. It asks nothing of Nova, which may be slow."""
        sight, pulses, opened = self._db.read(self._see), self._engine.heartbeats.latest, False
        for host in sight.hosts:
            pulse = pulses.get(host.name)
            if host.node_uuid in sight.guarded:
                node, guard = sight.guarded[host.node_uuid]
                self._check_link(host, guard, pulse)
                self._check_bmc(sight, host, guard)
                opened |= self._check_health(sight, host, node, guard, pulse)
            elif (namesake := sight.namesakes.get(host.name)) and pulse:
                self._link(host, namesake, pulse)
        for segment in sight.segments.values():
            self._check_brake(sight, segment, pulses)
        return opened

    def _see(self, tx: Tx) -> _Sight:
        segments = {s.uuid: s for s in SEGMENTS.select(tx) if self._watches(s.uuid)}
        if not segments:
            return _Sight({}, [], {}, {}, frozenset(), frozenset())
        hosts = [host for host in self._hosts.select(tx) if host.segment_uuid in segments]
        unlinked = [host.name for host in hosts if host.node_uuid is None and host.link_by_name]
        works = NOTIFICATIONS.select(tx, status=Status.RUNNING)
        return _Sight(
            segments=segments,
            hosts=hosts,
            guarded={node.uuid: (node, guard) for node, guard in self._guarded.select(tx)},
            namesakes={node.name: node for node in NODES.select(tx, name=unlinked)},
            alarms=frozenset(alarm.open_key for alarm in ALARMS.select(tx, cleared_at=None)),
            braked_segments=frozenset(w.segment_uuid for w in works if w.memory.get("braked")),
        )

    def _link(self, host: Host, node: Node, pulse: Pulse) -> None:
        # Nova calls a dead host up for a minute, so this waits for a heartbeat of our own seeing.
        up = self._nova_answers and pulse.service.up and pulse.reporting and not host.failed
        if links.may_link_by_name(host, node, up):
            self._change(host, partial(links.link_by_name, host_is_up=up))
            LOG.info("Host %s is linked to node %s, which has its name", host.name, node.uuid)

    def _check_link(self, host: Host, guard: Guard, pulse: Pulse | None) -> None:
        if host.link_suspended:
            return
        reason = guard.other_machine
        if pulse and guard.power is Power.OFF and guard.power_changed_at and not guard.bmc_error:
            # Only heartbeats between two readings of off count: the last may be out of date.
            if pulse.beats_since(guard.power_changed_at, guard.read_at) >= BEATS_AGAINST_OFF:
                reason = "the BMC reports power off while the host keeps reporting to Nova"
            elif pulse.beats_since(guard.power_changed_at) >= BEATS_AGAINST_OFF:
                self._read_again(guard)
        elif pulse and guard.fenced_at and pulse.beats_since(guard.fenced_at) >= BEATS_AGAINST_OFF:
            reason = f"the host reports to Nova although {guard.fenced_through} proves it off"
        if reason:
            self._change(host, partial(links.suspend, reason=reason))

    def _read_again(self, guard: Guard) -> None:
        def ask(tx: Tx) -> None:
            guards.request_reading(tx, guard.node_uuid)
            self._engine.wake_conductor(tx, guard.node_uuid)

        if guard.readings_served >= guard.readings_wanted:
            self._db.write(ask)

    def _check_bmc(self, sight: _Sight, host: Host, guard: Guard) -> None:
        if not guard.bmc_error:
            self._bmc_failing_since.pop(host.uuid, None)
            self._clear(sight, AlarmKind.BMC, host)
            return
        now = self._engine.runtime.clock.now()
        failing_for = now - self._bmc_failing_since.setdefault(host.uuid, now)
        if failing_for >= timedelta(seconds=self._conf.host_failure.fence_alarm_after):
            text = f"Host {host.name} cannot be fenced through its BMC. {guard.bmc_error}"
            self._sound(sight, AlarmKind.BMC, host, text)

    def _check_health(
        self, sight: _Sight, host: Host, node: Node, guard: Guard, pulse: Pulse | None
    ) -> bool:
        segment, reporting = sight.segments[host.segment_uuid], bool(pulse and pulse.reporting)
        noticed = (host.noticed or "").partition(",")[0]
        if (noticed == _OFF and guard.power is Power.ON) or (noticed == _SILENT and reporting):
            host = self._change(host, partial(HOSTS.update, noticed=None))
        if reporting or host.on_maintenance:
            self._clear(sight, AlarmKind.SILENT, host)
        if guard.held_by or not (segment.enabled and host.watched) or is_busy(node):
            return False

        if guard.power is Power.OFF and guard.off_on_request:
            return False
        trusted = not (host.link_suspended or guard.other_machine)
        if guard.power is Power.OFF and trusted and not guard.bmc_error:
            return self._open(host, segment, _OFF, "The BMC reports power off, unasked.")
        if not (pulse and pulse.silent) or host.on_maintenance:
            return False
        if is_booting(self._conf, guard, pulse, self._engine.runtime.clock.now()):
            return False
        text = f"Host {host.name} has missed two heartbeats, while other hosts report."
        self._sound(sight, AlarmKind.SILENT, host, text)
        opted_in = may_fence_silent(self._conf, segment, host)
        return opted_in and self._open(host, segment, _SILENT, text)

    def _open(self, seen: Host, segment: Segment, sign: str, evidence: str) -> bool:
        # A segment that stops observing still has to act on what it has only observed.
        noticed = f"{sign},observed" if segment.observe else sign
        if seen.noticed == noticed:
            return False

        def open_recovery(tx: Tx, host: Host) -> Host:
            if host.noticed == noticed:
                return host
            status = "NORMAL" if sign == _OFF else "UNKNOWN"
            payload = {"event": "STOPPED", "cluster_status": "OFFLINE", "host_status": status}
            kind = NotificationType.COMPUTE_HOST
            intake.admit(tx, self._conf, host, kind, payload, tx.now, detected_because=evidence)
            return HOSTS.update(tx, host, noticed=noticed)

        # A conflict means that a monitor was first.
        with suppress(Conflict):
            self._change(seen, open_recovery)
            return True
        return False

    def _check_brake(self, sight: _Sight, segment: Segment, pulses: Mapping[str, Pulse]) -> None:
        members = [
            pulses[host.name]
            for host in sight.hosts
            if host.segment_uuid == segment.uuid and host.node_uuid and host.name in pulses
            if not host.on_maintenance
        ]
        if segment.enabled and any(pulse.quiet and not pulse.others_report for pulse in members):
            text = "No host reports to Nova, so Nova may be at fault. No running host is fenced."
            self._sound(sight, AlarmKind.BRAKE, segment, text)
        elif segment.uuid not in sight.braked_segments and (
            not members or any(pulse.reporting for pulse in pulses.values())
        ):
            self._clear(sight, AlarmKind.BRAKE, segment)

    def _change(self, seen: Host, change: Callable[[Tx, Host], Host]) -> Host:
        """Unless the host has changed since it was seen: then the next look decides."""

        def if_unchanged(tx: Tx) -> Host:
            host = HOSTS.find(tx, uuid=seen.uuid, version=seen.version)
            return change(tx, host) if host else seen

        return self._db.write(if_unchanged)

    def _sound(self, sight: _Sight, kind: AlarmKind, subject: Host | Segment, text: str) -> None:
        if alarms.key(kind, subject.uuid) not in sight.alarms:
            self._db.write(lambda tx: alarms.sound(tx, kind, subject, text))

    def _clear(self, sight: _Sight, kind: AlarmKind, subject: Host | Segment) -> None:
        if alarms.key(kind, subject.uuid) in sight.alarms:
            self._db.write(lambda tx: alarms.clear(tx, subject.uuid, [kind]))
