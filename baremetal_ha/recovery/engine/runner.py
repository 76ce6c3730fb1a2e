"""Advances one notification or job, from its rows, until it has to wait or is over."""

import logging
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from baremetal_ha.cloud.errors import CloudUnavailable
from baremetal_ha.db.database import DatabaseUnavailable, Tx
from baremetal_ha.db.queries.members import is_online
from baremetal_ha.db.queries.recovery import TIMELINE, WORK
from baremetal_ha.model import request_ids
from baremetal_ha.model.alarm import AlarmKind
from baremetal_ha.model.errors import Error, OwnershipLost
from baremetal_ha.model.recovery import UNFINISHED, EntryKind, Status, Work
from baremetal_ha.model.work_state import WorkState
from baremetal_ha.recovery.engine import endings
from baremetal_ha.recovery.engine.execution import Execution
from baremetal_ha.recovery.engine.flow import Flow
from baremetal_ha.recovery.engine.plans import Plans
from baremetal_ha.recovery.reporting import alarms, timeline
from baremetal_ha.recovery.run import EngineContext, Run, Stop, Wait

LOG = logging.getLogger(__name__)


@dataclass(frozen=True)
class NovaFailing(WorkState, key="nova_failing"):
    """Nova has failed a request in each run since then."""

    since: datetime


class Runner:
    def __init__(self, engine: EngineContext, plans: Plans) -> None:
        self._engine = engine
        self._plans = plans

    def advance(self, work: Work, session: str) -> None:
        request_ids.adopt(work.request_id)
        claimed = self._engine.runtime.db.write(lambda tx: _claim(tx, work, session))
        if claimed is None:
            return
        run, flow = Run(self._engine, claimed), self._plans.flow_of(claimed)
        if claimed.status not in UNFINISHED:
            endings.tidy_later(flow, run)
            return
        try:
            self._begin(flow, run)
            Execution(run, self._plans.pattern_of(run.work)).resume()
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
            endings.end(flow, run, stop.status, str(stop))
        except Error as error:
            endings.end(flow, run, Status.ERROR, str(error))
        except Exception as error:
            LOG.exception("A task of %s failed", claimed.uuid)
            endings.end(
                flow, run, Status.ERROR, f"A task failed with {type(error).__name__}. See the log."
            )
        else:
            endings.end(flow, run, Status.FINISHED, run.work.message)

    def _begin(self, flow: Flow[Any], run: Run[Any]) -> None:
        work = run.work
        if work.cancelled_by:
            flow.wind_down(run)
            raise Stop(Status.FAILED, f"{work.cancelled_by} cancelled the {work.noun}.")
        flow.check_expiry(run)

        def begin(tx: Tx) -> None:
            run.update(
                tx,
                status=Status.RUNNING,
                message=None,
                plan=work.plan or self._plans.new(work, run.segment(tx)),
                task_started_at=tx.now,
                retries=work.retries + (work.status is Status.ERROR),
            )

        if work.status is not Status.RUNNING:
            run.write(begin)


def _claim(tx: Tx, seen: Work, session: str) -> Work | None:
    work = WORK.find(tx, uuid=seen.uuid)
    if work is None or work.due_at is None or work.due_at > tx.now:
        return None
    if work.owner == session:
        return work
    if is_online(tx, work.owner):
        return None
    claimed = WORK.update(tx, work, owner=session, epoch=work.epoch + 1)
    if work.owner is not None:
        timeline.note(tx, claimed, EntryKind.ACTION, "Its engine is gone, and another takes over.")
    return claimed


def _park(tx: Tx, run: Run[Any], reason: str, pause: float) -> None:
    if reason != run.work.awaiting and not TIMELINE.count(
        tx, work_uuid=run.work.uuid, message=reason
    ):
        run.note(tx, EntryKind.WAIT, reason)
    if run.was_instructed(tx):
        pause = 0
    run.update(tx, awaiting=reason, due_at=tx.now + timedelta(seconds=pause))
    _watch_nova(tx, run)


def _watch_nova(tx: Tx, run: Run[Any]) -> None:
    """Raise an alarm once Nova has failed this work's requests for long, run after run."""
    failing = run.work.find(NovaFailing)
    if run.nova_error is None:
        if failing:
            run.forget(tx, NovaFailing)
            alarms.clear(tx, run.work.subject_uuid, [AlarmKind.NOVA_SLOW])
    elif failing is None:
        run.keep(tx, NovaFailing(tx.now))
    elif run.overdue(limit := run.conf.host_failure.nova_alarm_after, failing.since):
        subject = run.subject(tx)
        text = (
            f"Work on {subject.name} has waited for Nova for over {limit:g} s, and goes "
            f"on when Nova answers. `baremetal-ha doctor` tries the connection. {run.nova_error}"
        )
        alarms.sound(tx, AlarmKind.NOVA_SLOW, subject, text)
