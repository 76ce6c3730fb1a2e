"""One round of a job's migrations: follow those under way, then start those that may start."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence

from baremetal_ha.cloud.compute import Migration, Server
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.recovery import HOSTS, NOTIFICATIONS, VMOVES
from baremetal_ha.model.host_failure import Staying
from baremetal_ha.model.move import MoveStatus, MoveType, VMove
from baremetal_ha.model.recovery import UNFINISHED, EntryKind, Job, NotificationType
from baremetal_ha.recovery.moves import groups, planning
from baremetal_ha.recovery.moves.migrate import MigrationPolicy, ServerMigration
from baremetal_ha.recovery.moves.rounds import PARALLEL_REQUESTS, in_parallel
from baremetal_ha.recovery.run import Run, Wait, moves_of, require_uncancelled, require_unpaused


def add_moves(run: Run[Job], servers: Sequence[Server], pinned: Mapping[str, str]) -> None:
    """In the order of their priority. `pinned` says why Nova would refuse a server, by its id."""
    key = run.conf.host_failure.priority_metadata_key
    group_of = {member: group.id for group in run.nova.server_groups() for member in group.members}

    def insert(tx: Tx) -> None:
        for server in sorted(servers, key=lambda server: -planning.priority(server, key)):
            move = VMove(
                work_uuid=run.work.uuid,
                instance_uuid=server.id,
                instance_name=server.name,
                project_id=server.project_id,
                source_host=server.host or "",
                type=MoveType.COLD if server.vm_state == "stopped" else MoveType.LIVE,
                priority=planning.priority(server, key),
                server_group=group_of.get(server.id),
            )
            move = VMOVES.insert(tx, move)
            if reason := pinned.get(server.id):
                text = f"It cannot move: {reason}."
                VMOVES.update(tx, move, status=MoveStatus.FAILED, message=text, end_time=tx.now)
                run.note(tx, EntryKind.MOVE, f"Server {move.label}: {text}")

    run.write(insert)


def migrate(run: Run[Job], policy: MigrationPolicy, choose: Callable[[VMove], str | None]) -> None:
    """Raises `Wait` until every move of the job has ended. `choose` gives a move's destination."""
    moves = _follow(run, policy, None)
    if any(move.row.on_source for move in moves):
        run.read(lambda tx: _wait_unless_moves_may_start(tx, run))
        rows = [move.row for move in moves if not _rests(run, move.row)]
        window = policy.parallel or run.conf.drain.parallel
        busy = run.read(lambda tx: groups.busy(tx, rows))
        ids = {row.id for row in planning.next_to_start(rows, window, busy, by_tier=False)}
        in_parallel(
            lambda move: move.start(run.nova.server(move.row.instance_uuid), choose),
            [move for move in moves if move.row.id in ids],
            PARALLEL_REQUESTS,
        )
    if any(not move.row.ended for move in moves):
        raise Wait("Nova is migrating the servers.")


def abort_all(run: Run[Job], policy: MigrationPolicy) -> None:
    """Start nothing, abort what Nova can, and raise `Wait` until those under way have ended."""
    if any(move.row.in_flight for move in _follow(run, policy, "The job has been cancelled.")):
        raise Wait("The migrations under way have to end first.")


def name_failures(moves: Collection[VMove]) -> str:
    return " ".join(f"{move.label}: {move.message}" for move in moves)


def recovering_host(tx: Tx, segment_uuid: str) -> str | None:
    """A host of the segment whose servers may still need room elsewhere."""
    reports = NOTIFICATIONS.select(
        tx, segment_uuid=segment_uuid, type=NotificationType.COMPUTE_HOST, status=UNFINISHED
    )
    return next((r.host_name for r in reports if r.is_host_failure and not r.has(Staying)), None)


def _follow(run: Run[Job], policy: MigrationPolicy, abort: str | None) -> list[ServerMigration]:
    """Return the moves that have not ended."""
    rows = [row for row in moves_of(run) if not row.ended]
    records = defaultdict[str, list[Migration]](list)
    for source in {row.source_host for row in rows}:
        for record in run.nova.migrations(source):
            if record.source_host == source:
                records[record.server_id].append(record)
    moves = [ServerMigration(run, policy, row, records[row.instance_uuid]) for row in rows]
    failed = run.read(
        lambda tx: {h.name for h in HOSTS.select(tx, on_maintenance=True) if h.failed}
    )

    def follow(move: ServerMigration) -> None:
        known = [record.dest_host for record in records[move.row.instance_uuid] if record.running]
        lost = failed.intersection([move.row.attempts[-1]["target"], *known])
        move.follow(abort_because=f"Its destination, {min(lost)}, has failed." if lost else abort)

    in_parallel(follow, [move for move in moves if move.row.in_flight], PARALLEL_REQUESTS)
    return [move for move in moves if not move.row.ended]


def _rests(run: Run[Job], row: VMove) -> bool:
    return row.on_source and row.retry_at is not None and run.now < row.retry_at


def _wait_unless_moves_may_start(tx: Tx, run: Run[Job]) -> None:
    require_uncancelled(run.stored(tx))
    if run.work.requested_by is None:
        require_unpaused(run.segment(tx))
    # A policy forces its drain only so that the servers that fit are moved.
    waived = run.work.forced and run.work.requested_by is not None
    if not waived and (name := recovering_host(tx, run.work.segment_uuid)):
        raise Wait(f"The recovery of host {name} goes first.")
