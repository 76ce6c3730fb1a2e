"""Deletes the records that are older than [retention] allows."""

import logging
from datetime import timedelta
from functools import partial
from typing import Final

from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.cluster.workers import Poller
from baremetal_ha.db.admin import purge
from baremetal_ha.db.queries import audit, downtime

LOG = logging.getLogger(__name__)

# One pass is short, so that it delays neither a stop nor anybody's write.
MOST_AT_ONCE: Final = 200
PAUSE_BETWEEN: Final = 1.0


class Retention(Poller):
    """Any number of processes may run it."""

    def __init__(self, runtime: Runtime) -> None:
        self._db, self._clock = runtime.db, runtime.clock
        self._options = runtime.conf.retention
        self._started = False
        super().__init__("retention", self._pass, self._options.interval)

    def _pass(self) -> float | None:
        # A machine that has just booted may not have its time from NTP yet.
        if not self._started:
            self._started = True
            return None
        now, deleted = self._clock.now(), dict[str, int]()
        if days := self._options.recovery_days:
            deleted |= purge.purge(self._db, now - timedelta(days=days), MOST_AT_ONCE)
            for rows in (downtime.FAILURES, downtime.OUTAGES):
                old = partial(downtime.delete_older, rows, now - timedelta(days=days), MOST_AT_ONCE)
                deleted[rows.noun] = self._db.write(old)
        if days := self._options.audit_days:
            old = partial(audit.delete_older, now - timedelta(days=days), MOST_AT_ONCE)
            deleted[audit.AUDIT.noun] = self._db.write(old)
        if total := sum(deleted.values()):
            counts = ", ".join(f"{noun}: {count}" for noun, count in deleted.items() if count)
            LOG.info("Deleted records that were past their retention (%s)", counts)
        return PAUSE_BETWEEN if total >= MOST_AT_ONCE else None
