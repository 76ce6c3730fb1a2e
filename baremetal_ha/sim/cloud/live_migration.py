"""A live migration. Its source drives it, so its record stays `running` if the source dies."""

from baremetal_ha.sim.cloud import scheduler
from baremetal_ha.sim.cloud.fleet import Fleet
from baremetal_ha.sim.cloud.records import Migration, Server, Stage


def begin(fleet: Fleet, server: Server, dest: str, hold_at: Stage | None) -> Migration:
    migration = fleet.record(server, "live-migration", dest, "running")
    migration.stage, migration.hold_at = "copying", hold_at
    migration.due_at = fleet.after(fleet.timing.live_migration)
    server.task_state = "migrating"
    server.allocated_on.add(dest)
    return migration


def request(fleet: Fleet, server: Server, host: str | None) -> None:
    """Nova's conductor makes the record, and names the destination once it is scheduled."""
    migration = fleet.record(server, "live-migration", None, "accepted")
    migration.stage, migration.sent_to = "scheduling", host
    migration.due_at, server.task_state = fleet.after(fleet.timing.scheduling), "migrating"


def roll_back(fleet: Fleet, migration: Migration, status: str, fault: str | None = None) -> None:
    server, migration.stage = migration.server, None
    server.allocated_on.discard(migration.dest or "")
    if server.disks.get(migration.dest or "") == "blank":
        del server.disks[migration.dest or ""]
    fleet.end_task(server, server.vm_state, fault)
    fleet.set_status(migration, status)


def complete(fleet: Fleet, migration: Migration) -> None:
    server = migration.server
    server.host, migration.stage = migration.dest or "", None
    server.allocated_on.discard(migration.source)
    fleet.end_task(server, server.vm_state)
    fleet.set_status(migration, "completed")


def advance(fleet: Fleet, migration: Migration) -> None:
    server = migration.server
    if migration.stage == "scheduling":
        return _schedule(fleet, migration)
    source, dest = fleet.hosts[migration.source], fleet.hosts[migration.dest or ""]
    if migration.stage == migration.hold_at or not source.working:
        return None
    if migration.stage == "preparing":
        if not dest.sees(source):
            server.disks[dest.name] = "blank"
        migration.stage, migration.due_at = "copying", fleet.after(fleet.timing.live_migration)
        migration.hold_at = None if server.converges else "copying"
        return fleet.set_status(migration, "running")
    if migration.stage == "arrived":
        complete(fleet, migration)
    elif dest.working:
        # The guest now runs on the destination, while Nova still names the source.
        source.guests.discard(server.id)
        source.undefined.add(server.id)
        fleet.carry_disk(server, dest)
        fleet.run_guest(server, dest)
        migration.stage, migration.due_at = "arrived", fleet.after(fleet.timing.host_change)
    else:
        roll_back(fleet, migration, "error", "The destination did not answer.")
    return None


def _schedule(fleet: Fleet, migration: Migration) -> None:
    server = migration.server
    if dest := scheduler.choose(fleet, server, migration.sent_to):
        migration.dest, migration.stage, migration.sent_to = dest.name, "preparing", None
        server.allocated_on.add(dest.name)
        fleet.set_status(migration, "preparing")
    else:
        roll_back(fleet, migration, "error", "No valid host was found.")
