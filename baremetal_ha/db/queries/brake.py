from collections.abc import Collection
from typing import Any, Final

import sqlalchemy as sa

from baremetal_ha.db.database import Stale, Tx
from baremetal_ha.db.queries.operations import OPERATIONS
from baremetal_ha.db.rows import Duplicate, Rows
from baremetal_ha.db.tables.nodes import nodes
from baremetal_ha.db.tables.operations import brakes, held_erasures, operations
from baremetal_ha.model.brake import Brake, HeldErasure
from baremetal_ha.model.operation import Phase
from baremetal_ha.model.steps import Kind

BRAKES: Final = Rows(brakes, Brake, "brake")
HELD_ERASURES: Final = Rows(held_erasures, HeldErasure, "held erasure")


def site_brake(tx: Tx) -> Brake:
    return BRAKES.find(tx, name=Brake.name) or Brake()


def store(tx: Tx, brake: Brake, **changes: Any) -> Brake:
    """Always writes, so that of two transactions that read the brake, one starts again."""
    try:
        return BRAKES.touch(tx, brake if brake.id else BRAKES.insert(tx, brake), **changes)
    except Duplicate:
        raise Stale from None


def under_way(tx: Tx, kinds: Collection[Kind], conductor_group: str | None) -> int:
    """How many such operations there are, besides those that an operator or the brake holds."""
    where = [
        operations.c.phase != Phase.HELD,
        ~sa.exists().where(held_erasures.c.node_uuid == operations.c.node_uuid),
    ]
    if conductor_group is not None:
        own = nodes.c.uuid == operations.c.node_uuid
        where.append(sa.exists().where(own, nodes.c.conductor_group == conductor_group))
    return OPERATIONS.count(tx, *where, kind=list(kinds))
