"""Deletes the records of recoveries that ended long ago."""

from collections import Counter
from datetime import datetime
from functools import partial
from typing import Any, Final

import sqlalchemy as sa

from baremetal_ha.db.database import Database, Tx
from baremetal_ha.db.queries.fence_states import FENCE_STATES
from baremetal_ha.db.queries.recovery import ALARMS, HOSTS, JOBS, NOTIFICATIONS, TIMELINE, VMOVES
from baremetal_ha.db.rows import Condition, Rows
from baremetal_ha.model.recovery import UNFINISHED

BATCH: Final = 500


def purge(db: Database, before: datetime, most: int | None = None) -> Counter[str]:
    """Return how many of each kind went. A recovery's moves and timeline go with it."""
    purged: Counter[str] = Counter()
    kinds: list[tuple[Rows[Any], list[Condition]]] = [
        (NOTIFICATIONS, _over(NOTIFICATIONS, before)),
        (JOBS, _over(JOBS, before)),
        (ALARMS, [ALARMS.table.c.cleared_at < before]),
    ]
    for rows, conditions in kinds:
        purged[rows.noun] = 0
        while limit := BATCH if most is None else min(BATCH, most - purged.total()):
            count = db.write(partial(_delete, rows, conditions, limit))
            purged[rows.noun] += count
            if count < limit:
                break
    return purged


def _over(rows: Rows[Any], before: datetime) -> list[Condition]:
    work, hosts, moves = rows.table.c, HOSTS.table.c, VMOVES.table.c
    return [
        work.status.not_in(UNFINISHED),
        work.due_at.is_(None),
        sa.func.coalesce(work.updated_at, work.created_at) < before,
        # Returning a host to service, and retrying its recovery, need the record of its failure.
        ~sa.exists().where(FENCE_STATES.table.c.held_by == work.uuid),
        ~sa.exists().where(hosts.uuid == work.host_uuid, hosts.maintenance_cause.is_not(None)),
        ~sa.exists().where(moves.work_uuid == work.uuid, moves.locked_by_us),
        ~sa.exists()
        .where(ALARMS.table.c.work_uuid == work.uuid, ALARMS.table.c.cleared_at.is_(None))
        .correlate(rows.table),
    ]


def _delete(rows: Rows[Any], conditions: list[Condition], limit: int, tx: Tx) -> int:
    records = rows.page(tx, *conditions, limit=limit)
    TIMELINE.delete_where(tx, work_uuid=[record.uuid for record in records])
    for record in records:
        rows.delete(tx, record)  # One by one, so that a retry that races with this wins.
    return len(records)
