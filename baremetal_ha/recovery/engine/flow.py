"""What a kind of work declares: its tasks, and what it does when it is cancelled or ends."""

from abc import ABC, abstractmethod
from typing import ClassVar, Generic

from taskflow.patterns import linear_flow

from baremetal_ha.conf import Config
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.recovery import HOSTS, JOBS, unfinished
from baremetal_ha.db.rows import Duplicate
from baremetal_ha.model.alarm import AlarmKind
from baremetal_ha.model.errors import Conflict
from baremetal_ha.model.host_failure import Retried
from baremetal_ha.model.recovery import (
    EntryKind,
    Job,
    JobKind,
    Notification,
    NotificationType,
    Status,
    Work,
)
from baremetal_ha.model.segment import Host, RecoveryMethod, Segment
from baremetal_ha.model.work_state import WorkState, as_stored
from baremetal_ha.recovery.engine.task import Task
from baremetal_ha.recovery.reporting import alarms, timeline
from baremetal_ha.recovery.run import Run, Stop, W


class Flow(ABC, Generic[W]):
    """Only `pattern` is required. Each hook may be called again by an engine that takes over."""

    kind: ClassVar[JobKind | NotificationType]
    # The built-in tasks that an operator's list may name, or leave out.
    listed: ClassVar[tuple[Task, ...]] = ()

    @abstractmethod
    def pattern(self, conf: Config, method: RecoveryMethod) -> linear_flow.Flow:
        """The tasks, in a segment with this recovery method."""

    def screen(self, work: W, segment: Segment) -> None:
        """Raise `Stop` for work that calls for no task at all."""

    def check_expiry(self, run: Run[W]) -> None:
        """Raise `Stop` for work that has gone on for too long."""

    def wind_down(self, run: Run[W]) -> None:
        """For cancelled work. Raise `Wait` while something is under way."""

    def tidy(self, run: Run[W]) -> None:
        """Undo in Nova what must not outlast the work. This is repeated until Nova takes it."""

    def give_up(self, tx: Tx, run: Run[W]) -> None:
        """Called in the transaction in which the work is about to fail."""

    def close(self, tx: Tx, run: Run[W], ended: W) -> None:
        """Called in the transaction in which the work has ended, whatever its status."""

    def can_retry(self, tx: Tx, failed: W) -> bool:
        return False

    def retry(self, tx: Tx, work: W, by: str) -> W:
        """Return the work that goes on. Raises `Conflict` if none can."""
        raise Conflict(f"Notification {work.uuid} reports no host failure.")


class ReportFlow(Flow[Notification]):
    """The recovery from a failure that a monitor has reported, or an engine has noticed."""

    def screen(self, work: Notification, segment: Segment) -> None:
        if not segment.enabled:
            raise Stop(Status.IGNORED, f"Segment {segment.name} is disabled.")
        self.screen_event(work)

    def screen_event(self, report: Notification) -> None:
        if report.event == "STARTED":
            raise Stop(Status.FINISHED, "A start needs no recovery.")
        if report.event != "STOPPED":
            raise Stop(Status.IGNORED, "The event is neither STARTED nor STOPPED.")

    def check_expiry(self, run: Run[Notification]) -> None:
        expiry = run.conf.notifications_expired_interval
        if run.overdue(expiry, run.work.get(Retried).at or run.work.created_at):
            raise Stop(Status.FAILED, f"The notification expired, {expiry:g} s after it came.")


class JobFlow(Flow[Job]):
    """Work that an operator or a policy asks for. A host has at most one job at a time."""

    kind: ClassVar[JobKind]
    # The policy rule, without its prefix, to open or retry one. None checks no rule.
    rule: ClassVar[str | None]
    tasks: ClassVar[linear_flow.Flow]
    # What the job is asked to do, if it needs more than its host. A retry asks for the same.
    request: ClassVar[type[WorkState] | None] = None

    def pattern(self, conf: Config, method: RecoveryMethod) -> linear_flow.Flow:
        return self.tasks

    def admit(self, tx: Tx, host: Host, job: Job) -> None:
        """Raise `Conflict` if the host is in no state for this job."""

    def runs_beside(self, other: Work) -> bool:
        """Whether the job may be opened while its host has that unfinished work."""
        return False

    def open(
        self,
        tx: Tx,
        host: Host,
        by: str | None,
        *request: WorkState,
        forced: bool = False,
    ) -> Job:
        """`by` names the operator, and is None when the service itself asks."""
        job = Job(
            host_uuid=host.uuid,
            host_name=host.name,
            segment_uuid=host.segment_uuid,
            kind=self.kind,
            requested_by=by,
            forced=forced,
            state=as_stored(*request),
            open_key=host.uuid,
            due_at=tx.now,
        )
        self.admit(tx, host, job)
        for other in unfinished(tx, host_uuid=host.uuid):
            if not self.runs_beside(other):
                what = other.kind if isinstance(other, Job) else "recovery"
                retry = ", and will be tried again" if other.status is Status.ERROR else ""
                raise Conflict(
                    f"Host {host.name} is busy: {what} {other.uuid} is {other.status}{retry}. "
                    "Wait for it to end, or cancel it."
                )
        try:
            job = JOBS.insert(tx, job)
        except Duplicate:
            raise Conflict(f"Host {host.name} is busy with another job.") from None
        asker = f"{by} asks for" if by else "The service starts"
        timeline.note(tx, job, EntryKind.EVIDENCE, f"{asker} this {self.kind} job.")
        return job

    def can_retry(self, tx: Tx, failed: Job) -> bool:
        return True

    def retry(self, tx: Tx, work: Job, by: str) -> Job:
        """Open a new job like the failed one. A check that was waived for that is made again."""
        if work.status is not Status.FAILED:
            raise Conflict(f"Job {work.uuid} is {work.status}, so it needs no retry.")
        host = HOSTS.get(tx, work.host_uuid)
        request = work.find(self.request) if self.request else None
        job = self.open(tx, host, by, *filter(None, [request]))
        alarms.clear(tx, host.uuid, [AlarmKind.JOB_FAILED])
        return job
