"""Monitors for simulated hosts: the real protocol, over a network that can misbehave."""

import random
import socket
import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from baremetal_ha.monitor.news import State
from baremetal_ha.monitor.sender import INTERVAL, Sender


@dataclass
class Mischief:
    """What the network does to one monitor's beats. Each share is from 0 to 1."""

    lost: float = 0.0
    late: float = 0.0
    late_by: float = 5.0
    # Somebody records beats, and sends them again, also once the host is dead.
    replayed: float = 0.0
    # The paths, by number, that carry nothing.
    cut: Collection[int] = ()


class SimMonitor:
    """It starts with its host, and is silent while `alive()` is false. It does no I/O."""

    def __init__(
        self, key: str, paths: int, alive: Callable[[], bool] = lambda: True, **facts: Any
    ) -> None:
        """`facts` are those of `Facts`, such as system_uuid."""
        self.mischief = Mischief()
        # False for a monitor that has been killed, while its host runs on.
        self.runs = True
        self._key, self._paths, self.alive, self._facts = bytes.fromhex(key), paths, alive, facts
        self._dice = random.Random(key)
        self._held: list[tuple[float, int, bytes]] = []
        self._recorded = deque[tuple[int, bytes]](maxlen=20)
        self.restart()

    def restart(self) -> None:
        self.sender, self.runs = Sender(self._key, self._paths), True
        self.sender.tell_facts(**self._facts)

    def leave(self, state: State) -> None:
        """It goes on beating with this news until it is stopped."""
        self.sender.tell_state(state)

    def datagrams(self, now: float) -> list[tuple[int, bytes]]:
        """Call it once an interval. Returns what arrives now, each with its path."""
        mischief, dice = self.mischief, self._dice
        beats = self.sender.beats(now) if self.runs and self.alive() else []
        for path, datagram in enumerate(beats):
            self._recorded.append((path, datagram))
            if dice.random() >= mischief.lost:
                delay = dice.uniform(0, mischief.late_by) if dice.random() < mischief.late else 0
                self._held.append((now + delay, path, datagram))
        arriving = [(path, datagram) for due, path, datagram in self._held if due <= now]
        self._held = [each for each in self._held if each[0] > now]
        if self._recorded and dice.random() < mischief.replayed:
            arriving += dice.choices(self._recorded, k=self._paths)
        return [each for each in arriving if each[0] not in mischief.cut]


class SimMonitors:
    """Sends the beats of any number of monitors over UDP, spread across each interval."""

    def __init__(self, engines: Sequence[tuple[str, int]], interval: float = INTERVAL) -> None:
        self.monitors: dict[str, SimMonitor] = {}
        self._engines, self._interval = engines, interval
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="simulated monitors", daemon=True)

    def add(
        self, name: str, key: str, alive: Callable[[], bool] = lambda: True, **facts: Any
    ) -> SimMonitor:
        self.monitors[name] = SimMonitor(key, len(self._engines), alive, **facts)
        return self.monitors[name]

    def start(self) -> Self:
        self._thread.start()
        return self

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *error: object) -> None:
        self.stop()

    def _run(self) -> None:
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as shared:
            shared.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**22)
            while not self._stopping.is_set():
                began, monitors = time.monotonic(), list(self.monitors.values())
                # Bytes 5 to 12 of an answer name the run of the monitor that it is for.
                by_run = {monitor.sender.run: monitor for monitor in monitors}
                for index, monitor in enumerate(monitors):
                    self._listen(shared, by_run, began + self._interval * index / len(monitors))
                    for path, datagram in monitor.datagrams(time.monotonic()):
                        with suppress(OSError):
                            shared.sendto(datagram, self._engines[path])
                self._listen(shared, by_run, began + self._interval)

    def _listen(self, shared: socket.socket, by_run: dict[bytes, SimMonitor], until: float) -> None:
        with suppress(OSError):
            while True:
                shared.settimeout(max(until - time.monotonic(), 0))
                answer = shared.recv(256)
                if monitor := by_run.get(answer[5:13]):
                    monitor.sender.take_answer(answer, time.monotonic())
