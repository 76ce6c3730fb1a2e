"""The proof that a host is off, and what Nova is told once there is one."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Final, NoReturn

from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries import fence_states
from baremetal_ha.db.queries.recovery import HOSTS, VMOVES
from baremetal_ha.model.alarm import AlarmKind
from baremetal_ha.model.fence_state import FenceState
from baremetal_ha.model.power import Power
from baremetal_ha.model.recovery import Absence, EntryKind, Host, MoveStatus, Notification
from baremetal_ha.recovery.detection import outages, presence
from baremetal_ha.recovery.detection.evidence import BMC_PATIENCE, drop_refuted_confirmation
from baremetal_ha.recovery.detection.heartbeats import BEATS_AGAINST_OFF, Pulse
from baremetal_ha.recovery.flows.host_failure.confirmation import confirm_hint
from baremetal_ha.recovery.flows.host_failure.withdrawal import withdraw
from baremetal_ha.recovery.reporting import alarms
from baremetal_ha.recovery.run import Run, Wait, require_uncancelled, require_unpaused
from baremetal_ha.recovery.segments import links

# The conductor's name for the one proof that stands by itself.
_BMC: Final = "bmc"


class CannotMove(Exception):
    """No further server is to leave the host. The message says why they stay."""


@dataclass(frozen=True)
class Proof:
    since: datetime
    source: str
    # Outlets may not be all of the machine's feeds, and a BMC that refused may be lying.
    needs_silence: bool = False


def find_proof(recovery: Notification, host: Host, fencing: FenceState | None) -> Proof | None:
    trusted = None if presence.distrust(host, fencing) else fencing
    if trusted and trusted.fenced_at and trusted.held_by == recovery.uuid:
        weak = trusted.fenced_through != _BMC and not recovery.confirmed_at
        return Proof(trusted.fenced_at, f"proved through {trusted.fenced_through}", weak)
    if host.dumping_for == recovery.uuid and host.down_since:
        return Proof(host.down_since, "shown by the notices of its crash dump")
    reads_on = trusted and trusted.power is Power.ON and not trusted.bmc_error
    if recovery.confirmed_at and not reads_on:
        return Proof(recovery.confirmed_at, f"confirmed by {recovery.confirmed_by}")
    return None


def proved_off(tx: Tx, pulses: Mapping[str, Pulse]) -> dict[str, datetime]:
    """The hosts whose own recoveries have proved them off, each with the start of its hold."""
    forced_down = [name for name, pulse in pulses.items() if pulse.service.forced_down]
    return {
        host.name: fencing.held_at
        for host in HOSTS.select(tx, name=forced_down, on_maintenance=True, link_suspended=None)
        if host.failed
        and (fencing := links.fence_state_of(tx, host))
        and fencing.fenced_at
        and fencing.held_at
    }


def fence_host(run: Run[Notification]) -> None:
    """The hold is in place already. Wait for the conductor's proof, or an operator's word."""
    if not run.work.memory["linked"]:
        return
    host, fencing, proof = run.read(lambda tx: _state(tx, run))
    if proof:
        _check_bystanders(run, proof)
        if proof.needs_silence:
            _heed_outage(run)
            _require_silence(run, run.pulse(), proof)
        run.tell(f"The host is off: {proof.source}.", EntryKind.EVIDENCE)
        return
    if not run.overdue(BMC_PATIENCE * run.conf.verify_interval):
        raise Wait("There is no proof yet that the host is off.", briefly=True)
    _heed_outage(run)
    pulse = run.pulse()
    if why := run.write(lambda tx: _withdraw_if_doubtful(tx, run, pulse)):
        raise Wait(why)
    _await_proof(run, host, fencing)


def require_fence(run: Run[Notification], known: Pulse | None = None) -> Pulse:
    """Raise `Wait` or `CannotMove` unless servers may leave now. `known` saves asking Nova."""
    pulse = run.engine.heartbeats.latest.get(known.service.host, known) if known else run.pulse()
    host, fencing, proof = run.read(lambda tx: _state(tx, run))
    if not run.work.memory["linked"]:
        if pulse.service.up:
            raise CannotMove("Nova sees its host as up again")
    elif proof is None:
        _await_proof(run, host, fencing)
    else:
        _require_silence(run, pulse, proof)
        if run.work.memory.get("unproved"):
            run.write(lambda tx: alarms.clear(tx, host.uuid, [AlarmKind.UNFENCED]))
            run.save(unproved=None)
    require_unpaused(run.read(run.segment))
    return pulse


def require_no_outage(run: Run[Notification]) -> None:
    """Raise `Wait` or `CannotMove` if most of the segment has failed since the host was taken."""
    if _heed_outage(run):
        raise CannotMove("most of its segment is down")


def disable_compute_service(run: Run[Notification]) -> None:
    _heed_outage(run)
    try:
        service = require_fence(run).service
    except CannotMove:
        return
    # Nova's own view is all that shows an unlinked host to be dead, so that is never forced.
    force = run.work.memory["linked"] and not service.forced_down
    if not run.work.memory.get("service_found"):
        run.save(service_found={"enabled": service.enabled, "forced_down": service.forced_down})
    if not (force or service.enabled):
        return
    # In one request: alone, the disable would wait for an answer from the dead host.
    # A reason that an operator gave for disabling it stays.
    run.nova.update_service(
        service.id,
        enabled=False if service.enabled else None,
        reason=run.conf.host_failure.service_disable_reason if service.enabled else None,
        forced_down=True if force else None,
    )
    run.tell(f"The compute service is disabled{' and forced down' if force else ''}.")


def _state(tx: Tx, run: Run[Notification]) -> tuple[Host, FenceState | None, Proof | None]:
    recovery, host = run.stored(tx), run.host(tx)
    require_uncancelled(recovery)
    fencing = links.fence_state_of(tx, host)
    return host, fencing, find_proof(recovery, host, fencing)


def _heed_outage(run: Run[Notification]) -> bool:
    """Raise `Wait` during an outage. Return True if its servers are to restart in place."""
    if run.work.approved_by or run.work.confirmed_by:
        return False
    pulses, segment_uuid = run.engine.heartbeats.latest, run.work.segment_uuid
    census = run.read(lambda tx: outages.read_census(tx, run.conf, segment_uuid, pulses))
    if not census.looks_like_outage:
        return False
    moves = run.read(lambda tx: VMOVES.select(tx, notification_uuid=run.work.uuid))
    if census.outage and all(move.status is MoveStatus.PENDING for move in moves):
        run.write(lambda tx: withdraw(tx, run, outages.STANDING_BACK))
    elif census.outage and all(move.on_source for move in moves):
        return True
    raise Wait(outages.STANDING_BACK)


def _require_silence(run: Run[Notification], pulse: Pulse, proof: Proof) -> None:
    beats = pulse.beats_since(proof.since)
    if beats >= BEATS_AGAINST_OFF:
        run.write(lambda tx: _discredit(tx, run, proof))
    # A single heartbeat may have been in flight, which the next one's absence shows.
    if beats >= BEATS_AGAINST_OFF or (beats and not pulse.overdue):
        raise Wait("The fenced host reports to Nova.")
    if proof.needs_silence and run.work.remembered_time("proved_at") != proof.since:
        if not (pulse.quiet and pulse.read_at - proof.since >= pulse.rhythm.overdue):
            raise Wait(f"The host seems off, as {proof.source}. It has to stay silent too.")
        run.save(proved_at=proof.since.isoformat())


def _check_bystanders(run: Run[Notification], proof: Proof) -> None:
    """An unverified link may have powered off the machine of another host."""
    if not (names := run.work.memory.get("bystanders")) or proof.since == run.work.confirmed_at:
        return None
    pulses = run.engine.heartbeats.read()
    unheard = [
        name for name in names if name in pulses and not pulses[name].beats_since(proof.since)
    ]
    unheard = run.read(lambda tx: links.unexplained(tx, run.conf, unheard))
    if not unheard:
        return run.save(bystanders=[])
    if len(unheard) > 1:
        _heed_outage(run)
    if not all(pulses[name].quiet for name in unheard):
        raise Wait("The link is unverified, so the other hosts have to report after the fence.")

    def undo(tx: Tx) -> None:
        why = f"host {unheard[0]} fell silent just as the node of {run.work.host_name} was fenced"
        withdraw(tx, run, f"The link is wrong: {why}.")
        links.suspend_as_swapped(tx, run.host(tx), unheard[0], why, powering_on=True)
        if victim := HOSTS.find(tx, name=unheard[0], link_suspended=None):
            down = presence.going_down(victim, None, pulses[victim.name], tx.now)
            victim = HOSTS.update(tx, victim, **down | {"absence": Absence.POWER_LOST})
            links.suspend_as_swapped(tx, victim, run.work.host_name, why)

    run.write(undo)
    raise Wait("The wrong machine was powered off, and is powered on again.")


def _withdraw_if_doubtful(tx: Tx, run: Run[Notification], pulse: Pulse) -> str | None:
    host, fencing, proof = _state(tx, run)
    moved = VMOVES.count(tx, notification_uuid=run.work.uuid)
    if proof or fencing is None or moved:
        return None
    why = None
    beats = pulse.beats_since(fencing.held_at or run.task_started_at)
    if beats >= (BEATS_AGAINST_OFF if fencing.power is Power.OFF else 1):
        why = "The host reports to Nova again."
    elif fencing.feeds_only and fencing.power is Power.ON and not fencing.bmc_error:
        why = "The BMC answers again, and reports power on."
        run.remember(tx, bmc_back_at=tx.now.isoformat())
    elif fencing.held_by != run.work.uuid and not presence.distrust(host, fencing):
        why = "The host has another link now."
    if why:
        withdraw(tx, run, why)
    return why


def _await_proof(run: Run[Notification], host: Host, fencing: FenceState | None) -> NoReturn:
    drop_refuted_confirmation(run, host, fencing)
    distrust = presence.distrust(host, fencing)
    if fencing and not distrust and fencing.held_by != run.work.uuid:
        run.write(lambda tx: judge_again(tx, run))
        raise Wait("The host has another link now.")
    if distrust:
        cause = f"The link is suspended: {distrust}."
    elif fencing and fencing.power is Power.ON and not fencing.bmc_error:
        cause = fencing.fence_error or "The BMC still reports power on."
    else:
        cause = (
            fencing and (fencing.fence_error or fencing.bmc_error)
        ) or "The BMC has not answered."
    text = f"There is no proof that host {host.name} is off. {cause}"
    since = fencing.held_at if fencing else None
    if distrust or run.overdue(run.conf.host_failure.fence_alarm_after, since):
        text = f"{text} {confirm_hint(host)}"
        run.save(unproved=True)
        run.write(lambda tx: alarms.sound(tx, AlarmKind.UNFENCED, host, text, run.work.uuid))
    raise Wait(text)


def judge_again(tx: Tx, run: Run[Notification]) -> None:
    run.remember(tx, judge_again=True, judge_since=tx.now.isoformat())
    run.update(tx, cursor=0, task_started_at=tx.now)


def _discredit(tx: Tx, run: Run[Notification], proof: Proof) -> None:
    reason = f"the host reports to Nova although it is off, as {proof.source}"
    run.note(tx, EntryKind.DECISION, f"No further server moves: {reason}.")
    host = run.host(tx)
    if proof.since == run.stored(tx).confirmed_at:
        run.update(tx, confirmed_at=None, confirmed_by=None)
    elif host.dumping_for and host.node_uuid:
        # It has finished its dump and booted, and must not run the servers that have moved.
        HOSTS.update(tx, host, dumping_for=None)
        fence_states.hold(tx, host.node_uuid, run.work.uuid)
        run.engine.wake_conductor(tx, host.node_uuid)
    else:
        links.suspend(tx, host, reason, contradicted=True)
