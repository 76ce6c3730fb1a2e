"""Notices a MariaDB that has stopped answering, long before each statement's own timeout."""

import logging
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, Final

import sqlalchemy as sa

LOG = logging.getLogger(__name__)

# Seconds that a transaction may last before the server is probed, and that the probe may take.
SUSPECT_AFTER: Final = 1.0
PROBE_PATIENCE: Final = 2.5
_NO_CONNECTION: Final = (2003, 2013)


class StallWatch:
    """A slow statement is left alone while the server greets new connections.

    Once it does not, those who wait are cut off, and `stalled` is true until it does again.
    """

    def __init__(self, engine: sa.Engine, *, cuts_off: bool) -> None:
        self.stalled = False
        self._engine = engine
        self._waiting: dict[Any, float] = {}
        self._watching = threading.Lock()
        self._login: dict[str, Any] = {}
        if cuts_off:
            sa.event.listen(engine, "do_connect", self._log_in)

    @contextmanager
    def connect(self) -> Iterator[sa.Connection]:
        with (
            self._engine.connect() as connection,
            self._waiting_on(connection.connection.dbapi_connection),
        ):
            yield connection

    def _log_in(
        self, _dialect: object, _record: object, _args: object, login: dict[str, Any]
    ) -> Any:
        self._login = login = login | {
            "connect_timeout": min(login["connect_timeout"], SUSPECT_AFTER + PROBE_PATIENCE)
        }
        connection = _connection(**login, defer_connect=True)
        with self._waiting_on(connection):
            connection.connect()
        return connection

    @contextmanager
    def _waiting_on(self, connection: Any) -> Iterator[None]:
        self._waiting[connection] = time.monotonic()
        try:
            self._ensure_watch()
            yield
        finally:
            del self._waiting[connection]

    def _ensure_watch(self) -> None:
        if self._login and self._waiting and self._watching.acquire(blocking=False):
            try:
                threading.Thread(target=self._watch, name="database-watch", daemon=True).start()
            except RuntimeError:  # No thread can start just now. The next statement tries again.
                self._watching.release()

    def _watch(self) -> None:
        try:
            while True:
                time.sleep(SUSPECT_AFTER / (4 if self.stalled else 2))
                oldest = min(self._waiting.copy().values(), default=time.monotonic())
                if self.stalled or time.monotonic() - oldest >= SUSPECT_AFTER:
                    self._probe()
                if not (self.stalled or self._waiting):
                    break
        finally:
            self._watching.release()
        # A transaction that began to wait during this probe could not start one of its own.
        self._ensure_watch()

    def _probe(self) -> None:
        driver: Any = self._engine.dialect.loaded_dbapi
        limits = dict.fromkeys(("connect_timeout", "read_timeout", "write_timeout"), PROBE_PATIENCE)
        was_stalled, stalled = self.stalled, False
        try:
            _connection(**self._login | limits).close()
        except driver.MySQLError as error:
            # A refusal, as for too many connections, is an answer.
            stalled = bool(error.args) and error.args[0] in _NO_CONNECTION
        self.stalled = stalled
        if stalled != was_stalled:
            LOG.warning("The database %s", "does not answer" if stalled else "answers again")
        for connection in self._waiting.copy() if stalled else ():
            # PyMySQL has no way to interrupt a wait, and no socket while it is still dialling.
            if wire := connection._sock:
                with suppress(OSError):
                    socket.socket.shutdown(wire, socket.SHUT_RDWR)


def _connection(**login: Any) -> Any:
    # Imported late, because a service on SQLite does without PyMySQL.
    from baremetal_ha.db.mysql_connection import MysqlConnection

    return MysqlConnection(**login)
