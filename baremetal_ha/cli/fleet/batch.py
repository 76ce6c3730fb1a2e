"""Does one piece of work on each of many nodes, a few at a time, and shows the progress."""

import sys
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import partial
from typing import Final, TypeVar

from baremetal_ha.api.bulk.client import label
from baremetal_ha.api.bulk.courses import PATIENCE
from baremetal_ha.cli.client import Client, Refused
from baremetal_ha.cli.output import harmless
from baremetal_ha.cli.progress import ProgressLines
from baremetal_ha.cli.provisioning import FIRST_PAUSE, LONGEST_PAUSE
from baremetal_ha.model.errors import Error, Unavailable
from baremetal_ha.model.json import JsonObject

T = TypeVar("T")

FAILED: Final = "failed"
LEFT_OUT: Final = "left out"
NOT_STARTED: Final = "not started"


class Batch:
    """The service does the work and outlives this command, which only asks and follows."""

    def __init__(self, api: Client, parallel: int) -> None:
        self.api = api
        self._parallel = parallel
        self._ended = threading.Event()
        # Set it to start no more nodes.
        self.halted = False

    def run(
        self,
        nodes: Sequence[JsonObject],
        work: Callable[[JsonObject], JsonObject],
        done: str,
        *,
        slow: bool = False,
    ) -> list[JsonObject]:
        """A row for each node, in order. `slow` work gets a line for each node as it ends."""
        pool, progress = ThreadPoolExecutor(self._parallel), ProgressLines()
        try:
            futures = [pool.submit(self._attempt, work, node) for node in nodes]
            for count, future in enumerate(as_completed(futures), 1):
                row = future.result()
                if not slow:
                    progress(done, count, len(nodes))
                elif row["result"] != NOT_STARTED:
                    line = f"{count} of {len(nodes)}: {label(row)} {row['result']}"
                    print(harmless(line), file=sys.stderr, flush=True)
            return [future.result() for future in futures]
        except BaseException:
            self._ended.set()
            raise
        finally:
            pool.shutdown(cancel_futures=True)

    def ask(self, method: str, node: JsonObject, *path: str, body: object = None) -> JsonObject:
        """A request about the node, which also waits while the node is locked."""
        request = partial(self.api.call, method, "nodes", node["uuid"], *path, body=body)
        return self.patiently(request, lambda: self.ask("GET", node)["reservation"])

    def patiently(
        self, request: Callable[[], T], is_locked: Callable[[], object] = lambda: False
    ) -> T:
        """Waits out a service that restarts or is busy."""
        give_up, pause, conflicts = time.monotonic() + PATIENCE, FIRST_PAUSE, 0
        while True:
            try:
                return request()
            except (Refused, Unavailable) as error:
                status = error.status if isinstance(error, Refused) else None
                # A lock may have ended just after it caused the refusal.
                conflicts += status == 409 and not is_locked()
                passing = status in (None, 409, 429, 502, 503, 504) and conflicts < 2
                if not passing:
                    raise
                if time.monotonic() > give_up:
                    # With the service away, each further node would wait as long.
                    self.halted |= status != 409
                    raise
            pause = self._sleep(pause)

    def until(self, ask: Callable[[], T], is_over: Callable[[T], object]) -> T:
        """The service's own timeouts bound each of its steps."""
        pause = FIRST_PAUSE
        while not is_over(answer := ask()):
            pause = self._sleep(pause)
        return answer

    def _sleep(self, pause: float) -> float:
        if self._ended.wait(pause):
            raise KeyboardInterrupt
        return min(pause * 1.3, LONGEST_PAUSE)

    def _attempt(self, work: Callable[[JsonObject], JsonObject], node: JsonObject) -> JsonObject:
        row = {"uuid": node["uuid"], "name": node["name"]}
        if self.halted:
            return row | outcome(NOT_STARTED, "An earlier node has failed.")
        try:
            return row | work(node)
        except Error as error:
            return row | outcome(FAILED, str(error))


def outcome(result: str, note: str | None = None) -> JsonObject:
    return {"result": result, "note": note}
