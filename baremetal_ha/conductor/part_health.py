"""Reads the health of machines' parts, at intervals and when a BMC tells of an event."""

import asyncio
import logging
import math
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Final

from baremetal_ha.cluster.workers import Poller
from baremetal_ha.conductor.sweep import Visits
from baremetal_ha.conductor.tasks import NodeTasks
from baremetal_ha.db.database import Tx
from baremetal_ha.db.mirror import whole
from baremetal_ha.db.queries import alarms, part_health
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.drivers.interfaces.management import ManagementInterface
from baremetal_ha.drivers.task import NodeTask
from baremetal_ha.model.errors import BmcError, Invalid, Unsupported
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.node import Node
from baremetal_ha.model.part_health import Part, PartKind, PartsReading
from baremetal_ha.model.power import Power

LOG = logging.getLogger(__name__)

# Seconds between looks at which nodes are watched, and at what their power readings have shown.
TICK: Final = 5.0
# Fans stand still in a machine that is off, and some BMCs call that a fault.
_ONLY_WHILE_ON: Final = (PartKind.FAN, PartKind.TEMPERATURE)


@dataclass
class _Watch:
    """What this conductor last did for one node. After a takeover, all is simply done again."""

    # A change to any of these calls for a reading at once.
    cues: tuple[object, ...] = ()
    due: float = 0.0
    full_due: float = 0.0
    last: PartsReading | None = None
    stream: "Future[None] | None" = None
    listen_at: float = 0.0
    event_served_at: float = -math.inf
    has_event: bool = False


class PartWatch:
    def __init__(self, tasks: NodeTasks) -> None:
        runtime = tasks.drivers.context.runtime
        self._tasks, self._db, self._options = tasks, runtime.db, runtime.conf.hardware_health
        self._nodes, self._records = whole(NODES), whole(part_health.PART_HEALTH)
        self._watches: dict[str, _Watch] = {}
        self._poller = Poller("part health", self._schedule, min(TICK, self._options.poll_interval))
        self._visits = Visits("part health", tasks, self._visit, self._options.workers)
        self._streams = _Streams()

    def start(self) -> None:
        if self._options.poll_interval:
            self._poller.start()

    def stop(self) -> None:
        self._poller.stop()
        self._visits.stop()
        self._streams.stop()

    def _schedule(self) -> None:
        nodes, records, stale = self._db.read(
            lambda tx: (
                self._nodes.select(tx, part_health.watched_nodes()),
                self._records.select(tx),
                part_health.stale_alarms(tx),
            )
        )
        if stale:
            self._db.write(_clear_stale_alarms)
        own = {node.uuid: node for node in nodes if self._tasks.owns(node)}
        for uuid in self._watches.keys() - own.keys():
            if stream := self._watches.pop(uuid).stream:
                stream.cancel()
        asked = {
            r.node_uuid: r.wanted_at
            for r in records
            if r.wanted_at and not r.read_since(r.wanted_at)
        }
        under_way, due = self._visits.under_way(), []
        for uuid, node in own.items():
            watch = self._watches.setdefault(uuid, _Watch())
            if uuid in under_way or not (uuid in asked or _is_settled(node)):
                continue
            cues = node.health, node.power_state, node.protected_host, node.driver_info
            if self._is_due(watch, cues, asked=uuid in asked):
                due.append(node)
        self._visits.forget_all_but(own)
        self._visits.add(due)

    def _is_due(self, watch: _Watch, cues: tuple[object, ...], *, asked: bool) -> bool:
        now, interval = time.monotonic(), self._options.poll_interval
        # A BMC that chatters costs one whole reading an interval, and no more.
        event = watch.has_event and now >= watch.event_served_at + interval
        if event:
            watch.has_event, watch.event_served_at = False, now
        if event or asked or cues != watch.cues:
            watch.cues, watch.due, watch.full_due = cues, now, now
        if now < watch.due:
            return False
        watch.due = now + interval
        return True

    def _visit(self, task: NodeTask) -> None:
        node, began = task.node, task.runtime.clock.now()
        watch = self._watches.get(node.uuid) or _Watch()
        earlier = watch.last if time.monotonic() < watch.full_due else None
        try:
            reading = ManagementInterface.of(task).parts(task, earlier)
        except (BmcError, Invalid, Unsupported) as error:
            watch.last, found = None, {"error": str(error)}
            failure = error if isinstance(error, BmcError) else None
        else:
            if reading is not earlier:
                watch.full_due = time.monotonic() + self._options.full_read_interval
            parts = self._db.read(partial(_parts_that_count, node, reading))
            watch.last, found, failure = reading, part_health.summary(parts), None
            self._listen(node.uuid, watch, reading)

        def store(tx: Tx) -> None:
            if current := NODES.find(tx, uuid=node.uuid):
                part_health.record(tx, current, found, began)

        if self._db.read(partial(_is_news, node.uuid, found)):
            task.write(store)
        if failure:
            raise failure

    def _listen(self, uuid: str, watch: _Watch, reading: PartsReading) -> None:
        listening = watch.stream is not None and not watch.stream.done()
        now, lifetime = time.monotonic(), self._options.full_read_interval
        if not (reading.listen and self._options.use_events) or listening or now < watch.listen_at:
            return

        def heard() -> None:
            watch.has_event = True
            self._poller.wake()

        watch.listen_at = now + lifetime
        watch.stream = self._streams.open(partial(reading.listen, heard), lifetime, uuid)


