"""The last task of a recovery: bring the host back for the servers that could not leave it."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Final, NoReturn

from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.recovery import JOBS, created_since
from baremetal_ha.model.alarm import AlarmKind
from baremetal_ha.model.errors import Conflict
from baremetal_ha.model.host_failure import Staying
from baremetal_ha.model.move import VMove
from baremetal_ha.model.recovery import UNFINISHED, EntryKind, Job, JobKind, Notification, Status
from baremetal_ha.model.segment import Host
from baremetal_ha.recovery.detection import presence
from baremetal_ha.recovery.flows import power_on_policy
from baremetal_ha.recovery.flows.host_failure import evacuation
from baremetal_ha.recovery.flows.release import Release
from baremetal_ha.recovery.reporting import alarms
from baremetal_ha.recovery.run import Run, Wait, moves_of, require_uncancelled, require_unpaused
from baremetal_ha.recovery.segments import links

# In verify intervals: the pause between looks while an operator is awaited.
_SLOW_LOOK: Final = 3
# A host that comes back late gets another release, but not without end.
_MOST_RELEASES: Final = 3
_NAMED: Final = 3


def restart_in_place(run: Run[Notification]) -> None:
    """A release job does the work, whether this task opens it or an operator does."""
    moves = moves_of(run)
    waiting = [move for move in moves if move.stays and not move.ended]
    if not (waiting or run.work.has(Staying)):
        return
    staying = run.work.find(Staying) or Staying(run.now)
    run.store(staying)
    host, releases = run.read(lambda tx: _releases(tx, run, staying.since))
    under_way = bool(releases) and releases[-1].status in UNFINISHED
    if waiting and not under_way:
        _open_release(run, host, moves, waiting, releases)
        under_way = True
    if under_way:
        if waiting and run.overdue(run.conf.host_failure.restart_alarm_after) and host.down_since:
            _ask(run, host, waiting, "It has been told to power on, and has not come back.")
        raise Wait("The host is being brought back for the servers that cannot move.")

    def sum_up(tx: Tx) -> None:
        alarms.clear(tx, host.uuid, [AlarmKind.RESTART_BLOCKED])
        run.update(tx, message=evacuation.summary(moves))

    run.write(sum_up)
    evacuation.require_none_failed(moves, Status.FAILED)


def _releases(tx: Tx, run: Run[Notification], since: datetime) -> tuple[Host, list[Job]]:
    host, recent = run.host(tx), created_since(JOBS, since)
    return host, JOBS.select(tx, recent, host_uuid=host.uuid, kind=JobKind.RELEASE)


def _open_release(
    run: Run[Notification],
    host: Host,
    moves: Sequence[VMove],
    waiting: Sequence[VMove],
    releases: Sequence[Job],
) -> None:
    segment, fencing = run.read(lambda tx: (run.segment(tx), links.fence_state_of(tx, host)))
    require_unpaused(segment)
    is_back = host.down_since is None and run.pulse().reporting
    release = f"`baremetal-ha host release {host.name}`"
    if releases and (not is_back or releases[-1].cancelled_by or len(releases) >= _MOST_RELEASES):
        _ask(run, host, waiting, f"Its release has failed. {releases[-1].message} Run {release}.")
    if not is_back:
        if host.dumping_for:
            _wait(run, host, waiting, "It is still writing its crash dump.")
        if obstacle := power_on_policy.doomed_disks(run.nova, host.name):
            _ask(run, host, waiting, obstacle)
        if obstacle := run.read(lambda tx: power_on_policy.obstacle(tx, run.conf, run.work, moves)):
            _ask(run, host, waiting, obstacle)
        if fencing is None or presence.distrust(host, fencing):
            _wait(run, host, waiting, "It has no link that can be used, so power it on yourself.")

    def open_job(tx: Tx) -> None:
        require_uncancelled(run.stored(tx))
        job = Release().open(tx, run.host(tx), None)
        _note_obstacle(tx, run, None)
        run.note(tx, EntryKind.DECISION, f"Release {job.uuid} brings the host back.")

    try:
        run.write(open_job)
    except Conflict as error:
        _wait(run, host, waiting, str(error))


def _wait(run: Run[Notification], host: Host, waiting: Sequence[VMove], why: str) -> NoReturn:
    if run.overdue(run.conf.host_failure.restart_alarm_after):
        _ask(run, host, waiting, why)
    raise Wait(f"Servers wait for their host: {_names(waiting)}. {why}")


def _ask(run: Run[Notification], host: Host, waiting: Sequence[VMove], why: str) -> NoReturn:
    text = (
        f"Servers are down, and wait for host {host.name}: {_names(waiting)}. For the first, "
        f"{waiting[0].stays_because}. {why} If the host is lost, "
        f"`baremetal-ha recovery rebuild {host.name}` starts them elsewhere, and makes new, empty "
        "disks for those that were on the host."
    )

    def ask(tx: Tx) -> None:
        _note_obstacle(tx, run, why)
        alarms.sound(tx, AlarmKind.RESTART_BLOCKED, host, text, run.work.uuid)

    run.write(ask)
    raise Wait(text, seconds=_SLOW_LOOK * run.conf.verify_interval)


def _note_obstacle(tx: Tx, run: Run[Notification], why: str | None) -> None:
    """The alarm about an earlier obstacle must not stand for a new one."""
    staying = run.stored(tx).find(Staying)
    if staying and (why is None or staying.blocked != why):
        alarms.clear(tx, run.work.host_uuid, [AlarmKind.RESTART_BLOCKED])
        run.keep(tx, replace(staying, blocked=why))


def _names(moves: Sequence[VMove]) -> str:
    names = ", ".join(move.instance_name for move in moves[:_NAMED])
    return f"{names} and {len(moves) - _NAMED} more" if moves[_NAMED:] else names
