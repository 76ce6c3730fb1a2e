"""Reads another service's database, and cannot write to it."""

import sqlite3
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Final

import sqlalchemy as sa

from baremetal_ha.db.admin.schema import VERSION_TABLE
from baremetal_ha.db.database import DatabaseUnavailable, mysql_engine
from baremetal_ha.model.errors import ConfigurationError

TIMEOUT: Final = 120

Row = dict[str, Any]


class Snapshot:
    """The database at one moment. A table that its release does not have is empty."""

    def __init__(self, connection: sa.Connection) -> None:
        self._connection = connection
        self.tables = frozenset(sa.inspect(connection).get_table_names())

    def rows(self, name: str, **among: Collection[object]) -> list[Row]:
        if name not in self.tables:
            return []
        query: sa.Select[Any] = sa.select(sa.text("*")).select_from(sa.table(name))
        query = query.where(*(sa.column(key).in_(values) for key, values in among.items()))
        found = [dict(row) for row in self._connection.execute(query).mappings()]
        return sorted(found, key=lambda row: row.get("id", 0))


@contextmanager
def snapshot(address: str, service: str, *, with_table: str) -> Iterator[Snapshot]:
    engine = _engine(address, service)

    @sa.event.listens_for(engine, "handle_error")
    def explain(failed: sa.engine.ExceptionContext) -> None:
        cause = failed.original_exception
        if isinstance(cause, Exception):
            raise DatabaseUnavailable(f"Cannot read {service}'s database: {cause}.") from None

    with engine.connect() as connection:
        if engine.dialect.name == "sqlite":
            connection.exec_driver_sql("BEGIN")
        else:
            connection.exec_driver_sql("START TRANSACTION READ ONLY, WITH CONSISTENT SNAPSHOT")
        found = Snapshot(connection)
        if VERSION_TABLE in found.tables or with_table not in found.tables:
            raise ConfigurationError(f"The database {engine.url.database} is not {service}'s.")
        yield found


def _engine(address: str, service: str) -> sa.Engine:
    try:
        url = sa.make_url(address)
    except (sa.exc.ArgumentError, ValueError):
        raise ConfigurationError(f"{service}'s [database] connection is not a URL.") from None
    if url.get_backend_name() == "sqlite":
        path = Path(url.database or "").absolute()
        if not path.is_file():
            raise ConfigurationError(f"Cannot find {service}'s database, {path}.")
        read_only = f"{path.as_uri()}?mode=ro"
        return sa.create_engine(
            url,
            creator=lambda: sqlite3.connect(read_only, TIMEOUT, isolation_level=None, uri=True),
            poolclass=sa.NullPool,
        )
    if url.get_backend_name() in ("mysql", "mariadb"):
        return mysql_engine(url, TIMEOUT, {"poolclass": sa.NullPool})
    raise ConfigurationError(
        f"{service}'s database is on {url.get_backend_name()}. "
        "Only MariaDB, MySQL and SQLite can be read."
    )
