"""Notices failures that nobody reports, and raises and clears the alarms about hosts."""

import logging
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Final

from baremetal_ha.cloud.errors import CloudError
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries import fence_states
from baremetal_ha.db.queries.recovery import HOSTS
from baremetal_ha.model.alarm import AlarmKind
from baremetal_ha.model.errors import Conflict
from baremetal_ha.model.fence_state import FenceState
from baremetal_ha.model.host_failure import Judgement
from baremetal_ha.model.power import Power
from baremetal_ha.model.segment import Host, Segment
from baremetal_ha.recovery.detection import doubted_hosts, link_checks, outages, presence
from baremetal_ha.recovery.detection.heartbeats import BEATS_AGAINST_OFF, Pulse
from baremetal_ha.recovery.detection.monitor_checks import MonitorChecks
from baremetal_ha.recovery.detection.monitors.contact import Contact
from baremetal_ha.recovery.detection.returns import Returns
from baremetal_ha.recovery.detection.snapshot import Snapshot, Snapshots
from baremetal_ha.recovery.detection.stale_requests import StaleRequests
from baremetal_ha.recovery.detection.stranded import StrandedServers
from baremetal_ha.recovery.detection.well_hosts import WellHosts
from baremetal_ha.recovery.engine import intake
from baremetal_ha.recovery.reporting.failure_watch import FailureWatch
from baremetal_ha.recovery.reporting.server_watch import ServerWatch
from baremetal_ha.recovery.run import EngineContext

LOG = logging.getLogger(__name__)


class Sign(StrEnum):
    """What made detection open a recovery. The host's `noticed` keeps it from doing so twice."""

    OFF = "off"
    UNREACHABLE = "unreachable"
    SILENT = "silent"
    # Our monitor's beats stopped, and the BMC or Nova agrees.
    CUT = "cut"
    UNHEARD = "unheard"
    DUMPING = "dumping"
    NO_BOOT = "no boot"


_EVIDENCE: Final = {
    Sign.OFF: "The BMC reports power off, unasked, and the host's heartbeat is overdue.",
    Sign.UNREACHABLE: "The host has missed two heartbeats, and its BMC does not answer.",
    Sign.SILENT: "The host has missed two heartbeats, while other hosts report.",
    Sign.CUT: "The host's monitor has fallen silent, and the BMC reports power off, unasked.",
    Sign.UNHEARD: "The host's monitor has fallen silent, and its heartbeat to Nova is overdue.",
    Sign.DUMPING: "The host sends notices of a crash dump.",
    Sign.NO_BOOT: "The host has not come back from a reboot within boot_wait.",
}


