"""An evacuation's way through Nova's conductor and the destination's nova-compute."""

from baremetal_ha.sim.cloud import scheduler
from baremetal_ha.sim.cloud.fleet import Fleet
from baremetal_ha.sim.cloud.records import EvacuateRequest, Host, Migration, Server


def begin(fleet: Fleet, server: Server, request: EvacuateRequest) -> None:
    # The conductor takes the server's oldest `accepted` record. If an attempt that never
    # reached its destination left one, the new record stays `accepted` for good.
    unclaimed = [
        old
        for old in fleet.migrations
        if old.server is server and old.status == "accepted" and old.stage != "scheduling"
    ]
    server.task_state, server.task_ends_at = "rebuilding", None
    migration = [*unclaimed, fleet.record(server, "evacuation", request.host, "accepted")][0]
    if migration.stage == "sent":
        fleet.hosts[migration.sent_to or ""].queued.append(migration)
    migration.request, migration.stage = request, "scheduling"
    migration.due_at = fleet.after(fleet.timing.scheduling)


def advance(fleet: Fleet, migration: Migration) -> None:
    if migration.stage == "scheduling":
        _schedule(fleet, migration)
    if migration.stage is None or not (dest := fleet.hosts[migration.sent_to or ""]).working:
        return
    if migration.stage == "sent":
        _claim(fleet, migration, dest)
    elif migration.stage == "rebuilding":
        _spawn(fleet, migration, dest)
    else:
        migration.server.host, migration.stage = dest.name, None
        fleet.set_status(migration, "done")


def take_queued(fleet: Fleet, host: Host) -> None:
    """A host that returns runs the requests that waited for it, though their servers moved on.

    Each fails, and leaves its server in error and rebuilding, though its guest runs elsewhere.
    """
    while host.queued:
        migration = host.queued.pop(0)
        server = migration.server
        if host.name in (server.host, migration.sent_to):
            continue
        fleet.end_task(server, "error", f"Conflict updating instance {server.id}.")
        server.task_state, server.task_ends_at = "rebuilding", None
        server.allocated_on.discard(host.name)
        migration.dest = host.name
        fleet.set_status(migration, "failed")


def _schedule(fleet: Fleet, migration: Migration) -> None:
    server, request = migration.server, migration.request
    if request.host and request.forced:
        dest, state = scheduler.force(fleet, server, fleet.hosts[request.host]), server.vm_state
    else:
        dest, state = scheduler.choose(fleet, server, request.host), "error"
    if dest is None:
        migration.stage = None
        fleet.end_task(server, state, "No valid host was found. ")
        fleet.set_status(migration, "error")
    else:
        # The record names the scheduler's choice only once that host has taken the request.
        migration.sent_to, migration.stage = dest.name, "sent"
        server.allocated_on.add(dest.name)


def _claim(fleet: Fleet, migration: Migration, dest: Host) -> None:
    server, shared = migration.server, migration.request.on_shared_storage
    migration.dest = dest.name
    fleet.set_status(migration, "pre-migrating")
    if policy := _violated_policy(fleet, server, dest):
        reason = f"{policy} instance group policy was violated."
        _fail(fleet, migration, f"Build of instance {server.id} aborted: {reason}", server.vm_state)
    elif server.id in dest.guests:
        _fail(fleet, migration, f"Instance {server.name} already exists.")
    elif shared not in (None, fleet.folder_seen_by(dest, server) is not None):
        _fail(fleet, migration, "Invalid state of instance files on shared storage")
    else:
        migration.stage, migration.due_at = "rebuilding", fleet.after(fleet.timing.rebuild)


def _violated_policy(fleet: Fleet, server: Server, dest: Host) -> str | None:
    """The destination's late check, which sees the moves that the scheduler could not."""
    arriving = {m.server.id for m in fleet.evacuations() if m.dest == dest.name}
    rivals = fleet.peers(server, "anti-affinity")
    if any(rival.host == dest.name or rival.id in arriving for rival in rivals):
        return "Anti-affinity"
    homes = {friend.host for friend in fleet.peers(server, "affinity")}
    return "Affinity" if homes and dest.name not in homes else None


def _spawn(fleet: Fleet, migration: Migration, dest: Host) -> None:
    server = migration.server
    if fault := _obstacle(fleet, migration):
        _fail(fleet, migration, fault)
        return
    # Nova uses whatever folder it finds, and otherwise builds a disk from the image.
    server.disks[dest.name] = server.disks.pop(fleet.folder_seen_by(dest, server) or "", "blank")
    fleet.run_guest(server, dest)
    asked_to_stop = migration.request.leave_stopped and server.vm_state != "error"
    stop = asked_to_stop or server.vm_state == "stopped"
    if stop:
        dest.guests.discard(server.id)
    fleet.end_task(server, "stopped" if stop else "active")
    migration.stage, migration.due_at = "arrived", fleet.after(fleet.timing.host_change)


def _obstacle(fleet: Fleet, migration: Migration) -> str | None:
    server, blocked_until = migration.server, fleet.rebuilds_blocked_until
    if server.task_state != "rebuilding":
        return "The task state changed under the rebuild."
    # The destination calls Neutron and Cinder with the token of whoever asked for the move.
    if not migration.request.token_lives():
        return "The request you have made requires authentication. (HTTP 401)"
    if blocked_until and fleet.now() < blocked_until:
        return "Virtual Interface creation failed"
    if server.rebuild_failures:
        server.rebuild_failures -= 1
        return "The hypervisor could not start it."
    return None


def _fail(fleet: Fleet, migration: Migration, fault: str, vm_state: str = "error") -> None:
    migration.stage = None
    fleet.end_task(migration.server, vm_state, fault)
    migration.server.allocated_on.discard(migration.sent_to or "")
    fleet.set_status(migration, "failed")
