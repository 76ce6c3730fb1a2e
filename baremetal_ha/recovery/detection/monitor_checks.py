"""What a look of detection does about each host's monitor, short of opening a recovery."""

from contextlib import suppress
from datetime import datetime, timedelta
from typing import Final

from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.monitors import MONITORS
from baremetal_ha.db.queries.recovery import unfinished
from baremetal_ha.model.alarm import AlarmKind
from baremetal_ha.model.errors import Conflict
from baremetal_ha.model.segment import Absence, Host, Maintenance
from baremetal_ha.monitor.news import Facts, State
from baremetal_ha.recovery.detection import link_checks, presence
from baremetal_ha.recovery.detection.heartbeats import Pulse
from baremetal_ha.recovery.detection.monitors.contact import Contact
from baremetal_ha.recovery.detection.snapshot import Snapshot
from baremetal_ha.recovery.flows.release import Release
from baremetal_ha.recovery.run import EngineContext

# Seconds between looks while an answer from a BMC or from Nova is about to decide.
_HURRIED: Final = 0.05
# For so long after it was due.
_HURRY_FOR: Final = timedelta(seconds=2)
# When more monitors than this have just missed a beat, the cause is not in their hosts.
_MOST_HURRIED: Final = 20
_FAREWELLS: Final = (State.REBOOTING, State.SHUT_DOWN)


class MonitorChecks:
    def __init__(self, engine: EngineContext) -> None:
        self._engine = engine
        self._conf = engine.runtime.conf
        self._unheard_since: dict[str, datetime] = {}
        # Seconds until the next look, if it is to come early.
        self.pause: float | None = None
        # A heartbeat is overdue at this time, so that only a reading after it can tell.
        self._nova_due: datetime | None = None
        self._many_missed = False

    def take_nova_due(self) -> datetime | None:
        """How new the next reading of Nova has to be, if a recent one will not do."""
        due = self._nova_due
        if due is None or self._engine.runtime.clock.now() < due:
            return None
        self._nova_due = None
        return due

    def begin(self, seen: Snapshot) -> None:
        """Call it at the start of each look."""
        self.pause = None
        self._many_missed = sum(map(_has_just_missed, seen.contacts.values())) > _MOST_HURRIED

    def check(self, seen: Snapshot, host: Host) -> Host:
        contact, pulse = seen.contacts.get(host.name), seen.pulses.get(host.name)
        if contact is None or contact.beating:
            self._unheard_since.pop(host.uuid, None)
            seen.clear(AlarmKind.MONITOR, host)
        if contact is None or pulse is None:
            return host
        if not contact.beating:
            self._check_silence(seen, host, contact, pulse)
        if contact.missed and host.watched and not contact.is_broken(pulse):
            self._hurry(seen, host, contact, pulse)
        if contact.monitor.reported:
            self._end_process_failure(seen, host, contact)
        return self._follow_farewell(seen, host, contact, pulse)

    def _check_silence(self, seen: Snapshot, host: Host, contact: Contact, pulse: Pulse) -> None:
        # An engine that hears nobody has one alarm for all.
        deaf = self._engine.monitors.deaf_for > contact.silence.total_seconds()
        expected = contact.state is State.STOPPED or (contact.state is State.RUNNING and not deaf)
        if not (expected and pulse.reporting and host.watched):
            self._unheard_since.pop(host.uuid, None)
            return
        unheard_for = seen.now - self._unheard_since.setdefault(host.uuid, seen.now)
        if abs(unheard_for) >= timedelta(seconds=self._conf.monitor.alarm_after):
            what = "was stopped" if contact.state is State.STOPPED else "is not heard"
            text = (
                f"The monitor of host {host.name} {what}, while the host reports to Nova. A freeze "
                "of the host would only raise an alarm. See `systemctl status baremetal-ha-monitor`"
                f" there, or do without it: `baremetal-ha monitor revoke {host.name}`."
            )
            seen.sound(AlarmKind.MONITOR, host, text)

    def _hurry(self, seen: Snapshot, host: Host, contact: Contact, pulse: Pulse) -> None:
        """The second witness is the BMC or Nova, so neither waits for its next turn."""
        fencing = seen.fence_states.get(host.node_uuid)
        if fencing is None or contact.heard_at is None or host.uuid in seen.recoveries:
            return
        missed_at = contact.heard_at + contact.silence / 2
        if contact.steady and _has_just_missed(contact) and not self._many_missed:
            is_off = presence.reads_off(host, fencing)
            unread = not (fencing.bmc_error or (fencing.read_at and fencing.read_at > missed_at))
            if unread and not is_off:
                link_checks.read_again(seen, fencing)
            if contact.silent and (is_off or unread):
                self._look_in(_HURRIED)
        if contact.silent:
            nova_due = pulse.unchanged_since + pulse.rhythm.overdue
            due = max(nova_due, contact.heard_at + pulse.rhythm.overdue)
            if seen.now - due < _HURRY_FOR:
                self._look_in((due - seen.now).total_seconds())
            if not pulse.overdue and seen.now - nova_due < _HURRY_FOR:
                self._nova_due = min(nova_due, self._nova_due or nova_due)

    def _look_in(self, seconds: float) -> None:
        self.pause = min(max(seconds, _HURRIED), self.pause or float("inf"))

    def _follow_farewell(self, seen: Snapshot, host: Host, contact: Contact, pulse: Pulse) -> Host:
        """Its servers are started when it is back, even if Nova never missed it."""
        if contact.state not in _FAREWELLS or contact.state_since is None:
            returned = host.last_heard and not (host.down_since or host.back_since)
            return seen.update(host, back_since=seen.now) if returned else host
        boot_wait = timedelta(seconds=self._conf.host_failure.boot_wait)
        was_away = host.back_since and host.back_since > contact.state_since
        if pulse.reporting and (was_away or abs(seen.now - contact.state_since) > boot_wait):
            self._engine.runtime.db.write(lambda tx: _withdraw_farewell(tx, contact))
        elif host.last_heard is None and pulse.service.updated_at:
            return seen.update(host, last_heard=pulse.service.updated_at, absence=Absence.SILENT)
        return host

    def _end_process_failure(self, seen: Snapshot, host: Host, contact: Contact) -> None:
        """The monitor had the host put on maintenance, so it has it released too."""
        monitor = contact.monitor
        processes = Facts.of(monitor.facts).processes
        mended = contact.beating and all(processes[name] for name in monitor.reported)

        def end(tx: Tx, host: Host) -> Host:
            stored = MONITORS.find(tx, id=monitor.id, version=monitor.version)
            if stored and not unfinished(tx, host_uuid=host.uuid):
                MONITORS.update(tx, stored, reported=[])
                if host.maintenance_cause is Maintenance.PROCESS:
                    Release().open(tx, host, None)
            return host

        if mended or host.maintenance_cause is not Maintenance.PROCESS:
            with suppress(Conflict):
                seen.change(host, end)


def _has_just_missed(contact: Contact) -> bool:
    since = contact.heard_at if contact.missed else None
    return since is not None and contact.as_of - since < 1.5 * contact.silence + _HURRY_FOR


def _withdraw_farewell(tx: Tx, contact: Contact) -> None:
    """The host is back without its monitor, and must not be excused for ever."""
    stored = MONITORS.find(tx, id=contact.monitor.id, version=contact.monitor.version)
    if stored and stored.state != State.RUNNING.value:
        MONITORS.update(tx, stored, state=State.STOPPED.value)
