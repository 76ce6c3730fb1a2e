"""Gets a node for a caller, and waits for one that is reserved."""

from collections.abc import Callable
from typing import TypeVar

from baremetal_ha.cluster.conductors import patiently, refuse_if_reserved
from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.model.caller import Caller
from baremetal_ha.model.errors import NotFound
from baremetal_ha.model.node import Node
from baremetal_ha.policy.enforcer import Policy, Target

__all__ = ["NodeAccess", "node_target", "refuse_if_reserved"]

T = TypeVar("T")


def node_target(node: Node) -> Target:
    return {"node.owner": node.owner, "node.lessee": node.lessee}


class NodeAccess:
    def __init__(self, runtime: Runtime, policy: Policy) -> None:
        self._runtime = runtime
        self._policy = policy

    def find(self, tx: Tx, caller: Caller, ident: str, *rules: str) -> Node:
        """A node that the caller may not see is exactly like one that does not exist."""
        node = NODES.get(tx, ident)
        if not self._policy.allows(caller, "baremetal:node:get", node_target(node)):
            raise NotFound(f"Node {ident} could not be found.")
        for rule in rules:
            self._policy.require(caller, rule, node_target(node))
        return node

    def get(self, caller: Caller, ident: str, *rules: str) -> Node:
        return self._runtime.db.read(lambda tx: self.find(tx, caller, ident, *rules))

    def get_unreserved(self, caller: Caller, ident: str, *rules: str) -> Node:
        def attempt() -> Node:
            node = self.get(caller, ident, *rules)
            refuse_if_reserved(node)
            return node

        return patiently(self._runtime.conf, attempt)

    def write_unreserved(self, work: Callable[[Tx], T]) -> T:
        """Write, and try again for a while as long as `work` raises `NodeLocked`."""
        return patiently(self._runtime.conf, lambda: self._runtime.db.write(work))
