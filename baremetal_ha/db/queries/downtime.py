"""Host failures and the outages of servers."""

from collections.abc import Collection
from datetime import datetime
from typing import Any, Final

import sqlalchemy as sa

from baremetal_ha.db.database import Tx
from baremetal_ha.db.mirror import BATCH
from baremetal_ha.db.rows import Condition, Rows
from baremetal_ha.db.tables.downtime import host_failures, server_outages
from baremetal_ha.db.tables.recovery import alarms
from baremetal_ha.model.alarm import AlarmKind
from baremetal_ha.model.downtime import HostFailure, ServerOutage, ServersDown

FAILURES: Final = Rows(host_failures, HostFailure, "host failure")
OUTAGES: Final = Rows(server_outages, ServerOutage, "outage")

_COLUMNS: Final = server_outages.c
_GROUP: Final = (_COLUMNS.host_uuid, _COLUMNS.host_name, _COLUMNS.segment_uuid, _COLUMNS.cause)
_DOWN: Final = (
    sa.select(
        *_GROUP,
        sa.func.count().label("count"),
        sa.func.min(_COLUMNS.began_at).label("since"),
        sa.func.min(_COLUMNS.instance_name).label("one_name"),
    )
    .where(_COLUMNS.ended_at.is_(None))
    .group_by(*_GROUP)
)


def servers_down(tx: Tx) -> list[ServersDown]:
    return [ServersDown(**row) for row in tx.sql.execute(_DOWN).mappings()]


def during(rows: Rows[Any], since: datetime | None, until: datetime | None) -> list[Condition]:
    """The periods that overlap this one."""
    columns = rows.table.c
    after = [columns.ended_at.is_(None) | (columns.ended_at > since)] if since else []
    return after + ([columns.began_at < until] if until else [])


def of_servers(tx: Tx, server_ids: Collection[str], since: datetime) -> list[ServerOutage]:
    """Those that had not ended before then. Each server's come oldest first."""
    ids, recent = list(server_ids), _COLUMNS.ended_at.is_(None) | (_COLUMNS.ended_at >= since)
    batches = (ids[start : start + BATCH] for start in range(0, len(ids), BATCH))
    return [each for batch in batches for each in OUTAGES.select(tx, recent, instance_uuid=batch)]


def segment_was_out(tx: Tx, segment_uuid: str, since: datetime) -> bool:
    lasted = alarms.c.cleared_at.is_(None) | (alarms.c.cleared_at >= since)
    of_outage = alarms.c.segment_uuid == segment_uuid, alarms.c.kind == AlarmKind.OUTAGE
    return tx.sql.scalar(sa.select(alarms.c.id).where(*of_outage, lasted).limit(1)) is not None


def delete_older(rows: Rows[Any], before: datetime, limit: int, tx: Tx) -> int:
    over = sa.select(rows.table.c.id).where(rows.table.c.ended_at < before).limit(limit)
    return rows.delete_where(tx, id=list(tx.sql.scalars(over)))