class Detector:
    """Several engines may look at one segment."""

    def __init__(self, engine: EngineContext, watches: Callable[[str], bool]) -> None:
        self._engine = engine
        self._conf = engine.runtime.conf
        self._db = engine.runtime.db
        self._snapshots = Snapshots(engine, watches)
        self._latest: Snapshot | None = None
        self._returns = Returns(engine)
        self._stale_requests = StaleRequests(engine)
        self._stranded = StrandedServers(engine)
        self._failures, self._servers = FailureWatch(engine), ServerWatch(engine)
        self._monitors = MonitorChecks(engine)
        self._well_hosts = WellHosts()
        self._bmc_failing_since: dict[str, datetime] = {}
        self._nova_answers = True

    @property
    def pause(self) -> float | None:
        """Seconds after the last look until the next, if that is to come early."""
        return self._monitors.pause

    def listen(self) -> None:
        """Every engine does, so that one that takes a recovery over knows the heartbeats."""
        if not self._db.read(HOSTS.count):
            return
        try:
            self._engine.heartbeats.read(self._monitors.take_nova_due())
        except CloudError as error:
            if self._nova_answers:
                LOG.warning("Heartbeats cannot be watched for now. %s", error)
            self._nova_answers = False
        else:
            self._nova_answers = True

    def survey(self) -> bool:
        """Ask Nova about the servers of hosts that are down or back. Return if a job was opened."""
        if (seen := self._latest) is None:
            return False
        self._stranded.count(seen)
        self._servers.survey(seen, {group.host_uuid for group in self._failures.down})
        self._stale_requests.mend(seen)
        with suppress(CloudError):
            doubted_hosts.enable_those_heard(self._engine, seen.hosts)
        return self._returns.restart_servers(seen)

    def look(self) -> bool:
        """Return whether a recovery was opened. It asks nothing of Nova, which may be slow."""
        seen = self._snapshots.take()
        self._monitors.begin(seen)
        opened = False
        looked_at, well = [], self._well_hosts.to_pass_over(seen)
        for segment, hosts in seen.members():
            hosts = [h if h.uuid in well else self._returns.note_presence(seen, h) for h in hosts]
            hosts = self._returns.note_gap(seen, segment, hosts)
            census = outages.take_census(
                self._conf,
                hosts,
                seen.fence_states,
                seen.pulses,
                seen.recoveries.values(),
                seen.now,
            )
            hosts = self._check_outage(seen, segment, hosts, census)
            self._check_brake(seen, segment, hosts, census)
            for host in hosts:
                if host.uuid in well:
                    looked_at.append((host, not (census.looks_like_outage and host.watched)))
                    continue
                host = link_checks.check(seen, host, nova_answers=self._nova_answers)
                host = self._monitors.check(seen, host)
                calm = not (host.in_outage or (census.looks_like_outage and host.watched))
                if fencing := seen.fence_states.get(host.node_uuid):
                    self._end_boot(seen, host, fencing)
                    self._end_dump(seen, host, fencing)
                    self._check_bmc(seen, host, fencing, calm)
                    opened |= self._check_health(seen, segment, host, fencing, calm)
                self._stranded.check(seen, segment, host, calm)
                looked_at.append((host, calm))
        self._failures.check(seen, looked_at)
        self._latest = seen
        return opened

    def _check_outage(
        self, seen: Snapshot, segment: Segment, hosts: list[Host], census: outages.Census
    ) -> list[Host]:
        hosts = [
            seen.update(host, **outages.excuse(self._conf, host, census, seen.now))
            if host.down_since or host.in_outage or host.excused_until
            else host
            for host in hosts
        ]
        if not (segment.enabled and any(host.in_outage for host in hosts)):
            seen.clear(AlarmKind.OUTAGE, segment)
        else:
            seen.sound(AlarmKind.OUTAGE, segment, outages.alarm_text(segment, census))
        return hosts

    def _check_brake(
        self, seen: Snapshot, segment: Segment, hosts: list[Host], census: outages.Census
    ) -> None:
        members = [
            seen.pulses[host.name]
            for host in hosts
            if host.node_uuid and host.name in seen.pulses and not host.on_maintenance
        ]
        braked = any(
            each.segment_uuid == segment.uuid and each.get(Judgement).braked
            for each in seen.recoveries.values()
        )
        if census.looks_like_outage or any(host.in_outage for host in hosts):
            if not braked:
                seen.clear(AlarmKind.BRAKE, segment)
        elif segment.enabled and any(pulse.quiet and not pulse.others_report for pulse in members):
            text = "No host reports to Nova, so Nova may be at fault. No running host is fenced."
            seen.sound(AlarmKind.BRAKE, segment, text)
        elif not braked and (not members or any(p.reporting for p in seen.pulses.values())):
            seen.clear(AlarmKind.BRAKE, segment)

    def _end_boot(self, seen: Snapshot, host: Host, fencing: FenceState) -> None:
        pulse, since = seen.pulses.get(host.name), fencing.commanded_at
        if not (pulse and since) or presence.is_busy(seen.nodes[fencing.node_uuid]):
            return

        def end(tx: Tx) -> None:
            if stored := fence_states.FENCE_STATES.find(tx, id=fencing.id, commanded_at=since):
                fence_states.FENCE_STATES.update(tx, stored, commanded_at=None)

        if pulse.beats_since(since) >= BEATS_AGAINST_OFF:
            self._db.write(end)

    def _end_dump(self, seen: Snapshot, host: Host, fencing: FenceState) -> None:
        """Here and not in the recovery, which may have ended long before the dump does."""

        def power_off(tx: Tx, host: Host) -> Host:
            fence_states.hold(tx, fencing.node_uuid, str(host.dumping_for))
            self._engine.wake_conductor(tx, fencing.node_uuid)
            tx.after_commit(lambda: LOG.info("The dump of host %s has ended", host.name))
            return HOSTS.update(tx, host, dumping_for=None)

        if host.dumping_for and not presence.is_dumping(self._conf, host, seen.now):
            seen.change(host, power_off)

    def _check_bmc(self, seen: Snapshot, host: Host, fencing: FenceState, calm: bool) -> None:
        if not fencing.bmc_error or host.in_outage:
            self._bmc_failing_since.pop(host.uuid, None)
            seen.clear(AlarmKind.BMC, host)
            return
        failing_for = seen.now - self._bmc_failing_since.setdefault(host.uuid, seen.now)
        if calm and abs(failing_for) >= timedelta(
            seconds=self._conf.host_failure.fence_alarm_after
        ):
            text = f"Host {host.name} cannot be fenced through its BMC. {fencing.bmc_error}"
            seen.sound(AlarmKind.BMC, host, text)

    def _check_health(
        self, seen: Snapshot, segment: Segment, host: Host, fencing: FenceState, calm: bool
    ) -> bool:
        pulse, contact = seen.pulses.get(host.name), seen.contacts.get(host.name)
        noticed = (host.noticed or "").partition(",")[0]
        beating, accused = bool(contact and contact.beating), contact and contact.accuses(pulse)
        back = bool(pulse and pulse.reporting and host.down_since is None)
        powered = fencing.power is not Power.OFF and not fencing.bmc_error
        if (
            (back and not accused)
            or (noticed in (Sign.OFF, Sign.CUT, Sign.UNREACHABLE) and powered)
            or (beating and noticed not in (Sign.DUMPING, intake.GIVEN_UP))
        ):
            host = seen.update(host, noticed=None)
        if back or host.on_maintenance or host.in_outage:
            seen.clear(AlarmKind.SILENT, host)
        if pulse is None or fencing.held_by or not (segment.enabled and host.watched):
            return False
        sign = self._sign(seen, host, fencing, pulse, contact)
        if sign is Sign.SILENT:
            if calm and not presence.disabled_by_a_person(self._conf, pulse.service):
                seen.sound(AlarmKind.SILENT, host, _silence_text(host, beating))
            if not presence.may_fence_silent(self._conf, segment, host):
                return False
        return sign is not None and not beating and self._open(seen, host, segment, sign)

    def _sign(
        self, seen: Snapshot, host: Host, fencing: FenceState, pulse: Pulse, contact: Contact | None
    ) -> Sign | None:
        accused = contact is not None and contact.accuses(pulse)
        if not (accused or host.down_since) or presence.is_busy(seen.nodes[fencing.node_uuid]):
            return None
        boot_wait = self._conf.host_failure.boot_wait
        if contact and contact.farewell(seen.now, boot_wait):
            return None
        if fencing.power is Power.OFF and fencing.off_on_request:
            return None
        if presence.reads_off(host, fencing):
            if contact and contact.confirms_off(pulse, presence.power_since(fencing)):
                return Sign.CUT
            return Sign.OFF if host.down_since else None
        if presence.is_dumping(self._conf, host, seen.now):
            return Sign.DUMPING
        if presence.is_booting(self._conf, fencing, seen.now):
            return None
        if presence.has_failed_to_boot(self._conf, fencing, contact, seen.now):
            if pulse.silent and not (host.on_maintenance or fencing.bmc_error):
                return Sign.NO_BOOT
        elif contact and contact.confirms_freeze(pulse) and pulse.overdue:
            return Sign.UNHEARD
        if host.on_maintenance:
            return None
        if fencing.bmc_error and pulse.quiet:
            return Sign.UNREACHABLE
        return Sign.SILENT if pulse.silent else None

    def _open(self, seen: Snapshot, host: Host, segment: Segment, sign: Sign) -> bool:
        # A segment that stops observing still has to act on what it has only observed.
        noticed = f"{sign},observed" if segment.observe else str(sign)
        if host.noticed in (noticed, intake.GIVEN_UP) or host.uuid in seen.recoveries:
            return False

        def open_recovery(tx: Tx, host: Host) -> Host:
            off = sign in (Sign.OFF, Sign.CUT)
            intake.open_recovery(tx, self._conf, host, _EVIDENCE[sign], off=off)
            return HOSTS.update(tx, host, noticed=noticed)

        # A conflict means that a monitor was first.
        with suppress(Conflict):
            seen.change(host, open_recovery)
            return True
        return False


def _silence_text(host: Host, beating: bool) -> str:
    text = f"Host {host.name} has missed two heartbeats, while other hosts report."
    if beating:
        return f"{text} Its monitor beats, so look at its nova-compute and its link to the broker."
    return f"{text} If it is dead, run `baremetal-ha host recover {host.name}`."
