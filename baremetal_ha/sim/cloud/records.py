"""What the simulated Nova knows, and what really happens on its hosts."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal
from uuid import uuid4

# What a server's folder holds: what its owner wrote, a fresh image, or an earlier move's leavings.
Contents = Literal["data", "blank", "stale"]
Stage = Literal["scheduling", "sent", "rebuilding", "preparing", "copying", "arrived"]


def new_id() -> str:
    return str(uuid4())


@dataclass
class Timing:
    """Seconds. The defaults suit tests; a real Nova reports every 10."""

    report_interval: float = 0.2
    scheduling: float = 0.02
    rebuild: float = 0.1
    host_change: float = 0.05  # a moved server shows ACTIVE this long before its host changes
    power_change: float = 0.05
    boot: float = 0.0  # from power-on until nova-compute runs
    power_sync: float = 0.0  # from then until it finds its guests off; really up to 60
    live_migration: float = 0.1
    cell_timeout: float = 0.0  # how long a list waits for a cell that is down; really 60
    missed_reports: float = 6  # after which Nova calls a host down

    @property
    def service_down_time(self) -> float:
        return self.missed_reports * self.report_interval

    @property
    def rpc_timeout(self) -> float:
        return 6 * self.report_interval


@dataclass
class Host:
    name: str
    alive: Callable[[], bool]
    totals: dict[str, int]
    heard_at: datetime
    updated_at: datetime
    ip: str
    storage: str = "shared"  # "local", or the name of the store that it shares with others
    resumes_guests: bool = False  # Nova's resume_guests_state_on_host_boot
    boot_time: float | None = None  # if it differs from the cloud's
    service_id: str = field(default_factory=new_id)
    provider_id: str = field(default_factory=new_id)
    disabled: bool = False
    disabled_reason: str | None = None
    forced_down: bool = False
    disabled_trait: bool = False
    traits: set[str] = field(default_factory=set)
    hypervisor_type: str = "QEMU"
    plugged: bool = True
    hung: bool = False
    muted: bool = False
    starts_at: datetime | None = None
    started: bool = True
    syncs_at: datetime | None = None
    guests: set[str] = field(default_factory=set)
    undefined: set[str] = field(default_factory=set)  # servers that libvirt no longer has here
    queued: list["Migration"] = field(default_factory=list)  # sent here, and since sent elsewhere

    @property
    def powered(self) -> bool:
        return self.plugged and self.alive()

    @property
    def working(self) -> bool:
        """Whether nova-compute runs and reaches the controllers."""
        return self.started and not self.hung and not self.muted

    def sees(self, other: "Host") -> bool:
        """Whether it finds the folders that the other host has written."""
        return other is self or self.storage == other.storage != "local"

    def report(self, now: datetime) -> None:
        self.heard_at = self.updated_at = now

    def cut(self) -> None:
        self.plugged = False

    def hang(self) -> None:
        """Freeze until the next power loss. The guests still count as running."""
        self.hung = True

    def panic(self) -> None:
        """The kernel crashes and writes a dump. The guests are gone, and the power stays on."""
        self.hung = True
        self.guests.clear()

    def mute(self) -> None:
        """Stop nova-compute, or cut it off from the broker. The guests run on."""
        self.muted = True

    def restart_nova_compute(self) -> None:
        self.started, self.starts_at = False, None

    def mend(self) -> None:
        self.plugged, self.hung, self.muted = True, False, False


@dataclass
class Action:
    name: str
    user_id: str | None  # None for what Nova does by itself
    start_time: datetime
    updated_at: datetime
    failed: bool = False
    details: str | None = None
    request_id: str = field(default_factory=lambda: f"req-{new_id()}")


@dataclass
class Server:
    name: str
    host: str
    project_id: str
    resources: dict[str, int]
    created_at: datetime
    updated_at: datetime | None = None
    id: str = field(default_factory=new_id)
    metadata: dict[str, str] = field(default_factory=dict)
    vm_state: str = "active"
    task_state: str | None = None
    task_ends_at: datetime | None = None
    locked: bool = False
    locked_reason: str | None = None
    fault: str | None = None
    fault_at: datetime | None = None
    seen_off: bool = False  # Nova's power_state is SHUTDOWN, whatever the vm_state
    actions: list[Action] = field(default_factory=list)
    zone: str | None = None  # the availability zone that its owner asked for
    extra_specs: dict[str, str] = field(default_factory=dict)
    volume_backed: bool = False
    ephemeral_gb: int = 0
    disks: dict[str, Contents] = field(default_factory=dict)  # by the host that last used each
    # Nova's view of a server shows none of these four.
    vtpm_from_image: bool = False
    share: bool = False
    accelerator_port: bool = False
    several_providers: bool = False
    allocated_on: set[str] = field(default_factory=set)
    ran_on: list[str] = field(default_factory=list)
    converges: bool = True  # its live migration ends without being forced to
    refused_by: set[str] = field(default_factory=set)  # hosts whose filters or CPUs rule it out
    rebuild_failures: int = 0  # this many of its next rebuilds fail on the destination

    @property
    def only_on_volumes(self) -> bool:
        return self.volume_backed and not self.ephemeral_gb

    @property
    def status(self) -> str:
        busy = {"rebooting": "REBOOT", "rebooting_hard": "HARD_REBOOT", "migrating": "MIGRATING"}
        if self.task_state == "rebuilding":
            return "REBUILD"
        if self.vm_state == "active" and self.task_state in busy:
            return busy[self.task_state]
        renamed = {
            "stopped": "SHUTOFF",
            "resized": "VERIFY_RESIZE",
            "rescued": "RESCUE",
            "building": "BUILD",
            "soft-delete": "SOFT_DELETED",
        }
        return renamed.get(self.vm_state, self.vm_state.upper())


@dataclass(frozen=True)
class EvacuateRequest:
    host: str | None = None
    forced: bool = False  # the named host does not go through the scheduler
    on_shared_storage: bool | None = None
    leave_stopped: bool = False
    token_lives: Callable[[], bool] = lambda: True


@dataclass
class Migration:
    """Nova's record, and from `due_at` on the work that is really behind it."""

    id: int
    server: Server
    kind: str
    source: str
    dest: str | None
    status: str
    created_at: datetime
    updated_at: datetime
    due_at: datetime
    stage: Stage | None = None
    hold_at: Stage | None = None  # a live migration goes no further than this
    sent_to: str | None = None
    request: EvacuateRequest = field(default_factory=EvacuateRequest)
    uuid: str = field(default_factory=new_id)

    @property
    def running(self) -> bool:
        return self.stage is not None


@dataclass
class Aggregate:
    id: int
    name: str
    hosts: list[str]
    availability_zone: str | None = None
    metadata: dict[str, str] = field(default_factory=dict)
    uuid: str = field(default_factory=new_id)


@dataclass
class ServerGroup:
    name: str
    policy: str
    members: list[str]
    rules: dict[str, int] = field(default_factory=dict)
    id: str = field(default_factory=new_id)
