"""What this service needs from Nova."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Final, Protocol

# Nova's words when the destination of an evacuation does not see the server's disk.
DISK_NOT_SEEN: Final = "Invalid state of instance files on shared storage"
# Nova saves a change to a service, then waits a minute for a silent host before it answers.
SERVICE_UPDATE_TIMEOUT: Final = 5.0


@dataclass(frozen=True, kw_only=True)
class ComputeService:
    id: str
    host: str
    # False while it is forced down, too.
    up: bool
    enabled: bool = True
    forced_down: bool = False
    disabled_reason: str | None = None
    # Moves with each heartbeat, and with each change to the three fields above.
    updated_at: datetime | None = None
    zone: str | None = None


@dataclass(frozen=True, kw_only=True)
class Server:
    id: str
    name: str
    host: str | None
    vm_state: str
    project_id: str | None = None
    task_state: str | None = None
    # The hypervisor's last word on it.
    shut_down: bool = False
    locked: bool = False
    locked_reason: str | None = None
    metadata: Mapping[str, str] = field(default_factory=dict)
    fault: str | None = None
    # False if it boots from a volume and has no ephemeral disk.
    has_host_disk: bool = True
    # Of its flavor.
    extra_specs: Mapping[str, str] = field(default_factory=dict)
    # Nova gives these only for a single server, and not in a list.
    group_ids: tuple[str, ...] = ()
    updated_at: datetime | None = None

    @property
    def rebuilding(self) -> bool:
        return (self.task_state or "").startswith("rebuild")


@dataclass(frozen=True, kw_only=True)
class ServerAction:
    """An entry of a server's action log. Its time is by Nova's clock."""

    name: str
    # Nova took it by itself, as when it finds that a guest no longer runs.
    by_nova: bool
    at: datetime


@dataclass(frozen=True, kw_only=True)
class Migration:
    """One of Nova's migration records. Its times are by Nova's clock."""

    id: str
    server_id: str
    status: str
    dest_host: str | None
    created_at: datetime
    updated_at: datetime | None = None
    source_host: str | None = None
    # Nova's own routes for a migration in progress take this, and not the UUID.
    number: int = 0

    @property
    def arriving(self) -> bool:
        """Its server has yet to reach the destination. A resize that has, awaits its owner."""
        return self.running and self.status not in ("finished", "confirming")

    @property
    def arrived(self) -> bool:
        return self.status in ("done", "completed", "confirmed")

    @property
    def failed(self) -> bool:
        return self.status in ("error", "failed", "cancelled", "reverted")

    @property
    def running(self) -> bool:
        return not (self.arrived or self.failed)


@dataclass(frozen=True, kw_only=True)
class ServerGroup:
    id: str
    policy: str
    members: tuple[str, ...]
    # How many members of an anti-affinity group may share a host.
    most_per_host: int = 1


@dataclass(frozen=True, kw_only=True)
class Aggregate:
    id: int
    name: str
    hosts: tuple[str, ...]
    metadata: Mapping[str, str] = field(default_factory=dict)


class Compute(Protocol):
    """Each call raises one of `cloud.errors`, and is sent once. Lists hold all pages."""

    def services(self, host: str | None = None) -> list[ComputeService]:
        """The nova-compute services, or that of exactly this host."""

    def update_service(
        self,
        service_id: str,
        *,
        enabled: bool | None = None,
        reason: str | None = None,
        forced_down: bool | None = None,
        timeout: float | None = None,
    ) -> None:
        """Make all the changes in one request."""

    def hypervisors(self) -> dict[str, str]:
        """Each compute node's host, by its UUID, which is also that of its resource provider."""

    def host_addresses(self) -> dict[str, str]:
        """The address of each compute host, by its name."""

    def server_counts(self) -> dict[str, int]:
        """As each hypervisor host last reported. Hosts of Nova's bare metal driver are left out."""

    def pinned_zones(self, host: str) -> dict[str, str | None]:
        """The zone that each of its servers may not leave, if any. Empty if Nova cannot tell."""

    def servers_on(self, host: str) -> list[Server]:
        """Of all projects."""

    def servers_changed_since(self, since: datetime) -> list[Server]:
        """Of all projects, deleted ones included. `since` is by Nova's clock."""

    def servers_stopped_since(self, since: datetime) -> list[Server]:
        """The stopped servers that have changed since then, by Nova's clock."""

    def server(self, server_id: str) -> Server | None: ...

    def guest_runs(self, server_id: str) -> bool | None:
        """Its hypervisor's word, now. None if Nova or its policy does not let us ask."""

    def stopped_by_nova(self, server_id: str) -> bool:
        """Whether its last stop was Nova's own, as after a crash, and not a user's."""

    def actions(self, server_id: str) -> list[ServerAction]:
        """Newest first."""

    def evacuations(self, source_host: str) -> list[Migration]:
        """Oldest first."""

    def live_migrations(self, source_host: str) -> list[Migration]:
        """Oldest first."""

    def migrations(self, host: str) -> list[Migration]:
        """Those of any type, from this host or to it. Oldest first."""

    def last_failure(self, server_id: str) -> str | None:
        """Why the server's latest action failed, if Nova tells. An active one shows no fault."""

    def server_groups(self) -> list[ServerGroup]: ...

    def aggregates(self) -> list[Aggregate]: ...

    def add_to_aggregate(self, aggregate_id: int, host: str) -> None: ...

    def lock(self, server_id: str, reason: str) -> None: ...

    def unlock(self, server_id: str) -> None: ...

    def reset_state(self, server_id: str, state: str) -> None: ...

    def evacuate(self, server_id: str, target: str | None) -> None:
        """If the destination does not see the server's disk, Nova makes a new, empty one."""

    def evacuate_with_disk(self, server_id: str, target: str | None) -> None:
        """Fails with `DISK_NOT_SEEN` rather than make a new disk. A target is not scheduled."""

    def live_migrate(self, server_id: str, target: str | None) -> None:
        """Nova copies the disks if it has to. Its scheduler checks a target."""

    def abort_migration(self, server_id: str, number: int) -> None: ...

    def force_complete(self, server_id: str, number: int) -> None: ...

    def migrate(self, server_id: str, target: str | None) -> None:
        """A cold migration, which `confirm_resize` ends. A running server is stopped for it."""

    def confirm_resize(self, server_id: str) -> None: ...

    def hard_reboot(self, server_id: str) -> None: ...

    def stop(self, server_id: str) -> None: ...

    def start(self, server_id: str) -> None: ...
