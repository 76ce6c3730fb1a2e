"""What a monitor sends, and what it learns from the answers. No I/O; times are monotonic."""

from __future__ import annotations

import os
import threading
from typing import Any, Final

from baremetal_ha.monitor import protocol
from baremetal_ha.monitor.news import MOST_EVENTS, GuestEvent, News, State, write_news

# Seconds between beats.
INTERVAL: Final = 1.0
# An engine's clock is carried forward this much too slowly, so that no drift runs ahead of it.
_CAUTION: Final = 0.999
# Seconds after which an event that no engine has taken is too old to act on.
_EVENT_LIFE: Final = 600.0
# Seconds in which a guest's event is not told again, unless the guest has started since.
_REPEAT_AFTER: Final = 180.0


class _Path:
    """The engine behind one address."""

    engine: bytes = protocol.NOBODY
    # Its clock, in milliseconds, and ours when that reading arrived.
    time: int = 0
    read_at: float = 0.0
    answered: int = 0
    stored_digest: bytes = protocol.NOBODY

    def time_at(self, now: float) -> int:
        return self.time + int((now - self.read_at) * 1000 * _CAUTION)


class Sender:
    """Any thread may tell it news."""

    def __init__(self, key: bytes, paths: int) -> None:
        self._key = key
        self.run = os.urandom(8)
        self.number = 0
        self._paths = [_Path() for _ in range(paths)]
        self._lock = threading.Lock()
        self._news = News()
        self._written = write_news(self._news)
        self._events_told = 0
        self._waiting: dict[GuestEvent, float] = {}
        self._told_at: dict[tuple[str, str, str], float] = {}

    @property
    def is_stored(self) -> bool:
        """Whether an engine has stored all that there is to say."""
        digest = self._digest()
        return any(path.stored_digest == digest for path in self._paths)

    def tell_facts(self, **facts: Any) -> None:
        with self._lock:
            self._revise(facts=self._news.facts._replace(**facts))

    def tell_state(self, state: State) -> None:
        with self._lock:
            self._revise(state=state)

    def tell_event(self, server: str, event: str, detail: str, now: float) -> None:
        with self._lock:
            self._told_at = {k: at for k, at in self._told_at.items() if now - at < _REPEAT_AFTER}
            if (server, event, detail) not in self._told_at:
                self._told_at[server, event, detail] = now
                self._events_told += 1
                self._waiting[GuestEvent(self._events_told, server, event, detail)] = now
                self._revise()

    def tell_start(self, server: str) -> None:
        """What has happened to the guest is over, and must not get it restarted now."""
        with self._lock:
            self._told_at = {k: at for k, at in self._told_at.items() if k[0] != server}
            self._waiting = {e: at for e, at in self._waiting.items() if e.server != server}
            self._revise()

    def beats(self, now: float) -> list[bytes]:
        """The next beat, once for each path."""
        with self._lock:
            if self._waiting:
                self._waiting = {e: at for e, at in self._waiting.items() if now - at < _EVENT_LIFE}
                self._revise()
            self.number += 1
            digest = self._digest()
            return [self._beat(index, digest, now) for index in range(len(self._paths))]

    def take_answer(self, datagram: bytes, now: float) -> int | None:
        """Return the path that has answered, unless this is forged or replayed."""
        answer = protocol.read_answer(self._key, datagram)
        if answer is None or answer.run != self.run or answer.path >= len(self._paths):
            return None
        with self._lock:
            path = self._paths[answer.path]
            if answer.number <= path.answered:
                return None
            # An answer that was held up would set the engine's clock back.
            if answer.engine != path.engine or answer.time > path.time_at(now):
                path.engine, path.time, path.read_at = answer.engine, answer.time, now
            path.answered, path.stored_digest = answer.number, answer.stored_digest
            if self._news.events and answer.stored_digest == self._digest():
                for event in self._news.events:
                    del self._waiting[event]
                self._revise()
        return answer.path

    def _beat(self, index: int, digest: bytes, now: float) -> bytes:
        path = self._paths[index]
        sent = 0 if path.engine == protocol.NOBODY else path.time_at(now)
        news = b"" if path.stored_digest == digest else self._written
        beat = protocol.Beat(index, self.run, self.number, path.engine, sent, digest, news)
        return protocol.write_beat(self._key, beat)

    def _digest(self) -> bytes:
        # With the run in it, a first event cannot pass for an equal one of an earlier run.
        return protocol.digest(self.run + self._written)

    def _revise(self, **changes: Any) -> None:
        self._news = self._news._replace(events=tuple(self._waiting)[:MOST_EVENTS], **changes)
        self._written = write_news(self._news)
