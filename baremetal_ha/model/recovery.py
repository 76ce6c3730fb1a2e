"""The records of failure recovery."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import ClassVar, Final, TypeVar

from baremetal_ha.model import request_ids
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.part_health import HardwareResponse
from baremetal_ha.model.record import PublicRecord, Record
from baremetal_ha.model.work_state import WorkState


class RecoveryMethod(StrEnum):
    AUTO = "auto"
    RESERVED_HOST = "reserved_host"
    AUTO_PRIORITY = "auto_priority"
    RH_PRIORITY = "rh_priority"


@dataclass(frozen=True, kw_only=True)
class Segment(PublicRecord):
    name: str
    service_type: str
    recovery_method: RecoveryMethod
    description: str | None = None
    enabled: bool = True

    # Record what would have been done, and do nothing.
    observe: bool = False
    # Recoveries wait, and go on when the segment is resumed.
    paused: bool = False
    # None leaves it to `[host_failure] fence_on_silence`.
    fence_on_silence: bool | None = None
    # A host with no link is evacuated only on an operator's word that it is off.
    require_confirmation: bool = False
    # The brake. None leaves it to `[host_failure] max_down_percent`.
    max_down_percent: int | None = None
    # Return a recovered host to service, unless it has failed more than `flap_limit` times
    # within `[host_failure] flap_window`.
    auto_release: bool = False
    flap_limit: int = 2
    # Rebuild a server from its image when no other host can see its disk.
    rebuild: bool = False
    # The operator's word that the hosts share their instance storage.
    shared_storage: bool = False
    # An alarm is raised while so many hosts could not fail together. 0 turns the check off.
    survive_failures: int = 1
    # What follows, beside the alarm, when a host's BMC reports a failing part.
    on_hardware_warning: HardwareResponse = HardwareResponse.ALARM
    on_hardware_critical: HardwareResponse = HardwareResponse.ALARM


@dataclass(frozen=True, kw_only=True)
class RoomCheck(Record):
    """The latest check of a segment's room, which was made at `created_at`."""

    segment_uuid: str
    # How many hosts could fail together. It counts no further than the segment asks.
    survived: int
    # Servers that would wait for their own host, however much room there is.
    pinned: int


@dataclass(frozen=True, kw_only=True)
class SegmentWatch(Record):
    """Tells an engine that starts how long nobody has watched the segment."""

    segment_uuid: str
    # The latest heartbeat that an engine has seen, by Nova's clock.
    heard_at: datetime


class Absence(StrEnum):
    POWER_LOST = "power lost"
    SILENT = "silent"
    # No engine was watching, so the host may have been gone.
    UNSEEN = "unseen"


class Storage(StrEnum):
    SHARED = "shared"
    LOCAL = "local"


class Maintenance(StrEnum):
    """Why this service, rather than an operator, put a host on maintenance."""

    PROCESS = "process failure"
    FAILURE = "host failure"
    FENCE_TEST = "fence test"
    DRAIN = "drain"


@dataclass(frozen=True, kw_only=True)
class Host(PublicRecord):
    name: str
    type: str
    control_attributes: str
    segment_uuid: str
    reserved: bool = False
    on_maintenance: bool = False
    # Whoever changes `on_maintenance` for an operator sets this to None.
    maintenance_cause: Maintenance | None = None
    # A drain has disabled its compute service, and no release has followed.
    draining: bool = False
    # The project that enrolled the host.
    project_id: str | None = None

    node_uuid: str | None = None
    # False once an operator has removed the link, so that an equal name does not restore it.
    link_by_name: bool = True
    # Why the link is not to be trusted.
    link_suspended: str | None = None
    # It was suspended because the host and its BMC disagreed, so another link may be wrong too.
    link_contradicted: bool = False
    # What has shown that the node is this host's machine. None while the link is unverified.
    link_proof: str | None = None
    fence_tested_at: datetime | None = None

    # Where its servers' disks are: the operator's word, and what Nova's last check found.
    storage: Storage | None = None
    storage_seen: Storage | None = None
    # An address from which it sends notices of a crash dump.
    address: str | None = None
    dump_noticed_at: datetime | None = None
    # The recovery that leaves it powered on until its dump is written.
    dumping_for: str | None = None

    down_since: datetime | None = None
    # The next three are kept from when it goes down until its servers have been seen to.
    # Its last heartbeat before that, by Nova's clock.
    last_heard: datetime | None = None
    absence: Absence | None = None
    back_since: datetime | None = None
    # It went down in an outage, and is left alone until this time, which is set at the end.
    in_outage: bool = False
    excused_until: datetime | None = None

    # The recovery that has taken this spare.
    claimed_by: str | None = None
    # What detection has already acted on. Cleared when the host is well again.
    noticed: str | None = None

    @property
    def failed(self) -> bool:
        return self.on_maintenance and self.maintenance_cause is Maintenance.FAILURE

    @property
    def watched(self) -> bool:
        """Whether its failure starts a recovery. A stopped process does not prevent that."""
        return not self.on_maintenance or self.maintenance_cause is Maintenance.PROCESS

    def known_storage(self, segment: Segment) -> Storage | None:
        """Nova's check is left out, because it can pass by mistake."""
        return self.storage or (Storage.SHARED if segment.shared_storage else None)


