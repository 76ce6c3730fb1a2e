"""Allocations. A conductor finds their nodes; only a backfill is settled here."""

import random
from collections.abc import Sequence
from typing import Any, Final

from baremetal_ha.cluster.conductors import CONDUCTOR_TOPIC, ConductorClient
from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries import allocations
from baremetal_ha.db.queries.allocations import ALLOCATIONS
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.db.rows import Condition
from baremetal_ha.inventory.access import refuse_if_reserved
from baremetal_ha.inventory.node_parts import named_in_request
from baremetal_ha.inventory.records import ProjectRecords
from baremetal_ha.model.allocation import Allocation
from baremetal_ha.model.caller import Caller
from baremetal_ha.model.errors import Conflict, Forbidden, Invalid, NotFound
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.node import Node
from baremetal_ha.model.states import State
from baremetal_ha.policy.enforcer import Policy, Target

# States that have a target, and in which nothing is being done to an instance.
AT_REST: Final = frozenset(
    {State.ERROR, State.VERIFYING, State.INSPECTING, State.INSPECT_WAIT, State.SERVICE_HOLD}
    | {state for state in State if state.endswith("failed")}
)


class Allocations(ProjectRecords[Allocation]):
    rows = ALLOCATIONS
    rules = "baremetal:allocation"

    def __init__(self, runtime: Runtime, policy: Policy) -> None:
        super().__init__(runtime, policy)
        self._conductors = ConductorClient(runtime).ring_cache

    def of_node(self, caller: Caller, ident: str) -> Allocation:
        def work(tx: Tx) -> Allocation:
            node = self.nodes.find(tx, caller, ident)
            found = ALLOCATIONS.find(tx, node_uuid=node.uuid)
            if found is None or not self.may_see(caller, found, self.target(tx, found)):
                raise NotFound(f"No allocation could be found for node {ident}.")
            return found

        return self.runtime.db.read(work)

    def target(self, tx: Tx, record: Allocation) -> Target:
        return {"allocation.owner": record.owner}

    def in_project(self, project: str) -> Sequence[Condition]:
        return ALLOCATIONS.matching(owner=project)

    def matching(self, tx: Tx, caller: Caller, filters: dict[str, Any]) -> Sequence[Condition]:
        if filters.get("owner", caller.project_id) != caller.project_id:
            self.policy.require(caller, f"{self.rules}:list_all")
        if ident := filters.pop("node", None):
            filters["node_uuid"] = self._named_node(tx, caller, ident).uuid
        return super().matching(tx, caller, filters)

    def insert(self, tx: Tx, caller: Caller, values: JsonObject) -> Allocation:
        values["owner"] = self._owner(caller, values.get("owner"))
        idents = values.get("candidate_nodes", ())
        values["candidate_nodes"] = [self._named_node(tx, caller, each).uuid for each in idents]
        if ident := values.pop("node", None):
            return _backfill(tx, self._named_node(tx, caller, ident), values)
        if not values.get("resource_class"):
            raise Invalid("'resource_class' is required, unless 'node' names a node to backfill.")
        self._wake_a_conductor(tx)
        return ALLOCATIONS.insert(tx, Allocation(**values, due_at=tx.now))

    def remove(self, tx: Tx, record: Allocation) -> None:
        if record.node_uuid is None:
            ALLOCATIONS.delete(tx, record)
            return
        node = NODES.get(tx, record.node_uuid)
        refuse_if_reserved(node)
        moving = node.target_provision_state and node.provision_state not in AT_REST
        if (moving or node.provision_state is State.ACTIVE) and not node.maintenance:
            raise Conflict(
                f"Cannot delete allocation {record.uuid}: node {node.label} is "
                f"{node.provision_state}. Undeploy it, or put it in maintenance."
            )
        allocations.release(tx, node)

    def _owner(self, caller: Caller, asked: str | None) -> str | None:
        project, restricted = caller.project_id, f"{self.rules}:create_restricted"
        for_another = asked and project and asked != project
        if not self.policy.allows(caller, f"{self.rules}:create"):
            self.policy.require(caller, restricted)
            if for_another:
                raise Forbidden("You may create allocations only for your own project.")
        elif for_another:
            self.policy.require(caller, restricted)
        return asked or project

    def _named_node(self, tx: Tx, caller: Caller, ident: str) -> Node:
        with named_in_request():
            return self.nodes.find(tx, caller, ident)

    def _wake_a_conductor(self, tx: Tx) -> None:
        if members := self._conductors.ring(tx).members:
            name = random.choice(members).name
            tx.after_commit(lambda: self.runtime.bus.cast(CONDUCTOR_TOPIC, name, "wake"))


def _backfill(tx: Tx, node: Node, values: JsonObject) -> Allocation:
    """Give a node that is already deployed the allocation that it would have had."""
    refuse_if_reserved(node)
    values.setdefault("resource_class", node.resource_class)
    if node.instance_uuid:
        values.setdefault("uuid", node.instance_uuid)
    wanted = Allocation(**values)
    if node.provision_state is not State.ACTIVE:
        raise Invalid(f"Cannot backfill node {node.label}: it is not active.")
    if misfit := _misfit(wanted, node):
        raise Invalid(f"Cannot backfill node {node.label}: {misfit}.")
    if node.instance_uuid not in (None, wanted.uuid):
        raise Conflict(f"Node {node.label} already has another instance, {node.instance_uuid}.")
    return allocations.bind(tx, ALLOCATIONS.insert(tx, wanted), node)


def _misfit(allocation: Allocation, node: Node) -> str | None:
    if node.resource_class != allocation.resource_class:
        return f"its resource class is not {allocation.resource_class}"
    if missing := sorted(set(allocation.traits) - set(node.traits)):
        return f"it lacks the traits {', '.join(missing)}"
    if allocation.candidate_nodes and node.uuid not in allocation.candidate_nodes:
        return "it is not among candidate_nodes"
    return None
