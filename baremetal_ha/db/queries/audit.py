"""Reads the audit, and deletes its old entries."""

from collections.abc import Collection
from datetime import datetime
from typing import Final

import sqlalchemy as sa

from baremetal_ha.db.database import Tx
from baremetal_ha.db.rows import Condition, Rows
from baremetal_ha.db.tables.audit import audit
from baremetal_ha.db.tables.nodes import nodes
from baremetal_ha.db.tables.recovery import hosts, segments
from baremetal_ha.model.audit import Area, AuditEntry, AuditQuery
from baremetal_ha.model.errors import Invalid

AUDIT: Final = Rows(audit, AuditEntry, "audit entry")
_EQUAL: Final = ("object_type", "action", "actor", "source", "request_id")


def page(tx: Tx, query: AuditQuery, areas: Collection[Area]) -> list[AuditEntry]:
    equal = {name: value for name in _EQUAL if (value := getattr(query, name)) is not None}
    where = AUDIT.matching(area=list(areas), **equal)
    if query.object is not None:
        where.append(_about(tx, query.object))
    if query.since:
        where.append(audit.c.created_at >= query.since)
    if query.until:
        where.append(audit.c.created_at < query.until)
    after = AUDIT.find(tx, uuid=query.marker, area=list(areas)) if query.marker else None
    if query.marker and after is None:
        raise Invalid(f"The marker {query.marker} is not the UUID of any audit entry.")
    return AUDIT.page(tx, *where, limit=query.limit, after=after, descending=True)


def delete_older(before: datetime, limit: int, tx: Tx) -> int:
    oldest = sa.select(audit.c.id).where(audit.c.created_at < before).limit(limit)
    return AUDIT.delete_where(tx, id=list(tx.sql.scalars(oldest)))


def _about(tx: Tx, ident: str) -> Condition:
    """Under all its names, and with its parts. An object may be older than its entries."""
    named = [sa.select(audit.c.object_uuid).where(audit.c.object_name == ident)]
    named += [sa.select(t.c.uuid).where(t.c.name == ident) for t in (nodes, hosts, segments)]
    known = tx.sql.scalars(sa.union(*named).limit(1000))
    uuids = [ident.lower(), *filter(None, known)]
    columns = audit.c
    return sa.or_(
        columns.object_name == ident, columns.object_uuid.in_(uuids), columns.parent_uuid.in_(uuids)
    )
