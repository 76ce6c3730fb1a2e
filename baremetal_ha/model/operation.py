from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

from baremetal_ha.model import request_ids
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.record import NodePart, PublicRecord
from baremetal_ha.model.states import State
from baremetal_ha.model.steps import Kind, StepCall


class Phase(StrEnum):
    """How far the current step has come."""

    NEW = "new"
    # The intent is saved, so the step may have acted.
    STARTED = "started"
    WAITING = "waiting"
    HELD = "held"


@dataclass(frozen=True, kw_only=True)
class Operation(PublicRecord):
    """Work on one node. The row exists until the work has ended."""

    node_uuid: str
    kind: Kind
    # A node has at most one operation that moves its provision state, and one that does not.
    provisions: bool
    # The node's state after success.
    target: State | None = None
    # The user's own steps, if any, and options such as disable_ramdisk.
    request: JsonObject = field(default_factory=dict, repr=False)
    request_id: str | None = field(default_factory=request_ids.current_or_new)

    steps: list[StepCall] = field(default_factory=list)
    cursor: int = 0
    # None while at the first step.
    step_started_at: datetime | None = None
    phase: Phase = Phase.NEW
    checkpoint: JsonObject = field(default_factory=dict, repr=False)
    awaited: str | None = None
    reserves: bool = True
    due_at: datetime | None = None
    deadline: datetime | None = None
    # Counts wake-ups, so that one that comes while the step runs is not lost.
    wakes: int = 0
    # Why it failed. The steps that remain only clean up.
    failure: str | None = None
    aborted: bool = False

    # The session of the conductor that is running it now.
    owner: str | None = None
    epoch: int = 0
    # The node's UUID while there is an owner. It is unique, so a node runs one step at a time.
    running_on: str | None = None

    @property
    def current(self) -> StepCall | None:
        return self.steps[self.cursor] if self.cursor < len(self.steps) else None

    @property
    def so_far(self) -> list[StepCall]:
        """The steps that are over, and the current one."""
        return self.steps[: self.cursor + 1]


@dataclass(frozen=True, kw_only=True)
class HistoryEvent(NodePart):
    event: str
    event_type: str
    severity: str
    conductor: str | None = None
    user: str | None = None
    project: str | None = None
    state: str | None = None
    target_provision_state: str | None = None
    # How long the node had been in `state`.
    duration_seconds: int | None = None
