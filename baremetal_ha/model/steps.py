"""What an operation's steps are stored as, and how one can end."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto

from baremetal_ha.model.json import JsonObject


class Kind(StrEnum):
    """What an operation does to its node."""

    VERIFY = "verify"
    INSPECT = "inspect"
    CLEAN = "clean"
    DEPLOY = "deploy"
    SERVICE = "service"
    RESCUE = "rescue"
    UNRESCUE = "unrescue"
    ADOPT = "adopt"
    TEAR_DOWN = "tear down"
    # Changes power, boot mode or secure boot, and leaves the provision state alone.
    CONTROL = "control"


class Resume(Enum):
    """What a new owner does with a step that may or may not have acted."""

    REPEAT = auto()
    REATTACH = auto()
    FAIL = auto()


@dataclass(frozen=True)
class StepCall:
    """One entry in an operation's list of steps."""

    interface: str
    step: str
    args: JsonObject = field(default_factory=dict, repr=False)
    priority: int = 0
    abortable: bool = False
    # Clients see listed steps. The others, such as booting the ramdisk, are plumbing.
    listed: bool = False
    # The step as the agent described it, if the agent runs it.
    in_band: JsonObject | None = None
    # Run on this child of the operation's node instead.
    child: str | None = None

    @property
    def label(self) -> str:
        return f"{self.interface}.{self.step}"


@dataclass(frozen=True)
class Done:
    # Unlisted steps to run next, such as a reboot and a check of the result.
    then: Sequence[StepCall] = ()
    # The agent's steps. They are merged with the steps still to run, and `then` goes first.
    in_band_steps: Sequence[StepCall] | None = None
    # Plan the listed steps afresh, as when the agent's hardware managers have changed.
    restart: bool = False


@dataclass(frozen=True)
class Waiting:
    """Frees the thread. `reattach` runs after `poll_after` seconds, or when woken."""

    # None keeps the checkpoint as it is.
    checkpoint: JsonObject | None = None
    poll_after: float | None = None
    # Counts from the step's first wait. The default is the operation kind's callback timeout.
    timeout: float | None = None
    # Completes "timed out waiting for ...".
    awaited: str = "the step to end"
    # For a short wait: keep the reservation, and do not enter the kind's wait state.
    reserved: bool = False


@dataclass(frozen=True)
class Held:
    """Stop until an operator sends `unhold`."""


@dataclass(frozen=True)
class Failed:
    reason: str
    # The machine may not be the node's own, so the clean-up must leave it alone.
    hands_off: bool = False


StepResult = Done | Waiting | Held | Failed
