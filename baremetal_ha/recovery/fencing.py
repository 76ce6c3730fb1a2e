"""The proof that a host is off, and what Nova is told once there is one."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from baremetal_ha.db import guards
from baremetal_ha.db.database import Tx
from baremetal_ha.db.recovery import HOSTS
from baremetal_ha.model.alarm import AlarmKind
from baremetal_ha.model.guard import Guard
from baremetal_ha.model.power import Power
from baremetal_ha.model.recovery import EntryKind, Host, Notification, Status
from baremetal_ha.recovery import alarms, links
from baremetal_ha.recovery.confirmation import BMC_PATIENCE, CONFIRM_HINT, drop_refuted_confirmation
from baremetal_ha.recovery.heartbeats import BEATS_AGAINST_OFF, Pulse
from baremetal_ha.recovery.run import Run, Stop, Wait, require_uncancelled, require_unpaused


@dataclass(frozen=True)
class Proof:
    since: datetime
    source: str


def find_proof(recovery: Notification, host: Host, guard: Guard | None) -> Proof | None:
    trusted = guard if guard and not (host.link_suspended or guard.other_machine) else None
    if trusted and trusted.fenced_at and trusted.held_by == recovery.uuid:
        return Proof(trusted.fenced_at, f"proved through {trusted.fenced_through}")
    reads_on = trusted and trusted.power is Power.ON and not trusted.bmc_error
    if recovery.confirmed_at and not reads_on:
        return Proof(recovery.confirmed_at, f"confirmed by {recovery.confirmed_by}")
    return None


def proved_off(tx: Tx, names: Collection[str]) -> set[str]:
    """Those of these hosts that have failed, and that their own BMC or PDU proves off."""
    return {
        host.name
        for host in HOSTS.select(tx, name=names, on_maintenance=True, link_suspended=None)
        if host.failed and (guard := links.guard_of(tx, host)) and guard.fenced_at
    }


def fence_host(run: Run[Notification]) -> None:
    """The hold is in place already. Wait for the conductor's proof, or an operator's word."""
    if not run.work.memory["linked"]:
        return
    withdrawn = Stop(Status.IGNORED, "The host reports to Nova again, so the fence is withdrawn.")
    if run.work.memory.get("withdrawn"):
        raise withdrawn
    host, guard, proof = run.read(lambda tx: _state(tx, run))
    if proof:
        run.tell(f"The host is off: {proof.source}.", EntryKind.EVIDENCE)
        return
    if not run.overdue(BMC_PATIENCE * run.conf.verify_interval):
        raise Wait("There is no proof yet that the host is off.", briefly=True)
    beats = run.pulse().beats_since(run.task_started_at)
    if beats and run.write(lambda tx: _withdraw(tx, run, beats)):
        raise withdrawn
    raise _unproved(run, host, guard)


def require_fence(run: Run[Notification], known: Pulse | None = None) -> Pulse:
    """Raise `Wait` or `Stop` unless servers may leave the host now. `known` saves asking Nova."""
    pulse = run.engine.heartbeats.latest.get(known.service.host, known) if known else run.pulse()
    host, guard, proof = run.read(lambda tx: _state(tx, run))
    if not run.work.memory["linked"]:
        if pulse.service.up:
            raise Stop(Status.ERROR, "Nova sees the host as up again.")
    elif proof is None:
        raise _unproved(run, host, guard)
    elif pulse.beats_since(proof.since) >= BEATS_AGAINST_OFF:
        run.write(lambda tx: _discredit(tx, run, proof))
        raise Wait("The fenced host reports to Nova.")
    elif run.work.memory.get("unproved"):
        run.write(lambda tx: alarms.clear(tx, host.uuid, [AlarmKind.UNFENCED]))
        run.save(unproved=None)
    require_unpaused(run.read(run.segment))
    return pulse


def disable_compute_service(run: Run[Notification]) -> None:
    service = require_fence(run).service
    # Nova's own view is all that shows an unlinked host to be dead, so that is never forced.
    force = run.work.memory["linked"] and not service.forced_down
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


def _state(tx: Tx, run: Run[Notification]) -> tuple[Host, Guard | None, Proof | None]:
    recovery, host = run.stored(tx), run.host(tx)
    require_uncancelled(recovery)
    guard = links.guard_of(tx, host)
    return host, guard, find_proof(recovery, host, guard)


def _unproved(run: Run[Notification], host: Host, guard: Guard | None) -> Wait:
    drop_refuted_confirmation(run, host, guard)
    distrust = host.link_suspended or (guard and guard.other_machine)
    if distrust:
        cause = f"The link is suspended: {distrust}."
    elif guard and guard.power is Power.ON and not guard.bmc_error:
        cause = guard.fence_error or "The BMC still reports power on."
    else:
        cause = (guard and (guard.fence_error or guard.bmc_error)) or "The BMC has not answered."
    text = f"There is no proof that host {host.name} is off. {cause}"
    since = guard.held_at if guard else None
    if not (distrust or run.overdue(run.conf.host_failure.fence_alarm_after, since)):
        return Wait(text)
    text = f"{text} {CONFIRM_HINT}"
    run.save(unproved=True)
    run.write(lambda tx: alarms.sound(tx, AlarmKind.UNFENCED, host, text, run.work.uuid))
    return Wait(text)


def _withdraw(tx: Tx, run: Run[Notification], beats: int) -> bool:
    host, guard, proof = _state(tx, run)
    if proof or guard is None or (guard.power is Power.OFF and beats < BEATS_AGAINST_OFF):
        return False
    # Should a power-off that is under way still land, detection has to see it as a failure.
    released = guards.release(tx, guard.node_uuid, power_on=True)
    guards.GUARDS.update(tx, released, off_on_request=False)
    run.engine.wake_conductor(tx, guard.node_uuid)
    before = run.work.memory["taken"]
    HOSTS.update(
        tx,
        host,
        on_maintenance=before["cause"] is not None,
        maintenance_cause=before["cause"],
        reserved=before["reserved"],
    )
    run.update(tx, fingerprint=None)
    run.remember(tx, withdrawn=True)
    return True


def _discredit(tx: Tx, run: Run[Notification], proof: Proof) -> None:
    reason = f"the host reports to Nova although it is off, as {proof.source}"
    run.note(tx, EntryKind.DECISION, f"No further server moves: {reason}.")
    if proof.since == run.stored(tx).confirmed_at:
        run.update(tx, confirmed_at=None, confirmed_by=None)
    else:
        links.suspend(tx, run.host(tx), reason)
