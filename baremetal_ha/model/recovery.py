"""The records of recoveries and jobs."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import ClassVar, Final, TypeVar

from baremetal_ha.model import request_ids
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.record import PublicRecord, Record
from baremetal_ha.model.work_state import WorkState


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
