"""The problems of segments, hosts and their servers.

Every raised alarm is a problem, whatever its kind. The other problems are states that the rows show
and that have no alarm, because it is not due yet, was dismissed, or has nobody left to raise it.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Final

from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries import downtime as downtime_rows
from baremetal_ha.db.queries import tallies
from baremetal_ha.db.queries.fence_states import FENCE_STATES
from baremetal_ha.db.queries.recovery import ALARMS, SEGMENTS, WORK, confirmers, unfinished
from baremetal_ha.model.alarm import Alarm, AlarmKind
from baremetal_ha.model.downtime import ServersDown
from baremetal_ha.model.explanation import command, sentence
from baremetal_ha.model.health import Part, Problem, Severity
from baremetal_ha.model.segment import Host, Maintenance, ProtectionState, Segment
from baremetal_ha.recovery.reporting.downtime import by_subject, down_text
from baremetal_ha.recovery.segments.fenceability import protection_state_of, reason_for

NAMED: Final = 10
# A host's state needs no problem of its own while one of these alarms tells of it.
_TOLD_BY: Final = {
    ProtectionState.DOWN: (
        *(AlarmKind.DOWN, AlarmKind.SILENT, AlarmKind.HOST_FAILED, AlarmKind.CONFIRMATION),
    ),
    ProtectionState.BEING_FENCED: (AlarmKind.UNFENCED,),
    ProtectionState.FENCED: (AlarmKind.HOST_FAILED,),
    ProtectionState.MAINTENANCE: (AlarmKind.HOST_FAILED,),
    ProtectionState.LINK_SUSPENDED: (AlarmKind.LINK,),
    ProtectionState.BMC_UNREACHABLE: (AlarmKind.BMC,),
}
_UNLINKED: Final = (
    "These hosts have no node, so only an outside monitor can fence them: {}. "
    "`baremetal-ha host show HOST` says why."
)
_SET_ASIDE: Final = "These hosts are on maintenance, and not protected until you release them: {}."
_CANNOT_FENCE: Final = (ProtectionState.LINK_SUSPENDED, ProtectionState.BMC_UNREACHABLE)


@dataclass(frozen=True)
class _HostState:
    host: Host
    state: ProtectionState
    severity: Severity
    text: str


class HostProblems:
    """One reading, from a fixed number of queries."""

    def __init__(self, tx: Tx, host: Host | None = None) -> None:
        """With a host, only what `of_host` needs is read."""
        segments = SEGMENTS.select(tx, **{"uuid": host.segment_uuid} if host else {})
        self._segments = {segment.uuid: segment for segment in segments}
        self._alarms = ALARMS.select(tx, cleared_at=None)
        works = WORK.select(tx, uuid={alarm.work_uuid for alarm in self._alarms} - {None})
        self._work_types = {work.uuid: work.noun for work in works}
        self.down = downtime_rows.servers_down(tx)
        self._unlinked = {} if host else tallies.unlinked_hosts(tx)
        self._set_aside = {} if host else tallies.hosts_set_aside(tx)
        self._states = list(
            _host_states(tx, tallies.hosts_in_trouble(tx, host.uuid if host else None))
        )
        self._to_release = _to_release(tx, [each.host for each in self._states])

    def problems(self) -> list[Problem]:
        groups = by_subject(self.down, self._down_alarms.__contains__)
        return [
            *self._of_servers(groups),
            *self._of_alarms(self._alarms, groups),
            *self._of_hosts(),
            *(each for segment in self._segments.values() for each in self._of_segment(segment)),
        ]

    def of_host(self, host: Host) -> list[Problem]:
        """Its own, and those of its segment that concern it."""
        groups = by_subject((g for g in self.down if g.host_uuid == host.uuid), lambda _: True)
        alarms = [
            alarm
            for alarm in self._alarms
            if alarm.host_uuid == host.uuid
            or (host.down_since and alarm.segment_uuid == host.segment_uuid and not alarm.host_uuid)
        ]
        return [
            *self._of_servers(groups),
            *self._of_alarms(alarms, groups),
            *self._of_hosts(),
            *self._of_settings(self._segments[host.segment_uuid]),
        ]

    def _of_alarms(self, alarms: Sequence[Alarm], subjects: Collection[str]) -> list[Problem]:
        """For these subjects, `servers down` is told from the outages, which are fresher."""
        told = {alarm.uuid for subject, alarm in self._down_alarms.items() if subject in subjects}
        return [self._of_alarm(alarm) for alarm in alarms if alarm.uuid not in told]

    @cached_property
    def _down_alarms(self) -> dict[str | None, Alarm]:
        raised = (alarm for alarm in self._alarms if alarm.kind is AlarmKind.SERVERS_DOWN)
        return {alarm.host_uuid or alarm.segment_uuid: alarm for alarm in raised}

    @cached_property
    def _grave(self) -> set[str]:
        """The hosts and segments on which servers are down or may be, or a fence would fail."""
        hosts = (each.host for each in self._states if each.severity is Severity.CRITICAL)
        places = [(host.uuid, host.segment_uuid) for host in hosts]
        places += [(group.host_uuid, group.segment_uuid) for group in self.down]
        return {uuid for place in places for uuid in place}

    def _problem(self, segment_uuid: str | None, **fields: Any) -> Problem:
        segment = self._segments.get(segment_uuid or "")
        name = segment.name if segment else None
        fields["subject"] = fields.get("subject") or name or "site"
        return Problem(part=Part.RECOVERY, segment_uuid=segment_uuid, segment_name=name, **fields)

    def _of_alarm(self, alarm: Alarm) -> Problem:
        grave = (alarm.host_uuid or alarm.segment_uuid) in self._grave
        message = alarm.message
        if alarm.kind is AlarmKind.HOST_FAILED and (host := self._to_release.get(alarm.host_uuid)):
            told = message.partition(" `baremetal-ha explain")[0]
            message = f"{told} Its recovery has ended. {_release_advice(host)}"
        return self._problem(
            alarm.segment_uuid,
            kind=alarm.kind,
            severity=Severity.CRITICAL if grave else Severity.WARNING,
            subject=alarm.host_name,
            message=message,
            since=alarm.created_at,
            alarm_uuid=alarm.uuid,
            host_uuid=alarm.host_uuid,
            work_uuid=alarm.work_uuid,
            work_type=self._work_types.get(alarm.work_uuid or ""),
        )

    def _of_servers(self, groups: dict[str, list[ServersDown]]) -> Iterator[Problem]:
        for subject, own in groups.items():
            first, alarm = own[0], self._down_alarms.get(subject)
            segment = self._segments.get(subject)
            yield self._problem(
                first.segment_uuid,
                kind=AlarmKind.SERVERS_DOWN,
                severity=Severity.CRITICAL,
                subject=None if segment else first.host_name,
                message=down_text(
                    own, f"segment {segment.name}" if segment else f"host {first.host_name}"
                ),
                since=min(group.since for group in own),
                alarm_uuid=alarm and alarm.uuid,
                host_uuid=None if segment else subject,
            )

    def _of_hosts(self) -> Iterator[Problem]:
        raised = {(alarm.kind, alarm.host_uuid or alarm.segment_uuid) for alarm in self._alarms}
        for each in self._states:
            host = each.host
            in_outage = host.in_outage and (AlarmKind.OUTAGE, host.segment_uuid) in raised
            if not (in_outage or any((kind, host.uuid) in raised for kind in _TOLD_BY[each.state])):
                yield self._problem(
                    host.segment_uuid,
                    kind=each.state,
                    severity=each.severity,
                    subject=host.name,
                    message=each.text,
                    since=host.down_since,
                    host_uuid=host.uuid,
                    node_uuid=host.node_uuid,
                )

    def _of_segment(self, segment: Segment) -> Iterator[Problem]:
        yield from self._of_settings(segment)
        for kind, by_segment, text in (
            (ProtectionState.NOT_LINKED, self._unlinked, _UNLINKED),
            ("hosts on maintenance", self._set_aside, _SET_ASIDE),
        ):
            if names := by_segment.get(segment.uuid):
                more = f" and {len(names) - NAMED} more" if names[NAMED:] else ""
                message = text.format(", ".join(names[:NAMED]) + more)
                yield self._problem(
                    segment.uuid, kind=kind, severity=Severity.NOTICE, message=message
                )

    def _of_settings(self, segment: Segment) -> Iterator[Problem]:
        for kind, holds, severity, text in (
            ("paused", segment.paused, Severity.WARNING, "is paused, so its recoveries wait"),
            ("disabled", not segment.enabled, Severity.NOTICE, "is disabled, and recovers nothing"),
            ("observing", segment.observe, Severity.NOTICE, "only observes, and recovers nothing"),
        ):
            if holds:
                message = f"The segment {text}."
                if kind == "paused":
                    resume = command("baremetal-ha segment resume", segment.name)
                    message += f" To let them go on, run `{resume}`."
                yield self._problem(segment.uuid, kind=kind, severity=severity, message=message)


def _to_release(tx: Tx, hosts: Collection[Host]) -> dict[str | None, Host]:
    """By UUID: the failed hosts that no recovery or job is seeing to."""
    failed: dict[str | None, Host] = {host.uuid: host for host in hosts if host.failed}
    busy = {work.host_uuid for work in unfinished(tx)} if failed else set()
    return {uuid: host for uuid, host in failed.items() if uuid not in busy}


def _release_advice(host: Host) -> str:
    release = command("baremetal-ha host release", host.name)
    return f"Once it is mended, return it to service with `{release}`."


def _host_states(tx: Tx, hosts: Collection[Host]) -> Iterator[_HostState]:
    found = FENCE_STATES.select(tx, node_uuid=[host.node_uuid for host in hosts if host.node_uuid])
    fence_states = {fencing.node_uuid: fencing for fencing in found}
    confirmed = confirmers(tx, found)
    for host in hosts:
        fencing = fence_states.get(host.node_uuid or "")
        state = protection_state_of(host, fencing, confirmed)
        reason = sentence(reason_for(host, fencing, None, confirmed) or "")
        release = f"`{command('baremetal-ha host release', host.name)}`"
        if host.failed:
            unproved = state is ProtectionState.BEING_FENCED
            text = f"It has failed. {_release_advice(host)}"
            if unproved:
                text = f"It has failed, and is not proved off. {reason}"
            yield _HostState(host, state, Severity.CRITICAL if unproved else Severity.WARNING, text)
        elif host.maintenance_cause is Maintenance.PROCESS:
            text = f"{reason} Once the process runs again, run {release}."
            yield _HostState(host, ProtectionState.MAINTENANCE, Severity.WARNING, text)
        elif state in _CANNOT_FENCE:
            yield _HostState(host, state, Severity.CRITICAL, f"It cannot be fenced. {reason}")
        elif state in (ProtectionState.DOWN, ProtectionState.NOT_LINKED):
            asked = fencing and fencing.off_on_request
            text = f"{reason if fencing else 'It does not report to Nova.'}"
            text = f"It is down. {text} If that is planned, put the host on maintenance."
            severity = Severity.WARNING if asked else Severity.CRITICAL
            yield _HostState(host, ProtectionState.DOWN, severity, text)
