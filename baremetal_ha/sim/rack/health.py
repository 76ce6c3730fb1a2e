"""The parts of a simulated machine that can fail."""

import queue
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Final, Literal

from baremetal_ha.model.json import JsonObject

Severity = Literal["Warning", "Critical"]
DIMMS: Final = ("DIMM A1", "DIMM B1")


class Parts:
    """They are "PSU 1" and on, "Fan 1", "Inlet", the `DIMMS`, and "Drive 0" and on."""

    def __init__(self) -> None:
        self.faults: dict[str, Severity] = {}
        # False for a BMC whose system stays "OK" whatever its parts say.
        self.rolls_up = True
        self.sends_events = True
        self.events = 0
        self.listeners: list[queue.SimpleQueue[str]] = []

    def fail(self, name: str, severity: Severity = "Critical") -> None:
        self.faults[name] = severity
        self._tell(name)

    def mend(self, name: str) -> None:
        del self.faults[name]
        self._tell(name)

    def status(self, name: str) -> JsonObject:
        return {"State": "Enabled", "Health": self.faults.get(name, "OK")}

    def rollup(self, own: str) -> str:
        found = {own, *(self.faults.values() if self.rolls_up else ())}
        return next((each for each in ("Critical", "Warning") if each in found), own)

    @contextmanager
    def listening(self) -> Iterator["queue.SimpleQueue[str]"]:
        """The queue gets the name of each part that changes."""
        changes = queue.SimpleQueue[str]()
        self.listeners.append(changes)
        try:
            yield changes
        finally:
            self.listeners.remove(changes)

    def _tell(self, name: str) -> None:
        self.events += 1
        for listener in list(self.listeners):
            listener.put(name)
