"""Connections and transactions, alike on SQLite and MariaDB."""

import logging
import math
import os
import random
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from inspect import signature
from pathlib import Path
from typing import Any, Final, TypeVar
from urllib.parse import unquote

import sqlalchemy as sa

from baremetal_ha.conf import Config
from baremetal_ha.db.clock import DatabaseClock
from baremetal_ha.db.keys import Keyring, attach_keyring, open_keyring
from baremetal_ha.db.stalls import StallWatch
from baremetal_ha.model.errors import ConfigurationError, Unavailable

LOG = logging.getLogger(__name__)
T = TypeVar("T")

# A lock wait that timed out, a deadlock (which is also how Galera reports a lost
# certification), and a row that changed since this transaction's snapshot.
MYSQL_RETRY_CODES: Final = frozenset({1205, 1213, 1020})
# A Galera node without its quorum, and a server that has become read-only. Each keeps the socket
# open, while a proxy sends new connections to a server that works.
MYSQL_WRONG_SERVER_CODES: Final = frozenset({1047, 1290, 1836})
MYSQL_IN_TRANSACTION: Final = 1
MYSQL_LONGEST_TIMEOUT: Final = 365 * 86400


class Stale(Exception):
    """The row changed after it was read. `Database.write` runs the transaction again."""


class WouldWrite(Exception):
    """A rehearsal has come to its first write."""


class DatabaseUnavailable(Unavailable):
    pass


@dataclass(frozen=True)
class Tx:
    sql: sa.Connection
    now: datetime
    committed: list[Callable[[], object]] = field(default_factory=list)
    closing: dict[Callable[["Tx", list[Any]], object], list[Any]] = field(default_factory=dict)
    # It only finds out whether an order would be refused, and ends at the first write.
    rehearsal: bool = False

    def before_commit(self, action: Callable[["Tx", list[T]], object], item: T) -> None:
        """Run `action` once, last in this transaction, with all the items that it was given."""
        self.closing.setdefault(action, []).append(item)

    def after_commit(self, action: Callable[[], object]) -> None:
        """Run `action`, such as a cast, only if this attempt at the transaction commits."""
        self.committed.append(action)


def server_time(connection: sa.Connection) -> datetime:
    if connection.dialect.name == "sqlite":
        return datetime.now(UTC)
    now: datetime = connection.execute(sa.text("SELECT UTC_TIMESTAMP(6)")).scalar_one()
    return now.replace(tzinfo=UTC)


