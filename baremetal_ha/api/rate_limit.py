"""Limits on what one caller may ask, so that a flood leaves time and memory for a fence."""

import math
import threading
import time
from collections.abc import Hashable
from typing import Final

from baremetal_ha.conf import Config

BURST_SECONDS: Final = 5
# A program that sends one request after another is slowed down, and never has to try again.
LONGEST_DELAY: Final = 0.1
MOST_CALLERS: Final = 10_000


class RateLimit:
    """For each caller, the time at which all that it has asked would be done at the full rate."""

    def __init__(self, conf: Config) -> None:
        self._options = conf.api
        self._done_at: dict[Hashable, float] = {}
        self._lock = threading.Lock()

    def charge(self, caller: Hashable, requests: float = 1) -> int:
        """Returns 0 if the caller may go on, or else the seconds after which to try again."""
        if not (rate := self._options.rate_limit):
            return 0
        with self._lock:
            now = time.monotonic()
            done_at = max(self._done_at.pop(caller, now), now)
            wait: float = done_at + 1 / rate - now - BURST_SECONDS
            refused = wait > LONGEST_DELAY
            self._done_at[caller] = done_at if refused else done_at + requests / rate
            if len(self._done_at) > MOST_CALLERS:
                del self._done_at[next(iter(self._done_at))]
        if refused:
            return math.ceil(wait)
        if wait > 0:
            time.sleep(wait)
        return 0
