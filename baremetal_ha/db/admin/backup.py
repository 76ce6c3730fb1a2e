"""A backup is an SQLite file with one snapshot of every table, whichever database it is of."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from shutil import copyfile
from typing import Final, TypeVar

import sqlalchemy as sa

from baremetal_ha.db.admin import encryption, schema
from baremetal_ha.db.database import Database, DatabaseUnavailable, Tx
from baremetal_ha.db.keys import put_in_place
from baremetal_ha.model.errors import ConfigurationError, Conflict, Invalid

T = TypeVar("T")
# Opens the SQLite file at a path.
Opener = Callable[[Path], Database]

BATCH: Final = 200
# These describe the members and the file. The restored rows show which key is in use.
_NOT_SAVED: Final = ("key_choices", "key_holders")


def back_up(db: Database, path: Path, open_file: Opener) -> tuple[int, list[str]]:
    """Return the number of rows, and the keys that they need.

    Services may run meanwhile. Encrypted values stay so.
    """
    if path.exists():
        raise Conflict(f"{path} exists. Name a new file.")
    revision = schema.known_revision(db)
    with _draft(path.parent) as draft:
        with _opened(draft, open_file) as copy:
            schema.upgrade(copy, revision)
            saved = _copy(db, copy), encryption.keys_needed(copy)
        put_in_place(draft, path)
    return saved


def restore(db: Database, path: Path, open_file: Opener, prepare: Callable[[Database], T]) -> T:
    """Fill an empty database in one transaction, from a copy that `prepare` has gone over."""
    if not path.is_file():
        raise Invalid(f"There is no file {path}.")
    schema.upgrade(db)
    db.read(_require_empty)
    with _draft(None) as draft:
        copyfile(path, draft)
        with _opened(draft, open_file) as copy:
            try:
                schema.known_revision(copy)
            except (DatabaseUnavailable, ConfigurationError) as error:
                raise Invalid(f"{path} is no backup that this release can read. {error}") from None
            schema.upgrade(copy)
            outcome = prepare(copy)
            _copy(copy, db)
    return outcome


@contextmanager
def _draft(folder: Path | None) -> Iterator[Path]:
    try:
        with tempfile.TemporaryDirectory(dir=folder, prefix=".baremetal-ha-") as private:
            yield Path(private, "draft.sqlite")
    except OSError as error:
        place = folder or error.filename
        raise Invalid(f"Cannot use {place}: {error.strerror}.") from None


@contextmanager
def _opened(path: Path, open_file: Opener) -> Iterator[Database]:
    db = open_file(path)
    try:
        yield db
    finally:
        db.close()  # which also folds SQLite's log into the file


def _tables(tx: Tx) -> list[sa.Table]:
    """Our tables, parents first. They are reflected, so that no value gets decrypted."""
    found, ours = sa.MetaData(), schema.declared_tables().tables
    found.reflect(tx.sql, only=lambda name, _: name in ours and name not in _NOT_SAVED)
    return found.sorted_tables


def _require_empty(tx: Tx) -> None:
    for table in _tables(tx):
        if tx.sql.execute(sa.select(table.c.id).limit(1)).first():
            raise Conflict(
                f"The database is in use: it has {table.name}. Restore into a new, empty one, "
                "before any service starts on it."
            )


def _copy(source: Database, target: Database) -> int:
    def fill(reader: Tx, writer: Tx) -> int:
        total, theirs = 0, {table.name: table for table in _tables(reader)}
        for table in _tables(writer):
            origin, after = theirs[table.name], 0
            page = sa.select(origin).order_by(origin.c.id).limit(BATCH)
            while rows := reader.sql.execute(page.where(origin.c.id > after)).mappings().all():
                writer.sql.execute(table.insert(), [dict(row) for row in rows])
                total, after = total + len(rows), rows[-1]["id"]
        return total

    return source.read(lambda reader: target.write(lambda writer: fill(reader, writer)))
