"""The simulated hosts and servers, and the harm that has come to them."""

from collections.abc import Callable
from datetime import datetime, timedelta

from baremetal_ha.sim.cloud.records import (
    Action,
    Aggregate,
    Contents,
    Host,
    Migration,
    Server,
    ServerGroup,
    Timing,
)


class Fleet:
    def __init__(self, timing: Timing, now: Callable[[], datetime]) -> None:
        self.timing = timing
        self.clock_offset = timedelta()
        self.hosts: dict[str, Host] = {}
        self.servers: dict[str, Server] = {}
        self.migrations: list[Migration] = []
        self.aggregates: list[Aggregate] = []
        self.groups: list[ServerGroup] = []
        self.rebuilds_blocked_until: datetime | None = None
        # The ids of servers that ran on two hosts at once, that were started without their
        # data, and whose data's last copy was deleted.
        self.split_brains: list[str] = []
        self.rebuilt: list[str] = []
        self.lost_disks: list[str] = []
        self._clock = now

    def now(self) -> datetime:
        return self._clock() + self.clock_offset

    def after(self, seconds: float) -> datetime:
        return self.now() + timedelta(seconds=seconds)

    def is_up(self, host: Host) -> bool:
        return not host.forced_down and host.heard_at >= self.after(-self.timing.service_down_time)

    def zone(self, host: str) -> str:
        zones = (a.availability_zone for a in self.aggregates if host in a.hosts)
        return next(filter(None, zones), "nova")

    def evacuations(self) -> list[Migration]:
        """Those that Nova is working on, whatever their records say."""
        return [m for m in self.migrations if m.running and m.kind == "evacuation"]

    def allocated_on(self, host: Host) -> list[Server]:
        return [server for server in self.servers.values() if host.name in server.allocated_on]

    def usage(self, host: Host) -> dict[str, int]:
        servers = self.allocated_on(host)
        return {kind: sum(s.resources.get(kind, 0) for s in servers) for kind in host.totals}

    def peers(self, server: Server, policy: str) -> list[Server]:
        """The other members of its groups that have this policy."""
        return [
            self.servers[member]
            for group in self.groups
            if group.policy == policy and server.id in group.members
            for member in group.members
            if member != server.id and member in self.servers
        ]

    def runs_on(self, server: Server) -> list[str]:
        return [host.name for host in self.hosts.values() if server.id in host.guests]

    def run_guest(self, server: Server, host: Host) -> None:
        if set(self.runs_on(server)) - {host.name}:
            self.split_brains.append(server.id)
        if self.disk_seen_by(host, server) != "data":
            self.rebuilt.append(server.id)
        host.guests.add(server.id)
        host.undefined.discard(server.id)
        server.ran_on.append(host.name)
        server.seen_off = False

    def folder_seen_by(self, host: Host, server: Server) -> str | None:
        """The key in `server.disks` of the folder that this host finds, if it finds one."""
        return next((name for name in server.disks if host.sees(self.hosts[name])), None)

    def disk_seen_by(self, host: Host, server: Server) -> Contents | None:
        if server.only_on_volumes:
            return "data"
        return server.disks.get(self.folder_seen_by(host, server) or "")

    def carry_disk(self, server: Server, dest: Host) -> None:
        """Copy the disk to the destination and delete it at the source, as a migration does."""
        folder = self.folder_seen_by(self.hosts[server.host], server)
        server.disks[dest.name] = server.disks.pop(folder or "", "blank")

    def delete_disk(self, server: Server, host: Host) -> None:
        if server.disks.pop(host.name, None) == "data" and not server.only_on_volumes:
            self.lost_disks.append(server.id)

    def record(self, server: Server, kind: str, dest: str | None, status: str) -> Migration:
        now = self.now()
        migration = Migration(
            len(self.migrations) + 1, server, kind, server.host, dest, status, now, now, now
        )
        self.migrations.append(migration)
        return migration

    def set_status(self, migration: Migration, status: str) -> None:
        migration.status, migration.updated_at = status, self.now()

    def log(self, server: Server, action: str, user_id: str | None) -> None:
        server.actions.append(Action(action, user_id, self.now(), self.now()))

    def end_task(self, server: Server, vm_state: str, fault: str | None = None) -> None:
        server.seen_off |= "stopped" in (server.vm_state, vm_state) and vm_state != "active"
        server.vm_state, server.task_state, server.task_ends_at = vm_state, None, None
        if fault:
            server.fault, server.fault_at = fault, self.now()
        tasks = [action for action in server.actions if action.name not in ("lock", "unlock")]
        tasks[-1].updated_at, tasks[-1].failed = self.now(), fault is not None
        tasks[-1].details = fault
