"""A live migration. Its source drives it, so its record stays `running` if the source dies."""

from baremetal_ha.sim.cloud.fleet import Fleet
from baremetal_ha.sim.cloud.records import Migration, Server, Stage


def begin(fleet: Fleet, server: Server, dest: str, hold_at: Stage | None) -> Migration:
    migration = fleet.record(server, "live-migration", dest, "running")
    migration.stage, migration.hold_at = "copying", hold_at
    migration.due_at = fleet.after(fleet.timing.live_migration)
    server.task_state = "migrating"
    server.allocated_on.add(dest)
    return migration


def complete(fleet: Fleet, migration: Migration) -> None:
    server = migration.server
    server.host, migration.stage = migration.dest or "", None
    server.allocated_on.discard(migration.source)
    fleet.end_task(server, server.vm_state)
    fleet.set_status(migration, "completed")


def advance(fleet: Fleet, migration: Migration) -> None:
    server = migration.server
    source, dest = fleet.hosts[migration.source], fleet.hosts[migration.dest or ""]
    if migration.stage == migration.hold_at or not source.working:
        return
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
        migration.stage = None
        server.allocated_on.discard(dest.name)
        fleet.end_task(server, server.vm_state, "The destination did not answer.")
        fleet.set_status(migration, "error")
