"""Lets one change at a time reach a switch, however many services there are."""

import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Final

from baremetal_ha.cluster.membership import Membership
from baremetal_ha.db.database import Database, Tx
from baremetal_ha.db.queries import members
from baremetal_ha.db.queries.ports import SWITCH_LOCKS
from baremetal_ha.db.rows import Duplicate
from baremetal_ha.model.errors import Unavailable
from baremetal_ha.model.wiring import SwitchLock

# After this the caller waits without a thread, so that one slow switch cannot take them all.
PATIENCE: Final = 2


class SwitchLocks:
    def __init__(self, db: Database, membership: Membership) -> None:
        self._db = db
        self._membership = membership
        self._locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self._mutex = threading.Lock()

    @contextmanager
    def take(self, switch: str) -> Iterator[str]:
        """Yields the session that holds the turn."""
        busy = Unavailable(f"Switch {switch} is busy with other changes.")
        with self._mutex:
            lock = self._locks[switch]
        if not lock.acquire(timeout=PATIENCE):
            raise busy
        try:
            session = self._membership.session
            try:
                self._db.write(partial(_claim, switch, session))
            except Duplicate:
                raise busy from None
            try:
                yield session
            finally:
                self._db.write(partial(SWITCH_LOCKS.delete_where, switch=switch, session=session))
        finally:
            lock.release()


def _claim(switch: str, session: str, tx: Tx) -> None:
    left = SWITCH_LOCKS.find(tx, switch=switch)
    if left and (left.session == session or not members.is_online(tx, left.session)):
        SWITCH_LOCKS.delete(tx, left)
    SWITCH_LOCKS.insert(tx, SwitchLock(switch=switch, session=session))
