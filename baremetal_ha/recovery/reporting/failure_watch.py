"""What a look of detection adds to the record of failures, and the alarms that follow from it."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import partial
from typing import Final

from baremetal_ha.cloud.compute import Server
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries import downtime as queries
from baremetal_ha.db.queries.alarms import clear, raise_or_reword
from baremetal_ha.db.queries.downtime import FAILURES, OUTAGES
from baremetal_ha.db.queries.recovery import ALARMS, WORK
from baremetal_ha.model.alarm import Alarm, AlarmKind
from baremetal_ha.model.downtime import Cause, HostFailure, ServersDown
from baremetal_ha.model.explanation import command
from baremetal_ha.model.recovery import JobKind, NotificationType
from baremetal_ha.model.segment import Absence, Host, Segment
from baremetal_ha.recovery.detection import presence
from baremetal_ha.recovery.detection.snapshot import Snapshot
from baremetal_ha.recovery.reporting import downtime
from baremetal_ha.recovery.run import EngineContext

# Work whose failure no longer matters once its host is up, in service and runs its servers.
_MOOT: Final = (
    NotificationType.COMPUTE_HOST,
    JobKind.RELEASE,
    JobKind.START,
    JobKind.RESTART_SERVERS,
)
_WORK_FAILED: Final = (AlarmKind.RECOVERY_FAILED, AlarmKind.JOB_FAILED)


def last_sign_of_life(engine: EngineContext, host: Host, now: datetime) -> datetime:
    """By our clock. Nova's own timestamp counts only as far as our readings bear it out."""
    pulse = engine.heartbeats.latest.get(host.name)
    heard = min(host.last_heard or now, host.down_since or now)
    if pulse and pulse.beats:
        heard = min(max(heard, pulse.beats[-1].after), pulse.beats[-1].before)
    contact = engine.monitors.contact(host.name)
    return min(max(heard, (contact and contact.alive_at) or heard), now)


def note_taken(tx: Tx, engine: EngineContext, host: Host, work_uuid: str) -> None:
    """A recovery has found the host dead. After its fence, the cause could no longer be told."""
    cause = Cause.POWER_LOSS if host.absence is Absence.POWER_LOST else Cause.HANG
    failure = downtime.begin_failure(tx, host, cause, last_sign_of_life(engine, host, tx.now))
    if failure.cause is Cause.PLANNED:
        failure = FAILURES.update(tx, failure, cause=cause)
    downtime.announce(tx, host, failure, work_uuid)


def note_listed(
    tx: Tx, engine: EngineContext, host: Host, running: Sequence[Server], work_uuid: str
) -> None:
    """A recovery has listed the servers that its host was running."""
    began_at = last_sign_of_life(engine, host, tx.now)
    downtime.begin_outages(tx, host, running, Cause.HANG, began_at, work_uuid=work_uuid)


def note_restarted(tx: Tx, host: Host, stopped: Sequence[Server], since: datetime) -> None:
    """Nova has found these stopped on a host that is back. `since` is by Nova's clock."""
    known = OUTAGES.select(tx, host_uuid=host.uuid, ended_at=None)
    if new := [s for s in stopped if s.id not in {outage.instance_uuid for outage in known}]:
        out = queries.segment_was_out(tx, host.segment_uuid, since)
        cause, began_at = Cause.OUTAGE if out else Cause.RESTART, min(since, tx.now)
        known_failures = FAILURES.select(
            tx, *queries.during(FAILURES, since, None), host_uuid=host.uuid
        )
        # The next look ends a new one, since the host is up.
        failure = (known_failures or [downtime.begin_failure(tx, host, cause, began_at)])[-1]
        if not (out or known_failures):
            downtime.announce(tx, host, failure)
        downtime.begin_outages(tx, host, new, cause, began_at, nova_time=since, failure=failure)


def known_cause(seen: Snapshot, host: Host) -> Cause | None:
    """Why the host's guests are gone, if they are. Silence alone does not show that."""
    conf, fencing = seen.engine.runtime.conf, seen.fence_states.get(host.node_uuid)
    pulse, contact = seen.pulses.get(host.name), seen.contacts.get(host.name)
    off = host.absence is Absence.POWER_LOST
    if host.down_since is None:
        return None
    if host.failed:
        return Cause.POWER_LOSS if off else Cause.HANG
    if contact and contact.farewell(seen.now, conf.host_failure.boot_wait):
        return Cause.PLANNED
    if fencing and (
        presence.is_booting(conf, fencing, seen.now) or (off and fencing.off_on_request)
    ):
        return Cause.PLANNED
    if not off:
        return None
    if not host.watched or (pulse and presence.disabled_by_a_person(conf, pulse.service)):
        return Cause.PLANNED
    return Cause.OUTAGE if host.in_outage else Cause.POWER_LOSS


