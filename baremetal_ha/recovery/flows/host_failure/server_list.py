"""Lists a failed host's servers, and gives each one that is to be recovered its vmove."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Final

from baremetal_ha.cloud.compute import Migration, Server, ServerGroup
from baremetal_ha.cloud.errors import CloudError, CloudFault, CloudUnavailable
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.recovery import VMOVES
from baremetal_ha.model.host_failure import InterruptedRestarts, ServerList
from baremetal_ha.model.move import VMove
from baremetal_ha.model.recovery import EntryKind, Notification
from baremetal_ha.model.segment import Storage
from baremetal_ha.recovery.moves import planning
from baremetal_ha.recovery.moves.action_log import stopped_by_nova_since
from baremetal_ha.recovery.moves.listing import Listing
from baremetal_ha.recovery.reporting import alarms, failure_watch
from baremetal_ha.recovery.run import Run

# Seconds after its arrival for which a list that was asked for early is good.
FRESH_FOR: Final = 2.0


def list_early(run: Run[Notification]) -> None:
    """For a host that is off already: let Nova list its servers while the fence is proved."""
    run.listing = _new_listing(run)


def list_servers(run: Run[Notification]) -> ServerList:
    listing, run.listing = run.listing, None
    if listed := run.work.find(ServerList):
        return listed
    if listing is None or run.overdue(FRESH_FOR, listing.arrived_at or run.now):
        listing = _new_listing(run)
    servers = listing.servers.result()
    records = listing.live_migrations.result()
    moves = _plan(run, servers, listing.groups.result, records)
    listed = ServerList(
        nova_time=listing.nova_time or run.engine.heartbeats.nova_time,
        live_migrating=_switching_over(run, servers, records),
    )

    def store(tx: Tx) -> None:
        for server in servers:
            if reason := planning.left_behind(server, run.conf):
                text = f"Server {server.name} ({server.id}) stays: {reason}."
                run.note(tx, EntryKind.DECISION, text)
        count = sum(move.moving for move in moves)
        _insert(tx, run, servers, moves, f"{count} of {len(servers)} servers are to move.")
        run.keep(tx, listed)

    run.write(store)
    run.listing = listing
    return listed


def add_stragglers(
    run: Run[Notification], listed: ServerList, known: Sequence[VMove]
) -> ServerList | None:
    """A resize can land on a dead host, and Nova's list leaves out a cell that does not answer."""
    ids = {move.instance_uuid for move in known}
    late: list[Server] = [
        server
        for server in run.nova.servers_on(run.work.host_name)
        if server.id not in ids and not planning.left_behind(server, run.conf)
    ]
    if not late:
        return None
    records = run.nova.live_migrations(run.work.host_name)
    moves = _plan(run, late, run.nova.server_groups, records)
    migrating = _switching_over(run, late, records)
    run.store(listed := replace(listed, live_migrating=migrating | listed.live_migrating))
    text = f"Nova lists {len(late)} more servers on the host, which are recovered too."
    run.write(lambda tx: _insert(tx, run, late, moves, text))
    return listed


def _new_listing(run: Run[Notification]) -> Listing:
    engine = run.engine
    return Listing(run.nova, run.work.host_name, engine.runtime.clock, engine.heartbeats.nova_time)


def _plan(
    run: Run[Notification],
    servers: Sequence[Server],
    list_groups: Callable[[], list[ServerGroup]],
    records: Sequence[Migration],
) -> list[VMove]:
    try:
        groups = list_groups()
    except CloudUnavailable:
        groups = _groups_one_by_one(run, servers)
    host, segment = run.read(lambda tx: (run.host(tx), run.segment(tx)))
    # A restart of ours may have stopped these, or Nova has, after an earlier loss of the host.
    to_run = set(run.work.get(InterruptedRestarts).server_ids)
    for server in servers:
        with suppress(CloudFault):
            if host.last_heard and stopped_by_nova_since(run.nova, server, host.last_heard):
                to_run.add(server.id)
    moves = planning.plan_moves(run.work, host, segment, servers, groups, to_run, run.conf)
    if host.known_storage(segment) is Storage.SHARED:
        return moves
    latest = {record.server_id: record for record in records}
    by_id = {server.id: server for server in servers}
    return [
        planning.mind_prepared_folder(m, by_id[m.instance_uuid], latest.get(m.instance_uuid))
        for m in moves
    ]


def _groups_one_by_one(run: Run[Notification], servers: Sequence[Server]) -> list[ServerGroup]:
    """Nova's list of groups fails while any cell is down. A group's policy stays unknown."""
    groups: list[ServerGroup] = []
    for listed in servers:
        with suppress(CloudError):
            server = run.nova.server(listed.id)
            ids = server.group_ids if server else ()
            groups += [ServerGroup(id=each, policy="", members=(listed.id,)) for each in ids]
    return groups


def _switching_over(
    run: Run[Notification], servers: Sequence[Server], records: Sequence[Migration]
) -> dict[str, str]:
    """The destination of each server whose live migration may have started its guest there."""
    latest = {record.server_id: record for record in records}
    unchecked = run.read(lambda tx: alarms.maybe_migrated(tx, (server.id for server in servers)))
    return dict.fromkeys(unchecked, "another host") | {
        server_id: record.dest_host
        for server_id, record in latest.items()
        if record.dest_host and record.status in planning.SWITCHING_OVER
    }


def _insert(
    tx: Tx, run: Run[Notification], servers: Sequence[Server], moves: Sequence[VMove], text: str
) -> None:
    to_run = {move.instance_uuid for move in moves if move.wanted_state == "active"}
    running = [s for s in servers if s.id in to_run or planning.wanted_state(s) == "active"]
    failure_watch.note_listed(tx, run.engine, run.host(tx), running, run.work.uuid)
    run.note(tx, EntryKind.DECISION, text)
    for move in moves:
        VMOVES.insert(tx, move)
        if move.stays:
            run.note(tx, EntryKind.MOVE, f"Server {move.label}: {move.message}")
