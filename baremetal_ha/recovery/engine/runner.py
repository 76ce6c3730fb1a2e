"""Advances one notification or job, from its rows, until it has to wait or is over."""

import logging
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from typing import Any, Final

from taskflow import engines
from taskflow.patterns import linear_flow
from taskflow.task import FunctorTask

from baremetal_ha.cloud.errors import CloudUnavailable
from baremetal_ha.db.database import DatabaseUnavailable, Tx
from baremetal_ha.db.queries.members import is_online
from baremetal_ha.db.queries.recovery import TIMELINE, rows_of
from baremetal_ha.model import request_ids
from baremetal_ha.model.alarm import AlarmKind
from baremetal_ha.model.errors import Error, OwnershipLost
from baremetal_ha.model.recovery import UNFINISHED, EntryKind, Notification, Status, Work
from baremetal_ha.recovery.engine import endings
from baremetal_ha.recovery.engine.plans import Plans
from baremetal_ha.recovery.reporting import alarms, timeline
from baremetal_ha.recovery.run import Engine, Run, Stop, Wait

LOG = logging.getLogger(__name__)

BRIEF_PAUSE: Final = 0.025
BRIEF_PAUSES: Final = 40


class Runner:
    def __init__(self, engine: Engine, plans: Plans, linger: Callable[[float], bool]) -> None:
        """`linger` lets that many seconds pass, and says whether to go on."""
        self._engine = engine
        self._plans = plans
        self._linger = linger

    def advance(self, work: Work, session: str) -> None:
        request_ids.adopt(work.request_id)
        claimed = self._engine.runtime.db.write(lambda tx: _claim(tx, work, session))
        if claimed is None:
            return
        run = Run(self._engine, claimed)
        if claimed.status not in UNFINISHED:
            endings.tidy_later(run)
            return
        try:
            self._begin(run)
            if claimed.awaiting:
                # Most turns end here, and building a flow would cost more than the look itself.
                self._run_task(run, run.work.plan[run.work.cursor])
            self._run_flow(run)
        except (OwnershipLost, DatabaseUnavailable):
            raise
        except Wait as wait:
            pause = 0 if wait.briefly else wait.seconds or run.conf.verify_interval
            run.write(partial(_park, run=run, reason=str(wait), pause=pause))
        except CloudUnavailable as error:
            run.nova_failed(error)
            # An outage of Nova uses up no retry: the recovery goes on when it is over.
            run.write(
                partial(_park, run=run, reason=str(error), pause=2 * run.conf.verify_interval)
            )
        except Stop as stop:
            endings.end(run, stop.status, str(stop))
        except Error as error:
            endings.end(run, Status.ERROR, str(error))
        except Exception as error:
            LOG.exception("A task of %s failed", claimed.uuid)
            endings.end(
                run, Status.ERROR, f"A task failed with {type(error).__name__}. See the log."
            )
        else:
            endings.end(run, Status.FINISHED, run.work.message)

    def _begin(self, run: Run[Any]) -> None:
        work = run.work
        if work.cancelled_by:
            endings.wind_down(run)
        # A repair can take days, and the servers that wait for it have an alarm.
        if isinstance(work, Notification) and "staying" not in work.memory:
            expiry = run.conf.notifications_expired_interval
            if run.overdue(expiry, work.remembered_time("retried_at") or work.created_at):
                raise Stop(Status.FAILED, f"The notification expired, {expiry:g} s after it came.")

        def begin(tx: Tx) -> None:
            run.update(
                tx,
                status=Status.RUNNING,
                message=None,
                plan=work.plan or self._plans.plan(work, run.segment(tx)),
                task_started_at=tx.now,
                retries=work.retries + (work.status is Status.ERROR),
            )

        if work.status is not Status.RUNNING:
            run.write(begin)

    def _run_flow(self, run: Run[Any]) -> None:
        """A task that raises suspends the flow, so taskflow never reverts the ones before it."""
        raised: list[Exception] = []

        def execute(name: str) -> None:
            try:
                self._run_task(run, name)
            except Exception as error:
                raised.append(error)
                flow_engine.suspend()

        def atom(name: str) -> FunctorTask:
            return FunctorTask(lambda: execute(name), name=name)

        flow = linear_flow.Flow(run.work.uuid).add(*map(atom, run.work.plan[run.work.cursor :]))
        flow_engine = engines.load(flow, engine="serial")
        flow_engine.run()
        if raised:
            raise raised[0]

    def _run_task(self, run: Run[Any], name: str) -> None:
        task = self._plans.task(name)
        for pauses in range(BRIEF_PAUSES + 1):
            try:
                task(run)
                break
            except Wait as wait:
                if not (wait.briefly and pauses < BRIEF_PAUSES and self._linger(BRIEF_PAUSE)):
                    raise
        done = run.work.cursor + 1
        run.write(lambda tx: run.update(tx, cursor=done, task_started_at=tx.now, awaiting=None))


def _claim(tx: Tx, seen: Work, session: str) -> Work | None:
    rows = rows_of(seen)
    work = rows.find(tx, uuid=seen.uuid)
    if work is None or work.due_at is None or work.due_at > tx.now:
        return None
    if work.owner == session:
        return work
    if is_online(tx, work.owner):
        return None
    claimed = rows.update(tx, work, owner=session, epoch=work.epoch + 1)
    if work.owner is not None:
        timeline.note(tx, claimed, EntryKind.ACTION, "Its engine is gone, and another takes over.")
    return claimed


def _park(tx: Tx, run: Run[Any], reason: str, pause: float) -> None:
    if reason != run.work.awaiting and not TIMELINE.count(
        tx, work_uuid=run.work.uuid, message=reason
    ):
        run.note(tx, EntryKind.WAIT, reason)
    run.update(tx, awaiting=reason, due_at=tx.now + timedelta(seconds=pause))
    _watch_nova(tx, run)


def _watch_nova(tx: Tx, run: Run[Any]) -> None:
    """Raise an alarm once Nova has failed this work's requests for long, turn after turn."""
    since = run.work.remembered_time("nova_failing_since")
    if run.nova_error is None:
        if since:
            run.remember(tx, nova_failing_since=None)
            alarms.clear(tx, run.work.host_uuid, [AlarmKind.NOVA_SLOW])
    elif since is None:
        run.remember(tx, nova_failing_since=tx.now.isoformat())
    elif run.overdue(limit := run.conf.host_failure.nova_alarm_after, since):
        text = (
            f"Work on host {run.work.host_name} has waited for Nova for over {limit:g} s, and goes "
            f"on when Nova answers. `baremetal-ha doctor` tries the connection. {run.nova_error}"
        )
        alarms.sound(tx, AlarmKind.NOVA_SLOW, run.host(tx), text)
