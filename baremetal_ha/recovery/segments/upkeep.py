"""An engine's slow checks: room for a failure, hosts in no segment, and failing hardware."""

import logging
import time
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from typing import Final

from baremetal_ha.cloud.errors import CloudError
from baremetal_ha.cluster.workers import Poller, WorkerPool
from baremetal_ha.db.database import Tx
from baremetal_ha.db.mirror import whole
from baremetal_ha.db.queries import alarms
from baremetal_ha.db.queries.recovery import HOSTS, ROOM_CHECKS, SEGMENTS, unfinished
from baremetal_ha.model.segment import Host, Segment
from baremetal_ha.recovery.run import EngineContext
from baremetal_ha.recovery.segments import compute_hosts, room, survey
from baremetal_ha.recovery.segments.failing_hardware import FailingHardware

LOG = logging.getLogger(__name__)

TICK: Final = 5.0
# A check costs about three requests a host. A small cloud can afford one more often.
SECONDS_A_HOST: Final = 1.0
SHORTEST_ROOM_INTERVAL: Final = 30.0
# A Nova with thousands of bare metal nodes is slow to list them, and gets this much more rest.
REST_FACTOR: Final = 10
# For so long after a host goes down, it is not known whether more will follow.
UNSETTLED_FOR: Final = timedelta(minutes=2)


class _Rhythm:
    """Due at an interval, and sooner if what the check rests on has changed."""

    def __init__(self) -> None:
        self._basis: object = None
        self._ran_at = 0.0

    def is_due(self, basis: object, interval: float, shortest: float = 0) -> bool:
        waited = time.monotonic() - self._ran_at
        due = self._basis is None or waited >= (interval if basis == self._basis else shortest)
        if due:
            self._basis, self._ran_at = basis, time.monotonic()
        return due


class Upkeep:
    """Each check has a thread, so that a slow Nova delays neither the others nor a stop."""

    def __init__(self, engine: EngineContext, watches: Callable[[str], bool]) -> None:
        self._engine, self._watches = engine, watches
        self._db, self._conf = engine.runtime.db, engine.runtime.conf
        options = self._conf.host_failure
        checks = (
            ("room for a failure", self.check_room, options.room_check_interval),
            ("hosts in no segment", self.check_coverage, options.unprotected_check_interval),
            (
                "failing hardware",
                FailingHardware(engine, watches).respond,
                self._conf.hardware_health.poll_interval,
            ),
        )
        self._checks = {name: check for name, check, interval in checks if interval}
        tick = min([TICK, *(interval for _, _, interval in checks if interval)])
        self._poller = Poller("upkeep", self._tick, tick)
        self._pool = WorkerPool("check of", len(checks))
        self._room, self._coverage = _Rhythm(), _Rhythm()
        self._coverage_rest = 0.0
        self._hosts, self._names = whole(HOSTS), whole(HOSTS)
        self._failing: dict[str, str] = {}

    def start(self) -> None:
        if self._checks:
            self._poller.start()

    def stop(self) -> None:
        self._poller.stop()
        self._pool.stop(patience=0)

    def check_coverage(self) -> None:
        if not self._watches(alarms.SITE):
            return
        enrolled = {host.name for host in self._db.read(self._names.select)}
        interval = max(self._conf.host_failure.unprotected_check_interval, self._coverage_rest)
        if self._coverage.is_due(enrolled, interval):
            began = time.monotonic()
            found = compute_hosts.unprotected(self._conf, self._engine.compute, enrolled)
            self._coverage_rest = REST_FACTOR * (time.monotonic() - began)
            self._db.write(lambda tx: compute_hosts.keep_alarm(tx, found))

    def check_room(self) -> None:
        segments, hosts, given_up = self._db.read(self._to_check)
        for segment in given_up:
            self._db.write(partial(room.forget, segment=segment))
        pulses = self._engine.heartbeats.latest
        basis = (
            segments,
            [(h.name, h.on_maintenance, h.reserved, h.down_since, h.storage) for h in hosts],
            {name for name, pulse in pulses.items() if pulse.service.up and pulse.service.enabled},
        )
        affordable = max(SHORTEST_ROOM_INTERVAL, SECONDS_A_HOST * len(pulses))
        interval = min(self._conf.host_failure.room_check_interval, affordable)
        if not (segments and self._room.is_due(basis, interval, interval / 10)):
            return
        known = self._db.read(lambda tx: [survey.stored(tx, each.uuid) for each in segments])
        cloud = survey.Survey(self._conf, self._engine.compute, self._engine.placement, *known)
        for each in known:
            forecast = cloud.forecast(each)
            shortfall, pinned = (
                forecast.shortfall(each.segment.survive_failures),
                forecast.count_pinned(),
            )
            self._db.write(
                partial(room.record, segment=each.segment, shortfall=shortfall, pinned=pinned)
            )

    def _to_check(self, tx: Tx) -> tuple[list[Segment], list[Host], list[Segment]]:
        """The segments to check, all hosts, and the segments whose last check no longer counts."""
        own = [segment for segment in SEGMENTS.select(tx) if self._watches(segment.uuid)]
        hosts = self._hosts.select(tx) if own else []
        # While servers are on the move, Placement counts them twice.
        in_flux = {work.segment_uuid for work in unfinished(tx)} | {
            host.segment_uuid
            for host in hosts
            if host.in_outage
            or (host.watched and host.down_since and tx.now - host.down_since < UNSETTLED_FOR)
        }
        checked = {check.segment_uuid for check in ROOM_CHECKS.select(tx)}
        return (
            [each for each in own if room.is_checked(each) and each.uuid not in in_flux],
            hosts,
            [each for each in own if not room.is_checked(each) and each.uuid in checked],
        )

    def _tick(self) -> None:
        for name, check in self._checks.items():
            self._pool.submit(name, partial(self._run, name, check))

    def _run(self, name: str, check: Callable[[], None]) -> None:
        try:
            check()
        except CloudError as error:
            if self._failing.get(name) != str(error):
                LOG.warning("The check of %s cannot be made for now. %s", name, error)
            self._failing[name] = str(error)
