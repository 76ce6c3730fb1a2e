"""The tasks that wait for the proof that the host is off, and then tell Nova."""

from dataclasses import replace

from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.recovery import HOSTS, VMOVES
from baremetal_ha.model.alarm import AlarmKind
from baremetal_ha.model.host_failure import FenceChecks, Judgement, ServiceBefore, Taken
from baremetal_ha.model.power import Power
from baremetal_ha.model.recovery import EntryKind, Notification
from baremetal_ha.model.segment import Absence
from baremetal_ha.recovery.detection import presence
from baremetal_ha.recovery.detection.evidence import BMC_PATIENCE
from baremetal_ha.recovery.detection.heartbeats import BEATS_AGAINST_OFF, Pulse
from baremetal_ha.recovery.flows.host_failure.confirmation import confirm_hint
from baremetal_ha.recovery.flows.host_failure.proof import (
    FencedHost,
    Proof,
    await_proof,
    await_silence,
    read_proof,
    stand_back_in_outage,
)
from baremetal_ha.recovery.flows.host_failure.withdrawal import withdraw
from baremetal_ha.recovery.moves.source import CannotMove
from baremetal_ha.recovery.reporting import alarms
from baremetal_ha.recovery.run import Run, Wait
from baremetal_ha.recovery.segments import links


def fence_host(run: Run[Notification], taken: Taken) -> None:
    """The hold is in place already. Wait for the conductor's proof, or an operator's word."""
    if not taken.linked:
        return
    host, fencing, proof = run.read(lambda tx: read_proof(tx, run))
    if proof:
        _check_bystanders(run, proof)
        _check_look_alikes(run, proof)
        if proof.needs_silence:
            stand_back_in_outage(run)
            await_silence(run, run.pulse(), proof)
        run.tell(f"The host is off: {proof.source}.", EntryKind.EVIDENCE)
        return
    if not run.overdue(BMC_PATIENCE * run.conf.verify_interval):
        raise Wait("There is no proof yet that the host is off.", briefly=True)
    stand_back_in_outage(run)
    pulse = run.pulse()
    if why := run.write(lambda tx: _withdraw_if_doubtful(tx, run, pulse)):
        raise Wait(why)
    await_proof(run, host, fencing)


def disable_compute_service(run: Run[Notification], taken: Taken) -> None:
    stand_back_in_outage(run)
    try:
        service = FencedHost(run).uphold_fence().service
    except CannotMove:
        return
    # Nova's own view is all that shows an unlinked host to be dead, so that is never forced.
    force = taken.linked and not service.forced_down
    if not run.work.has(ServiceBefore):
        run.store(ServiceBefore(enabled=service.enabled, forced_down=service.forced_down))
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


def _check_bystanders(run: Run[Notification], proof: Proof) -> None:
    """An unverified link may have powered off the machine of another host."""
    checks = run.work.get(FenceChecks)
    if not (names := checks.bystanders) or proof.since == run.work.confirmed_at:
        return None
    pulses = run.engine.heartbeats.read()
    unheard = [
        name for name in names if name in pulses and not pulses[name].beats_since(proof.since)
    ]
    unheard = run.read(lambda tx: links.unexplained(tx, run.conf, unheard))
    if not unheard:
        return run.store(replace(checks, bystanders=[]))
    if len(unheard) > 1:
        stand_back_in_outage(run)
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


def _check_look_alikes(run: Run[Notification], proof: Proof) -> None:
    """If two silent hosts have each other's node, this one still runs behind the other's."""
    checks, pulses = run.work.get(FenceChecks), run.engine.heartbeats.latest
    if not checks.look_alikes or run.work.confirmed_at:
        return
    host = run.read(run.host)
    silent = run.read(lambda tx: links.look_alikes(tx, host, pulses, proof.since))
    names = [
        name
        for name in run.read(lambda tx: links.unexplained(tx, run.conf, silent))
        if name in checks.look_alikes
        and not run.engine.monitors.has_beaten_since(name, proof.since)
    ]
    if not names:
        run.store(replace(checks, look_alikes=[]))
        return
    stand_back_in_outage(run)
    text = (
        f"The node of host {host.name} is off, but its link is unverified. Host {names[0]} is "
        "silent too and its node is on, so the two may have each other's BMC."
    )
    if run.overdue(run.conf.host_failure.fence_alarm_after, proof.since):
        text = (
            f"{text} If {names[0]} is dead, run `baremetal-ha host recover {names[0]}`. "
            f"Otherwise check {host.name} itself. {confirm_hint(host)}"
        )
        run.store(replace(checks, alarmed=True))
        run.write(lambda tx: alarms.sound(tx, AlarmKind.UNFENCED, host, text, run.work.uuid))
    raise Wait(text)


def _withdraw_if_doubtful(tx: Tx, run: Run[Notification], pulse: Pulse) -> str | None:
    host, fencing, proof = read_proof(tx, run)
    moved = VMOVES.count(tx, work_uuid=run.work.uuid)
    if proof or fencing is None or moved:
        return None
    why = None
    held_at = fencing.held_at or run.task_started_at
    beats = pulse.beats_since(held_at)
    if beats >= (BEATS_AGAINST_OFF if fencing.power is Power.OFF else 1):
        why = "The host reports to Nova again."
    elif run.engine.monitors.has_beaten_since(host.name, held_at):
        why = "The host's monitor beats again."
    elif fencing.feeds_only and fencing.power is Power.ON and not fencing.bmc_error:
        why = "The BMC answers again, and reports power on."
        run.keep(tx, replace(run.work.get(Judgement), bmc_back_at=tx.now))
    elif fencing.held_by != run.work.uuid and not presence.distrust(host, fencing):
        why = "The host has another link now."
    if why:
        withdraw(tx, run, why)
    return why
