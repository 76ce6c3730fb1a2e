"""The proof that a host is off, and what is done while it is missing or once it is refuted."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Final, NoReturn

from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries import fence_states
from baremetal_ha.db.queries.recovery import HOSTS
from baremetal_ha.model.alarm import AlarmKind
from baremetal_ha.model.fence_state import FenceState
from baremetal_ha.model.host_failure import FenceChecks, Judgement, Taken
from baremetal_ha.model.move import MoveStatus
from baremetal_ha.model.power import Power
from baremetal_ha.model.recovery import EntryKind, Notification
from baremetal_ha.model.segment import Host
from baremetal_ha.recovery.detection import outages, presence
from baremetal_ha.recovery.detection.evidence import drop_refuted_confirmation
from baremetal_ha.recovery.detection.heartbeats import BEATS_AGAINST_OFF, Pulse
from baremetal_ha.recovery.flows.host_failure.confirmation import confirm_hint
from baremetal_ha.recovery.flows.host_failure.withdrawal import withdraw
from baremetal_ha.recovery.moves.source import CannotMove
from baremetal_ha.recovery.reporting import alarms
from baremetal_ha.recovery.run import Run, Wait, moves_of, require_uncancelled, require_unpaused
from baremetal_ha.recovery.segments import links

# The conductor's name for the one proof that stands by itself.
_BMC: Final = "bmc"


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


class FencedHost:
    """The source of an evacuation. Its proof is judged again before each server leaves."""

    def __init__(self, run: Run[Notification]) -> None:
        self._run = run

    def heed_outage(self) -> None:
        if stand_back_in_outage(self._run):
            raise CannotMove("most of its segment is down")

    def uphold_fence(self, known: Pulse | None = None) -> Pulse:
        """A proof that is missing raises an alarm, and one that the host refutes is dropped."""
        run = self._run
        pulse = (
            run.engine.heartbeats.latest.get(known.service.host, known) if known else run.pulse()
        )
        host, fencing, proof = run.read(lambda tx: read_proof(tx, run))
        if not run.work.get(Taken).linked:
            if pulse.service.up:
                raise CannotMove("Nova sees its host as up again")
            if run.engine.monitors.has_beaten_since(host.name, run.work.created_at):
                raise CannotMove("its host's monitor beats again")
        elif proof is None:
            await_proof(run, host, fencing)
        else:
            await_silence(run, pulse, proof)
            if (checks := run.work.get(FenceChecks)).alarmed:
                run.write(lambda tx: alarms.clear(tx, host.uuid, [AlarmKind.UNFENCED]))
                run.store(replace(checks, alarmed=False))
        require_unpaused(run.read(run.segment))
        return pulse


def read_proof(tx: Tx, run: Run[Notification]) -> tuple[Host, FenceState | None, Proof | None]:
    recovery, host = run.stored(tx), run.host(tx)
    require_uncancelled(recovery)
    fencing = links.fence_state_of(tx, host)
    return host, fencing, find_proof(recovery, host, fencing)


def stand_back_in_outage(run: Run[Notification]) -> bool:
    """Raise `Wait` during an outage. Return True if its servers are to restart in place."""
    if run.work.approved_by or run.work.confirmed_by:
        return False
    pulses, segment_uuid = run.engine.heartbeats.latest, run.work.segment_uuid
    census = run.read(lambda tx: outages.read_census(tx, run.conf, segment_uuid, pulses))
    if not census.looks_like_outage:
        return False
    moves = moves_of(run)
    if census.outage and all(move.status is MoveStatus.PENDING for move in moves):
        run.write(lambda tx: withdraw(tx, run, outages.STANDING_BACK))
    elif census.outage and all(move.on_source for move in moves):
        return True
    raise Wait(outages.STANDING_BACK)


def await_silence(run: Run[Notification], pulse: Pulse, proof: Proof) -> None:
    if run.engine.monitors.has_beaten_since(run.work.host_name, proof.since):
        run.write(lambda tx: _discredit(tx, run, proof, "host's monitor beats"))
        raise Wait("The fenced host's monitor beats.")
    beats = pulse.beats_since(proof.since)
    if beats >= BEATS_AGAINST_OFF:
        run.write(lambda tx: _discredit(tx, run, proof, "host reports to Nova"))
    # A single heartbeat may have been in flight, which the next one's absence shows.
    if beats >= BEATS_AGAINST_OFF or (beats and not pulse.overdue):
        raise Wait("The fenced host reports to Nova.")
    checks = run.work.get(FenceChecks)
    if proof.needs_silence and checks.proved_at != proof.since:
        if not (pulse.quiet and pulse.read_at - proof.since >= pulse.rhythm.overdue):
            raise Wait(f"The host seems off, as {proof.source}. It has to stay silent too.")
        run.store(replace(checks, proved_at=proof.since))


def await_proof(run: Run[Notification], host: Host, fencing: FenceState | None) -> NoReturn:
    drop_refuted_confirmation(run, host, fencing)
    distrust = presence.distrust(host, fencing)
    if fencing and not distrust and fencing.held_by != run.work.uuid:
        run.write(lambda tx: _judge_again(tx, run))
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
        run.store(replace(run.work.get(FenceChecks), alarmed=True))
        run.write(lambda tx: alarms.sound(tx, AlarmKind.UNFENCED, host, text, run.work.uuid))
    raise Wait(text)


def _judge_again(tx: Tx, run: Run[Notification]) -> None:
    run.keep(tx, replace(run.work.get(Judgement), again=True, since=tx.now))
    run.start_over(tx)


def _discredit(tx: Tx, run: Run[Notification], proof: Proof, sign: str) -> None:
    reason = f"the {sign} although it is off, as {proof.source}"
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
