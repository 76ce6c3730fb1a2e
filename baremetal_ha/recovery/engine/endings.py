"""How work ends: no lock or claim of ours stays, and a recovery in error is tried again."""

from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any, Final

from baremetal_ha.cloud.errors import CloudError
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.recovery import HOSTS, SEGMENTS
from baremetal_ha.model.alarm import AlarmKind
from baremetal_ha.model.recovery import EntryKind, Job, Notification, Status, Work
from baremetal_ha.recovery.engine import orders
from baremetal_ha.recovery.engine.flow import Flow
from baremetal_ha.recovery.reporting import alarms
from baremetal_ha.recovery.run import Run, Stop

# In verify intervals.
TIDY_PAUSE: Final = 5


def end(flow: Flow[Any], run: Run[Any], status: Status, message: str | None) -> None:
    retried = (
        isinstance(run.work, Notification) and run.work.retries < run.conf.notification_retries
    )
    if status is Status.ERROR and not retried:
        status = Status.FAILED
    tidy_at = _tidy(flow, run)

    def store(tx: Tx) -> None:
        if status is Status.IGNORED and run.was_reported_again(tx):
            run.update(tx, due_at=tx.now)
            return
        alarms.clear(tx, run.work.subject_uuid, [AlarmKind.NOVA_SLOW])
        outcome = replace(run.stored(tx), status=status).outcome
        run.note(tx, EntryKind.DECISION, f"Ends as {outcome}. {message or ''}".strip())
        ending = {"status": status, "message": message, "awaiting": None}
        if status is Status.ERROR:
            cancelled = run.stored(tx).cancelled_by
            pause = 0 if cancelled else run.conf.process_unfinished_notifications_interval
            run.update(tx, **ending, due_at=tx.now + timedelta(seconds=pause))
            return
        if status is Status.FAILED:
            flow.give_up(tx, run)
        work = run.update(tx, **ending, due_at=tidy_at, open_key=None)
        tx.after_commit(lambda: run.engine.runtime.meters.work_ended(work))
        orders.fail_open_moves(tx, work)
        flow.close(tx, run, work)
        # Whoever has cancelled it knows. Servers that stay down have an alarm of their own.
        if outcome == Status.FAILED:
            _raise_alarm(tx, flow, work)
        elif status is Status.FINISHED:
            alarms.clear_earlier_failure(tx, work)

    run.write(store)


def tidy_later(flow: Flow[Any], run: Run[Any]) -> None:
    """For work that was superseded, or that ended while Nova could not be told."""
    tidy_at = _tidy(flow, run)
    run.write(lambda tx: run.update(tx, due_at=tidy_at))


def _tidy(flow: Flow[Any], run: Run[Any]) -> datetime | None:
    """Return when to try again, if that is needed."""
    try:
        flow.tidy(run)
    except (CloudError, Stop):
        return run.now + timedelta(seconds=run.conf.verify_interval * TIDY_PAUSE)
    return None


def _raise_alarm(tx: Tx, flow: Flow[Any], failed: Work) -> None:
    kind, name = AlarmKind.RECOVERY_FAILED, "recovery"
    if isinstance(failed, Job):
        kind, name = AlarmKind.JOB_FAILED, f"{failed.kind} job"
    text = f"The {name} failed. {failed.message}"
    if flow.can_retry(tx, failed):
        text = f"{text} To try again, run `baremetal-ha {failed.noun} retry {failed.uuid}`."
    subject = HOSTS.find(tx, uuid=failed.subject_uuid) or SEGMENTS.find(
        tx, uuid=failed.subject_uuid
    )
    if subject:
        alarms.sound(tx, kind, subject, text, failed.uuid)
