from collections.abc import Sequence

from baremetal_ha.drivers.interfaces.base import Interface
from baremetal_ha.drivers.redfish.access import PROPERTIES, node_access, place_of
from baremetal_ha.drivers.redfish.bmc import connect
from baremetal_ha.drivers.redfish.identity import read_identity
from baremetal_ha.drivers.task import NodeTask
from baremetal_ha.model.identity import Identity
from baremetal_ha.model.machine import Place
from baremetal_ha.model.node import Node
from baremetal_ha.model.port import Port
from baremetal_ha.model.steps import Kind


class RedfishInterface(Interface):
    properties = PROPERTIES

    def validate(self, node: Node, ports: Sequence[Port], kind: Kind) -> None:
        node_access(node, self.context.conf)

    def place(self, node: Node) -> Place:
        return place_of(node_access(node, self.context.conf))

    def identify(self, task: NodeTask) -> Identity:
        with connect(task) as bmc:
            return read_identity(bmc)