class ProtectionState(StrEnum):
    """Whether a host could be fenced now."""

    BEING_FENCED = "being fenced"
    FENCED = "fenced"
    MAINTENANCE = "maintenance"
    LINK_SUSPENDED = "link suspended"
    DOWN = "down"
    BMC_UNREACHABLE = "bmc unreachable"
    NOT_LINKED = "not linked"
    PROTECTED = "protected"


class Status(StrEnum):
    NEW = "new"
    RUNNING = "running"
    FINISHED = "finished"
    ERROR = "error"
    FAILED = "failed"
    IGNORED = "ignored"


UNFINISHED: Final = (Status.NEW, Status.RUNNING, Status.ERROR)
CANCELLED: Final = "cancelled"


class TaskState(StrEnum):
    PENDING = "PENDING"
    RUNNING = "RUNNING"
    SUCCESS = "SUCCESS"
    FAILURE = "FAILURE"


class NotificationType(StrEnum):
    COMPUTE_HOST = "COMPUTE_HOST"
    VM = "VM"
    PROCESS = "PROCESS"


class JobKind(StrEnum):
    RELEASE = "release"
    FENCE_TEST = "fence test"
    START = "start"
    RESTART_SERVERS = "restart servers"
    DRAIN = "drain"
    BRING_BACK = "bring back"
    ROLL = "roll"
    HOST_ROLL = "host roll"


# The host's UUID and name in a job that is about a whole segment.
NO_HOST: Final = ""
S = TypeVar("S", bound=WorkState)


@dataclass(frozen=True, kw_only=True)
class Work(PublicRecord):
    """A flow of tasks about one host, which one engine at a time runs."""

    # What the operator calls it, in commands and messages.
    noun: ClassVar[str]

    # No foreign keys: the record outlives its host and segment.
    host_uuid: str
    host_name: str
    segment_uuid: str
    status: Status = Status.NEW
    # Why it ended as it did.
    message: str | None = None
    # What it is waiting for now.
    awaiting: str | None = None
    # Unique while the work is unfinished, so that the same work cannot be opened twice.
    open_key: str | None = None
    request_id: str | None = field(default_factory=request_ids.current_or_new)

    # Task names. Those before `cursor` are done.
    plan: list[str] = field(default_factory=list)
    cursor: int = 0
    task_started_at: datetime | None = None
    # What built-in tasks must remember across a takeover, and their results. Read it with `find`.
    state: JsonObject = field(default_factory=dict)
    # The same for operators' own tasks. Nothing else reads or writes it.
    memory: JsonObject = field(default_factory=dict)
    retries: int = 0
    # None once there is nothing left to do.
    due_at: datetime | None = None
    owner: str | None = None
    epoch: int = 0
    cancelled_by: str | None = None

    @property
    def flow(self) -> JobKind | NotificationType:
        raise NotImplementedError

    @property
    def subject_uuid(self) -> str:
        """Of its host, or of its segment if it has no host."""
        return self.host_uuid or self.segment_uuid

    @property
    def outcome(self) -> str:
        """Its status, in which Masakari's clients know cancelled work only as failed."""
        return CANCELLED if self.status is Status.FAILED and self.cancelled_by else self.status

    def has(self, kind: type[WorkState]) -> bool:
        return kind.key in self.state

    def find(self, kind: type[S]) -> S | None:
        return kind.from_json(self.state[kind.key]) if kind.key in self.state else None

    def get(self, kind: type[S]) -> S:
        """For a state whose defaults stand for "nothing has happened yet"."""
        return self.find(kind) or kind()

    def state_without(self, *kinds: type[WorkState]) -> JsonObject:
        keys = {kind.key for kind in kinds}
        return {key: value for key, value in self.state.items() if key not in keys}

    def task_states(self) -> list[tuple[str, TaskState]]:
        """The planned tasks. The task log of each is in the timeline, under its name."""
        current = {
            Status.NEW: TaskState.PENDING,
            Status.RUNNING: TaskState.RUNNING,
            Status.ERROR: TaskState.FAILURE,
            Status.FAILED: TaskState.FAILURE,
        }.get(self.status, TaskState.SUCCESS)
        states = [TaskState.SUCCESS] * self.cursor + [current]
        states += [TaskState.PENDING] * len(self.plan)
        return list(zip(self.plan, states, strict=False))


