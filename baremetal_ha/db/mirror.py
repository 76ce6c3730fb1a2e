"""Caches a whole table, for work that reads it again and again."""

from collections.abc import Callable, Sequence
from typing import Any, Final, Generic, TypeVar

import sqlalchemy as sa

from baremetal_ha.db.database import Tx
from baremetal_ha.db.rows import Condition, Rows
from baremetal_ha.model.record import Record

R = TypeVar("R", bound=Record)
T = TypeVar("T")

# A statement may have only so many parameters.
BATCH: Final = 500


class Mirror(Generic[R, T]):
    """Keeps `digest(record)` for each row, and loads only the rows whose version has changed.

    It is as current as a plain query. One thread uses it, and only in `Database.read`.
    """

    def __init__(
        self,
        rows: Rows[R],
        digest: Callable[[R], T],
        keep: Callable[..., bool] = lambda: True,
        by: Sequence[str] = (),
    ) -> None:
        """`keep` gets the values of the columns named in `by`, and says if the row is wanted."""
        self._rows = rows
        self._digest = digest
        self._keep = keep
        self._columns = [rows.table.c[name] for name in ("id", "version", *by)]
        self._versions: dict[int, int] = {}
        self._digests: dict[int, T] = {}

    def select(self, tx: Tx, /, *where: Condition, **equal: Any) -> list[T]:
        query = sa.select(*self._columns).where(*where, *self._rows.matching(**equal))
        rows = tx.sql.execute(query).all()
        if len(self._columns) > 2:
            rows = [row for row in rows if self._keep(*row[2:])]
        versions = {row[0]: row[1] for row in rows}
        if versions != self._versions:
            changed = [key for key in versions if versions[key] != self._versions.get(key)]
            digests = {key: value for key, value in self._digests.items() if key in versions}
            for start in range(0, len(changed), BATCH):
                for record in self._rows.select(tx, id=changed[start : start + BATCH]):
                    digests[record.id] = self._digest(record)
            self._versions, self._digests = versions, dict(sorted(digests.items()))
        return list(self._digests.values())


def whole(rows: Rows[R]) -> Mirror[R, R]:
    return Mirror(rows, lambda record: record)
