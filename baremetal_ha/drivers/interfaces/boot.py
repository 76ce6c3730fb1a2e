from collections.abc import Mapping
from typing import ClassVar

from baremetal_ha.drivers.interfaces.base import Interface
from baremetal_ha.drivers.task import NodeTask
from baremetal_ha.model.steps import Kind


class BootInterface(Interface):
    """Makes a machine boot a ramdisk. This base, which is `fake`, leaves that to others.

    None of these methods changes power, and each is safe to repeat.
    """

    kind = "boot"
    # Whether [pxe] boot_retry_timeout applies.
    retries_boot: ClassVar[bool] = False

    def stage_agent(self, task: NodeTask, kind: Kind, parameters: Mapping[str, str | None]) -> None:
        """Fetch the agent's ramdisk and record how to boot it. The machine is left as it is."""

    def stage_instance(self, task: NodeTask) -> None:
        """The same for the ramdisk or ISO in `instance_info`, or for an iSCSI volume."""

    def boot_staged(self, task: NodeTask) -> None:
        """Have the machine's next boot start what is staged."""

    def release(self, task: NodeTask) -> None:
        """Stop offering it."""