@dataclass(frozen=True, kw_only=True)
class Notification(Work):
    """The report of a failure, and the recovery from it."""

    noun = "recovery"

    type: NotificationType
    payload: JsonObject
    # By the monitor's clock. Age counts from `created_at`.
    generated_time: datetime
    # Opened by an engine, not by a monitor.
    detected: bool = False
    # Equal for reports that duplicate each other. None for one that opens no duplicate window.
    fingerprint: str | None = None
    # The operator who said that the host is off.
    confirmed_by: str | None = None
    confirmed_at: datetime | None = None
    # The operator who let the fence go ahead in spite of the brake or an outage.
    approved_by: str | None = None

    @property
    def flow(self) -> NotificationType:
        return self.type

    @property
    def event(self) -> str:
        return str(self.payload.get("event", "")).upper()

    @property
    def is_host_failure(self) -> bool:
        return self.type is NotificationType.COMPUTE_HOST and self.event == "STOPPED"

    @property
    def monitor_fenced(self) -> bool:
        return str(self.payload.get("host_status", "")).upper() == "NORMAL"


@dataclass(frozen=True, kw_only=True)
class Job(Work):
    """Ends `finished` or `failed`."""

    noun = "job"

    kind: JobKind
    # None when no person asked for it.
    requested_by: str | None = None
    # The operator has waived the check that would make it leave the host off.
    forced: bool = False

    @property
    def flow(self) -> JobKind:
        return self.kind


@dataclass(frozen=True, kw_only=True)
class ServiceOrder(Record):
    """The steps that a roll still owes a host's node. They may hold passwords."""

    # The roll, until it hands the order to the host's own job.
    work_uuid: str
    host_name: str
    order: JsonObject = field(repr=False)


class MoveType(StrEnum):
    EVACUATION = "evacuation"
    LIVE = "live_migration"
    COLD = "migration"


class MoveStatus(StrEnum):
    PENDING = "pending"
    ONGOING = "ongoing"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    IGNORED = "ignored"


@dataclass(frozen=True, kw_only=True)
class VMove(PublicRecord):
    """One server's move in one recovery or job, however many attempts that takes."""

    work_uuid: str
    instance_uuid: str
    instance_name: str
    project_id: str | None = None
    source_host: str
    dest_host: str | None = None
    start_time: datetime | None = None
    end_time: datetime | None = None
    type: str = MoveType.EVACUATION.value
    status: MoveStatus = MoveStatus.PENDING
    message: str | None = None

    priority: int = 0
    server_group: str | None = None
    # Saved before the server is touched: the vm_state to leave it in.
    wanted_state: str | None = None
    # Saved before the lock is asked for, and cleared once it is gone.
    locked_by_us: bool = False
    # Each is {"at", "target", "result"}; an open one has no result.
    attempts: list[JsonObject] = field(default_factory=list)
    # Failed attempts since the destination last changed.
    failures: int = 0
    # Nova's records of earlier evacuations, which say nothing about the open attempt.
    past_migrations: list[str] = field(default_factory=list)
    # When the move entered its present step, for that step's timeout.
    step_started_at: datetime | None = None
    # No attempt starts before this time.
    retry_at: datetime | None = None
    # Why the server cannot move, and waits for its own host.
    stays_because: str | None = None
    # Nova may make a new disk from the server's image, because somebody has chosen that.
    rebuild: bool = False
    # Its last attempt relied on Nova's word that the destination sees its disk.
    disk_checked: bool = False

    @property
    def label(self) -> str:
        return f"{self.instance_name} ({self.instance_uuid})"

    @property
    def moving(self) -> bool:
        return not (self.ended or self.stays)

    @property
    def waits_for_host(self) -> bool:
        return self.stays and self.status not in (MoveStatus.SUCCEEDED, MoveStatus.IGNORED)

    @property
    def stays(self) -> bool:
        return self.stays_because is not None

    @property
    def ended(self) -> bool:
        return self.status not in (MoveStatus.PENDING, MoveStatus.ONGOING)

    @property
    def in_flight(self) -> bool:
        """Nova has been asked, or may have been, and the outcome is not known yet."""
        return bool(self.attempts) and "result" not in self.attempts[-1]

    @property
    def on_source(self) -> bool:
        return not self.in_flight and self.dest_host is None


@dataclass(frozen=True, kw_only=True)
class ServerRestart(Record):
    """One restart of a crashed server, counted against the cap on a crash loop."""

    instance_uuid: str
    work_uuid: str


class EntryKind(StrEnum):
    EVIDENCE = "evidence"
    DECISION = "decision"
    ACTION = "action"
    WAIT = "wait"
    MOVE = "move"


@dataclass(frozen=True, kw_only=True)
class TimelineEntry(Record):
    """Its time is `created_at`."""

    # A notification or a job.
    work_uuid: str
    task: str | None
    kind: EntryKind
    message: str
