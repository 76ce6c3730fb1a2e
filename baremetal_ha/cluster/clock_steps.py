"""Notices that the clock has been set back, which would stall all work for as long."""

import logging
import time
from datetime import datetime

from baremetal_ha.db.clock import SAMPLE_SECONDS
from baremetal_ha.db.database import Database
from baremetal_ha.db.queries.clock_steps import LEAST_STEP, catch_up

LOG = logging.getLogger(__name__)


class ClockWatch:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._last_seen: datetime | None = None
        # By the monotonic clock. The step may also have come while no process ran.
        self._due: float | None = time.monotonic()

    def check(self) -> None:
        now = self._db.clock.now()
        if self._last_seen and self._last_seen - now > LEAST_STEP:
            LOG.warning("The clock has been set back by %s", self._last_seen - now)
            # Until each process has read the new time, the mended times would look old to it.
            self._due = time.monotonic() + SAMPLE_SECONDS + 1
        self._last_seen = now
        if self._due is not None and time.monotonic() >= self._due:
            if count := self._db.write(catch_up):
                LOG.warning("%d records were ahead of the clock, and wait from now on", count)
            self._due = None
