"""What Nova's list of services, read again and again, tells about each host."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from itertools import pairwise
from operator import attrgetter
from typing import Final

from baremetal_ha.cloud.compute import Compute, ComputeService
from baremetal_ha.conf import Config
from baremetal_ha.model.record import Clock

# One heartbeat may be in flight when the power goes.
BEATS_AGAINST_OFF: Final = 2
_BEATS_KEPT: Final = 8
_SETTINGS: Final = attrgetter("enabled", "forced_down", "disabled_reason")
CLOCK_JITTER: Final = timedelta(seconds=1)


@dataclass(frozen=True)
class Rhythm:
    interval: timedelta
    margin: timedelta

    @classmethod
    def of(cls, conf: Config) -> "Rhythm":
        options = conf.host_failure
        return cls(
            timedelta(seconds=options.report_interval), timedelta(seconds=options.silence_margin)
        )

    @cached_property
    def overdue(self) -> timedelta:
        return self.interval + self.margin

    @cached_property
    def silence(self) -> timedelta:
        return 2 * self.interval + self.margin


@dataclass(frozen=True)
class Beat:
    """A heartbeat that reached Nova between two of our readings."""

    after: datetime
    before: datetime


@dataclass(frozen=True, kw_only=True)
class Pulse:
    """One host, as of the reading that was asked for at `read_at`. Times are by our clock."""

    service: ComputeService
    rhythm: Rhythm
    read_at: datetime
    beats: tuple[Beat, ...] = ()
    unchanged_since: datetime
    # Like `unchanged_since`, but it starts again whenever no other host was heard either.
    alone_since: datetime
    others_heard_at: datetime
    # Nova sees some other host as up.
    others_up: bool = True

    def beats_since(self, start: datetime, end: datetime | None = None) -> int:
        return sum(
            start <= beat.after and beat.before <= (end or beat.before) for beat in self.beats
        )

    @property
    def reporting(self) -> bool:
        return bool(self.beats) and self.read_at - self.beats[-1].before <= self.rhythm.overdue

    @property
    def overdue(self) -> bool:
        return self.read_at - self.unchanged_since >= self.rhythm.overdue

    @property
    def quiet(self) -> bool:
        """It has missed two heartbeats, which may be Nova's fault."""
        return self.read_at - self.unchanged_since >= self.rhythm.silence

    @property
    def silent(self) -> bool:
        """It has missed two heartbeats, while the heartbeats of others got through."""
        witnessed_until = min(self.read_at, self.others_heard_at + self.rhythm.interval)
        return witnessed_until - self.alone_since >= self.rhythm.silence

    @property
    def others_report(self) -> bool:
        return self.read_at - self.others_heard_at <= self.rhythm.overdue


def advance(
    pulses: Mapping[str, Pulse],
    services: Sequence[ComputeService],
    asked: datetime,
    answered: datetime,
    rhythm: Rhythm,
) -> dict[str, Pulse]:
    """The pulses after one more reading."""
    heard = {s.host for s in services if s.host in pulses and _beat(pulses[s.host].service, s)}
    up = sum(service.up for service in services)
    advanced = {}
    for service in services:
        last = pulses.get(service.host)
        changed = last is None or service.updated_at != last.service.updated_at
        others_heard = len(heard) > (service.host in heard)
        witnessed = last is not None and asked - last.others_heard_at <= last.rhythm.overdue
        beats, own_rhythm = (last.beats, last.rhythm) if last else ((), rhythm)
        if last and service.host in heard:
            beats = (*beats, Beat(last.read_at, answered))[-_BEATS_KEPT:]
            own_rhythm = _own_rhythm(rhythm, beats)
        advanced[service.host] = Pulse(
            service=service,
            rhythm=own_rhythm,
            read_at=asked,
            beats=beats,
            unchanged_since=last.unchanged_since if last and not changed else answered,
            alone_since=last.alone_since if last and witnessed and not changed else answered,
            others_heard_at=last.others_heard_at if last and not others_heard else answered,
            others_up=up > service.up,
        )
    return advanced


def _own_rhythm(configured: Rhythm, beats: Sequence[Beat]) -> Rhythm:
    """A host that always reports more slowly than the option says is not silent in between."""
    gaps = [later.after - earlier.before for earlier, later in pairwise(beats)]
    # A single gap may be an outage.
    if len(gaps) < 2:
        return configured
    return Rhythm(max(configured.interval, min(gaps)), configured.margin)


def _beat(old: ComputeService, new: ComputeService) -> bool:
    # A write to the service, ours or an operator's, moves `updated_at` too.
    return new.updated_at != old.updated_at and _SETTINGS(old) == _SETTINGS(new)


class Heartbeats:
    """Shared by all of an engine's recoveries, so that one request to Nova serves them all."""

    def __init__(self, conf: Config, clock: Clock, compute: Compute) -> None:
        self._clock = clock
        self._compute = compute
        self._rhythm = Rhythm.of(conf)
        self._fresh_for = timedelta(seconds=conf.verify_interval / 4)
        self._reading = threading.Lock()
        self._read_at: datetime | None = None
        self._slow = False
        self._pulses: Mapping[str, Pulse] = {}
        self._seen_at = clock.now()

    @property
    def latest(self) -> Mapping[str, Pulse]:
        seen_at, now = self._seen_at, self._clock.now()
        self._seen_at = now
        if now < seen_at - CLOCK_JITTER:
            # The clock was set back, so a dead host's last heartbeats would seem to be new.
            self._pulses, self._read_at = {}, None
        return self._pulses

    @property
    def nova_time(self) -> datetime | None:
        """A moment ago by Nova's clock, for comparing with its other timestamps."""
        times = (pulse.service.updated_at for pulse in self.latest.values())
        return max(filter(None, times), default=None)

    def read(self, not_before: datetime | None = None) -> Mapping[str, Pulse]:
        """By host name. Asks Nova, unless somebody has only just done so."""
        # While a cell is down each answer takes a minute, and no move could wait for them all.
        if not_before is None and self._slow and self._reading.locked() and self.latest:
            return self.latest
        not_before = not_before or self._clock.now() - self._fresh_for
        with self._reading:
            pulses, asked = self.latest, self._clock.now()
            if self._read_at is None or not not_before <= self._read_at <= asked:
                services, answered = self._compute.services(), self._clock.now()
                pulses = advance(self.latest, services, asked, answered, self._rhythm)
                self._pulses, self._read_at = pulses, asked
                self._slow = answered - asked > self._rhythm.overdue
            return pulses
