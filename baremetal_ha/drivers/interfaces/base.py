from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import ClassVar, Self

from baremetal_ha.drivers.context import DriverContext
from baremetal_ha.drivers.steps import Step
from baremetal_ha.drivers.task import NodeTask
from baremetal_ha.model.errors import Unsupported
from baremetal_ha.model.node import Node
from baremetal_ha.model.operation import Operation
from baremetal_ha.model.port import Port
from baremetal_ha.model.states import State
from baremetal_ha.model.steps import Kind, StepCall


@dataclass(frozen=True)
class NodePeriodic:
    """Work that the ring's owner does every `interval` seconds for each node of an interface."""

    name: str
    interval: float
    run: Callable[[NodeTask], None]
    # None stands for all states.
    states: frozenset[State] | None = None


class Interface:
    """One instance serves all nodes. The API builds it too, so the constructor does no I/O.

    `before`, `after` and `on_failure` name unlisted steps, and do no I/O either.
    """

    # Set by each kind's base class.
    kind: ClassVar[str]
    # The driver_info keys that it reads, with their descriptions.
    properties: ClassVar[Mapping[str, str]] = MappingProxyType({})
    # False for those, such as no-raid, that stand for the lack of a feature.
    supported: ClassVar[bool] = True
    # For an inspect interface: it only reads the BMC, so the machine may go on running.
    out_of_band: ClassVar[bool] = False

    def __init__(self, context: DriverContext) -> None:
        self.context = context

    @classmethod
    def of(cls, task: NodeTask) -> Self:
        """The interface of this kind that the task's node has."""
        interface: Self = task.driver.interface(cls.kind)
        return interface

    def validate(self, node: Node, ports: Sequence[Port], kind: Kind) -> None:
        """Raise `Invalid` if the node's record cannot serve for that kind of work. No I/O.

        The validate route asks about `Kind.DEPLOY`.
        """

    def steps(self) -> Sequence[Step]:
        return ()

    def before(self, node: Node, operation: Operation) -> Sequence[StepCall]:
        return ()

    def after(self, node: Node, operation: Operation) -> Sequence[StepCall]:
        return ()

    def on_failure(self, node: Node, operation: Operation) -> Sequence[StepCall]:
        """Clean up after a failure, timeout or abort. Each step runs even if another fails."""
        return ()

    def periodics(self) -> Sequence[NodePeriodic]:
        return ()

    def refresh(self, task: NodeTask) -> None:
        """For bios and firmware: store what the BMC shows now. Raise if it does not answer."""

    def take_over(self, task: NodeTask) -> None:
        """Set up on this conductor what a deployed node's last conductor kept locally."""


def unsupported(node: Node, feature: str) -> Unsupported:
    return Unsupported(f"Driver {node.driver} of node {node.label} does not support {feature}.")
