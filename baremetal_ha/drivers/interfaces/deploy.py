from collections.abc import Sequence
from typing import ClassVar

from baremetal_ha.drivers.interfaces.base import Interface
from baremetal_ha.drivers.steps import Step, power_step
from baremetal_ha.model.node import Node
from baremetal_ha.model.operation import Operation
from baremetal_ha.model.power import PowerAction
from baremetal_ha.model.steps import Kind, StepCall


class DeployInterface(Interface):
    kind = "deploy"
    # False if there is no machine behind it, so that nothing can be lost.
    has_disks: ClassVar[bool] = True

    def in_band_step(self) -> Step | None:
        """The step that runs each `StepCall` whose `in_band` is set, if there is an agent."""
        return None

    def lists_in_band_steps(self, node: Node, kind: Kind) -> bool:
        """Whether some step will return `Done(in_band_steps=...)`. No I/O.

        If so, a step that a user names and no interface offers is refused only then.
        """
        return False

    def reboot_steps(self, node: Node, operation: Operation) -> Sequence[StepCall]:
        """Reboot in the middle of an operation, back into the ramdisk if it is running."""
        return (power_step(PowerAction.REBOOT),)

    def steps_for(self, node: Node) -> "DeployInterface":
        """The interface whose steps this node runs: another one, for `autodetect`."""
        return self
