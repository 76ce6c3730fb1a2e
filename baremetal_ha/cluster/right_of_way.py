"""Gives a fence the processor when the APIs share an interpreter with the engine."""

import threading
import time
from typing import Final

# Seconds for which each step towards a fence holds other work back.
CLAIM_SECONDS: Final = 2.0
# So many ordinary requests are at work even then, so a site without a flood notices nothing.
LANES: Final = 2


class RightOfWay:
    def __init__(self) -> None:
        self._until = 0.0
        self._at_work = 0
        self._lock = threading.Lock()

    @property
    def claimed(self) -> bool:
        return time.monotonic() < self._until

    def claim(self) -> None:
        self._until = time.monotonic() + CLAIM_SECONDS

    def enter(self) -> None:
        """For an ordinary request, which waits at most for one claim. `leave` must follow."""
        with self._lock:
            pause = self._until - time.monotonic() if self._at_work >= LANES else 0
            self._at_work += 1
        if pause > 0:
            time.sleep(pause)

    def leave(self) -> None:
        with self._lock:
            self._at_work -= 1