class FailureWatch:
    def __init__(self, engine: EngineContext) -> None:
        self._engine = engine
        self._db = engine.runtime.db
        # By the UUID of a host or a segment: what its `servers down` alarm says.
        self._told: dict[str, str] = {}
        self.down: list[ServersDown] = []

    def check(self, seen: Snapshot, hosts: Sequence[tuple[Host, bool]]) -> None:
        """Each host comes with whether its segment is calm, and so in no outage."""
        if not hosts:
            self.down = []
            return
        failures, self.down = self._db.read(
            lambda tx: (FAILURES.select(tx, ended_at=None), queries.servers_down(tx))
        )
        failure_of = {failure.host_uuid: failure for failure in failures}
        hit = {group.host_uuid for group in self.down}
        for host, calm in hosts:
            if host.down_since or host.uuid in failure_of:
                self._follow(seen, host, failure_of.get(host.uuid), calm)
            if host.uuid not in seen.alarmed:
                continue
            is_well = not (host.down_since or host.on_maintenance or host.uuid in hit)
            if is_well and any(seen.is_raised(kind, host) for kind in _WORK_FAILED):
                self._clear_moot(host)
        self._tell_of_servers(seen, [host for host, _ in hosts])

    def _follow(self, seen: Snapshot, host: Host, failure: HostFailure | None, calm: bool) -> None:
        cause = known_cause(seen, host)

        def store(tx: Tx, host: Host) -> Host:
            if not (host.down_since or host.failed):
                downtime.end_failure(tx, host)
                return host
            began_at = last_sign_of_life(self._engine, host, tx.now)
            found = downtime.begin_failure(tx, host, cause or Cause.POWER_LOSS, began_at)
            if host.in_outage and found.cause is not Cause.PLANNED:
                _blame_outage(tx, found)
            elif calm or host.failed:
                downtime.announce(tx, host, found)
            return host

        if failure is None:
            due = cause is not None
        elif not (host.down_since or host.failed):
            due = True
        elif failure.cause is Cause.PLANNED:
            due = False
        elif host.in_outage:
            due = failure.cause is not Cause.OUTAGE
        else:
            due = calm and not failure.announced
        if due:
            seen.change(host, store)

    def _clear_moot(self, host: Host) -> None:
        def moot(tx: Tx) -> list[AlarmKind]:
            raised = ALARMS.select(tx, host_uuid=host.uuid, kind=_WORK_FAILED, cleared_at=None)
            works = WORK.select(tx, uuid=[alarm.work_uuid for alarm in raised])
            over = {work.uuid for work in works if work.flow in _MOOT}
            return [alarm.kind for alarm in raised if alarm.work_uuid in over]

        if self._db.read(moot):
            self._db.write(lambda tx: clear(tx, host.uuid, moot(tx)))

    def _tell_of_servers(self, seen: Snapshot, hosts: Iterable[Host]) -> None:
        """A host that is down and not recovered has an alarm of its own, as an outage has."""
        by_uuid = {host.uuid: host for host in hosts}
        groups = downtime.by_subject(
            (group for group in self.down if group.host_uuid in by_uuid),
            lambda uuid: seen.is_raised(AlarmKind.SERVERS_DOWN, by_uuid[uuid]),
        )
        told = {}
        subjects: list[Host | Segment] = [*by_uuid.values(), *seen.segments.values()]
        for subject in subjects:
            own, raised = groups.get(subject.uuid), seen.is_raised(AlarmKind.SERVERS_DOWN, subject)
            if not own:
                if raised:
                    seen.clear(AlarmKind.SERVERS_DOWN, subject)
                continue
            members = [by_uuid[group.host_uuid] for group in own]
            untold = any(host.failed or not host.down_since for host in members)
            if raised or (untold and not seen.is_raised(AlarmKind.OUTAGE, subject)):
                alarm = _alarm(subject, own)
                if not raised or self._told.get(subject.uuid) != alarm.message:
                    self._db.write(partial(_raise_if_down, subject, alarm))
                told[subject.uuid] = alarm.message
        self._told = told


def _blame_outage(tx: Tx, failure: HostFailure) -> None:
    """The first hosts of an outage are seen to fail before it is known to be one."""
    FAILURES.update(tx, failure, cause=Cause.OUTAGE)
    for outage in OUTAGES.select(tx, host_uuid=failure.host_uuid, failure_id=failure.id):
        OUTAGES.update(tx, outage, cause=Cause.OUTAGE)


def _alarm(subject: Host | Segment, groups: Sequence[ServersDown]) -> Alarm:
    if isinstance(subject, Segment):
        text = f"{downtime.down_text(groups, f'segment {subject.name}')} See `baremetal-ha status`."
        return Alarm(kind=AlarmKind.SERVERS_DOWN, message=text, segment_uuid=subject.uuid)
    see = command("baremetal-ha explain", subject.name)
    return Alarm(
        kind=AlarmKind.SERVERS_DOWN,
        message=f"{downtime.down_text(groups, f'host {subject.name}')} See `{see}`.",
        segment_uuid=subject.segment_uuid,
        host_uuid=subject.uuid,
        host_name=subject.name,
    )


def _is_down(tx: Tx, subject: Host | Segment) -> bool:
    if isinstance(subject, Host):
        return bool(OUTAGES.find(tx, host_uuid=subject.uuid, ended_at=None))
    return bool(OUTAGES.find(tx, segment_uuid=subject.uuid, cause=Cause.OUTAGE, ended_at=None))


def _raise_if_down(subject: Host | Segment, alarm: Alarm, tx: Tx) -> None:
    # The last move may have ended since the look.
    if _is_down(tx, subject):
        raise_or_reword(tx, alarm, subject.uuid)
