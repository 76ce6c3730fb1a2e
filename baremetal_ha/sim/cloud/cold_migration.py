"""A cold migration. The server arrives as `resized`, and stays so until that is confirmed."""

from baremetal_ha.sim.cloud import scheduler
from baremetal_ha.sim.cloud.fleet import Fleet
from baremetal_ha.sim.cloud.records import Migration, Server


def request(fleet: Fleet, server: Server, host: str | None) -> None:
    migration = fleet.record(server, "migration", None, "pre-migrating")
    migration.stage, migration.sent_to = "scheduling", host
    migration.due_at, server.task_state = fleet.after(fleet.timing.scheduling), "resize_prep"


def advance(fleet: Fleet, migration: Migration) -> None:
    server, source = migration.server, fleet.hosts[migration.source]
    if not source.working:
        return
    migration.stage = None
    if (dest := scheduler.choose(fleet, server, migration.sent_to)) is None:
        fleet.end_task(server, server.vm_state, "No valid host was found.")
        fleet.set_status(migration, "error")
        return
    source.guests.discard(server.id)
    fleet.carry_disk(server, dest)
    if server.vm_state == "active":
        fleet.run_guest(server, dest)
    server.host = migration.dest = dest.name
    server.allocated_on.add(dest.name)
    fleet.end_task(server, "resized")
    fleet.set_status(migration, "finished")


def confirm(fleet: Fleet, server: Server) -> None:
    migration = next(m for m in fleet.migrations if m.server is server and m.status == "finished")
    server.allocated_on.discard(migration.source)
    fleet.end_task(server, "active" if fleet.runs_on(server) else "stopped")
    fleet.set_status(migration, "confirmed")
