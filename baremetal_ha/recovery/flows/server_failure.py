"""Restarts a crashed server where it is."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Final

from taskflow.patterns import linear_flow

from baremetal_ha.cloud.compute import Server
from baremetal_ha.cloud.errors import CloudRefused
from baremetal_ha.conf import Config
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.recovery import NOTIFICATIONS, RESTARTS, created_since
from baremetal_ha.model.alarm import AlarmKind
from baremetal_ha.model.downtime import Cause
from baremetal_ha.model.recovery import (
    UNFINISHED,
    EntryKind,
    Notification,
    NotificationType,
    ServerRestart,
    Status,
)
from baremetal_ha.model.segment import RecoveryMethod
from baremetal_ha.model.work_state import WorkState
from baremetal_ha.recovery.engine import orders
from baremetal_ha.recovery.engine.flow import ReportFlow
from baremetal_ha.recovery.engine.task import Task
from baremetal_ha.recovery.engine.task_lists import listed_in
from baremetal_ha.recovery.moves import locks, planning
from baremetal_ha.recovery.reporting import alarms, downtime
from baremetal_ha.recovery.run import Run, Stop, Wait

_CRASH: Final = ("LIFECYCLE", "STOPPED_FAILED")
_FAILURES: Final = (
    _CRASH,
    ("IO_ERROR", "IO_ERROR_REPORT"),
    ("QEMU_GUEST_AGENT_ERROR", "STOPPED_FAILED"),
)


@dataclass(frozen=True)
class Restarting(WorkState, key="restarting"):
    """The server is to be restarted, and that has been counted against its crash loop."""

    server_id: str


@dataclass(frozen=True)
class Locked(WorkState, key="locked"):
    """Stored before the lock is asked for, and forgotten once the lock is gone."""

    server_id: str


def examine_instance(run: Run[Notification]) -> Restarting:
    if restarting := run.work.find(Restarting):
        return restarting
    server = _server(run, run.work.payload.get("instance_uuid"))
    _require_restart(run, server)
    if not run.write(lambda tx: _count_restart(tx, run, server)):
        raise Stop(Status.IGNORED, f"Server {server.name} crashes in a loop, and is left alone.")
    return Restarting(server.id)


def stop_instance(run: Run[Notification], restarting: Restarting) -> None:
    server = _server(run, restarting.server_id)
    _lock(run, server)
    if server.vm_state == "stopped" and server.task_state is None:
        run.tell(f"Server {server.name} is stopped.")
        return
    _limit(run, server, "stop", run.conf.wait_period_after_power_off)
    if server.task_state is None:
        if server.vm_state == "resized":
            run.nova.reset_state(server.id, "active")
        try:
            run.nova.stop(server.id)
        except CloudRefused as error:
            # Nova stops a crashed server by itself, and may have just begun to.
            if error.status != 409:
                raise
    raise Wait(f"Server {server.name} is stopping.")


def start_instance(run: Run[Notification], restarting: Restarting) -> None:
    server = _server(run, restarting.server_id)
    _lock(run, server)
    if server.vm_state == "stopped" and server.task_state is None:
        run.nova.start(server.id)
        run.tell(f"Server {server.name} is told to start.")


def confirm_instance_active(run: Run[Notification], restarting: Restarting) -> None:
    server = _server(run, restarting.server_id)
    if server.vm_state == "active":
        run.write(lambda tx: downtime.ran_again(tx, server.id, run.work.host_name))
        run.write(lambda tx: run.update(tx, message=f"Server {server.name} runs again."))
        return
    _limit(run, server, "start", run.conf.wait_period_after_power_on)
    if run.work.retries:
        start_instance(run, restarting)
    raise Wait(f"Server {server.name} is starting.")


class ServerFailure(ReportFlow):
    kind = NotificationType.VM
    listed = (Task(stop_instance), Task(start_instance), Task(confirm_instance_active))

    def pattern(self, conf: Config, method: RecoveryMethod) -> linear_flow.Flow:
        return linear_flow.Flow(self.kind).add(
            Task(examine_instance),
            *listed_in(conf, "instance_failure_recovery_tasks", self.listed),
        )

    def screen_event(self, report: Notification) -> None:
        if _event(report) not in _FAILURES:
            raise Stop(Status.IGNORED, "This event is no failure of the server.")

    def tidy(self, run: Run[Notification]) -> None:
        if locked := run.work.find(Locked):
            locks.unlock(run, run.nova.server(locked.server_id))
            run.write(lambda tx: run.forget(tx, Locked))


def supersede(tx: Tx, recovery: Notification) -> list[str]:
    """End the restarts on a host that has failed. Return the servers that were in one."""
    message = f"The host has failed, and recovery {recovery.uuid} has taken it."
    reports = NOTIFICATIONS.select(
        tx, host_uuid=recovery.host_uuid, type=NotificationType.VM, status=UNFINISHED
    )
    for report in reports:
        orders.supersede(tx, report, Status.IGNORED, message)
    return [found.server_id for report in reports if (found := report.find(Restarting))]


def _event(report: Notification) -> tuple[object, object]:
    return report.payload.get("event"), report.payload.get("vir_domain_event")


def _server(run: Run[Notification], server_id: object) -> Server:
    server = run.nova.server(server_id) if isinstance(server_id, str) and server_id else None
    if server is None:
        raise Stop(Status.IGNORED, f"Nova knows no server {server_id}.")
    return server


def _require_restart(run: Run[Notification], server: Server) -> None:
    options = run.conf.instance_failure
    key = options.ha_enabled_instance_metadata_key
    if not (options.process_all_instances or planning.ha_enabled(server, key)):
        raise Stop(Status.FINISHED, f"Server {server.name} is left alone: it does not set {key}.")
    if server.host != run.work.host_name:
        raise Stop(Status.IGNORED, f"Server {server.name} is on {server.host}, not on this host.")
    if server.vm_state not in ("active", "stopped", "error", "resized"):
        raise Stop(Status.IGNORED, f"Server {server.name} is {server.vm_state}.")
    if other := locks.holder(server):
        raise Stop(Status.IGNORED, f"Recovery {other} is dealing with server {server.name}.")
    if reason := planning.immovable(server):
        raise Stop(Status.IGNORED, reason)
    if server.vm_state == "stopped" or server.task_state == "powering-off":
        if not (_event(run.work) == _CRASH and run.nova.stopped_by_nova(server.id)):
            raise Stop(Status.IGNORED, f"Server {server.name} was stopped, and stays so.")
    elif server.task_state is not None:
        raise Stop(Status.ERROR, f"Server {server.name} is busy: {server.task_state}.")


def _count_restart(tx: Tx, run: Run[Notification], server: Server) -> bool:
    run.require_leave(run.segment(tx), f"have restarted server {server.name}")
    # The action log must not count the start that came before this crash.
    downtime.begin_outages(
        tx,
        run.host(tx),
        [server],
        Cause.CRASH,
        run.work.created_at,
        nova_time=server.updated_at,
        work_uuid=run.work.uuid,
    )
    options = run.conf.instance_failure
    recent = created_since(RESTARTS, tx.now - timedelta(seconds=options.restart_window))
    if RESTARTS.count(tx, recent, instance_uuid=server.id) >= options.max_restarts:
        text = (
            f"Server {server.name} ({server.id}) was restarted {options.max_restarts} times "
            f"within {options.restart_window:g} s, and has failed again."
        )
        alarms.sound(tx, AlarmKind.CRASH_LOOP, run.host(tx), text, run.work.uuid)
        return False
    RESTARTS.insert(tx, ServerRestart(instance_uuid=server.id, work_uuid=run.work.uuid))
    run.keep(tx, Restarting(server.id))
    run.note(tx, EntryKind.DECISION, f"Server {server.name} ({server.id}) is to be restarted.")
    return True


def _lock(run: Run[Notification], server: Server) -> None:
    if not server.locked:
        run.store(Locked(server.id))
        locks.lock(run, server)


def _limit(run: Run[Notification], server: Server, verb: str, seconds: float) -> None:
    if run.overdue(seconds):
        raise Stop(Status.ERROR, f"Server {server.name} did not {verb} within {seconds:g} s.")
