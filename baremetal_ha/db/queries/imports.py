"""Stores records that were made elsewhere, with the times that they had there."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Final

import sqlalchemy as sa

from baremetal_ha.db.database import Tx
from baremetal_ha.db.rows import R, Rows
from baremetal_ha.db.tables.imports import imported_records
from baremetal_ha.model.imported import Imported
from baremetal_ha.model.json import JsonObject

IMPORTED: Final = Rows(imported_records, Imported, "imported record")


def restore(tx: Tx, rows: Rows[R], values: JsonObject) -> R:
    then = replace(tx, now=values.get("created_at", tx.now))
    return rows.insert(then, rows.record(**values))


def restore_many(tx: Tx, rows: Rows[Any], records: Sequence[JsonObject]) -> None:
    """In one statement, for the tables that hold hundreds of rows a node."""
    whole = [vars(rows.record(**{"created_at": tx.now} | values)).copy() for values in records]
    for values in whole:
        del values["id"]
    if whole:
        tx.sql.execute(rows.table.insert(), whole)


def longest_texts(rows: Rows[Any]) -> dict[str, int]:
    """The text columns that have a limit. SQLite would not enforce it."""
    texts = (column for column in rows.table.c if isinstance(column.type, sa.String))
    return {c.name: length for c in texts if (length := getattr(c.type, "length", None))}
