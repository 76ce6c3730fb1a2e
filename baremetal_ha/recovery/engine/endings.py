"""How work ends: no lock or claim of ours stays, and an error is tried again."""

from datetime import datetime, timedelta
from typing import Any, Final, NoReturn

from baremetal_ha.cloud.errors import CloudError
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.recovery import HOSTS, VMOVES
from baremetal_ha.model.alarm import AlarmKind
from baremetal_ha.model.recovery import (
    EntryKind,
    Host,
    Job,
    JobKind,
    MoveStatus,
    Notification,
    Status,
)
from baremetal_ha.recovery.engine import intake
from baremetal_ha.recovery.flows import fence_test, release, release_policy, restarts
from baremetal_ha.recovery.flows.host_failure import evacuation, withdrawal
from baremetal_ha.recovery.moves import destinations
from baremetal_ha.recovery.reporting import alarms
from baremetal_ha.recovery.run import Run, Stop

# In verify intervals.
TIDY_PAUSE: Final = 5


def wind_down(run: Run[Any]) -> NoReturn:
    """For cancelled work. Raises `Wait` while a move is under way, and then `Stop`."""
    work = run.work
    if not isinstance(work, Job):
        evacuation.follow_to_end(run)
    elif work.kind is JobKind.FENCE_TEST:
        fence_test.abandon(run)
    noun = "job" if isinstance(work, Job) else "recovery"
    raise Stop(Status.FAILED, f"{work.cancelled_by} cancelled the {noun}.")


def end(run: Run[Any], status: Status, message: str | None) -> None:
    retried = (
        isinstance(run.work, Notification) and run.work.retries < run.conf.notification_retries
    )
    if status is Status.ERROR and not retried:
        status = Status.FAILED
    tidy_at = _tidy(run)

    def store(tx: Tx) -> None:
        if status is Status.IGNORED and run.was_reported_again(tx):
            run.update(tx, due_at=tx.now)
            return
        alarms.clear(tx, run.work.host_uuid, [AlarmKind.NOVA_SLOW])
        run.note(tx, EntryKind.DECISION, f"Ends as {status}. {message or ''}".strip())
        ending = {"status": status, "message": message, "awaiting": None}
        if status is Status.ERROR:
            cancelled = run.stored(tx).cancelled_by
            pause = 0 if cancelled else run.conf.process_unfinished_notifications_interval
            run.update(tx, **ending, due_at=tx.now + timedelta(seconds=pause))
            return
        if status is Status.FAILED and "taken" in run.stored(tx).memory:
            withdrawal.withdraw_if_unproved(tx, run)
        if status is Status.FAILED and isinstance(run.work, Job):
            release.stop_powering_on(tx, run)
        work = run.update(tx, **ending, due_at=tidy_at, open_key=None)
        tx.after_commit(lambda: run.engine.runtime.meters.work_ended(work))
        host = HOSTS.find(tx, uuid=work.host_uuid)
        if isinstance(work, Notification) and work.is_host_failure:
            _close_recovery(tx, run, work, host)
        if host and status is Status.FAILED:
            recovery = isinstance(work, Notification)
            kind = AlarmKind.RECOVERY_FAILED if recovery else AlarmKind.JOB_FAILED
            text = f"The {'recovery' if recovery else f'{work.kind} job'} failed. {message}"
            released = "taken" in work.memory and not host.failed
            if not recovery or (work.is_host_failure and not released):
                noun = "recovery" if recovery else "job"
                text = f"{text} To try again, run `baremetal-ha {noun} retry {work.uuid}`."
            alarms.sound(tx, kind, host, text, work.uuid)

    run.write(store)


def tidy_later(run: Run[Any]) -> None:
    """For work that ended while Nova could not be told."""
    tidy_at = _tidy(run)
    run.write(lambda tx: run.update(tx, due_at=tidy_at))


def _tidy(run: Run[Any]) -> datetime | None:
    """Return when to try again, if that is needed."""
    try:
        evacuation.remove_locks(run)
        restarts.remove_lock(run)
        withdrawal.restore_service(run)
    except (CloudError, Stop):
        return run.now + timedelta(seconds=run.conf.verify_interval * TIDY_PAUSE)
    return None


def _close_recovery(
    tx: Tx, run: Run[Notification], recovery: Notification, host: Host | None
) -> None:
    destinations.give_up_claims(tx, recovery)
    waits = [AlarmKind.CONFIRMATION, AlarmKind.UNFENCED, AlarmKind.RESTART_BLOCKED]
    alarms.clear(tx, recovery.host_uuid, waits)
    if "taken" not in recovery.memory:
        # The next report may be true, so this one must not make it a duplicate.
        run.update(tx, fingerprint=None)
        if host and recovery.status is Status.FAILED:
            HOSTS.update(tx, HOSTS.get(tx, host.uuid), noticed=intake.GIVEN_UP)
    unended = [MoveStatus.PENDING, MoveStatus.ONGOING]
    for move in VMOVES.select(tx, notification_uuid=recovery.uuid, status=unended):
        VMOVES.update(tx, move, status=MoveStatus.FAILED, message=recovery.message, end_time=tx.now)
    if recovery.status is Status.FINISHED and "taken" in recovery.memory:
        release_policy.apply(tx, run.conf, recovery)
