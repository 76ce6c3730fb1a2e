from collections.abc import Sequence

from baremetal_ha.drivers.interfaces.base import Interface
from baremetal_ha.drivers.task import NodeTask
from baremetal_ha.model.node import Node
from baremetal_ha.model.volume import VolumeConnector, VolumeTarget


class StorageInterface(Interface):
    """Connects a node to its volumes. This base, which is `noop`, ignores them."""

    kind = "storage"

    def validate_volumes(
        self, node: Node, connectors: Sequence[VolumeConnector], targets: Sequence[VolumeTarget]
    ) -> None:
        """Raise `Invalid` if the node cannot be deployed with these records. No I/O."""

    def before_power_on(self, task: NodeTask) -> None:
        """Follow the edits that were made to a deployed node's volumes while it was off."""
