import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Final

from baremetal_ha.drivers.bmc.errors import NotSent

URGENT_PATIENCE: Final = 1.0


class CommandLocks:
    """One command at a time to each BMC, except that a fence does not wait for a hung one."""

    def __init__(self) -> None:
        self._busy: set[str] = set()
        self._changed = threading.Condition()

    @contextmanager
    def take(self, bmc: str, patience: float, *, urgent: bool) -> Iterator[None]:
        with self._changed:
            ours = self._changed.wait_for(
                lambda: bmc not in self._busy, URGENT_PATIENCE if urgent else patience
            )
            if not ours and not urgent:
                raise NotSent(f"BMC {bmc} has not yet answered an earlier command. Try again.")
            self._busy.add(bmc)
        try:
            yield
        finally:
            if ours:
                with self._changed:
                    self._busy.discard(bmc)
                    self._changed.notify_all()
