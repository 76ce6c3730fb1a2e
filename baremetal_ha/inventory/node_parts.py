"""The use cases that ports, port groups and volume records share."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.nodes import NODES, in_project, on_nodes
from baremetal_ha.db.rows import Condition
from baremetal_ha.inventory.access import node_target, refuse_if_reserved
from baremetal_ha.inventory.records import ProjectRecords
from baremetal_ha.model.caller import Caller
from baremetal_ha.model.errors import Invalid, NotFound
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.node import Node
from baremetal_ha.model.record import NodePart
from baremetal_ha.policy.enforcer import Target

P = TypeVar("P", bound=NodePart)


@contextmanager
def named_in_request() -> Iterator[None]:
    """A missing record is the request's fault when the body names it, and the URL does not."""
    try:
        yield
    except NotFound as error:
        raise Invalid(str(error)) from None


class NodeParts(ProjectRecords[P]):
    """Each write touches the node's row, so the rules below hold against concurrent requests."""

    def check_update(self, node: Node, part: P, changes: JsonObject) -> None:
        """Refuse what the node's state does not allow. A part that moves is checked on both."""

    def check_delete(self, tx: Tx, node: Node, part: P) -> None:
        pass

    def fit(self, tx: Tx, node: Node, part: P, changes: JsonObject) -> None:
        """Keep the node's other parts consistent with one that was just written, or refuse."""

    def target(self, tx: Tx, record: P) -> Target:
        return node_target(NODES.get(tx, record.node_uuid))

    def may_see(self, caller: Caller, record: P, target: Target) -> bool:
        return self.policy.allows(caller, "baremetal:node:get", target)

    def in_project(self, project: str) -> Sequence[Condition]:
        return [in_project(self.rows, project)]

    def matching(self, tx: Tx, caller: Caller, filters: dict[str, Any]) -> Sequence[Condition]:
        node = filters.pop("node", None)
        if ident := filters.pop("node_uuid", node):
            filters["node_uuid"] = self.nodes.find(tx, caller, ident).uuid
        of_node = {key: filters.pop(key) for key in ("shard", "conductor_group") if key in filters}
        found = self.rows.matching(**filters)
        return [*found, on_nodes(self.rows, **of_node)] if of_node else found

    def insert(self, tx: Tx, caller: Caller, values: JsonObject) -> P:
        rule = f"{self.rules}:create"
        try:
            node = self.nodes.find(tx, caller, values["node_uuid"], rule)
        except NotFound as error:
            # A project gets 403 whether the node is another's or nobody's.
            self.policy.require(caller, rule)
            raise Invalid(str(error)) from None
        NODES.touch(tx, node)
        values["node_uuid"] = node.uuid
        part = self.rows.insert(tx, self.rows.record(**values))
        self.fit(tx, node, part, values)
        return part

    def change(self, tx: Tx, caller: Caller, record: P, changes: JsonObject) -> P:
        node = self._claim(tx, NODES.get(tx, record.node_uuid))
        changes = dict(changes)
        ident = changes.pop("node_uuid", node.uuid)
        if ident not in (node.uuid, node.name):
            self.check_update(node, record, changes | {"node_uuid": ident})
            node = self._claim(tx, self._new_home(tx, caller, node, ident))
            changes["node_uuid"] = node.uuid
        self.check_update(node, record, changes)
        part = self.rows.update(tx, record, **changes)
        self.fit(tx, node, part, changes)
        return part

    def remove(self, tx: Tx, record: P) -> None:
        self.check_delete(tx, self._claim(tx, NODES.get(tx, record.node_uuid)), record)
        self.rows.delete(tx, record)

    def _claim(self, tx: Tx, node: Node) -> Node:
        refuse_if_reserved(node)
        return NODES.touch(tx, node)

    def _new_home(self, tx: Tx, caller: Caller, old: Node, ident: str) -> Node:
        with named_in_request():
            node = self.nodes.find(tx, caller, ident, f"{self.rules}:update")
        if node.owner != old.owner:
            raise Invalid(f"A {self.rows.noun} cannot move to node {ident}: it has another owner.")
        return node
