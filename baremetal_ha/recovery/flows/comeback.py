"""The tasks that start servers again on a host that has come back, by priority."""

from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any, Final

from baremetal_ha.cloud.compute import Server
from baremetal_ha.cloud.errors import CloudFault, CloudRefused
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.recovery import NOTIFICATIONS, VMOVES
from baremetal_ha.model.recovery import (
    EntryKind,
    Job,
    MoveStatus,
    Notification,
    NotificationType,
    Status,
    VMove,
)
from baremetal_ha.recovery.detection.returns import started_since, stopped_by_nova_since
from baremetal_ha.recovery.moves import planning
from baremetal_ha.recovery.reporting import alarms, timeline
from baremetal_ha.recovery.run import Run, Stop, Wait, require_unpaused

# How a server's turn has ended: the status of its move, and a sentence.
_Outcome = tuple[MoveStatus, str]
_RUNS: Final = MoveStatus.SUCCEEDED, "It runs again on its own host."


def restore_servers(run: Run[Job]) -> None:
    """For a release: give the servers that a recovery left on the host the state that they had."""
    recovery, moves = run.read(lambda tx: _left_on_host(tx, run))
    if recovery is None or not moves:
        return
    since = recovery.remembered_time("nova_time") or recovery.created_at

    def step(server_id: str, server: Server | None) -> _Outcome | None:
        move = moves[server_id]
        destination = recovery.memory.get("live_migrating", {}).get(server_id)
        if server and destination and not move.attempts:
            return MoveStatus.IGNORED, _leave(run, server, destination)
        if server and move.wanted_state is None:
            ran = stopped_by_nova_since(run.nova, server, since)
            wanted = "active" if ran else planning.wanted_state(server)
            move = run.write(
                lambda tx: VMOVES.update(tx, VMOVES.get(tx, move.uuid), wanted_state=wanted)
            )
        return _restore(run, server, move.wanted_state, since, fenced=recovery.memory["linked"])

    def end(tx: Tx, server_id: str, status: MoveStatus, text: str) -> None:
        move = VMOVES.get(tx, moves[server_id].uuid)
        VMOVES.update(
            tx,
            move,
            status=status,
            message=text,
            end_time=tx.now,
            stays_because=move.stays_because or "its recovery had ended",
            dest_host=move.source_host if status is MoveStatus.SUCCEEDED else None,
        )
        timeline.note(tx, recovery, EntryKind.MOVE, f"Server {move.label}: {status}: {text}")
        if status is MoveStatus.FAILED:
            alarms.about_server(tx, run.host(tx), server_id, move.instance_name, text)

    _by_priority(run, {server_id: move.priority for server_id, move in moves.items()}, step, end)


def start_servers(run: Run[Job]) -> None:
    """Start what Nova has marked as stopped. One that Nova calls active is never rebooted."""
    require_unpaused(run.read(run.segment))
    since, priorities = run.work.remembered_time("nova_time"), run.work.memory["servers"]
    assert since is not None
    # A host that starts gives up the live migrations that it was in, however far they had got.
    interrupted = {
        record.server_id: record
        for record in run.nova.live_migrations(run.work.host_name)
        if (record.updated_at or record.created_at) >= since or record.running
    }

    def step(server_id: str, server: Server | None) -> _Outcome | None:
        record = interrupted.get(server_id)
        if server and record and record.status not in ("completed", "cancelled"):
            return MoveStatus.IGNORED, _leave(run, server, record.dest_host or "another host")
        if server and server.vm_state == "stopped" and server.task_state is None:
            if not stopped_by_nova_since(run.nova, server, since) and not _tries(run, server):
                return MoveStatus.IGNORED, "Somebody has stopped it meanwhile."
            return _send(run, server, run.nova.start)
        if server is None:
            return MoveStatus.IGNORED, "It has left the host."
        if server.task_state is None:
            runs = server.vm_state == "active"
            return (
                _RUNS
                if runs
                else (MoveStatus.FAILED, f"It is {server.vm_state}. {server.fault or ''}")
            )
        return None

    def end(tx: Tx, server_id: str, status: MoveStatus, text: str) -> None:
        run.note(tx, EntryKind.MOVE, f"Server {server_id}: {status}: {text}")

    _by_priority(run, priorities, step, end)
    outcomes = run.work.memory["outcomes"]
    for server_id, (status, text) in outcomes.items():
        if status == MoveStatus.FAILED:
            raise Stop(Status.FAILED, f"Server {server_id} was not started. {text}")
    count = sum(status == MoveStatus.SUCCEEDED for status, _ in outcomes.values())
    run.write(lambda tx: run.update(tx, message=f"{count} of {len(outcomes)} servers run again."))


