"""Pages of recovery records, which sort by several keys and take an id or a UUID as marker."""

import re
from typing import Any, TypeVar

import sqlalchemy as sa

from baremetal_ha.db.database import Tx
from baremetal_ha.db.rows import Condition, Rows
from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.record import PublicRecord
from baremetal_ha.model.requests import ListQuery

R = TypeVar("R", bound=PublicRecord)


def page(tx: Tx, rows: Rows[R], query: ListQuery, **fixed: Any) -> list[R]:
    columns, filters = rows.table.c, dict(query.filters)
    where = rows.matching(**fixed)
    if since := filters.pop("generated_since", None):
        where.append(columns.generated_time >= since)
    where += rows.matching(**filters)
    if query.marker is not None:
        where.append(_behind(rows, _marker(tx, rows, query.marker), query.sort))
    order = [columns[key].desc() if descending else columns[key] for key, descending in query.sort]
    return rows.load(tx, sa.select(rows.table).where(*where).order_by(*order).limit(query.limit))


def _marker(tx: Tx, rows: Rows[R], marker: str) -> R:
    numeric = re.fullmatch("[0-9]{1,18}", marker)
    found = rows.find(tx, id=int(marker)) if numeric else rows.find(tx, uuid=marker.lower())
    if found is None:
        raise Invalid(f"The marker {marker} is not the id or UUID of any {rows.noun}.")
    return found


def _behind(rows: Rows[R], marker: R, sort: tuple[tuple[str, bool], ...]) -> Condition:
    """Nulls sort lowest, on both databases."""
    behind: Condition = sa.false()
    for key, descending in reversed(sort):
        column, value = rows.table.c[key], getattr(marker, key)
        later: Condition
        if value is None:
            later = sa.false() if descending else column.is_not(None)
        else:
            bound = sa.literal(value, column.type)
            later = (column < bound) | column.is_(None) if descending else column > bound
        behind = later | ((column == value) & behind)
    return behind
