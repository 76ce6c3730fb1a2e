"""Lists a failed host's servers, and gives each one that is to be recovered its vmove."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from typing import Final

from baremetal_ha.cloud.compute import Migration, Server, ServerGroup
from baremetal_ha.cloud.errors import CloudError, CloudFault, CloudUnavailable
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.recovery import VMOVES
from baremetal_ha.model import request_ids
from baremetal_ha.model.recovery import EntryKind, Notification, VMove
from baremetal_ha.recovery.detection.returns import stopped_by_nova_since
from baremetal_ha.recovery.moves import planning
from baremetal_ha.recovery.reporting import alarms
from baremetal_ha.recovery.run import Run

# Seconds after its arrival for which a list that was asked for early is good.
FRESH_FOR: Final = 2.0
_UP_TO_THE_LIST: Final = ["disable_compute_service_task", "prepare_HA_enabled_instances_task"]


class _Listing:
    def __init__(self, run: Run[Notification]) -> None:
        self.arrived_at: datetime | None = None
        self.nova_time = run.engine.heartbeats.nova_time
        pool = ThreadPoolExecutor(3, initializer=request_ids.heir())
        self.servers = pool.submit(run.nova.servers_on, run.work.host_name)
        self.servers.add_done_callback(lambda _: setattr(self, "arrived_at", run.now))
        self.groups = pool.submit(run.nova.server_groups)
        self.live_migrations = pool.submit(run.nova.live_migrations, run.work.host_name)
        pool.shutdown(wait=False)


def list_early(run: Run[Notification]) -> None:
    """For a host that is off already: let Nova list its servers while the fence is proved."""
    # An operator's task that runs in between may change them.
    if run.work.plan[2:4] == _UP_TO_THE_LIST:
        run.scratch["listing"] = _Listing(run)


def prepare_instances(run: Run[Notification]) -> None:
    if "planned" in run.work.memory:
        return
    listing = run.scratch.pop("listing", None)
    if listing is None or run.overdue(FRESH_FOR, listing.arrived_at or run.now):
        listing = _Listing(run)
    servers = listing.servers.result()
    try:
        groups = listing.groups.result()
    except CloudUnavailable:
        groups = _groups_one_by_one(run, servers)
    moves, migrating = (
        _plan(run, servers, groups),
        _switching_over(run, servers, listing.live_migrations.result()),
    )
    nova_time = listing.nova_time or run.engine.heartbeats.nova_time

    def store(tx: Tx) -> None:
        for server in servers:
            if reason := planning.left_behind(server, run.conf):
                text = f"Server {server.name} ({server.id}) stays: {reason}."
                run.note(tx, EntryKind.DECISION, text)
        count = sum(move.moving for move in moves)
        _insert(tx, run, moves, f"{count} of {len(servers)} servers are to move.")
        run.remember(
            tx,
            planned=True,
            live_migrating=migrating,
            nova_time=nova_time and nova_time.isoformat(),
        )

    run.write(store)
    run.scratch["servers"] = servers


def add_stragglers(run: Run[Notification], known: Sequence[VMove]) -> bool:
    """A resize can land on a dead host, and Nova's list leaves out a cell that does not answer."""
    ids = {move.instance_uuid for move in known}
    late: list[Server] = [
        server
        for server in run.nova.servers_on(run.work.host_name)
        if server.id not in ids and not planning.left_behind(server, run.conf)
    ]
    if late:
        try:
            groups = run.nova.server_groups()
        except CloudUnavailable:
            groups = _groups_one_by_one(run, late)
        moves = _plan(run, late, groups)
        migrating = _switching_over(run, late, run.nova.live_migrations(run.work.host_name))
        run.save(live_migrating=migrating | run.work.memory.get("live_migrating", {}))
        text = f"Nova lists {len(late)} more servers on the host, which are recovered too."
        run.write(lambda tx: _insert(tx, run, moves, text))
    return bool(late)


def _plan(
    run: Run[Notification], servers: Sequence[Server], groups: Sequence[ServerGroup]
) -> list[VMove]:
    host, segment = run.read(lambda tx: (run.host(tx), run.segment(tx)))
    # A restart of ours may have stopped these, or Nova has, after an earlier loss of the host.
    to_run = set(run.work.memory.get("restarting_servers", []))
    for server in servers:
        with suppress(CloudFault):
            if host.last_heard and stopped_by_nova_since(run.nova, server, host.last_heard):
                to_run.add(server.id)
    return planning.plan_moves(run.work, host, segment, servers, groups, to_run, run.conf)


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


def _insert(tx: Tx, run: Run[Notification], moves: Sequence[VMove], text: str) -> None:
    run.note(tx, EntryKind.DECISION, text)
    for move in moves:
        VMOVES.insert(tx, move)
        if move.stays:
            run.note(tx, EntryKind.MOVE, f"Server {move.label}: {move.message}")
