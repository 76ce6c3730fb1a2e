from collections.abc import Mapping, Sequence
from typing import Final

from baremetal_ha.drivers.interfaces.base import Interface
from baremetal_ha.drivers.task import NodeTask
from baremetal_ha.model.node import Node
from baremetal_ha.model.steps import Kind, StepCall

PURPOSE_OF_KIND: Final = {
    Kind.INSPECT: "inspection",
    Kind.CLEAN: "cleaning",
    Kind.DEPLOY: "provisioning",
    Kind.RESCUE: "rescuing",
    Kind.SERVICE: "servicing",
}


class NetworkInterface(Interface):
    """Moves a node's ports between networks. This base, which is `noop`, leaves them alone."""

    kind = "network"

    def to_ramdisk_network(self, node: Node) -> Sequence[StepCall]:
        """Join the network for the operation's kind of work, once no instance is running."""
        return ()

    def to_tenant_network(self, node: Node) -> Sequence[StepCall]:
        """Join the tenant's network, once the agent has stopped."""
        return ()

    def offer_boot(self, task: NodeTask, options: Mapping[str, str]) -> None:
        """Have the network's own DHCP server, if it has one, send these boot options, or none."""

    def after_boot_offer(self, node: Node) -> Sequence[StepCall]:
        """Wait until DHCP is ready for the machine."""
        return ()
