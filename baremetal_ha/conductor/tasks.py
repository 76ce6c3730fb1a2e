"""Access to a node for work that is no operation: calls, periodics and fences."""

from dataclasses import dataclass

from baremetal_ha.cluster.membership import Membership
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries import members
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.drivers.registry import Drivers
from baremetal_ha.drivers.task import NodeTask
from baremetal_ha.model.errors import OwnershipLost
from baremetal_ha.model.node import Node


@dataclass(frozen=True)
class _Lease:
    membership: Membership
    session: str

    def check_lease(self) -> None:
        self.membership.check(self.session)

    def confirm(self, tx: Tx) -> None:
        if not members.is_online(tx, self.session):
            raise OwnershipLost(f"conductor {self.membership.name} was declared dead")


class NodeTasks:
    def __init__(self, drivers: Drivers, membership: Membership) -> None:
        self.drivers = drivers
        self.membership = membership

    def open(self, node_uuid: str) -> NodeTask:
        db = self.drivers.context.runtime.db
        return self.on(db.read(lambda tx: NODES.get(tx, node_uuid)))

    def on(self, node: Node, *, urgent: bool = False) -> NodeTask:
        lease = _Lease(self.membership, self.membership.session)
        return NodeTask(self.drivers, node, lease, urgent=urgent)

    def owns(self, node: Node) -> bool:
        return self.membership.owns(node.uuid, node.driver, node.conductor_group)
