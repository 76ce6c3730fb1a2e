"""The roll of a segment. It opens a job for one host after another, while there is room."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Final

from taskflow.patterns import linear_flow

from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.recovery import HOSTS, JOBS, SEGMENTS, SERVICE_ORDERS
from baremetal_ha.db.rows import Duplicate
from baremetal_ha.model.alarm import AlarmKind
from baremetal_ha.model.errors import Conflict, NotFound
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.recovery import (
    NO_HOST,
    UNFINISHED,
    EntryKind,
    Job,
    JobKind,
    ServiceOrder,
    Status,
)
from baremetal_ha.model.segment import Host, Maintenance, Segment
from baremetal_ha.model.work_state import WorkState, as_stored
from baremetal_ha.recovery.engine import orders
from baremetal_ha.recovery.engine.flow import JobFlow
from baremetal_ha.recovery.engine.task import Task
from baremetal_ha.recovery.flows import drain
from baremetal_ha.recovery.flows.roll import actions, health, order
from baremetal_ha.recovery.flows.roll.host_roll import HostRoll
from baremetal_ha.recovery.flows.roll.request import HostJobs, Paused, RollRequest
from baremetal_ha.recovery.moves.migration_rounds import recovering_host
from baremetal_ha.recovery.reporting import alarms, timeline
from baremetal_ha.recovery.run import Run, Stop, Wait, require_uncancelled, require_unpaused
from baremetal_ha.recovery.segments import links

# In verify intervals. The end of a host's job, and an operator's order, wake the roll at once.
_LOOK: Final = 5
_FORECAST_LOOK: Final = 30


@dataclass(frozen=True)
class HostOrder(WorkState, key="host_order"):
    names: list[str]


def order_hosts(run: Run[Job]) -> HostOrder:
    return HostOrder(order.in_order(drain.forecast(run), run.work.get(RollRequest).hosts))


def roll_hosts(run: Run[Job], hosts: HostOrder) -> None:
    request = run.work.get(RollRequest)
    while True:
        jobs = run.read(lambda tx: host_jobs(tx, run.stored(tx)))
        done = [job.host_name for job in jobs if job.status is Status.FINISHED]
        out = [job.host_name for job in jobs if job.status in UNFINISHED]
        failed = [job for job in jobs if job.status is Status.FAILED]
        left = hosts.names[len(jobs) :]
        progress = f"{len(done)} of {len(request.hosts)} hosts are done."
        if out and (failed or not left or len(out) >= request.parallel):
            raise _wait(run, f"{progress} {_under_way(jobs)}")
        if failed:
            text = f"{progress} It stopped at host {failed[0].host_name}. {failed[0].message}"
            raise Stop(Status.FAILED, text)
        if not left:
            break
        run.read(lambda tx: _wait_unless_next_host_may_begin(tx, run))
        forecast, name, prefer = drain.forecast(run), left[0], [*request.done, *done]
        if why := order.obstacle(forecast, [*out, name], prefer, forced=run.work.forced):
            if not out:
                raise Stop(Status.FAILED, f"{progress} Host {name} was not begun. {why}")
            text = f"{progress} {_under_way(jobs)} There is no room for another host."
            raise _wait(run, text, _FORECAST_LOOK)
        _begin_host(run, name, prefer)
    run.write(lambda tx: run.update(tx, message=progress))


class Roll(JobFlow):
    kind = JobKind.ROLL
    rule = "segments:roll"
    request = RollRequest
    tasks = linear_flow.Flow(kind).add(Task(order_hosts), Task(roll_hosts))

    def open_for(
        self,
        tx: Tx,
        segment: Segment,
        by: str,
        request: RollRequest,
        service_orders: Mapping[str, JsonObject],
        *,
        forced: bool = False,
    ) -> Job:
        """`service_orders` has the steps of each host that is to be serviced, by its name."""
        roll = Job(
            host_uuid=NO_HOST,
            host_name=NO_HOST,
            segment_uuid=segment.uuid,
            kind=self.kind,
            requested_by=by,
            forced=forced,
            state=as_stored(request),
            open_key=f"roll:{segment.uuid}",
            due_at=tx.now,
        )
        try:
            roll = JOBS.insert(tx, roll)
        except Duplicate:
            raise Conflict(f"Segment {segment.name} is being rolled already.") from None
        # Only the latest roll can be retried, and the steps of earlier ones may hold passwords.
        kinds = [JobKind.ROLL, JobKind.HOST_ROLL]
        earlier = JOBS.select(tx, segment_uuid=segment.uuid, kind=kinds, status=Status.FAILED)
        SERVICE_ORDERS.delete_where(tx, work_uuid=[job.uuid for job in earlier])
        for name, steps in service_orders.items():
            SERVICE_ORDERS.insert(
                tx, ServiceOrder(work_uuid=roll.uuid, host_name=name, order=steps)
            )
        text = f"{by} asks for a roll of {len(request.hosts)} hosts of segment {segment.name}."
        timeline.note(tx, roll, EntryKind.EVIDENCE, text)
        return roll

    def wind_down(self, run: Run[Job]) -> None:
        """A host that has been shut down or is being serviced is first brought back."""

        def cancel_hosts(tx: Tx) -> list[str]:
            out = [job for job in host_jobs(tx, run.work) if job.status in UNFINISHED]
            for job in out:
                acted = map(job.has, (actions.ToolAnswer, actions.ShutDown, actions.Servicing))
                if not (job.cancelled_by or any(acted)):
                    orders.cancel(tx, job, str(run.work.cancelled_by))
            return [job.host_name for job in out]

        if out := run.write(cancel_hosts):
            raise Wait(f"The roll starts on no further host. Still under way: {', '.join(out)}.")

    def retry(self, tx: Tx, work: Job, by: str) -> Job:
        """Open a roll of the hosts that are not done. Steps that have succeeded are left out."""
        if work.status is not Status.FAILED:
            raise Conflict(f"Job {work.uuid} is {work.status}, so it needs no retry.")
        within = {"kind": self.kind, "segment_uuid": work.segment_uuid}
        if (latest := JOBS.select(tx, **within)[-1]).id != work.id:
            raise Conflict(f"The segment has had a later roll, {latest.uuid}. Retry that one.")
        request, jobs = work.get(RollRequest), host_jobs(tx, work)
        for job in jobs:
            if job.status in UNFINISHED:
                raise Conflict(f"Host {job.host_name} is still under way. Wait for its job to end.")
            actions.strike_off_done_steps(tx, job)
        done = [job.host_name for job in jobs if job.status is Status.FINISHED]
        left = [name for name in request.hosts if name not in done]
        owed = SERVICE_ORDERS.select(tx, work_uuid=[work.uuid, *(job.uuid for job in jobs)])
        segment = SEGMENTS.get(tx, work.segment_uuid)
        alarms.clear(tx, segment.uuid, [AlarmKind.JOB_FAILED])
        request = replace(request, hosts=left, done=[*request.done, *done])
        service_orders = {each.host_name: each.order for each in owed}
        return self.open_for(tx, segment, by, request, service_orders, forced=work.forced)


def host_jobs(tx: Tx, roll: Job) -> list[Job]:
    return JOBS.select(tx, uuid=list(roll.get(HostJobs).uuids.values()))


def reason_to_leave_out(tx: Tx, host: Host) -> str | None:
    if host.failed or host.down_since:
        return "it is down or has failed"
    if host.on_maintenance and host.maintenance_cause is not Maintenance.DRAIN:
        return f"it is on maintenance ({host.maintenance_cause or 'operator'})"
    return links.worked_on(tx, host)


def _under_way(jobs: Sequence[Job]) -> str:
    """Whoever watches the roll must learn that it waits for them."""
    out = [job for job in jobs if job.status in UNFINISHED]
    asks = [
        f"When your work on {job.host_name} is done, run "
        f"`baremetal-ha job continue {job.host_name}`."
        for job in out
        if job.has(actions.ToolAsked) and not job.has(actions.ToolAnswer)
    ]
    return " ".join([f"Under way: {', '.join(job.host_name for job in out)}.", *asks])


def _wait(run: Run[Job], reason: str, intervals: int = _LOOK) -> Wait:
    return Wait(reason, seconds=intervals * run.conf.verify_interval)


def _wait_unless_next_host_may_begin(tx: Tx, run: Run[Job]) -> None:
    roll = run.stored(tx)
    require_uncancelled(roll)
    require_unpaused(run.segment(tx))
    if paused := roll.find(Paused):
        raise _wait(run, f"{paused.by} has paused the roll.")
    window = roll.get(RollRequest).window
    if window and not window.is_open(tx.now):
        raise _wait(run, f"The next host has to wait for the window {window}.")
    if name := recovering_host(tx, roll.segment_uuid):
        raise _wait(run, f"The recovery of host {name} goes first.")
    for host in HOSTS.select(tx, segment_uuid=roll.segment_uuid, in_outage=True):
        raise _wait(run, f"Host {host.name} went down in an outage, which has to end first.")


def _begin_host(run: Run[Job], name: str, prefer: Sequence[str]) -> None:
    request = run.work.get(RollRequest)
    draining = drain.DrainRequest(
        reason=request.reason or "roll", policy=request.policy, prefer=list(prefer)
    )

    def begin(tx: Tx) -> None:
        _wait_unless_next_host_may_begin(tx, run)
        host = HOSTS.get(tx, name, segment_uuid=run.work.segment_uuid)
        if why := reason_to_leave_out(tx, host):
            raise Conflict(f"Host {name} cannot be rolled: {why}.")
        states = draining, request.actions, health.old_faults(tx, host)
        job = HostRoll().open(tx, host, run.work.requested_by, *states)
        for steps in SERVICE_ORDERS.select(tx, work_uuid=run.work.uuid, host_name=name):
            SERVICE_ORDERS.update(tx, steps, work_uuid=job.uuid)
        run.keep(tx, HostJobs(run.stored(tx).get(HostJobs).uuids | {name: job.uuid}))
        run.note(tx, EntryKind.ACTION, f"Work on host {name} begins, in job {job.uuid}.")

    try:
        run.write(begin)
    except (Conflict, NotFound) as error:
        jobs = run.read(lambda tx: host_jobs(tx, run.work))
        if any(job.status in UNFINISHED for job in jobs):
            # The roll must not end while it has hosts out.
            raise _wait(run, str(error), _FORECAST_LOOK) from None
        raise
