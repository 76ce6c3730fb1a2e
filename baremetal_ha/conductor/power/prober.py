"""Probes many BMCs on one thread. A probe can only confirm what is stored already."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from baremetal_ha.cluster.workers import Loop
from baremetal_ha.drivers.interfaces.power import Probe
from baremetal_ha.drivers.registry import Drivers
from baremetal_ha.model.errors import BmcError, Error
from baremetal_ha.model.node import Node
from baremetal_ha.model.power import PowerReading

LOG = logging.getLogger(__name__)


class ProbeResult(Enum):
    AS_EXPECTED = auto()
    # For these two, the BMC is to be read in the ordinary way, which decides what is stored.
    UNCLEAR = auto()
    SILENT = auto()


@dataclass(frozen=True, slots=True)
class ProbeRequest:
    probe: Probe
    expects: Callable[[PowerReading], bool]
    # Runs on the prober's thread, so it must not block.
    report: Callable[[ProbeResult], None]
    patience: float | None = None


def probe_of(drivers: Drivers, node: Node) -> Probe | None:
    try:
        return drivers.bind(node).power.glimpse(node)
    except Error:
        return None


class Prober:
    """The thread starts with the first probe."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._loop: asyncio.AbstractEventLoop | None = None
        self._stopping = asyncio.Event()
        self._running: set[asyncio.Task[None]] = set()
        # The thread has not yet got to the last probes that it was given.
        self.is_behind = False

    def take(self, requests: Sequence[ProbeRequest]) -> None:
        if not requests:
            return
        if self._loop is None:
            loop = asyncio.new_event_loop()
            Loop(lambda: self._run(loop), self._name).start()
            self._loop = loop
        self.is_behind = True
        self._loop.call_soon_threadsafe(self._begin, requests)

    def stop(self) -> None:
        """Probes that are under way are dropped, with no report."""
        if self._loop and not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._stopping.set)

    def _run(self, loop: asyncio.AbstractEventLoop) -> None:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(self._stopping.wait())

    def _begin(self, requests: Sequence[ProbeRequest]) -> None:
        self.is_behind = False
        for request in requests:
            task = asyncio.create_task(_take(request))
            self._running.add(task)
            task.add_done_callback(self._running.discard)


async def _take(request: ProbeRequest) -> None:
    result = ProbeResult.UNCLEAR
    try:
        reading = await request.probe(request.patience)
        if reading and request.expects(reading):
            result = ProbeResult.AS_EXPECTED
    except BmcError:
        result = ProbeResult.SILENT
    except Exception:
        LOG.exception("A probe of a BMC failed")
    request.report(result)
