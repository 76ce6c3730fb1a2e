"""The contract between the step loop and whatever offers a step."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass
from types import MappingProxyType
from typing import ClassVar, Final

from baremetal_ha.drivers.task import Authority, NodeTask, Registry
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.node import Node
from baremetal_ha.model.operation import Operation
from baremetal_ha.model.power import PowerAction
from baremetal_ha.model.steps import Failed, Kind, Resume, StepCall, StepResult

# Stands for the interface of the steps that the conductor itself offers.
CORE: Final = "core"
# The priorities of a step that a user may name in any cleaning, deployment or servicing.
ON_REQUEST: Final = MappingProxyType({Kind.CLEAN: 0, Kind.DEPLOY: 0, Kind.SERVICE: 0})


@dataclass(frozen=True)
class Argument:
    description: str
    required: bool = False


class StepRun(NodeTask):
    """One call of one step."""

    def __init__(
        self,
        drivers: Registry,
        node: Node,
        authority: Authority,
        operation: Operation,
        save_checkpoint: Callable[[JsonObject], None],
    ) -> None:
        super().__init__(drivers, node, authority)
        self.operation = operation
        self.kind = operation.kind
        self.call = operation.steps[operation.cursor]
        self.args = self.call.args
        # Empty when the step starts.
        # The operation stands for what is stored, so a step must not be able to change it.
        self.checkpoint = deepcopy(operation.checkpoint)
        self._save_checkpoint = save_checkpoint

    def save_checkpoint(self, checkpoint: JsonObject) -> None:
        """Store now what `reattach` must know, before an action in the middle of a step."""
        self._save_checkpoint(checkpoint)
        self.checkpoint = checkpoint


class Step(ABC):
    """A step keeps no state of its own. Raising an `Error` is the same as returning `Failed`."""

    name: ClassVar[str]
    resume: ClassVar[Resume]
    # The kinds of operation that list it. At priority 0 it runs only when a user asks.
    priorities: ClassVar[Mapping[Kind, int]] = MappingProxyType({})
    arguments: ClassVar[Mapping[str, Argument]] = MappingProxyType({})
    abortable: ClassVar[bool] = False
    needs_ramdisk: ClassVar[bool] = False
    # Losing power while it waits can ruin the hardware.
    needs_steady_power: ClassVar[bool] = False

    def validate(self, node: Node, args: JsonObject) -> None:  # noqa: B027
        """Raise `Invalid` for bad values in a user's arguments. No I/O."""

    @abstractmethod
    def start(self, run: StepRun) -> StepResult: ...

    def reattach(self, run: StepRun) -> StepResult:
        """Find out what became of the step: after each wait, and by `Resume.REATTACH`."""
        if self.resume is Resume.REPEAT:
            return self.start(run)
        return Failed("its conductor stopped, and there is no way to tell how far it had come")


def power_step(action: PowerAction, timeout: float | None = None) -> StepCall:
    """Change power, wait for the effect without a thread, and record it on the node.

    With `disable_power_off`, a reboot is a reset and a power-off fails.
    """
    return StepCall(CORE, "set_power", {"target": str(action), "timeout": timeout})
