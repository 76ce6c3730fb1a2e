"""One host's part in a roll. Only a roll opens this job, and only a roll tries it again."""

from taskflow.patterns import linear_flow

from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.recovery import JOBS
from baremetal_ha.model.alarm import AlarmKind
from baremetal_ha.model.errors import Conflict
from baremetal_ha.model.recovery import UNFINISHED, Job, JobKind
from baremetal_ha.recovery.engine.task import Task
from baremetal_ha.recovery.flows import drain, power_cycle
from baremetal_ha.recovery.flows.power_on import await_heartbeat, power_on
from baremetal_ha.recovery.flows.roll import actions, health
from baremetal_ha.recovery.reporting import alarms
from baremetal_ha.recovery.run import Run


class HostRoll(drain.Drain):
    kind = JobKind.HOST_ROLL
    rule = "segments:roll"
    tasks = linear_flow.Flow(kind).add(
        *drain.Drain.tasks,
        Task(actions.await_tool),
        Task(actions.shut_down),
        Task(power_cycle.await_silence),
        Task(power_on),
        Task(await_heartbeat),
        Task(actions.note_link_proof),
        Task(actions.run_steps),
        Task(health.check_health),
        Task(health.enable_service),
        Task(health.end_maintenance),
    )

    def wind_down(self, run: Run[Job]) -> None:
        """A flash is never interrupted. A host that has been emptied stays on maintenance."""
        if servicing := run.work.find(actions.Servicing):
            actions.await_servicing(run, servicing)
        asked = run.work.find(actions.ShutDown)
        if asked and not run.work.has(power_cycle.SetAside):
            actions.await_shutdown(run, asked)
            run.write(lambda tx: actions.undo_shutdown(tx, run))
        run.write(lambda tx: power_cycle.drop_hold(tx, run))
        super().wind_down(run)

    def close(self, tx: Tx, run: Run[Job], ended: Job) -> None:
        alarms.clear(tx, ended.host_uuid, [AlarmKind.HOST_READY])
        within = {"segment_uuid": ended.segment_uuid, "status": UNFINISHED}
        for roll in JOBS.select(tx, kind=JobKind.ROLL, **within):
            JOBS.update(tx, roll, due_at=tx.now)

    def can_retry(self, tx: Tx, failed: Job) -> bool:
        return False

    def retry(self, tx: Tx, work: Job, by: str) -> Job:
        raise Conflict(f"Job {work.uuid} is a part of a roll. Retry the roll.")
