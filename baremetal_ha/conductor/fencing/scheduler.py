"""Schedules the readings and fences of protected hosts, on workers that nothing else uses."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import Final

from baremetal_ha.cluster.workers import Poller, WorkerPool
from baremetal_ha.conductor.fencing.feeds import learn_supplies
from baremetal_ha.conductor.fencing.fence import Fence
from baremetal_ha.conductor.fencing.readings import routine_probe, take_reading
from baremetal_ha.conductor.power.prober import Prober, ProbeRequest, ProbeResult
from baremetal_ha.conductor.tasks import NodeTasks
from baremetal_ha.db.queries import fence_states
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.drivers.task import NodeTask
from baremetal_ha.model import request_ids
from baremetal_ha.model.fence_state import FenceState
from baremetal_ha.model.node import Node

# A BMC may refuse or restart a change of power that is asked for again while it is under way.
RESEND_AFTER_POLLS: Final = 5
# Probes start in this many batches each interval, since each start loops over all nodes.
BATCHES: Final = 10
# Five default intervals are still less than the time after which a heartbeat is overdue.
MOST_STRETCH: Final = 5
# Seconds between counts of a machine's power supplies, and after a count that failed.
RECOUNT_AFTER: Final = 600.0
RECOUNT_FAILED_AFTER: Final = 30.0
COUNTING_WORKERS: Final = 4
_DUE: Final = attrgetter("due")
_NEEDS_READING: Final = (ProbeResult.UNCLEAR, ProbeResult.SILENT)


@dataclass
class _Watch:
    """What this conductor last did for one node. After a takeover, all is simply done again."""

    node: Node
    fencing: FenceState
    wish: tuple[object, ...] = ()
    ticket: int = 0
    due: float = 0.0
    resend_at: float = 0.0
    count_at: float = 0.0
    # The probe for this node, or None if it needs a full reading.
    request: ProbeRequest | None = None
    # What the last probe showed. None while one is under way.
    result: ProbeResult | None = ProbeResult.AS_EXPECTED


class FenceScheduler:
    def __init__(self, tasks: NodeTasks) -> None:
        runtime = tasks.drivers.context.runtime
        self._tasks = tasks
        self._db = runtime.db
        self._options = runtime.conf.conductor
        self._reload_interval: float = runtime.conf.cluster.poll_interval
        self._reload_at = 0.0
        self._watches: dict[str, _Watch] = {}
        self._protected = fence_states.ProtectedNodes()
        self._prober = Prober("fence probes")
        self._poller = Poller("fences", self._schedule, self._reload_interval)
        self._fences, self._readings, self._silent = (
            WorkerPool(name, self._options.fence_workers, self._poller.wake)
            for name in ("fence of node", "reading of node", "reading of failing node")
        )
        self._counts = WorkerPool("count of supplies of node", COUNTING_WORKERS, self._poller.wake)

    def start(self) -> None:
        self._poller.start()

    def wake(self) -> None:
        self._reload_at = 0.0
        self._poller.wake()

    def stop(self) -> None:
        self._poller.stop()
        self._prober.stop()
        for pool in (self._fences, self._readings, self._silent, self._counts):
            pool.stop(patience=0)

    @property
    def _routine_interval(self) -> float:
        """An `Off` counts only beside a second witness, so a large fleet is read less often."""
        interval, rate = self._options.protected_poll_interval, self._options.protected_poll_rate
        return float(min(max(interval, len(self._watches) / rate), MOST_STRETCH * interval))

    def _schedule(self) -> float:
        now = time.monotonic()
        if now >= self._reload_at:
            self._reload_at = now + self._reload_interval
            self._reload()
        requests, interval = [], self._routine_interval
        # When workers are short, what was asked for goes first, and then what has waited longest.
        for watch in sorted((w for w in self._watches.values() if w.due <= now), key=_DUE):
            if watch.request is None or watch.result in _NEEDS_READING:
                self._submit(watch, now, interval)
                continue
            watch.due = now + interval - now % (interval / BATCHES)
            if watch.result:
                watch.result = None
                requests.append(watch.request)
        self._prober.take(requests)
        upcoming = (watch.due for watch in self._watches.values() if watch.due > now)
        return min([self._reload_at, *upcoming]) - time.monotonic()

    def _reload(self) -> None:
        protected = self._db.read(self._protected.select)
        known, self._watches = self._watches, {}
        for node, fencing in protected:
            if not self._tasks.owns(node):
                continue
            watch = self._watches[node.uuid] = known.get(node.uuid) or _Watch(node, fencing)
            if node.uuid not in known or watch.node is not node or watch.fencing is not fencing:
                if node.driver_info != watch.node.driver_info or watch.fencing.bmc_error:
                    watch.count_at = 0.0
                watch.node, watch.fencing, watch.request = node, fencing, None
                if not (fencing.held_by or fencing.power_on_wanted):
                    report = partial(self._seen, watch)
                    watch.request = routine_probe(self._tasks.drivers, node, fencing, report)
            wish = (
                fencing.id,
                fencing.held_by,
                fencing.held_at,
                fencing.power_on_wanted,
                fencing.suspended,
            )
            if wish != watch.wish:
                watch.wish, watch.due, watch.resend_at = wish, 0.0, 0.0
            if fencing.readings_wanted != watch.ticket:
                watch.ticket, watch.due = fencing.readings_wanted, 0.0
            countable = self._counts.has_room and not (fencing.bmc_error or fencing.held_by)
            if countable and watch.count_at <= time.monotonic():
                self._counts.submit(node.uuid, partial(self._count_supplies, watch))

    def _count_supplies(self, watch: _Watch) -> None:
        node = watch.node
        watch.count_at = time.monotonic() + RECOUNT_FAILED_AFTER
        counted = learn_supplies(self._tasks.on(node))
        if node.driver_info != watch.node.driver_info:
            watch.count_at = 0.0
        elif counted:
            watch.count_at = time.monotonic() + RECOUNT_AFTER

    def _seen(self, watch: _Watch, result: ProbeResult) -> None:
        watch.result = result
        if result is not ProbeResult.AS_EXPECTED:
            watch.due = min(watch.due, time.monotonic())
            self._poller.wake()

    def _submit(self, watch: _Watch, now: float, interval: float) -> None:
        fencing, pool = watch.fencing, self._readings
        if fencing.held_by or fencing.power_on_wanted:
            pool, interval = self._fences, self._options.held_poll_interval
        elif fencing.bmc_error or watch.result is ProbeResult.SILENT:
            pool = self._silent
        # Each worker that ends brings every waiting node here, so this much has to be cheap.
        if not pool.has_room:
            return
        task = self._tasks.on(watch.node, urgent=True)
        job: Callable[[], object] = partial(take_reading, task, fencing)
        if pool is self._fences:
            job = partial(self._fence, watch, task)
        if pool.submit(fencing.node_uuid, job):
            watch.due = now + interval
            watch.result = watch.result and ProbeResult.AS_EXPECTED

    def _fence(self, watch: _Watch, task: NodeTask) -> None:
        wish, uuid = watch.wish, task.node.uuid
        task.node, fencing = self._db.read(
            lambda tx: (NODES.get(tx, uuid), fence_states.of_node(tx, uuid))
        )
        request_ids.adopt(fencing.request_id)
        resend = time.monotonic() >= watch.resend_at
        if fencing.held_by:
            sent = Fence(task, fencing).enforce(resend=resend or fencing.fenced_at is not None)
        else:
            sent = fencing.power_on_wanted and Fence(task, fencing).power_on(resend=resend)
        if sent and wish == watch.wish:
            pause = RESEND_AFTER_POLLS * self._options.held_poll_interval
            watch.resend_at = time.monotonic() + pause
