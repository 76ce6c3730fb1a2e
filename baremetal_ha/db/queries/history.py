from datetime import timedelta
from typing import Final

import sqlalchemy as sa

from baremetal_ha.db.database import Tx
from baremetal_ha.db.rows import Rows
from baremetal_ha.db.tables.nodes import node_history
from baremetal_ha.model.node import Node
from baremetal_ha.model.operation import HistoryEvent

HISTORY: Final = Rows(node_history, HistoryEvent, "history event")
LONGEST_EVENT: Final = 16_000


def add(
    tx: Tx,
    node: Node,
    event: str,
    event_type: str,
    *,
    error: bool = False,
    conductor: str | None = None,
    user: str | None = None,
    project: str | None = None,
) -> HistoryEvent:
    """Note what happened to `node`, with the state that it is in."""
    since = node.provision_updated_at
    entry = HistoryEvent(
        node_uuid=node.uuid,
        event=event[:LONGEST_EVENT],
        event_type=event_type,
        severity="ERROR" if error else "INFO",
        conductor=conductor,
        user=user,
        project=project,
        state=node.provision_state,
        target_provision_state=node.target_provision_state,
        duration_seconds=int((tx.now - since).total_seconds()) if since else None,
    )
    return HISTORY.insert(tx, entry)


def surplus(tx: Tx, *, max_entries: int, minimum_days: float) -> list[int]:
    """The ids of events that are both old enough and past their node's quota."""
    columns = node_history.c
    newest_first = sa.func.row_number().over(
        partition_by=columns.node_uuid, order_by=columns.id.desc()
    )
    ranked = sa.select(columns.id, columns.created_at, newest_first.label("place")).subquery()
    old_enough = ranked.c.created_at <= tx.now - timedelta(days=minimum_days)
    doomed = sa.select(ranked.c.id).where(ranked.c.place > max_entries, old_enough)
    return list(tx.sql.scalars(doomed.order_by(ranked.c.id)))