def _leave(run: Run[Job], server: Server, destination: str) -> str:
    text = planning.may_run_elsewhere(destination)
    run.write(
        lambda tx: alarms.about_live_migration(tx, run.host(tx), server.id, server.name, text)
    )
    return text


def _left_on_host(tx: Tx, run: Run[Job]) -> tuple[Notification | None, dict[str, VMove]]:
    host = run.host(tx)
    reports = NOTIFICATIONS.select(tx, host_uuid=host.uuid, type=NotificationType.COMPUTE_HOST)
    takers = [report for report in reports if "taken" in report.memory]
    if not (host.failed and takers):
        return None, {}
    statuses = [MoveStatus.PENDING, MoveStatus.ONGOING, MoveStatus.FAILED]
    moves = VMOVES.select(tx, notification_uuid=takers[-1].uuid, status=statuses)
    return takers[-1], {move.instance_uuid: move for move in moves if move.on_source or move.stays}


def _by_priority(
    run: Run[Job],
    priorities: Mapping[str, int],
    step: Callable[[str, Server | None], _Outcome | None],
    end: Callable[[Tx, str, MoveStatus, str], None],
) -> None:
    """Take a step with each server whose turn it is. Raises `Wait` until all have an outcome."""

    def left() -> list[str]:
        return [each for each in priorities if each not in run.work.memory.get("outcomes", {})]

    def store(server_id: str, status: MoveStatus, text: str) -> None:
        def write(tx: Tx) -> None:
            end(tx, server_id, status, text)
            outcomes = run.stored(tx).memory.get("outcomes", {})
            run.remember(tx, outcomes=outcomes | {server_id: [status, text]})

        run.write(write)

    if not left():
        return
    servers = {server.id: server for server in run.nova.servers_on(run.work.host_name)}
    options = run.conf.host_failure
    limit = options.priority_wait + run.conf.wait_period_after_evacuation
    for server_id in sorted(left(), key=lambda each: -priorities[each]):
        tier = max(priorities[each] for each in left())
        if priorities[server_id] < tier and not run.overdue(options.priority_wait):
            break
        try:
            outcome = step(server_id, servers.get(server_id))
        except CloudFault as error:
            outcome = (MoveStatus.FAILED, str(error)) if run.overdue(limit) else None
        if outcome is None and run.overdue(limit):
            outcome = MoveStatus.FAILED, f"It has not come back within {limit:g} s."
        if outcome:
            store(server_id, *outcome)
    if left():
        raise Wait("The host's servers are starting.")


def _restore(
    run: Run[Job], server: Server | None, wanted: str | None, since: datetime, *, fenced: bool
) -> _Outcome | None:
    if server is None:
        return MoveStatus.IGNORED, "It has left the host."
    state = server.vm_state
    if server.task_state is not None:
        return None
    if state == "resized" and wanted == "active":
        text = "It is down, in a resize. Confirm or revert that, and then reboot the server."
        return MoveStatus.FAILED, text
    if state not in ("active", "stopped", "error"):
        return MoveStatus.IGNORED, f"It is {state}, and is left so."
    if state == "active":
        if started_since(run.nova, server, since):
            return _RUNS
        if wanted != "active":
            return _send(run, server, run.nova.stop)
        if not fenced:
            # Only a monitor has said that the host was off.
            return MoveStatus.IGNORED, "It is started again if Nova finds that it has stopped."
        return _send(run, server, run.nova.hard_reboot)
    if wanted == "active" and state == "stopped":
        last = next((each for each in run.nova.actions(server.id) if each.name == "stop"), None)
        if last and not last.by_nova and last.at > since:
            return MoveStatus.IGNORED, "Somebody has stopped it meanwhile."
        return _send(run, server, run.nova.start)
    if state == "error" and wanted != "error":
        return _send(run, server, run.nova.hard_reboot if wanted == "active" else run.nova.stop)
    return MoveStatus.SUCCEEDED, f"It is {state} on its own host, as it was."


def _tries(run: Run[Job], server: Server) -> int:
    return int(run.work.memory.get("tries", {}).get(server.id, 0))


def _send(run: Run[Job], server: Server, request: Callable[[str], Any]) -> _Outcome | None:
    tries = _tries(run, server)
    if tries >= run.conf.host_failure.evacuation_attempts:
        return (
            MoveStatus.FAILED,
            f"It is still {server.vm_state} after {tries} tries. {server.fault or ''}".strip(),
        )
    try:
        request(server.id)
    except CloudRefused as error:
        # Nova's own look at the guest may have come first.
        return None if error.status == 409 else (MoveStatus.FAILED, str(error))
    run.save(tries=run.work.memory.get("tries", {}) | {server.id: tries + 1})
    return None
