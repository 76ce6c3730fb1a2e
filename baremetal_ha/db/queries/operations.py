from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Final

import sqlalchemy as sa

from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.members import free_for
from baremetal_ha.db.rows import Condition, Rows
from baremetal_ha.db.tables.nodes import nodes
from baremetal_ha.db.tables.operations import operations
from baremetal_ha.model.operation import Operation, Phase
from baremetal_ha.model.states import State

OPERATIONS: Final = Rows(operations, Operation, "operation")

_DUE: Final = (
    sa.select(nodes.c.uuid, nodes.c.driver, nodes.c.conductor_group)
    .add_columns(operations.c.due_at, operations.c.reserves, operations.c.owner)
    .join_from(operations, nodes)
    .where(operations.c.due_at <= sa.bindparam("before"))
    .where(free_for(sa.bindparam("session"), operations.c.owner))
    .order_by(operations.c.due_at)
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


def due(tx: Tx, session: str, before: datetime, busy: Collection[str]) -> list[DueWork]:
    """Work on nodes other than the `busy` ones that no other online member is running."""
    found = tx.sql.execute(_DUE, {"session": session, "before": before}).all()
    return [DueWork(*row) for row in found if row[0] not in busy]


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