def _is_settled(node: Node) -> bool:
    """Parts come and go during a flash. A host that is off keeps the faults that it had."""
    failed = node.provision_state.endswith("failed")
    busy = node.target_power_state or (node.target_provision_state and not failed)
    dark = node.protected_host and (node.held_by or node.power_state is not Power.ON)
    return not (busy or dark or node.identity_doubt)


def _parts_that_count(node: Node, reading: PartsReading, tx: Tx) -> list[Part]:
    on = node.power_state is Power.ON
    parts = [
        p if on or p.kind not in _ONLY_WHILE_ON else replace(p, severity=None)
        for p in reading.parts
    ]
    if reading.complete:
        return parts
    # A failing part that the BMC cannot show just now has not been mended.
    shown = {(part.kind, part.name) for part in parts}
    return parts + [
        p for p in part_health.of_node(tx, node.uuid).faults if (p.kind, p.name) not in shown
    ]


def _is_news(node_uuid: str, found: JsonObject, tx: Tx) -> bool:
    stored = part_health.of_node(tx, node_uuid)
    asked = stored.wanted_at is not None and not stored.read_since(stored.wanted_at)
    changed = any(getattr(stored, name) != value for name, value in found.items())
    return asked or changed or part_health.lacks_alarm(tx, stored)


def _clear_stale_alarms(tx: Tx) -> None:
    for alarm in part_health.stale_alarms(tx):
        alarms.dismiss(tx, alarm)


class _Streams:
    """Holds the event streams of all BMCs on one thread, which starts with the first."""

    def __init__(self) -> None:
        self._loop: asyncio.AbstractEventLoop | None = None
        self._stopping = asyncio.Event()
        self._stopped = False
        self._lock = threading.Lock()

    def open(
        self, listen: Callable[[], Awaitable[None]], lifetime: float, node_uuid: str
    ) -> "Future[None] | None":
        async def hold() -> None:
            try:
                with suppress(TimeoutError):
                    await asyncio.wait_for(listen(), lifetime)
            except OSError as error:
                LOG.debug("Node %s: its BMC's event stream broke: %s", node_uuid, error)

        with self._lock:
            if self._stopped:
                return None
            if self._loop is None:
                self._loop = asyncio.new_event_loop()
                threading.Thread(
                    target=self._run, args=[self._loop], name="BMC events", daemon=True
                ).start()
            return asyncio.run_coroutine_threadsafe(hold(), self._loop)

    def stop(self) -> None:
        with self._lock:
            if self._loop and not self._stopped:
                self._loop.call_soon_threadsafe(self._stopping.set)
            self._stopped = True

    def _run(self, loop: asyncio.AbstractEventLoop) -> None:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(self._stopping.wait())
