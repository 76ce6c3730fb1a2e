"""Gives a fence the processor when the APIs share an interpreter with the engine."""

import sys
import threading
import time
from typing import Final

# Seconds for which each step towards a fence holds other work back.
CLAIM_SECONDS: Final = 2.0
# So many ordinary requests are at work even then, so a site without a flood notices nothing.
LANES: Final = 2
# The way to a fence gives the interpreter up at each of some hundred statements and reads, and
# must each time wait for a busy thread's turn to end. So turns are short while a claim lasts.
SHORT_TURN: Final = 0.0005
USUAL_TURN: Final = sys.getswitchinterval()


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
        if self._at_work:
            sys.setswitchinterval(SHORT_TURN)

    def enter(self) -> None:
        """For an ordinary request, which waits at most for one claim. `leave` must follow."""
        with self._lock:
            pause = self._until - time.monotonic() if self._at_work >= LANES else 0
            self._at_work += 1
        if pause > 0:
            time.sleep(pause)
        elif not self.claimed:
            sys.setswitchinterval(USUAL_TURN)

    def leave(self) -> None:
        with self._lock:
            self._at_work -= 1
