"""Which keys the stored secrets are under, and moving them to another."""

from collections import Counter, defaultdict
from functools import partial
from typing import Any, Final

import sqlalchemy as sa

from baremetal_ha.db.admin import key_choice
from baremetal_ha.db.admin.key_choice import CHOICES
from baremetal_ha.db.admin.schema import declared_tables
from baremetal_ha.db.columns import TEXT
from baremetal_ha.db.database import Database, DatabaseUnavailable, Stale, Tx
from baremetal_ha.db.keys import MARK, NAME_LENGTH, NO_KEY, keyring_of
from baremetal_ha.db.secret_json import SecretJson
from baremetal_ha.db.tables.nodes import nodes

BATCH: Final = 100
_FORGOTTEN: Final = "The key that encrypted its driver_info and instance_info was lost."


def usage(db: Database) -> Counter[str]:
    """How many values each key has encrypted. Those in plain text count under `NO_KEY`."""
    return db.read(lambda tx: sum((_usage(tx, each) for each in _secret_columns(tx)), Counter()))


def keys_needed(db: Database) -> list[str]:
    """The most used first."""
    return [name for name, _ in usage(db).most_common() if name != NO_KEY]


def require_keys(db: Database) -> None:
    """Refuse to go on without the key in use, or one that a BMC's password needs."""
    keyring, choice = db.keyring, db.read(key_choice.chosen)
    passwords = db.read(lambda tx: _usage(tx, nodes.c.driver_info)).keys()
    for name in sorted({*passwords, choice or NO_KEY} - {NO_KEY}):
        keyring.require(name)
    keyring.require_named_file()
    first = keyring.current().active
    keyring.follow(choice or next(iter(keys_needed(db)), first.name if first else None))


def encrypt_all(db: Database, *, only_plain: bool = False) -> int:
    """Put the values under the key in use, while services run. Return how many it took."""
    total = 0
    for column in db.read(_secret_columns):
        after = 0
        # Nearly every look finds nothing, and needs no write lock for that.
        while ids := db.read(partial(_elsewhere, column, after, only_plain)):
            db.write(partial(_rewrite, column, ids))
            after, total = ids[-1], total + len(ids)
    _erase_remnants(db)
    return total


def forget(tx: Tx, key_name: str) -> Counter[str]:
    """Give up what a lost key encrypted. Return how many rows of each table that concerns.

    A node stays, in maintenance. Any other record would be wrong without its secret part.
    """
    lost = defaultdict[sa.Table, set[int]](set)
    for column in _secret_columns(tx):
        table, unreadable = column.table, _key_name(column) == key_name
        lost[table].update(tx.sql.scalars(sa.select(table.c.id).where(unreadable)))
        if table is not nodes:
            tx.sql.execute(table.delete().where(unreadable))
            continue
        emptied = {column.name: sa.literal("{}", TEXT), "version": table.c.version + 1}
        set_aside = {"maintenance": True, "maintenance_reason": _FORGOTTEN, "fault": None}
        tx.sql.execute(table.update().where(unreadable).values(emptied | set_aside))
    CHOICES.delete_where(tx, key_name=key_name)
    return Counter({table.name: len(ids) for table, ids in lost.items() if ids})


def _secret_columns(tx: Tx) -> list[sa.Column[Any]]:
    """Only the columns that exist, since a backup may be of an older schema."""
    found = sa.inspect(tx.sql)
    return [
        column
        for table in declared_tables().sorted_tables
        for column in table.c
        if isinstance(column.type, SecretJson)
        and found.has_table(table.name)
        and any(each["name"] == column.name for each in found.get_columns(table.name))
    ]


def _stored(column: sa.Column[Any]) -> sa.ColumnElement[str]:
    return sa.type_coerce(column, TEXT)


def _key_name(column: sa.Column[Any]) -> sa.ColumnElement[str]:
    stored = _stored(column)
    name = sa.func.substr(stored, len(MARK) + 1, NAME_LENGTH)
    return sa.case((sa.func.substr(stored, 1, len(MARK)) == MARK, name), else_=NO_KEY)


def _filled(column: sa.Column[Any]) -> sa.ColumnElement[bool]:
    return _stored(column).not_in(["{}", "[]"])


def _usage(tx: Tx, column: sa.Column[Any]) -> Counter[str]:
    names = sa.select(_key_name(column).label("name")).where(_filled(column)).subquery()
    counts = tx.sql.execute(sa.select(names.c.name, sa.func.count()).group_by(names.c.name))
    return Counter({row[0]: row[1] for row in counts})


def _elsewhere(column: sa.Column[Any], after: int, only_plain: bool, tx: Tx) -> list[int]:
    key, name, ids = keyring_of(tx.sql.dialect).in_use(), _key_name(column), column.table.c.id
    query = sa.select(ids).where(
        ids > after, _filled(column), name != (key.name if key else NO_KEY)
    )
    if only_plain:
        query = query.where(name == NO_KEY)
    return list(tx.sql.scalars(query.order_by(ids).limit(BATCH)))


def _rewrite(column: sa.Column[Any], ids: list[int], tx: Tx) -> None:
    table, keyring = column.table, keyring_of(tx.sql.dialect)
    # Set in the same transaction, so that the old text is purged even after a crash.
    if choice := CHOICES.find(tx):
        CHOICES.touch(tx, choice, remnants=True)
    query = sa.select(table.c.version, _stored(column)).where(_filled(column))
    # One at a time, since a config drive may have megabytes.
    for row_id in ids:
        for version, stored in tx.sql.execute(query.where(table.c.id == row_id)).all():
            # The row's version is not raised, since its content has not changed.
            same = table.update().where(table.c.id == row_id, table.c.version == version)
            again = sa.literal(keyring.encrypt(keyring.decrypt(stored)), TEXT)
            if not tx.sql.execute(same.values({column: again})).rowcount:
                raise Stale


def _erase_remnants(db: Database) -> None:
    """SQLite leaves what was overwritten or deleted in free pages and in its log."""
    choice = db.read(CHOICES.find)
    if db.engine.dialect.name != "sqlite" or not (choice and choice.remnants):
        return
    problem = "The database's file may still hold old values, as it could not be compacted"
    try:
        with db.engine.connect() as connection:
            connection.exec_driver_sql("VACUUM")
            busy = connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
    except sa.exc.OperationalError as error:
        raise DatabaseUnavailable(f"{problem}: {error.orig}.") from None
    if busy:
        raise DatabaseUnavailable(f"{problem}: another program is reading it.")
    db.write(
        lambda tx: [
            CHOICES.update(tx, same, remnants=False)
            for same in CHOICES.select(tx, version=choice.version)
        ]
    )
