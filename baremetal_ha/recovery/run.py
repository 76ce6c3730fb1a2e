"""What a task is given, and how it tells the engine to wait or to stop."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Generic, TypeVar

from baremetal_ha.cloud.compute import Compute
from baremetal_ha.cloud.placement import Resources
from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.recovery import HOSTS, SEGMENTS, VMOVES, rows_of, still_owned
from baremetal_ha.events.records import recovery_moved
from baremetal_ha.inventory.host_servicing import HostServicing
from baremetal_ha.model.errors import OwnershipLost
from baremetal_ha.model.host_failure import Reported
from baremetal_ha.model.move import VMove
from baremetal_ha.model.recovery import EntryKind, Status, Work
from baremetal_ha.model.segment import Host, Segment
from baremetal_ha.model.work_state import WorkState, as_stored
from baremetal_ha.recovery.detection.heartbeats import Heartbeats, Pulse
from baremetal_ha.recovery.detection.monitors.receiver import Receiver
from baremetal_ha.recovery.moves.listing import Listing
from baremetal_ha.recovery.reporting import timeline

T = TypeVar("T")
W = TypeVar("W", bound=Work)


class Wait(Exception):
    """Run this task again, from its start. The message says what is awaited."""

    def __init__(self, reason: str, *, briefly: bool = False, seconds: float | None = None) -> None:
        super().__init__(reason)
        # The answer is expected in a fraction of a second, and costs little to look for.
        self.briefly = briefly
        # Until the next look, if not `verify_interval`.
        self.seconds = seconds


class Stop(Exception):
    """End the flow here. With `error`, a recovery tries this task again later, and a job fails."""

    def __init__(self, status: Status, reason: str) -> None:
        super().__init__(reason)
        self.status = status


@dataclass(frozen=True, kw_only=True)
class EngineContext:
    """The parts of one engine that its tasks use."""

    runtime: Runtime
    compute: Compute
    placement: Resources
    heartbeats: Heartbeats
    servicing: HostServicing
    monitors: Receiver
    # Raises OwnershipLost unless the lease of this session still holds.
    check_lease: Callable[[str | None], None]
    # Has the conductor of this node look at its fence state, once the transaction commits.
    wake_conductor: Callable[[Tx, str], None]
    # Lets that many seconds pass, and returns False if the engine is stopping.
    linger: Callable[[float], bool]


class Run(Generic[W]):
    """One engine's work on a notification or job, until it waits or ends.

    Every write checks that the work is still ours.
    """

    def __init__(self, engine: EngineContext, work: W) -> None:
        self.engine = engine
        self.conf = engine.runtime.conf
        self.work = work
        self._claim = work
        # Answers that the next task may reuse. A takeover loses them.
        self.scratch: dict[str, Any] = {}
        # The host's servers, if Nova has just been asked for them.
        self.listing: Listing | None = None
        # The last request of this run that Nova did not answer.
        self.nova_error: str | None = None

    @property
    def nova(self) -> Compute:
        """Fetch it anew for each call: Nova cannot check our epoch, so this checks the lease."""
        self.engine.check_lease(self._claim.owner)
        return self.engine.compute

    @property
    def now(self) -> datetime:
        return self.engine.runtime.clock.now()

    @property
    def task_started_at(self) -> datetime:
        return self.work.task_started_at or self.work.created_at

    def overdue(self, seconds: float, since: datetime | None = None) -> bool:
        """Whether that long has passed, by default since the task first ran."""
        return self.now - (since or self.task_started_at) >= timedelta(seconds=seconds)

    def pulse(self, not_before: datetime | None = None) -> Pulse:
        pulse = self.engine.heartbeats.read(not_before).get(self.work.host_name)
        if pulse is None:
            self.nova.services(self.work.host_name)  # raises while the host's cell is down
            raise Stop(Status.ERROR, f"Nova lists no compute service on {self.work.host_name}.")
        return pulse

    def nova_failed(self, error: Exception) -> None:
        self.nova_error = str(error)

    def was_reported_again(self, tx: Tx) -> bool:
        """Whether a report has come in during this run, which its verdict may have missed."""
        return self.stored(tx).get(Reported) != self._claim.get(Reported)

    def was_instructed(self, tx: Tx) -> bool:
        """Whether somebody has woken the work during this run, which may have missed the news."""
        return self.stored(tx).due_at != self._claim.due_at

    def read(self, query: Callable[[Tx], T]) -> T:
        return self.engine.runtime.db.read(query)

    def write(self, change: Callable[[Tx], T]) -> T:
        def owned(tx: Tx) -> T:
            if not still_owned(tx, self._claim):
                raise OwnershipLost(f"another engine has taken {self._claim.uuid} over")
            return change(tx)

        return self.engine.runtime.db.write(owned)

    def host(self, tx: Tx) -> Host:
        return HOSTS.get(tx, self.work.host_uuid)

    def segment(self, tx: Tx) -> Segment:
        return SEGMENTS.get(tx, self.work.segment_uuid)

    def subject(self, tx: Tx) -> Host | Segment:
        return self.host(tx) if self.work.host_uuid else self.segment(tx)

    def stored(self, tx: Tx) -> W:
        """The record with whatever an operator has added since `work` was read."""
        return rows_of(self.work).get(tx, self.work.uuid)

    def update(self, tx: Tx, **changes: Any) -> W:
        before = self.stored(tx)
        work = rows_of(self.work).update(tx, before, **changes)
        if work.status is not before.status:
            recovery_moved(self.engine.runtime, tx, before, work)
        tx.after_commit(lambda: setattr(self, "work", work))
        return work

    def keep(self, tx: Tx, *states: WorkState) -> None:
        """Store each in place of the work's earlier value of its type."""
        self.update(tx, state=self.stored(tx).state | as_stored(*states))

    def store(self, state: WorkState) -> None:
        """`keep`, in a transaction of its own and only if that changes anything."""
        if self.work.find(type(state)) != state:
            self.write(lambda tx: self.keep(tx, state))

    def forget(self, tx: Tx, *kinds: type[WorkState]) -> None:
        self.update(tx, state=self.stored(tx).state_without(*kinds))

    def start_over(self, tx: Tx) -> None:
        """Go back to the flow's first task. The caller then raises `Wait`."""
        self.update(tx, cursor=0, task_started_at=tx.now)

    def remember(self, tx: Tx, **facts: Any) -> None:
        """For an operator's own task: add JSON values to `work.memory`."""
        self.update(tx, memory=self.stored(tx).memory | facts)

    def save(self, **facts: Any) -> None:
        if any(self.work.memory.get(name) != value for name, value in facts.items()):
            self.write(lambda tx: self.remember(tx, **facts))

    def note(self, tx: Tx, kind: EntryKind, message: str) -> None:
        timeline.note(tx, self.work, kind, message)

    def tell(self, message: str, kind: EntryKind = EntryKind.ACTION) -> None:
        self.write(lambda tx: self.note(tx, kind, message))

    def require_leave(self, segment: Segment, intent: str) -> None:
        """Call before the first change to anything: the segment may only observe, or be paused."""
        if segment.observe:
            raise Stop(Status.IGNORED, f"Segment {segment.name} only observes. It would {intent}.")
        require_unpaused(segment)


def moves_of(run: Run[Any]) -> list[VMove]:
    return run.read(lambda tx: VMOVES.select(tx, work_uuid=run.work.uuid))


def require_uncancelled(work: Work) -> None:
    """The next run winds cancelled work down."""
    if work.cancelled_by:
        raise Wait(f"{work.cancelled_by} has cancelled it.", seconds=0.001)


def require_unpaused(segment: Segment) -> None:
    if segment.paused:
        raise Wait(f"Segment {segment.name} is paused.")
