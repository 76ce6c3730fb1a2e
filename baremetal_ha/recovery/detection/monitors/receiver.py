"""Takes the beats that reach one engine, and keeps count of who is silent. No I/O.

It counts on the monotonic clock, so a clock that is set makes nobody silent or alive.
"""

import math
import os
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Final, NamedTuple

from baremetal_ha.conf import Config
from baremetal_ha.model.monitor import HEEDED_FOR, Monitor, MonitorListener
from baremetal_ha.model.record import Clock
from baremetal_ha.monitor import protocol
from baremetal_ha.monitor.news import News, State, read_news
from baremetal_ha.monitor.sender import INTERVAL
from baremetal_ha.recovery.detection.heartbeats import CLOCK_JITTER, Rhythm
from baremetal_ha.recovery.detection.monitors.contact import Contact

# Seconds for which a beat may have been on its way.
LATEST: Final = 30.0
# One beat in so many is answered in any case, which keeps the monitor's idea of our clock right.
_ANSWER_EVERY: Final = 10
# As a share of the silence: when a beat has been missed.
_MISSED: Final = 0.55
# Seconds without a lost or late beat after which a monitor is steady.
_STEADY_AFTER: Final = 30.0
_NEVER: Final = -math.inf


class Arrival(NamedTuple):
    """News that is not stored yet."""

    name: str
    key: bytes
    beat: protocol.Beat
    news: News
    sent_at: datetime


class Census(NamedTuple):
    # The bit of each heard monitor's id is set.
    heard: int
    # Steady monitors that have missed a beat, and any that are silent.
    missed: set[str]
    silent: set[str]
    # Seconds until another could join them.
    next_change: float


@dataclass(slots=True)
class _Track:
    monitor: Monitor
    stored_digest: bytes = protocol.NOBODY
    run: bytes = b""
    number: int = 0
    sent: float = _NEVER
    heard: float = _NEVER
    stumbled: float = _NEVER
    # The two clocks' readings when it was last heard. Other evidence of then is dated likewise.
    clocks: tuple[datetime, float] | None = None
    # Whether another engine hears it now, and the last time that one vouched for.
    elsewhere: bool = False
    vouched: datetime | None = None
    arrival: Arrival | None = None
    keys: list[bytes] = field(default_factory=list)

    @property
    def steady(self) -> bool:
        return self.heard - self.stumbled > _STEADY_AFTER


