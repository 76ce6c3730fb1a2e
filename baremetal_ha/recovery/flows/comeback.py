"""The tasks that start servers again on a host that has come back, by priority."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Final

from baremetal_ha.cloud.compute import Server
from baremetal_ha.cloud.errors import CloudFault, CloudRefused
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.recovery import NOTIFICATIONS, VMOVES
from baremetal_ha.model.host_failure import ServerList, Taken
from baremetal_ha.model.move import MoveStatus, VMove
from baremetal_ha.model.recovery import EntryKind, Job, Notification, NotificationType
from baremetal_ha.model.work_state import WorkState
from baremetal_ha.recovery.moves import planning
from baremetal_ha.recovery.moves.action_log import (
    STARTS,
    last_stop,
    started_since,
    stopped_by_nova_since,
)
from baremetal_ha.recovery.reporting import alarms, downtime, timeline
from baremetal_ha.recovery.run import Run, Wait

# What has become of a server: the status of its move, and a sentence.
Outcome = tuple[MoveStatus, str]
RUNS: Final = MoveStatus.SUCCEEDED, "It runs again on its own host."


@dataclass(frozen=True, kw_only=True)
class Starts(WorkState, key="starts"):
    """By the id of each server: the requests that Nova has taken, and how they have ended."""

    tries: dict[str, int] = field(default_factory=dict)
    outcomes: dict[str, Outcome] = field(default_factory=dict)


def restore_servers(run: Run[Job]) -> None:
    """For a release: give the servers that a recovery left on the host the state that they had."""
    recovery, moves = run.read(lambda tx: _left_on_host(tx, run))
    if recovery is None or not moves:
        return
    listed = recovery.get(ServerList)
    since = listed.nova_time or recovery.created_at

    def step(server_id: str, server: Server | None) -> Outcome | None:
        move = moves[server_id]
        destination = listed.live_migrating.get(server_id)
        if server and destination and not move.attempts:
            return MoveStatus.IGNORED, leave_alone(run, server, destination)
        if server and move.wanted_state is None:
            ran = stopped_by_nova_since(run.nova, server, since)
            wanted = "active" if ran else planning.wanted_state(server)
            move = run.write(
                lambda tx: VMOVES.update(tx, VMOVES.get(tx, move.uuid), wanted_state=wanted)
            )
        return _restore(run, server, move.wanted_state, since, fenced=recovery.get(Taken).linked)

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

    by_priority(run, {server_id: move.priority for server_id, move in moves.items()}, step, end)


def leave_alone(run: Run[Job], server: Server, destination: str) -> str:
    text = planning.may_run_elsewhere(destination)
    run.write(
        lambda tx: alarms.about_live_migration(tx, run.host(tx), server.id, server.name, text)
    )
    return text


def _left_on_host(tx: Tx, run: Run[Job]) -> tuple[Notification | None, dict[str, VMove]]:
    host = run.host(tx)
    reports = NOTIFICATIONS.select(tx, host_uuid=host.uuid, type=NotificationType.COMPUTE_HOST)
    takers = [report for report in reports if report.has(Taken)]
    if not (host.failed and takers):
        return None, {}
    statuses = [MoveStatus.PENDING, MoveStatus.ONGOING, MoveStatus.FAILED]
    moves = VMOVES.select(tx, work_uuid=takers[-1].uuid, status=statuses)
    return takers[-1], {move.instance_uuid: move for move in moves if move.on_source or move.stays}


def by_priority(
    run: Run[Job],
    priorities: Mapping[str, int],
    step: Callable[[str, Server | None], Outcome | None],
    end: Callable[[Tx, str, MoveStatus, str], None],
) -> None:
    """Take a step with the servers that come first. Raises `Wait` until all have an outcome."""

    def left() -> list[str]:
        return [each for each in priorities if each not in run.work.get(Starts).outcomes]

    def store(server_id: str, status: MoveStatus, text: str) -> None:
        def write(tx: Tx) -> None:
            end(tx, server_id, status, text)
            if (status, text) == RUNS:
                downtime.ran_again(tx, server_id, run.work.host_name)
            starts = run.work.get(Starts)
            run.keep(tx, replace(starts, outcomes=starts.outcomes | {server_id: (status, text)}))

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
) -> Outcome | None:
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
        # It may have been created just after the heartbeat that `since` goes by.
        if started_since(run.nova, server, since, STARTS - {"create"}):
            return RUNS
        if wanted != "active":
            return send(run, server, run.nova.stop)
        if not fenced:
            # Only a monitor has said that the host was off.
            return MoveStatus.IGNORED, "It is started again if Nova finds that it has stopped."
        return send(run, server, run.nova.hard_reboot)
    if wanted == "active" and state == "stopped":
        last = last_stop(run.nova, server)
        if last and not last.by_nova and last.at > since:
            return MoveStatus.IGNORED, "Somebody has stopped it meanwhile."
        return send(run, server, run.nova.start)
    if state == "error" and wanted != "error":
        return send(run, server, run.nova.hard_reboot if wanted == "active" else run.nova.stop)
    return MoveStatus.SUCCEEDED, f"It is {state} on its own host, as it was."


def send(run: Run[Job], server: Server, request: Callable[[str], Any]) -> Outcome | None:
    starts = run.work.get(Starts)
    tries = starts.tries.get(server.id, 0)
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
    run.store(replace(starts, tries=starts.tries | {server.id: tries + 1}))
    return None
