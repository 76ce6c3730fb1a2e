"""Starts the servers that went down with a host that has come back by itself."""

from dataclasses import dataclass
from datetime import datetime

from taskflow.patterns import linear_flow

from baremetal_ha.cloud.compute import Server
from baremetal_ha.db.database import Tx
from baremetal_ha.model.move import MoveStatus
from baremetal_ha.model.recovery import EntryKind, Job, JobKind, Status
from baremetal_ha.model.work_state import WorkState
from baremetal_ha.recovery.engine.flow import JobFlow
from baremetal_ha.recovery.engine.task import Task
from baremetal_ha.recovery.flows.comeback import (
    RUNS,
    Outcome,
    Starts,
    by_priority,
    leave_alone,
    send,
)
from baremetal_ha.recovery.moves.action_log import stopped_by_nova_since
from baremetal_ha.recovery.run import Run, Stop, require_unpaused


@dataclass(frozen=True, kw_only=True)
class StoppedServers(WorkState, key="stopped_servers"):
    # By the id of each server.
    priorities: dict[str, int]
    # The host's last heartbeat before it went down, by Nova's clock.
    nova_time: datetime


def start_servers(run: Run[Job]) -> None:
    """Start what Nova has marked as stopped. One that Nova calls active is never rebooted."""
    require_unpaused(run.read(run.segment))
    stopped = run.work.get(StoppedServers)
    since = stopped.nova_time
    # A host that starts gives up the live migrations that it was in, however far they had got.
    interrupted = {
        record.server_id: record
        for record in run.nova.live_migrations(run.work.host_name)
        if (record.updated_at or record.created_at) >= since or record.running
    }
    names: dict[str, str] = {}

    def step(server_id: str, server: Server | None) -> Outcome | None:
        names[server_id] = f"{server.name} ({server_id})" if server else server_id
        record = interrupted.get(server_id)
        if server and record and record.status not in ("completed", "cancelled"):
            return MoveStatus.IGNORED, leave_alone(run, server, record.dest_host or "another host")
        if server and server.vm_state == "stopped" and server.task_state is None:
            tried = server_id in run.work.get(Starts).tries
            if not stopped_by_nova_since(run.nova, server, since) and not tried:
                return MoveStatus.IGNORED, "Somebody has stopped it meanwhile."
            return send(run, server, run.nova.start)
        if server is None:
            return MoveStatus.IGNORED, "It has left the host."
        if server.task_state is None:
            runs = server.vm_state == "active"
            return (
                RUNS
                if runs
                else (MoveStatus.FAILED, f"It is {server.vm_state}. {server.fault or ''}")
            )
        return None

    def end(tx: Tx, server_id: str, status: MoveStatus, text: str) -> None:
        run.note(tx, EntryKind.MOVE, f"Server {names.get(server_id, server_id)}: {status}: {text}")

    by_priority(run, stopped.priorities, step, end)
    outcomes = run.work.get(Starts).outcomes
    for server_id, (status, text) in outcomes.items():
        if status == MoveStatus.FAILED:
            raise Stop(Status.FAILED, f"Server {server_id} was not started. {text}")
    count = sum(status == MoveStatus.SUCCEEDED for status, _ in outcomes.values())
    run.write(lambda tx: run.update(tx, message=f"{count} of {len(outcomes)} servers run again."))


class RestartServers(JobFlow):
    kind = JobKind.RESTART_SERVERS
    rule = None
    request = StoppedServers
    tasks = linear_flow.Flow(kind).add(Task(start_servers))
