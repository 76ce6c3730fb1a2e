"""What the guests say on their consoles, read from the hosts' files and not through Nova.

Nova shows only the console of the host that it believes in, and only since the last start. A rival
runs on another, and the count before a failure is on a console that the next start overwrites.
"""

import re
import threading
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime

LINE = re.compile(r"guest (\S{36}) (found|count|rival) (\S*)(?: outage (-?\d+))? \.")


@dataclass
class Boot:
    """One start of a guest."""

    # The count on its disk when it started, and the seconds since that count was written.
    found: int | None = None
    outage: int | None = None
    # When it said so, by this machine's clock and at most half a second late.
    found_at: datetime | None = None
    count: int = 0
    rivals: set[str] = field(default_factory=set)


class Consoles:
    def __init__(self, home):
        self._home, self._boots = home, defaultdict(lambda: defaultdict(Boot))
        self._lock, self._closing = threading.Lock(), threading.Event()
        self._reader = threading.Thread(target=self._follow, daemon=True)
        self._reader.start()

    def boots(self, server_id):
        """The server's starts that have begun to count, oldest first."""
        self._read()
        with self._lock:
            return [boot for boot in self._boots[server_id].values() if boot.count]

    def rivals(self, server_id):
        return {rival for boot in self.boots(server_id) for rival in boot.rivals}

    def close(self):
        self._closing.set()
        self._reader.join()

    def _follow(self):
        while not self._closing.wait(0.5):
            self._read()

    def _read(self):
        with self._lock:
            for pattern in ("instances/*/console.log", "compute-*/instances/*/console.log"):
                # Nova deletes folders as we go.
                with suppress(FileNotFoundError):
                    for console in self._home.glob(pattern):
                        self._take(console.parent.name, console.read_text(errors="replace"))

    def _take(self, server_id, text):
        for boot_id, word, value, outage in LINE.findall(text):
            boot = self._boots[server_id][boot_id]
            if word == "found":
                boot.found, boot.outage = int(value), int(outage)
                boot.found_at = boot.found_at or datetime.now(UTC)
            elif word == "count":
                boot.count = max(boot.count, int(value))
            else:
                boot.rivals.add(value)
