from typing import Final, NamedTuple

import sqlalchemy as sa

from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.db.rows import Rows
from baremetal_ha.db.tables.allocations import allocations
from baremetal_ha.db.tables.nodes import nodes
from baremetal_ha.model.allocation import Allocation, AllocationState
from baremetal_ha.model.node import Node
from baremetal_ha.model.states import State

ALLOCATIONS: Final = Rows(allocations, Allocation, "allocation")


class Candidate(NamedTuple):
    uuid: str
    name: str | None
    reservation: str | None


def first_due(tx: Tx) -> Allocation | None:
    due = ALLOCATIONS.page(tx, allocations.c.due_at <= tx.now, limit=1, sort_key="due_at")
    return due[0] if due else None


def candidates(tx: Tx, allocation: Allocation) -> list[Candidate]:
    """The free nodes that are what was asked for. Some may be reserved for a moment."""
    wanted = NODES.matching(
        resource_class=allocation.resource_class,
        provision_state=State.AVAILABLE,
        maintenance=False,
        instance_uuid=None,
        allocation_uuid=None,
        protected_host=None,
        held_by=None,
        duplicate=None,
    )
    wanted.append(nodes.c.power_state.is_not(None))
    if allocation.candidate_nodes:
        wanted.append(nodes.c.uuid.in_(allocation.candidate_nodes))
    if allocation.owner:
        wanted.append((nodes.c.owner == allocation.owner) | (nodes.c.lessee == allocation.owner))
    traits = sa.type_coerce(nodes.c.traits, sa.Text)
    wanted += [traits.contains(f'"{trait}"', autoescape=True) for trait in allocation.traits]
    query = sa.select(nodes.c.uuid, nodes.c.name, nodes.c.reservation).where(*wanted)
    return [Candidate(*row) for row in tx.sql.execute(query)]


def bind(tx: Tx, allocation: Allocation, node: Node) -> Allocation:
    """Both rows are compared and swapped, so a node is never given out twice."""
    NODES.update(
        tx,
        node,
        allocation_uuid=allocation.uuid,
        instance_uuid=allocation.uuid,
        instance_info=node.instance_info | {"traits": allocation.traits},
    )
    return ALLOCATIONS.update(
        tx, allocation, state=AllocationState.ACTIVE, node_uuid=node.uuid, due_at=None
    )


def release(tx: Tx, node: Node) -> Node:
    """Delete the node's allocation, if it has one, and free the node."""
    if node.allocation_uuid is None:
        return node
    ALLOCATIONS.delete_where(tx, uuid=node.allocation_uuid)
    return NODES.update(tx, node, allocation_uuid=None, instance_uuid=None)
