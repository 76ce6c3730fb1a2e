from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Final

import sqlalchemy as sa

from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.members import free_for
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.db.rows import Condition, Rows
from baremetal_ha.db.tables.nodes import nodes
from baremetal_ha.db.tables.operations import operations
from baremetal_ha.model.node import Node
from baremetal_ha.model.operation import Operation, Phase
from baremetal_ha.model.states import State

OPERATIONS: Final = Rows(operations, Operation, "operation")

_DUE: Final = (
    sa.select(nodes.c.uuid, nodes.c.driver, nodes.c.conductor_group)
    .add_columns(operations.c.due_at, operations.c.reserves, operations.c.owner)
    .add_columns(operations.c.provisions)
    .join_from(operations, nodes)
    .where(operations.c.due_at <= sa.bindparam("before"))
    .where(free_for(sa.bindparam("session"), operations.c.owner))
    .order_by(operations.c.due_at)
)
_VERSIONS: Final = (
    sa.select(nodes.c.version, operations.c.id, operations.c.version)
    .join_from(nodes, operations)
    .where(nodes.c.id == sa.bindparam("node"))
)
_AT_EPOCH: Final = (
    operations.update()
    .where(operations.c.id == sa.bindparam("which"), operations.c.epoch == sa.bindparam("at"))
    .values(version=operations.c.version + 1)
)
# It is a subquery, because with a join SQLite would scan all nodes.
_RESERVATION: Final = sa.select(nodes.c.reservation).where(nodes.c.uuid == operations.c.node_uuid)
_BACKLOG: Final = (
    sa.select(sa.func.count())
    .select_from(operations)
    .where((operations.c.phase == Phase.NEW) | (operations.c.phase == Phase.STARTED))
    .where(_RESERVATION.scalar_subquery() == sa.bindparam("conductor"))
)


@dataclass(frozen=True)
class DueWork:
    """Just enough of an operation and its node to ask the ring who runs it."""

    uuid: str
    driver: str
    conductor_group: str
    due_at: datetime
    reserves: bool
    owner: str | None
    provisions: bool


def due(tx: Tx, session: str, before: datetime, busy: Collection[str]) -> list[DueWork]:
    """Work on nodes other than the `busy` ones that no other online member is running."""
    found = tx.sql.execute(_DUE, {"session": session, "before": before}).all()
    return [DueWork(*row) for row in found if row[0] not in busy]


def refreshed(
    tx: Tx, node: Node, known: Sequence[Operation]
) -> tuple[Node | None, list[Operation]]:
    """The node and all of its operations. Only what has changed is read and decoded again."""
    found = tx.sql.execute(_VERSIONS, {"node": node.id}).all()
    same_node = found and found[0][0] == node.version
    same_work = {row[1:] for row in found} == {(each.id, each.version) for each in known}
    return (
        node if same_node else NODES.find(tx, uuid=node.uuid),
        list(known) if same_work else OPERATIONS.select(tx, node_uuid=node.uuid),
    )


def touch_at_epoch(tx: Tx, operation: Operation, **changes: Any) -> bool:
    """Like `Rows.touch`, but for any version of this epoch, so that its steps need not be read."""
    which = {"which": operation.id, "at": operation.epoch}
    return bool(tx.sql.execute(_AT_EPOCH, which | changes).rowcount)


def provisioning(tx: Tx, node_uuid: str) -> Operation | None:
    """The operation that moves the node's provision state, if there is one."""
    return OPERATIONS.find(tx, node_uuid=node_uuid, provisions=True)


def wake(tx: Tx, operation: Operation, extend_by: float | None = None) -> Operation:
    """Have a waiting step's `reattach` run now, and leave it at least `extend_by` seconds."""
    if operation.phase is Phase.HELD:
        return operation
    deadline = operation.deadline
    if deadline and extend_by and not operation.reserves:
        deadline = max(deadline, tx.now + timedelta(seconds=extend_by))
    return OPERATIONS.update(
        tx, operation, due_at=tx.now, deadline=deadline, wakes=operation.wakes + 1
    )


def backlog(tx: Tx, conductor: str) -> int:
    """How many operations are queued or running on a conductor."""
    return int(tx.sql.execute(_BACKLOG, {"conductor": conductor}).scalar_one())


def nodes_without_operation() -> Condition:
    return ~sa.exists().where(operations.c.node_uuid == nodes.c.uuid)


def nodes_that_look_busy(busy_states: Collection[State]) -> Condition:
    return (
        nodes.c.provision_state.in_(busy_states)
        | nodes.c.reservation.is_not(None)
        | nodes.c.target_power_state.is_not(None)
    )
