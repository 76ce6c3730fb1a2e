"""Moves all of a fenced host's servers that can move, and removes our locks from them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Final

from baremetal_ha.cloud.errors import CloudFault
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.recovery import HOSTS, VMOVES
from baremetal_ha.model.host_failure import ServerList
from baremetal_ha.model.move import MoveStatus, VMove
from baremetal_ha.model.recovery import Notification, Status
from baremetal_ha.model.segment import Storage
from baremetal_ha.model.work_state import WorkState
from baremetal_ha.recovery.flows.host_failure import server_list
from baremetal_ha.recovery.flows.host_failure.proof import FencedHost
from baremetal_ha.recovery.moves import destinations, locks
from baremetal_ha.recovery.moves.destinations import Destinations
from baremetal_ha.recovery.moves.rounds import FEW, PARALLEL_REQUESTS, Round, in_parallel
from baremetal_ha.recovery.run import Run, Stop, Wait, moves_of

UNLOCK_WITHIN: Final = 120.0


@dataclass(frozen=True)
class EvacuationTry(WorkState, key="evacuation_try"):
    """The recovery's count of retries when its moves were last given a fresh start."""

    number: int = 0


def evacuate_instances(run: Run[Notification], listed: ServerList) -> None:
    if run.work.get(EvacuationTry).number != run.work.retries:
        run.write(lambda tx: _try_again(tx, run))
    while True:
        moves = moves_of(run)
        if moving := [move for move in moves if move.moving]:
            try:
                Round(run, moving, FencedHost(run), listed).advance()
            except Wait:
                _unlock_in_a_lull(run)
                raise
        elif longer := server_list.add_stragglers(run, listed, moves):
            listed = longer
        else:
            break
    destinations.give_back_unused(run, moves)
    run.write(lambda tx: _sum_up(tx, run, moves))
    # Servers that wait for their host must not wait for one that is stuck.
    if not any(move.stays and not move.ended for move in moves):
        require_none_failed(moves)
    remove_locks(run, tolerant=True)


def follow_to_end(run: Run[Notification]) -> None:
    """Start nothing, and raise `Wait` until the moves under way have ended."""
    if under_way := [move for move in moves_of(run) if move.moving and not move.on_source]:
        Round(run, under_way, FencedHost(run), run.work.get(ServerList)).advance(starting=False)


def require_none_failed(moves: Sequence[VMove], status: Status = Status.ERROR) -> None:
    if failed := [move for move in moves if move.status is MoveStatus.FAILED]:
        raise Stop(
            status,
            f"{len(failed)} of {len(moves)} servers were not recovered. "
            f"{failed[0].instance_name}: {failed[0].message}",
        )


def summary(moves: Sequence[VMove]) -> str:
    done = [move for move in moves if move.status is MoveStatus.SUCCEEDED]
    in_place = sum(move.stays for move in done)
    text = f"{len(done) - in_place} of {len(moves)} servers have moved."
    return f"{text} Restarted in place: {in_place}." if in_place else text


def remove_locks(run: Run[Notification], *, tolerant: bool = False, **equal: object) -> None:
    """With `tolerant`, a lock that Nova fails to remove is left for the recovery's end."""

    def unlock(move: VMove) -> None:
        try:
            locks.unlock(
                run, servers.get(move.instance_uuid) or run.nova.server(move.instance_uuid)
            )
        except CloudFault:
            if tolerant:
                return
            raise
        run.write(lambda tx: VMOVES.update(tx, VMOVES.get(tx, move.uuid), locked_by_us=False))

    ours = {"work_uuid": run.work.uuid, "locked_by_us": True} | equal
    locked = run.read(lambda tx: VMOVES.select(tx, **ours))
    servers = {}
    if len(locked) > FEW and (since := run.work.get(ServerList).nova_time):
        servers = {server.id: server for server in run.nova.servers_changed_since(since)}
    in_parallel(unlock, locked, PARALLEL_REQUESTS)


def _unlock_in_a_lull(run: Run[Notification]) -> None:
    """An unlock costs Nova's API as much as an evacuation, so moves go first, for a while."""
    moves = moves_of(run)
    ends = [move.end_time for move in moves if move.locked_by_us and move.end_time]
    moving = any(move.in_flight and not move.ended for move in moves)
    if ends and (not moving or run.overdue(UNLOCK_WITHIN, min(ends))):
        ended = [MoveStatus.SUCCEEDED, MoveStatus.FAILED, MoveStatus.IGNORED]
        remove_locks(run, tolerant=True, status=ended)


def _try_again(tx: Tx, run: Run[Notification]) -> None:
    run.keep(tx, EvacuationTry(run.work.retries), replace(run.work.get(Destinations), tried=[]))
    for move in VMOVES.select(tx, work_uuid=run.work.uuid):
        if move.status is MoveStatus.FAILED or not move.ended:
            VMOVES.update(
                tx,
                move,
                status=MoveStatus.ONGOING if move.start_time else MoveStatus.PENDING,
                failures=0,
                retry_at=None,
                end_time=None,
                step_started_at=tx.now,
            )


def _sum_up(tx: Tx, run: Run[Notification], moves: Sequence[VMove]) -> None:
    run.update(tx, message=summary(moves))
    checked = [move for move in moves if move.disk_checked and move.attempts]
    if checked and all(move.dest_host for move in checked) and not any(m.rebuild for m in moves):
        HOSTS.update(tx, run.host(tx), storage_seen=Storage.SHARED)
