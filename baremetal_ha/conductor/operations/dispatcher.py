"""Finds the due operations that the ring gives this conductor, and hands them to workers."""

import threading
import time
from datetime import timedelta
from functools import partial
from typing import Final

from baremetal_ha.cluster.membership import Membership
from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.cluster.workers import Poller, WorkerPool
from baremetal_ha.conductor.operations.loop import StepLoop
from baremetal_ha.db.queries import operations

# Seconds for each operation that a pass has read. Every worker that ends asks for a pass, so with
# no rest their cost would grow with the square of the work.
REST_FOR_EACH: Final = 0.001
# While so many workers are at the database, another would only queue there, and slow the others.
# Those that run a step do not count, so slow BMCs still get all of the pool.
STORING_AT_ONCE: Final = 8


class Dispatcher:
    def __init__(self, runtime: Runtime, membership: Membership, loop: StepLoop) -> None:
        options = runtime.conf.conductor
        self._runtime = runtime
        self._membership = membership
        self._loop = loop
        self._interval: float = runtime.conf.cluster.poll_interval
        self._poller = Poller("operations", self._dispatch, self._interval)
        self._pool = WorkerPool("work on node", options.workers_pool_size, self._poller.wake)
        self._kept_for_users = self._pool.size * options.reserved_workers_pool_percentage // 100
        self._stopping = threading.Event()
        self._rest_until = 0.0

    def start(self) -> None:
        self._poller.start()

    def wake(self) -> None:
        self._poller.wake()

    def stop(self, patience: float) -> None:
        self._stopping.set()
        self._loop.drain()
        self._poller.stop()
        self._pool.stop(patience)

    def _dispatch(self) -> float | None:
        self._stopping.wait(self._rest_until - time.monotonic())
        if not self._membership.valid:
            return None
        session, busy, clock = self._membership.session, self._pool.busy, self._runtime.clock
        horizon = clock.now() + timedelta(seconds=self._interval)
        queue = self._runtime.db.read(lambda tx: operations.due(tx, session, horizon, busy))
        began, now, longest = time.monotonic(), clock.now(), self._interval / 4
        self._rest_until = began + min(REST_FOR_EACH * (len(queue) + len(busy)), longest)
        # A user's power change must not wait behind a wave of deployments.
        for work in sorted(queue, key=lambda work: work.provisions or work.due_at > now):
            # An operation that we still own is ours to run, even if the ring has moved its node.
            ours = work.owner == session
            if not (ours or self._membership.owns(work.uuid, work.driver, work.conductor_group)):
                continue
            if (early := (work.due_at - clock.now()).total_seconds()) > 0:
                return early
            keep_free = 0 if work.reserves else self._kept_for_users
            self._pool.await_fewer_than(STORING_AT_ONCE, longest)
            self._pool.submit(work.uuid, partial(self._run, work.uuid), keep_free=keep_free)
            if time.monotonic() > began + longest:
                return 0
        return None

    def _run(self, node_uuid: str) -> None:
        progressed = False
        try:
            progressed = self._loop.run(node_uuid, self._pool.aside)
        finally:
            if not progressed:
                # The operation is still due, and must not be retried in a tight loop.
                with self._pool.aside():
                    self._stopping.wait(self._interval / 4)
