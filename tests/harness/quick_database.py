"""A database that spares a short-lived service two costs, which a real one hardly notices.

Each engine compiles its statements anew, and that is a third of a short test's work. So these
engines share one cache. They also do not wait for SQLite's disk.
"""

import threading

import sqlalchemy as sa

from baremetal_ha.db.database import Database
from baremetal_ha.db.keys import attach_keyring

_compiled = {}
_running = threading.local()


class QuickDatabase(Database):
    def __init__(self, *args, **options):
        super().__init__(*args, **options)
        cache = _SharedCache(self.keyring)
        self.engine.update_execution_options(compiled_cache=cache)
        attach_keyring(self.engine, _KeyringOfRunningEngine())
        sa.event.listen(self.engine, "checkout", cache.use_own_keyring)
        if self.engine.dialect.name == "sqlite":
            sa.event.listen(self.engine, "connect", _skip_syncs)


class _SharedCache:
    """SQLAlchemy's keys begin with the engine's own dialect, of which only the name matters."""

    def __init__(self, keyring):
        self._keyring = keyring

    def get(self, key):
        self.use_own_keyring()
        return _compiled.get((key[0].name, *key[1:]))

    def __setitem__(self, key, statement):
        _compiled[key[0].name, *key[1:]] = statement

    def use_own_keyring(self, *_):
        _running.keyring = self._keyring


class _KeyringOfRunningEngine:
    """A statement keeps the dialect that compiled it, and must not use that service's keys."""

    def __getattr__(self, name):
        return getattr(_running.keyring, name)


def _skip_syncs(connection, _record):
    connection.execute("PRAGMA synchronous=OFF")
