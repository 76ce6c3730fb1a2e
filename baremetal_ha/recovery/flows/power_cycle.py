"""Holds an empty host off, and sees that it falls silent, which proves its link."""

from dataclasses import dataclass
from typing import Final

from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries import fence_states
from baremetal_ha.db.queries.recovery import HOSTS
from baremetal_ha.model.recovery import EntryKind, Job
from baremetal_ha.model.segment import Maintenance
from baremetal_ha.model.work_state import WorkState
from baremetal_ha.recovery.detection.heartbeats import BEATS_AGAINST_OFF
from baremetal_ha.recovery.run import Run, Wait, require_uncancelled
from baremetal_ha.recovery.segments import links

# Seconds for which a node stays off in the hope that other hosts report again.
WITNESS_WAIT: Final = 60.0


@dataclass(frozen=True)
class SetAside(WorkState, key="set_aside"):
    """The empty host is held off, unless something is in the way."""

    obstacle: str | None = None
    # The job has no need of a power cycle.
    skipped: bool = False


@dataclass(frozen=True)
class Finding(WorkState, key="fence_test_finding"):
    failure: str | None = None


def hold(tx: Tx, run: Run[Job], failure: str | None) -> SetAside:
    """The caller has asked `links.doubt`. With a `failure`, that is stored and nothing is held."""
    require_uncancelled(run.stored(tx))
    host = run.host(tx)
    fencing = links.fence_state_of(tx, host)
    if fencing is None or fencing.held_by or host.link_suspended or fencing.other_machine:
        failure = "The link has changed since the job was asked for."
    elif not failure:
        if not host.on_maintenance:
            HOSTS.update(tx, host, on_maintenance=True, maintenance_cause=Maintenance.FENCE_TEST)
        fence_states.hold(tx, fencing.node_uuid, run.work.uuid)
        run.engine.wake_conductor(tx, fencing.node_uuid)
        run.note(tx, EntryKind.ACTION, "The host is empty, so its node is fenced.")
    run.keep(tx, aside := SetAside(failure))
    return aside


def await_silence(run: Run[Job], aside: SetAside) -> Finding:
    """Whatever it finds, the tasks after it bring the host back."""
    failure = aside.obstacle or run.work.get(Finding).failure
    if failure or aside.skipped:
        return Finding(failure)
    fencing = run.read(lambda tx: links.fence_state_of(tx, run.host(tx)))
    if fencing is None or fencing.fenced_at is None:
        limit = run.conf.host_failure.fence_alarm_after
        if not run.overdue(limit):
            raise Wait("There is no proof yet that the node is off.")
        cause = (fencing and (fencing.fence_error or fencing.bmc_error)) or ""
        return Finding(f"The node was not proved off within {limit:g} s. {cause}".strip())
    pulse = run.pulse()
    if pulse.beats_since(fencing.fenced_at) >= BEATS_AGAINST_OFF:
        return run.write(lambda tx: _wrong_machine(tx, run))
    silence = pulse.rhythm.silence.total_seconds()
    if not (pulse.quiet and run.overdue(silence, fencing.fenced_at)):
        raise Wait("The node is off. The host has to miss two heartbeats.")
    if pulse.silent or len(run.engine.heartbeats.latest) == 1:
        text = (
            f"The host fell silent once the node was proved off through {fencing.fenced_through}."
        )
        run.tell(text, EntryKind.EVIDENCE)
        return Finding()
    if run.overdue(silence + WITNESS_WAIT, fencing.fenced_at):
        return Finding("No other host reports to Nova either, so the silence proves nothing.")
    raise Wait("The node is off. Other hosts have to report while this one does not.")


def drop_hold(tx: Tx, run: Run[Job]) -> None:
    """For a job that is cancelled: undo its power-off, and wait for nothing."""
    fencing = links.fence_state_of(tx, run.host(tx))
    if fencing and fencing.held_by == run.work.uuid:
        fence_states.release(tx, fencing.node_uuid, power_on=True)
        run.engine.wake_conductor(tx, fencing.node_uuid)


def _wrong_machine(tx: Tx, run: Run[Job]) -> Finding:
    reason = f"the host kept reporting while a {run.work.kind} held its node off"
    links.suspend(tx, run.host(tx), reason, contradicted=True)
    finding = Finding("The host kept reporting while the node was off: the link is wrong.")
    run.keep(tx, finding)
    return finding
