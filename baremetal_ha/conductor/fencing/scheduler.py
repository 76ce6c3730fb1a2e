"""Schedules the readings and fences of protected hosts, on workers that nothing else uses."""

import time
from dataclasses import dataclass
from functools import partial
from typing import Final

from baremetal_ha.cluster.workers import Poller, WorkerPool
from baremetal_ha.conductor.fencing.feeds import learn_supplies
from baremetal_ha.conductor.fencing.fence import Fence
from baremetal_ha.conductor.fencing.readings import routine_look, take_reading
from baremetal_ha.conductor.power.prober import Look, Lookout, Sight
from baremetal_ha.conductor.tasks import NodeTasks
from baremetal_ha.db.queries import fence_states
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.drivers.task import NodeTask
from baremetal_ha.model import request_ids
from baremetal_ha.model.fence_state import Guard
from baremetal_ha.model.node import Node

# A BMC may refuse or restart a change of power that is asked for again while it is under way.
RESEND_AFTER_POLLS: Final = 5
# Glimpses start in so many batches an interval, since each start goes over all nodes.
BATCHES: Final = 10
# Seconds between counts of a machine's power supplies, and after a count that failed.
RECOUNT_AFTER: Final = 600.0
RECOUNT_FAILED_AFTER: Final = 30.0
COUNTING_WORKERS: Final = 4


@dataclass
class _Watch:
    """What this conductor last did for one node. After a takeover, all is simply done again."""

    node: Node
    guard: Guard
    wish: tuple[object, ...] = ()
    ticket: int = 0
    due: float = 0.0
    resend_at: float = 0.0
    count_at: float = 0.0
    # For this node and guard, if a glimpse will do.
    look: Look | None = None
    # What the last glimpse showed. None while one is under way.
    sight: Sight | None = Sight.AS_EXPECTED


class Guarding:
    def __init__(self, tasks: NodeTasks) -> None:
        runtime = tasks.drivers.context.runtime
        self._tasks = tasks
        self._db = runtime.db
        self._options = runtime.conf.conductor
        self._reload_interval: float = runtime.conf.cluster.poll_interval
        self._reload_at = 0.0
        self._watches: dict[str, _Watch] = {}
        self._guarded = fence_states.GuardedNodes()
        self._lookout = Lookout("guard glimpses")
        self._poller = Poller("guards", self._schedule, self._reload_interval)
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
        self._lookout.stop()
        for pool in (self._fences, self._readings, self._silent, self._counts):
            pool.stop(patience=0)

    def _schedule(self) -> float:
        now = time.monotonic()
        if now >= self._reload_at:
            self._reload_at = now + self._reload_interval
            self._reload()
        looks = []
        for watch in self._watches.values():
            if watch.due > now:
                continue
            if watch.look is None or watch.sight in (Sight.UNCLEAR, Sight.SILENT):
                self._submit(watch, now)
                continue
            interval = self._options.protected_poll_interval
            watch.due = now + interval - now % (interval / BATCHES)
            if watch.sight:
                watch.sight = None
                looks.append(watch.look)
        self._lookout.take(looks)
        upcoming = (watch.due for watch in self._watches.values() if watch.due > now)
        return min([self._reload_at, *upcoming]) - time.monotonic()

    def _reload(self) -> None:
        guarded = self._db.read(self._guarded.select)
        known, self._watches = self._watches, {}
        for node, guard in guarded:
            if not self._tasks.owns(node):
                continue
            watch = self._watches[node.uuid] = known.get(node.uuid) or _Watch(node, guard)
            if node.uuid not in known or watch.node is not node or watch.guard is not guard:
                if node.driver_info != watch.node.driver_info or watch.guard.bmc_error:
                    watch.count_at = 0.0
                watch.node, watch.guard, watch.look = node, guard, None
                if not (guard.held_by or guard.power_on_wanted):
                    report = partial(self._seen, watch)
                    watch.look = routine_look(self._tasks.drivers, node, guard, report)
            wish = (guard.id, guard.held_by, guard.held_at, guard.power_on_wanted, guard.suspended)
            if wish != watch.wish:
                watch.wish, watch.due, watch.resend_at = wish, 0.0, 0.0
            if guard.readings_wanted != watch.ticket:
                watch.ticket, watch.due = guard.readings_wanted, 0.0
            if watch.count_at <= time.monotonic() and not (guard.bmc_error or guard.held_by):
                self._counts.submit(node.uuid, partial(self._count_supplies, watch))

    def _count_supplies(self, watch: _Watch) -> None:
        node = watch.node
        watch.count_at = time.monotonic() + RECOUNT_FAILED_AFTER
        counted = learn_supplies(self._tasks.on(node))
        if node.driver_info != watch.node.driver_info:
            watch.count_at = 0.0
        elif counted:
            watch.count_at = time.monotonic() + RECOUNT_AFTER

    def _seen(self, watch: _Watch, sight: Sight) -> None:
        watch.sight = sight
        if sight is not Sight.AS_EXPECTED:
            watch.due = 0.0
            self._poller.wake()

    def _submit(self, watch: _Watch, now: float) -> None:
        guard, task = watch.guard, self._tasks.on(watch.node, urgent=True)
        if guard.held_by or guard.power_on_wanted:
            interval = self._options.held_poll_interval
            started = self._fences.submit(guard.node_uuid, partial(self._fence, watch, task))
        else:
            interval = self._options.protected_poll_interval
            pool = (
                self._silent if guard.bmc_error or watch.sight is Sight.SILENT else self._readings
            )
            started = pool.submit(guard.node_uuid, partial(take_reading, task, guard))
        if started:
            watch.due = now + interval
            watch.sight = watch.sight and Sight.AS_EXPECTED

    def _fence(self, watch: _Watch, task: NodeTask) -> None:
        wish, uuid = watch.wish, task.node.uuid
        task.node, guard = self._db.read(
            lambda tx: (NODES.get(tx, uuid), fence_states.of_node(tx, uuid))
        )
        request_ids.adopt(guard.request_id)
        resend = time.monotonic() >= watch.resend_at
        if guard.held_by:
            sent = Fence(task, guard).enforce(resend=resend or guard.fenced_at is not None)
        else:
            sent = guard.power_on_wanted and Fence(task, guard).power_on(resend=resend)
        if sent and wish == watch.wish:
            pause = RESEND_AFTER_POLLS * self._options.held_poll_interval
            watch.resend_at = time.monotonic() + pause