class Database:
    def __init__(
        self,
        conf: Config,
        clock: DatabaseClock | None = None,
        *,
        connections: int | None = None,
        patient: bool = False,
        keyring: Keyring | None = None,
    ) -> None:
        self._conf = conf
        self.clock = clock or DatabaseClock()
        self.engine = _create_engine(conf, connections)
        self.keyring = keyring or open_keyring(conf)
        attach_keyring(self.engine, self.keyring)
        self._sqlite = self.engine.dialect.name == "sqlite"
        self._stalls = StallWatch(self.engine, cuts_off=not (patient or self._sqlite))
        # SQLite's own wait for the write lock sleeps in steps of up to 100 ms.
        self._one_writer = threading.RLock() if self._sqlite else nullcontext()

    def read(self, work: Callable[[Tx], T]) -> T:
        """Run `work` on one snapshot."""
        return self._run(work, writes=False)

    def write(self, work: Callable[[Tx], T]) -> T:
        """Run `work` in a transaction, and again if it loses a race: it must do no other I/O."""
        return self._run(work, writes=True)

    def dedicated(self, connections: int = 1) -> "Database":
        """The same database on connections of its own, for work that must not queue."""
        dedicated = Database(self._conf, self.clock, connections=connections, keyring=self.keyring)

        def drop_ours_too(context: sa.engine.ExceptionContext) -> None:
            # A server that refuses only writes would go on serving us stale reads.
            if _is_wrong_server(context):
                self.engine.dispose()

        sa.event.listen(dedicated.engine, "handle_error", drop_ours_too)
        return dedicated

    def close(self) -> None:
        self.engine.dispose()

    def _run(self, work: Callable[[Tx], T], *, writes: bool) -> T:
        reconnected = False
        for attempt in range(self._conf.database.db_max_retries + 1):
            committing = False
            try:
                with self._transaction(writes=writes) as tx:
                    result = work(tx)
                    for close, items in tx.closing.items():
                        close(tx, items)
                    committing = writes
            except Stale:
                pass
            except sa.exc.TimeoutError as error:
                raise DatabaseUnavailable("Every database connection is in use.") from error
            except (sa.exc.OperationalError, sa.exc.InterfaceError) as error:
                cause = error.orig or error
                # A pooled connection may be dead. A retry is safe unless the commit was sent.
                reconnects = error.connection_invalidated and not (reconnected or committing)
                reconnected |= reconnects
                if not (reconnects or (cause.args and cause.args[0] in MYSQL_RETRY_CODES)):
                    LOG.warning("The database is unavailable: %s", cause)
                    full = getattr(cause, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
                    why = ": its disk is full" if full else ""
                    raise DatabaseUnavailable(f"The database is unavailable{why}.") from error
            except sa.exc.DatabaseError as error:
                if type(error.orig) is not sqlite3.DatabaseError:
                    raise
                raise DatabaseUnavailable(f"The database is damaged: {error.orig}.") from error
            else:
                for action in tx.committed:
                    action()
                return result
            time.sleep(random.uniform(0, min(0.002 * 2**attempt, 0.25)))
        raise DatabaseUnavailable("Too many requests change the same record. Try again.")

    @contextmanager
    def _transaction(self, *, writes: bool) -> Iterator[Tx]:
        if self._stalls.stalled:
            raise DatabaseUnavailable("The database is unavailable.")
        turn = self._one_writer if writes else nullcontext()
        with turn, self._stalls.connect() as connection, connection.begin():
            if self._sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")
            elif self.clock.stale:
                self.clock.set(server_time(connection))
            yield Tx(connection, self.clock.now())


def sqlite_file(conf: Config) -> Path | None:
    """Unlike opening the database, this creates nothing."""
    scheme, _, rest = conf.database.connection.partition(":///")
    is_file = scheme == "sqlite" and rest not in ("", ":memory:")
    return Path(unquote(rest.partition("?")[0])) if is_file else None


def missing_file(conf: Config) -> Path | None:
    """The SQLite file that opening the database would create."""
    path = sqlite_file(conf)
    return path if path and not os.path.exists(path) else None


def _create_engine(conf: Config, connections: int | None) -> sa.Engine:
    options = conf.database
    try:
        url = sa.make_url(options.connection)
    except (sa.exc.ArgumentError, ValueError):
        raise ConfigurationError("[database] connection is not a database URL.") from None
    common: dict[str, Any] = {
        "pool_size": connections or options.max_pool_size,
        "max_overflow": 0 if connections else options.max_overflow,
        "pool_timeout": options.timeout,
        # Parameters hold BMC passwords, and errors end up in the log.
        "hide_parameters": True,
    }
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        _create_private_file(Path(str(url.database)))
        engine = sa.create_engine(url, connect_args={"timeout": options.timeout}, **common)
        sa.event.listen(engine, "connect", _set_up_sqlite)
    elif url.get_backend_name() in ("mysql", "mariadb"):
        engine = mysql_engine(url, options.timeout, common)
        sa.event.listen(engine, "connect", partial(_set_up_mysql, conf.cluster.lease_duration))
        sa.event.listen(engine, "reset", _end_mysql_transaction)
        sa.event.listen(engine, "handle_error", _leave_wrong_server)
    else:
        raise ConfigurationError(
            "[database] connection must name an SQLite file (sqlite:///PATH) or MariaDB "
            "(mysql+pymysql://USER:PASSWORD@HOST/NAME)."
        )
    return engine


def mysql_engine(url: sa.URL, timeout: float, common: dict[str, Any]) -> sa.Engine:
    # The rest of the password would pass for the host, which errors name.
    if "@" in f"{url.host}{url.database}" or not url.database:
        raise ConfigurationError(
            "[database] connection must look like mysql+pymysql://USER:PASSWORD@HOST/NAME, "
            "with each @ in the password written as %40."
        )
    # DevStack adds a plugin to its URLs that is installed only beside its own services.
    url = url.difference_update_query(["plugin"]).update_query_dict({"charset": "utf8mb4"})
    url = url.set(drivername="mysql+pymysql")
    known = signature(url.get_dialect().import_dbapi().connect).parameters
    if unknown := sorted(url.query.keys() - known.keys()):
        raise ConfigurationError(f"[database] connection has an unknown parameter, {unknown[0]}.")
    return sa.create_engine(
        url,
        connect_args=dict.fromkeys(("connect_timeout", "read_timeout", "write_timeout"), timeout),
        pool_reset_on_return=None,
        # Whatever the server's default, a transaction reads one snapshot.
        isolation_level="REPEATABLE READ",
        **common,
    )


def _create_private_file(path: Path) -> None:
    try:
        # Closing any descriptor of an open SQLite file drops this process's locks on it.
        if not path.exists():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.touch(mode=0o600)
        elif (found := path.stat()).st_mode & 0o077 and found.st_uid == os.geteuid():
            path.chmod(
                found.st_mode & 0o700
            )  # A copy from a backup may have come with wider rights.
    except OSError as error:
        raise ConfigurationError(f"Cannot create the database {path}: {error.strerror}.") from error


def _set_up_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    connection.isolation_level = None  # Database begins each transaction itself.
    connection.execute("PRAGMA journal_mode=WAL")
    connection.execute("PRAGMA foreign_keys=ON")


def _is_wrong_server(context: sa.engine.ExceptionContext) -> bool:
    code = next(iter(context.original_exception.args), None)
    return isinstance(code, int) and code in MYSQL_WRONG_SERVER_CODES


def _leave_wrong_server(context: sa.engine.ExceptionContext) -> None:
    if _is_wrong_server(context):
        # SQLAlchemy then drops this connection, and every older one of its pool.
        context.is_disconnect = True


def _end_mysql_transaction(connection: Any, _record: object, _state: object) -> None:
    # The pool's own reset would spend a round trip after every commit.
    if connection.open and connection.server_status & MYSQL_IN_TRANSACTION:
        connection.rollback()


def _set_up_mysql(lease_duration: float, connection: Any, _record: object) -> None:
    with connection.cursor() as cursor:
        # A process that freezes or is cut off inside a transaction would keep its rows locked for
        # hours: against a fence, and against the member that declares it dead.
        is_mariadb = "MariaDB" in connection.get_server_info()
        limit = "idle_write_transaction_timeout" if is_mariadb else "wait_timeout"
        seconds = min(math.ceil(lease_duration), MYSQL_LONGEST_TIMEOUT)
        cursor.execute(f"SET SESSION {limit} = {seconds}")
        # In this mode, which is its default, MySQL refuses to group by a CASE that has a subquery.
        cursor.execute("SET SESSION sql_mode = REPLACE(@@sql_mode, 'ONLY_FULL_GROUP_BY', '')")
        # On Galera, a transaction must see what another node has just committed. Only its first
        # statement waits for that, and 7 covers reads, updates and inserts.
        if cursor.execute("SHOW VARIABLES WHERE Variable_name = 'wsrep_on' AND Value = 'ON'"):
            cursor.execute("SET SESSION wsrep_sync_wait = 7")
