"""Joins one engine's receiver to its sockets, to the database, and so to the other engines."""

import socket
import time
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial
from typing import Final

from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.cluster.workers import Poller
from baremetal_ha.conf import Config
from baremetal_ha.db.database import Stale, Tx
from baremetal_ha.db.mirror import whole
from baremetal_ha.db.queries import alarms
from baremetal_ha.db.queries.monitors import LISTENERS, MONITORS
from baremetal_ha.db.rows import Duplicate
from baremetal_ha.model.alarm import Alarm, AlarmKind
from baremetal_ha.model.errors import ConfigurationError
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.monitor import PUBLISH_EVERY, MonitorListener
from baremetal_ha.monitor import protocol
from baremetal_ha.monitor.news import State
from baremetal_ha.recovery.detection.monitors import reports
from baremetal_ha.recovery.detection.monitors.port import Port
from baremetal_ha.recovery.detection.monitors.receiver import Arrival, Receiver

# Seconds.
_SHORTEST_PAUSE: Final = 0.05
_GONE_AFTER: Final = timedelta(seconds=60)
_NEWS_A_COMMIT: Final = 100


class Bookkeeper:
    """The database's part. One thread uses it."""

    def __init__(self, runtime: Runtime, receiver: Receiver, name: Callable[[], str]) -> None:
        self._conf, self._db, self._clock = runtime.conf, runtime.db, runtime.clock
        self._receiver = receiver
        self._name = name
        self._addresses = _advertised(runtime.conf)
        self._monitors = whole(MONITORS)
        self._published: tuple[int, datetime] | None = None
        self._missed: set[str] = set()
        self._silent: set[str] = set()
        self._others: list[MonitorListener] = []
        # The text of this engine's alarm. One may be left from before its start.
        self._trouble: str | None = "unknown"

    def load(self) -> None:
        self._receiver.learn(self._db.read(self._monitors.select))

    def ask_others(self) -> None:
        listeners = self._db.read(LISTENERS.select) if self._receiver.monitors else []
        self._others = [other for other in listeners if other.name != self._name()]
        self._receiver.heed(self._others)

    def store(self, fault: str | None = None) -> tuple[bool, float]:
        """Return whether there is something for detection to see, and the seconds until more."""
        census = self._receiver.census()
        self._publish(census.heard)
        worse = (census.silent - self._silent) or (census.missed - self._missed)
        self._missed, self._silent = census.missed, census.silent
        arrivals = self._receiver.arrivals()
        # A guest's crash or a farewell must not wait behind the first news of a whole cloud.
        arrivals.sort(key=lambda each: each.news.state is State.RUNNING and not each.news.events)
        batch = arrivals[:_NEWS_A_COMMIT]
        if batch:
            self._db.write(partial(self._store_news, batch))
            self.load()
        for arrival in batch:
            self._receiver.settle(arrival)
        self._check_hearing(fault)
        return bool(worse or batch), 0 if arrivals != batch else census.next_change

    def _store_news(self, arrivals: list[Arrival], tx: Tx) -> None:
        for arrival in arrivals:
            reports.store(tx, self._conf, arrival)

    def _publish(self, heard: int) -> None:
        now = self._clock.now()
        if self._published and self._published[0] == heard:
            fresh = abs(now - self._published[1]).total_seconds() < PUBLISH_EVERY
            if fresh or not self._receiver.monitors:
                return

        def write(tx: Tx) -> None:
            fields: JsonObject = {
                "addresses": self._addresses,
                "heard": f"{heard:x}",
                "seen_at": now,
            }
            for other in self._others:
                if abs(now - other.seen_at) > _GONE_AFTER:
                    alarms.clear(tx, other.name, [AlarmKind.DEAF])
            if own := LISTENERS.find(tx, name=self._name()):
                LISTENERS.update(tx, own, **fields)
                return
            try:
                LISTENERS.insert(tx, MonitorListener(name=self._name(), **fields))
            except Duplicate:
                raise Stale from None

        self._db.write(write)
        self._published = heard, now

    def _check_hearing(self, fault: str | None) -> None:
        receiver, name = self._receiver, self._name()
        unheard = receiver.deaf_for > self._conf.monitor.alarm_after
        trouble = None
        if fault:
            trouble = f"Engine {name} cannot listen as [monitor] listen says. {fault}"
        elif receiver.dropped_lately:
            trouble = (
                f"Engine {name} loses beats, because its sockets' buffers overflow. Raise "
                "net.core.rmem_max to 8388608 and restart it, or look for a flood on its port."
            )
        elif unheard and any(each.state == State.RUNNING.value for each in receiver.monitors):
            trouble = (
                f"Engine {name} hears no monitor, so it takes no host's silence for a failure. "
                f"Check that the hosts can reach it at {', '.join(self._addresses) or 'all'}, and "
                "that their files name it under `engines`."
            )
        if trouble == self._trouble:
            return
        if trouble:
            alarm = Alarm(kind=AlarmKind.DEAF, message=trouble)
            self._db.write(lambda tx: alarms.raise_or_reword(tx, alarm, name))
        elif self._db.read(lambda tx: alarms.is_raised(tx, AlarmKind.DEAF, name)):
            self._db.write(lambda tx: alarms.clear(tx, name, [AlarmKind.DEAF]))
        self._trouble = trouble


class Listener:
    """No port is opened until some host has been given a key."""

    def __init__(
        self,
        runtime: Runtime,
        receiver: Receiver,
        name: Callable[[], str],
        on_news: Callable[[], None],
    ) -> None:
        self._receiver = receiver
        self._on_news = on_news
        self._port = Port(_parsed(runtime.conf, "listen"), receiver)
        self._books = Bookkeeper(runtime, receiver, name)
        self._interval: float = runtime.conf.host_failure.detection_interval
        self._poller = Poller("monitors", self._tick, self._interval)
        self._rested_at = self._load_at = 0.0
        receiver.on_urgent_news = self._poller.wake

    def start(self) -> None:
        self._poller.start()

    def stop(self) -> None:
        self._poller.stop()
        self._port.close()

    def _tick(self) -> float | None:
        # However often it is woken, as by a cloud that shuts down.
        time.sleep(max(self._rested_at - time.monotonic(), 0))
        self._rested_at = time.monotonic() + _SHORTEST_PAUSE
        if time.monotonic() >= self._load_at:
            self._load_at = time.monotonic() + 0.9 * self._interval
            self._books.load()
        self._books.ask_others()
        fault = None
        if self._receiver.monitors:
            try:
                self._port.open()
            except ConfigurationError as error:
                fault = str(error)
            self._port.drain()
        drained_at = time.monotonic()
        is_news, pause = self._books.store(fault)
        if is_news:
            self._on_news()
        return drained_at + pause - time.monotonic()


def _parsed(conf: Config, option: str) -> list[tuple[str, int]]:
    try:
        return [protocol.parse_address(each) for each in conf.monitor[option]]
    except ValueError as error:
        raise ConfigurationError(f"[monitor] {option}: {error}.") from None


def _advertised(conf: Config) -> list[str]:
    addresses = _parsed(conf, "addresses") or [
        (socket.gethostname() if host in ("0.0.0.0", "::") else host, port)
        for host, port in _parsed(conf, "listen")
    ]
    return [
        f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        for host, port in dict.fromkeys(addresses)
    ]
