"""Maps one table to one record type."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from typing import Any, Generic, Literal, TypeVar

import sqlalchemy as sa

from baremetal_ha.db import packing
from baremetal_ha.db.audit.journal import Journal
from baremetal_ha.db.audit.rules import rule_for
from baremetal_ha.db.database import Stale, Tx, WouldWrite
from baremetal_ha.model.errors import Conflict, NotFound
from baremetal_ha.model.record import Record

R = TypeVar("R", bound=Record)
# Built inside db/ only. Other packages may pass one on.
Condition = sa.ColumnElement[bool]
Query = sa.Select[Any]

# The columns that a query filters by, each with its test.
_Shape = tuple[tuple[str, Literal["null", "equal", "among"]], ...]

_COLLECTIONS = (list, tuple, set, frozenset)
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
# By table: the audited rows that the database deletes with one of its own, and their column.
_PARTS: defaultdict[str, list[tuple["Rows[Any]", str]]] = defaultdict(list)


class Duplicate(Conflict):
    """A unique key refused the write."""

    def __init__(self, message: str, columns: tuple[str, ...]) -> None:
        super().__init__(message)
        self.columns = columns


class Rows(Generic[R]):
    """Keyword filters test equality; None tests for null, and a collection for membership.

    Every write goes into the audit, as `db.audit.rules` says.
    """

    def __init__(self, table: sa.Table, record: type[R], noun: str, *scope: Condition) -> None:
        """With `scope`, only the rows that meet it are found."""
        self._scope = scope
        self.table = table
        self.record = record
        self.noun = noun
        self._names = [sys.intern(str(column.name)) for column in table.c]
        self._packing = packing.Packing(table) if packing.suits(table) else None
        # Building a statement costs more than running it, so each is built once.
        self._selection = cache(self._build_selection)
        self._counting = cache(self._build_counting)
        as_read = [table.c[name] == sa.bindparam(f"was_{name}") for name in ("id", "version")]
        self._insert = table.insert()
        self._update = table.update().where(*as_read)
        self._delete = table.delete().where(*as_read)
        rule = rule_for(table)
        self._journal = Journal(table, rule, noun) if rule else None
        for key in table.foreign_keys if rule and rule.deletion else ():
            if key.ondelete == "CASCADE":
                _PARTS[key.target_fullname.partition(".")[0]].append((self, key.parent.name))

    def find(self, tx: Tx, /, *where: Condition, **equal: Any) -> R | None:
        found = self._select(tx, where, equal, first=True)
        return found[0] if found else None

    def get(self, tx: Tx, ident: str, /, *where: Condition, **equal: Any) -> R:
        """Find a record by its UUID or, where the table has names, by its name."""
        key, value = ("uuid", ident.lower()) if _UUID.fullmatch(ident) else ("name", ident)
        if key in equal:
            where, equal = (*where, *self.matching(**equal)), {}
        found = self.find(tx, *where, **equal, **{key: value}) if key in self.table.c else None
        if found is None:
            raise NotFound(f"{self.noun.capitalize()} {ident} could not be found.")
        return found

    def select(self, tx: Tx, /, *where: Condition, **equal: Any) -> list[R]:
        return self._select(tx, where, equal, first=False)

    def page(
        self,
        tx: Tx,
        /,
        *where: Condition,
        limit: int,
        after: R | None = None,
        sort_key: str = "id",
        descending: bool = False,
        **equal: Any,
    ) -> list[R]:
        """Up to `limit` records that sort behind `after`. Nulls sort lowest; ties go by id."""
        keys = [self.table.c[name] for name in dict.fromkeys((sort_key, "id"))]
        query = sa.select(self.table).where(*where, *self.matching(**equal)).limit(limit)
        if after is not None:
            query = query.where(self._behind(after, sort_key, descending))
        return self.load(tx, query.order_by(*(key.desc() if descending else key for key in keys)))

    def count(self, tx: Tx, /, *where: Condition, **equal: Any) -> int:
        shape, values = _shape_of(equal)
        query = self._counting(shape)
        return int(tx.sql.execute(query.where(*where) if where else query, values).scalar_one())

    def insert(self, tx: Tx, record: R) -> R:
        values = vars(record) | {"created_at": tx.now}
        del values["id"]
        result = self._write(tx, self._insert, values, record)
        stored = self._record(vars(record), id=result.lastrowid, created_at=tx.now)
        if self._journal:
            self._journal.note(tx, {}, vars(stored))
        return stored

    def update(self, tx: Tx, record: R, /, **changes: Any) -> R:
        """Write what differs, if the row is still as `record` was read; else raise `Stale`."""
        changes = {k: v for k, v in changes.items() if not _same(getattr(record, k), v)}
        return self.touch(tx, record, **changes, updated_at=tx.now) if changes else record

    def touch(self, tx: Tx, record: R, /, **changes: Any) -> R:
        """Like `update`, but always writes: whoever read the row before must start again."""
        changes["version"] = record.version + 1
        changed = self._record(vars(record), **changes)
        if not self._write(tx, self._update, changes | _as_read(record), changed).rowcount:
            raise Stale
        if self._journal:
            self._journal.note(tx, vars(record), vars(changed))
        return changed

    def delete(self, tx: Tx, record: R) -> None:
        self._note_deletion(tx, record)
        if not self._write(tx, self._delete, _as_read(record), record).rowcount:
            raise Stale

    def delete_where(self, tx: Tx, /, *where: Condition, **equal: Any) -> int:
        if tx.rehearsal:
            raise WouldWrite
        if self._journal and self._journal.rule.deletion:
            for record in self.select(tx, *where, **equal):
                self._note_deletion(tx, record)
        return tx.sql.execute(self.table.delete().where(*where, *self.matching(**equal))).rowcount

    def load(self, tx: Tx, query: sa.Select[Any]) -> list[R]:
        """Run a query that selects all of this table's columns."""
        return self._load(tx, query, self._packed(query), {})

    def matching(self, **equal: Any) -> list[Condition]:
        return [*self._scope] + [
            self.table.c[name].in_(value)
            if isinstance(value, _COLLECTIONS)
            else self.table.c[name] == value
            for name, value in equal.items()
        ]

    def _note_deletion(self, tx: Tx, record: R) -> None:
        for rows, column in _PARTS[self.table.name]:
            for part in rows.select(tx, **{column: vars(record)["uuid"]}):
                rows._note_deletion(tx, part)
        if self._journal:
            self._journal.note(tx, vars(record), {})

    def _select(
        self, tx: Tx, where: tuple[Condition, ...], equal: dict[str, Any], *, first: bool
    ) -> list[R]:
        shape, values = _shape_of(equal)
        query, packed = self._selection(shape, first)
        if where:
            return self._load(tx, query.where(*where), packed.where(*where), values)
        return self._load(tx, query, packed, values)

    def _build_selection(self, shape: _Shape, first: bool) -> tuple[Query, Query]:
        query = self._filtered(sa.select(self.table), shape)
        query = query.limit(1) if first else query.order_by(self.table.c.id)
        return query, self._packed(query)

    def _build_counting(self, shape: _Shape) -> Query:
        return self._filtered(sa.select(sa.func.count()).select_from(self.table), shape)

    def _filtered(self, query: Query, shape: _Shape) -> Query:
        query = query.where(*self._scope)
        for name, test in shape:
            column = self.table.c[name]
            value: sa.BindParameter[Any] = sa.bindparam(f"is_{name}", expanding=test == "among")
            if test == "null":
                query = query.where(column.is_(None))
            else:
                query = query.where(column.in_(value) if test == "among" else column == value)
        return query

    def _packed(self, query: Query) -> Query:
        if self._packing is None:
            return query
        return query.with_only_columns(self._packing.column, maintain_column_froms=True)

    def _load(self, tx: Tx, query: Query, packed: Query, values: dict[str, Any]) -> list[R]:
        rows: Iterable[Iterable[Any]] | None = None
        if self._packing and tx.sql.dialect.name == "mysql":
            arrays, dialect = tx.sql.execute(packed, values).scalars().all(), tx.sql.dialect
            # The server gives null for an array that is longer than max_allowed_packet.
            if None not in arrays:
                rows = (self._packing.unpack(array, dialect) for array in arrays)
        if rows is None:
            rows = tx.sql.execute(query, values).all()
        return [self._record(zip(self._names, row, strict=True)) for row in rows]

    def _record(self, values: Any, /, **changes: Any) -> R:
        # A frozen dataclass's own constructor takes five times as long.
        record = object.__new__(self.record)
        vars(record).update(values, **changes)
        return record

    def _behind(self, marker: R, sort_key: str, descending: bool) -> Condition:
        ids, key, value = self.table.c.id, self.table.c[sort_key], getattr(marker, sort_key)
        later_tie: Condition = (key == value) & (ids < marker.id if descending else ids > marker.id)
        if value is None:
            return later_tie if descending else later_tie | key.is_not(None)
        bound = sa.literal(value, key.type)
        return later_tie | ((key < bound) | key.is_(None) if descending else key > bound)

    def _write(
        self, tx: Tx, statement: sa.UpdateBase, values: dict[str, Any], record: R
    ) -> sa.CursorResult[Any]:
        if tx.rehearsal:
            raise WouldWrite
        try:
            return tx.sql.execute(statement, {k: _storable(v) for k, v in values.items()})
        except sa.exc.IntegrityError as error:
            raise self._explain(str(error.orig), vars(record)) or error from None

    def _explain(self, complaint: str, row: dict[str, Any]) -> Conflict | None:
        for key in self.table.constraints:
            if not isinstance(key, sa.UniqueConstraint):
                continue
            columns = tuple(column.name for column in key.columns)
            in_sqlite = ": " + ", ".join(f"{self.table.name}.{name}" for name in columns)
            if complaint.endswith((in_sqlite, f"{key.name}'\")")):
                taken = " and ".join(f"{name} {row[name]}" for name in columns)
                article = "An" if self.noun[0] in "aeiou" else "A"
                return Duplicate(f"{article} {self.noun} with {taken} already exists.", columns)
        if "foreign key" in complaint.lower():
            return Conflict(f"The {self.noun} is in use, or names a record that was deleted.")
        return None


def _shape_of(equal: dict[str, Any]) -> tuple[_Shape, dict[str, Any]]:
    shape: _Shape = ()
    values = {}
    for name, value in equal.items():
        if value is None:
            shape += ((name, "null"),)
        elif isinstance(value, _COLLECTIONS):
            shape += ((name, "among"),)
            values[f"is_{name}"] = list(value)
        else:
            shape += ((name, "equal"),)
            values[f"is_{name}"] = value
    return shape, values


def _as_read(record: Record) -> dict[str, int]:
    return {"was_id": record.id, "was_version": record.version}


def _storable(value: Any) -> Any:
    # A BMC's or an agent's JSON can hold half a surrogate pair, which neither database takes.
    if type(value) is str and not value.isascii():
        return value.encode(errors="replace").decode()
    return value


def _same(old: Any, new: Any) -> bool:
    # Python holds 1, 1.0 and True equal, but JSON does not.
    return old is new or (
        old == new and (not isinstance(new, dict | list) or repr(old) == repr(new))
    )
