"""The threads that services run on."""

import logging
import threading
from collections.abc import Callable, Iterator, Sized
from contextlib import contextmanager
from functools import partial
from typing import Any

import futurist
from futurist import periodics

from baremetal_ha.db.database import DatabaseUnavailable
from baremetal_ha.model import request_ids
from baremetal_ha.model.errors import OwnershipLost

LOG = logging.getLogger(__name__)


def survive(name: str, work: Callable[[], object]) -> None:
    """Run background work that must be able to run again, whatever happened this time."""
    with request_ids.scope(None):
        try:
            work()
        except (OwnershipLost, DatabaseUnavailable) as error:
            LOG.info("Stopped %s: %s", name, error)
        except Exception:
            LOG.exception("%s failed", name)


class Loop(threading.Thread):
    """A thread that the service cannot do without. If it dies, `cli.process` ends the process."""

    def __init__(self, run: Callable[[], object], name: str) -> None:
        super().__init__(target=run, name=name, daemon=True)


class _Threads(futurist.DynamicThreadPoolExecutor):
    def __init__(self, size: int, jobs: Sized) -> None:
        # futurist allows no fewer than two. It never frees the threads that it retires, but for
        # a call that waits for their last jobs, so it is told to retire none.
        super().__init__(max_workers=max(size, 2), shrink_threshold=0)
        self._jobs = jobs

    def get_num_idle_workers(self) -> int:
        # futurist counts a thread as idle for a moment after it has taken a job, and would
        # then leave the next job, which may be a fence, queued behind that one.
        return min(super().get_num_idle_workers(), self.num_workers - len(self._jobs))

    def _add_thread(self) -> None:
        try:
            super()._add_thread()
        except RuntimeError:
            # futurist would count on the thread that did not start.
            self._workers.pop()
            if self.num_workers < len(self._jobs):
                raise


class WorkerPool:
    """Runs at most `size` jobs, at most one for each key, and queues none."""

    def __init__(self, name: str, size: int, on_free: Callable[[], None] = lambda: None) -> None:
        self.size = size
        self._name = name
        self._on_free = on_free
        self._busy: set[str] = set()
        self._executor = _Threads(size, self._busy)
        self._changed = threading.Condition()
        self._closed = False
        self._aside = 0

    @property
    def busy(self) -> frozenset[str]:
        with self._changed:
            return frozenset(self._busy)

    @property
    def has_room(self) -> bool:
        return len(self._busy) < self.size

    def submit(self, key: str, job: Callable[[], object], *, keep_free: int = 0) -> bool:
        """Return whether the job was started. It is not if that leaves under `keep_free`."""
        with self._changed:
            if self._closed or key in self._busy or len(self._busy) + keep_free >= self.size:
                return False
            self._busy.add(key)
            try:
                self._executor.submit(self._run, key, job)
            except RuntimeError as error:
                self._busy.discard(key)
                LOG.warning("Cannot begin %s %s yet: %s", self._name, key, error)
                return False
        return True

    @contextmanager
    def aside(self) -> Iterator[None]:
        """For the part of a job that may wait for a peer. `await_fewer_than` leaves it out."""
        with self._changed:
            self._aside += 1
            self._changed.notify_all()
        try:
            yield
        finally:
            with self._changed:
                self._aside -= 1

    def await_fewer_than(self, jobs: int, patience: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: len(self._busy) - self._aside < jobs, patience)

    def stop(self, patience: float) -> None:
        """Take no more jobs, and wait up to `patience` seconds for those that run."""
        with self._changed:
            self._closed = True
            self._changed.wait_for(lambda: not self._busy, patience)
        self._executor.shutdown(wait=False)

    def _run(self, key: str, job: Callable[[], object]) -> None:
        try:
            survive(f"{self._name} {key}", job)
        finally:
            with self._changed:
                self._busy.discard(key)
                self._changed.notify_all()
            self._on_free()


class Poller:
    """Calls `poll` each `interval` seconds and when woken. `poll` may return a shorter pause.

    futurist's periodics cannot be woken, and have a fixed spacing. Use `Periodics` for the rest.
    """

    def __init__(self, name: str, poll: Callable[[], float | None], interval: float) -> None:
        self._poll = poll
        self._interval = interval
        self._pause = interval
        self._woken = threading.Event()
        self._stopping = False
        self._thread = Loop(self._run, name)

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        self._woken.set()

    def stop(self) -> None:
        self._stopping = True
        self.wake()
        if self._thread.is_alive():
            self._thread.join()

    def _run(self) -> None:
        while not self._stopping:
            self._woken.clear()
            self._pause = self._interval
            survive(self._thread.name, self._poll_once)
            if not self._stopping:
                self._woken.wait(self._pause)

    def _poll_once(self) -> None:
        if (pause := self._poll()) is not None:
            self._pause = min(max(pause, 0), self._interval)


class Periodics:
    """Runs each task on a thread of its own, so that a slow or failing one delays no other."""

    def __init__(self) -> None:
        self._tasks: list[Any] = []
        self._running: tuple[periodics.PeriodicWorker, threading.Thread] | None = None

    def add(
        self, name: str, interval: float, task: Callable[[], object], *, at_start: bool = False
    ) -> None:
        """An interval of zero turns the task off."""
        if interval > 0:

            @periodics.periodic(spacing=interval, run_immediately=at_start)
            def run() -> None:
                survive(name, task)

            self._tasks.append((run, (), {}))

    def start(self) -> None:
        if self._tasks:
            threads = partial(futurist.ThreadPoolExecutor, len(self._tasks))
            worker = periodics.PeriodicWorker(self._tasks, executor_factory=threads)
            thread = Loop(worker.start, "periodics")
            thread.start()
            self._running = worker, thread

    def stop(self, patience: float | None = None) -> None:
        if self._running:
            worker, thread = self._running
            worker.stop()
            thread.join(patience)