class Receiver:
    """One thread at a time calls `take` and `caught_up`; any may ask."""

    def __init__(
        self, conf: Config, clock: Clock, monotonic: Callable[[], float] = time.monotonic
    ) -> None:
        self._clock = clock
        self._monotonic = monotonic
        self._silence: float = conf.monitor.silence
        self._silence_span = timedelta(seconds=self._silence)
        # When a link of ours comes back, the hosts behind it do not all return at once.
        self._after_deafness = Rhythm.of(conf).silence.total_seconds()
        self._identity = os.urandom(8)
        self._lock = threading.Lock()
        self._heeding = False
        self._tracks: dict[str, _Track] = {}
        self._by_key: dict[bytes, tuple[bytes, _Track]] = {}
        self._caught_up = self._deaf_until = self._learnt_at = monotonic()
        self._clocks = clock.now(), self._caught_up
        self._last_sent = self._last_heard = self._dropped_at = _NEVER
        # Called, on the taking thread, for news that should be stored at once.
        self.on_urgent_news: Callable[[], None] = lambda: None

    @property
    def monitors(self) -> list[Monitor]:
        return [track.monitor for track in self._tracks.values()]

    @property
    def deaf_for(self) -> float:
        """Seconds since any monitor was heard, or since there has been one to hear."""
        return self._monotonic() - max(self._last_heard, self._learnt_at)

    @property
    def dropped_lately(self) -> bool:
        return self._monotonic() - self._dropped_at < LATEST

    def learn(self, monitors: list[Monitor]) -> None:
        """All that are stored."""
        if not self._tracks:
            self._learnt_at = self._monotonic()
        if monitors == self.monitors:
            return
        tracks = {}
        for monitor in monitors:
            known = self._tracks.get(monitor.name)
            same = known and known.monitor.id == monitor.id
            track = tracks[monitor.name] = known if known and same else _Track(monitor)
            if track.monitor is not monitor or not track.keys:
                track.monitor, track.keys = monitor, [*map(bytes.fromhex, monitor.secrets.values())]
                track.stored_digest = bytes.fromhex(monitor.news_digest or "") or protocol.NOBODY
        self._by_key = {
            protocol.digest(key): (key, track) for track in tracks.values() for key in track.keys
        }
        self._tracks = tracks

    def take(self, datagram: bytes) -> bytes | None:
        """Return the answer, if one is due. Only a new and genuine beat changes anything."""
        known = self._by_key.get(protocol.key_name(datagram))
        if known is None or (beat := protocol.read_beat(known[0], datagram)) is None:
            return None
        (key, track), now = known, self._monotonic()
        sent = min(beat.sent / 1000, now) if beat.engine == self._identity else _NEVER
        is_new = beat.number > track.number if beat.run == track.run else sent > track.sent
        if is_new and now - sent <= LATEST:
            self._note(track, key, beat, sent, now)
        routine = beat.news_digest == track.stored_digest and not beat.news and now - sent < 0.5
        if routine and beat.number % _ANSWER_EVERY:
            return None
        answer = *beat[:3], self._identity, int(now * 1000), track.stored_digest
        return protocol.write_answer(key, protocol.Answer._make(answer))

    def caught_up(self, *, dropped: bool = False) -> None:
        """All that had arrived has been taken. Silence is counted only up to such a moment."""
        now = self._monotonic()
        if dropped:
            self._dropped_at = now
        then, clocks = self._clocks, (self._clock.now(), now)
        step = clocks[0] - then[0] - timedelta(seconds=now - then[1])
        # Nova's heartbeats are forgotten when the clock is set back, and stored times are mended.
        for track in self._tracks.values() if step < -CLOCK_JITTER else ():
            track.clocks = track.clocks and clocks
            track.vouched = track.vouched and track.vouched + step
        self._caught_up, self._clocks = now, clocks

    def arrivals(self) -> list[Arrival]:
        return [track.arrival for track in self._tracks.values() if track.arrival]

    def settle(self, arrival: Arrival) -> None:
        """It is stored, or was out of date."""
        digest = arrival.beat.news_digest
        with self._lock:
            track = self._tracks.get(arrival.name)
            if track and track.arrival and track.arrival.beat.news_digest == digest:
                track.arrival = None

    def heed(self, others: Sequence[MonitorListener]) -> None:
        """A host that any engine hears is alive, whatever our own link to it does."""
        now = self._clock.now()
        lists = [
            (int(other.heard, 16), other.seen_at - self._silence_span)
            for other in others
            if abs(now - other.seen_at) < HEEDED_FOR
        ]
        if not (lists or self._heeding):
            return
        self._heeding = bool(lists)
        for track in self._tracks.values():
            times = [at for heard, at in lists if heard >> track.monitor.id & 1]
            track.elsewhere = bool(times)
            if times:
                track.vouched = max(times)

    def census(self) -> Census:
        now, silence = self._caught_up, self._silence
        heard, missed, silent, soonest = 0, set(), set(), silence
        for name, track in self._tracks.items():
            if now - track.sent < silence:
                heard |= 1 << track.monitor.id
            if (left := track.heard + _MISSED * silence - now) > 0:
                soonest = min(soonest, left)
            elif (left := track.heard + silence - now) > 0:
                soonest = min(soonest, left)
                if track.steady:
                    missed.add(name)
            elif self._is_silent(track):
                silent.add(name)
            elif track.elsewhere and left > -silence:
                # The other engines are about to say whether they have lost it too.
                soonest = 0
        return Census(heard, missed, silent, soonest)

    def contact(self, name: str) -> Contact | None:
        """None for a host that has no monitor."""
        track = self._tracks.get(name)
        return self._contact(track) if track else None

    def has_beaten_since(self, name: str, moment: datetime) -> bool:
        """It beats now, and some beat was sent after that moment."""
        contact = self.contact(name)
        return bool(contact and contact.beating and contact.alive_after(moment))

    def contacts(self) -> dict[str, Contact]:
        return {name: self._contact(track) for name, track in self._tracks.items()}

    def _contact(self, track: _Track) -> Contact:
        monitor, arrival = track.monitor, track.arrival
        stored = State(monitor.state) if monitor.state else None
        heard_at = sent_at = None
        if track.clocks:
            then, ticks = track.clocks
            heard_at = then + timedelta(seconds=track.heard - ticks)
            sent_at = then + timedelta(seconds=track.sent - ticks)
        unheard_for = self._caught_up - track.heard
        return Contact(
            monitor=monitor,
            silence=self._silence_span,
            as_of=self._clocks[0],
            state=arrival.news.state if arrival else stored,
            state_since=arrival.sent_at if arrival else monitor.news_at,
            alive_at=max(filter(None, (sent_at, track.vouched)), default=None),
            heard_at=heard_at,
            beating=track.elsewhere or unheard_for < self._silence,
            missed=unheard_for >= _MISSED * self._silence,
            steady=track.steady,
            silent=self._is_silent(track),
        )

    def _note(
        self, track: _Track, key: bytes, beat: protocol.Beat, sent: float, now: float
    ) -> None:
        has_news = beat.news and beat.news_digest != track.stored_digest
        news = read_news(beat.news) if has_news else None
        if has_news and news is None:
            return
        if now - self._last_heard > self._silence:
            self._deaf_until = now
        if (beat.run == track.run and beat.number > track.number + 1) or now - sent > INTERVAL:
            track.stumbled = now
        track.run, track.number, track.heard = beat.run, beat.number, now
        track.sent, self._last_heard = max(track.sent, sent), now
        track.clocks, self._last_sent = self._clocks, max(self._last_sent, sent)
        if news or track.arrival:
            sent_at = self._clock.now() - timedelta(seconds=now - sent)
            with self._lock:
                track.arrival = news and Arrival(track.monitor.name, key, beat, news, sent_at)
            if news and (news.events or news.state is not State.RUNNING):
                self.on_urgent_news()

    def _is_silent(self, track: _Track) -> bool:
        now, silence = self._caught_up, self._silence
        if track.elsewhere or track.heard == _NEVER or now - track.heard < silence:
            return False
        others_heard = now - self._last_heard < silence
        witnessed = others_heard and self._last_sent >= track.heard + silence / 2
        unbroken = track.heard >= self._deaf_until or now - self._deaf_until >= self._after_deafness
        return witnessed and unbroken and now - self._dropped_at >= silence
