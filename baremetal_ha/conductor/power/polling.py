"""Probes each idle node's BMC at a steady rate, and visits only those that may have news."""

import resource
import time
from collections import deque
from collections.abc import Callable, Container
from dataclasses import dataclass
from functools import partial
from typing import Any, Final

from baremetal_ha.cluster.workers import Poller
from baremetal_ha.conductor.power.prober import Prober, ProbeRequest, ProbeResult, probe_of
from baremetal_ha.conductor.power.record import changes_for
from baremetal_ha.conductor.sweep import Visits
from baremetal_ha.conductor.tasks import NodeTasks
from baremetal_ha.db.database import Tx
from baremetal_ha.db.mirror import Mirror
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.db.queries.operations import nodes_without_operation
from baremetal_ha.drivers.interfaces.power import Probe
from baremetal_ha.drivers.task import NodeTask
from baremetal_ha.model.node import Node
from baremetal_ha.model.power import PowerReading
from baremetal_ha.model.states import State

NAME: Final = "power sync"
# In the other states, the BMC's credentials have not been verified yet.
SYNCED_STATES: Final = frozenset(State) - {State.ENROLL, State.ADOPT_FAILED}
TICK: Final = 0.02
# After a stall, no more ticks than these are made up for.
CATCH_UP: Final = 5
# Each holds a descriptor, so they take no more than an eighth of those either.
MOST_AT_ONCE: Final = 2000
LOADED_AT_ONCE: Final = 500
# Half of a reading over TLS is the handshake, for which OpenSSL lets another thread run.
PROBERS: Final = 2


@dataclass(frozen=True, slots=True)
class _Entry:
    """All that is kept of a node, whose record may hold a config drive."""

    id: int
    uuid: str
    probe: Probe | None
    usual: tuple[PowerReading, ...]
    # A BMC's connections are kept and counted by one thread, however many systems it has.
    prober: int

    def expects(self, reading: PowerReading) -> bool:
        return PowerReading(reading.power, health=reading.health) in self.usual


class PowerSweep:
    def __init__(
        self, tasks: NodeTasks, visit: Callable[[NodeTask], None], troubled: Container[str]
    ) -> None:
        """The `troubled` nodes are visited whatever a probe would show."""
        runtime = tasks.drivers.context.runtime
        options = runtime.conf.conductor
        self._drivers = tasks.drivers
        self._db = runtime.db
        self._troubled = troubled
        self._interval: float = options.sync_power_state_interval
        self._rate: int = options.sync_power_state_rate
        self._most_at_once = min(MOST_AT_ONCE, resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 8)
        self._nodes = Mirror(
            NODES, self._entry, tasks.membership.owns, by=("uuid", "driver", "conductor_group")
        )
        self._poller = Poller(NAME, self._tick, self._interval)
        self._probers = [Prober(f"{NAME} probes") for _ in range(PROBERS)]
        self._visits = Visits(NAME, tasks, visit, options.sync_power_state_workers)
        self._round: deque[_Entry] = deque()
        self._next_round = 0.0
        self._paced_until = 0.0
        self._probing: set[str] = set()
        self._to_visit: deque[tuple[_Entry, ProbeResult]] = deque()

    def start(self) -> None:
        """An interval of zero turns the sweep off."""
        if self._interval:
            self._poller.start()

    def stop(self) -> None:
        self._poller.stop()
        for prober in self._probers:
            prober.stop()
        self._visits.stop()

    def _idle(self) -> dict[str, Any]:
        return {
            "provision_state": SYNCED_STATES,
            "maintenance": False,
            "protected_host": None,
            "power_interface": self._drivers.power_interfaces_with_hardware(),
        }

    def _still_idle(self, ids: list[int], tx: Tx) -> list[Node]:
        return NODES.select(tx, nodes_without_operation(), id=ids, **self._idle())

    def _entry(self, node: Node) -> _Entry:
        recorded = (PowerReading(node.power_state, health=each) for each in {None, node.health})
        usual = tuple(reading for reading in recorded if not changes_for(node, reading, node))
        bmc = [value for key, value in node.driver_info.items() if key.endswith("_address")]
        prober = hash(str(bmc)) % PROBERS
        return _Entry(node.id, node.uuid, probe_of(self._drivers, node), usual, prober)

    def _tick(self) -> float:
        self._queue_visits()
        if not self._round and time.monotonic() >= self._next_round:
            self._begin_round()
        # More would wait for our CPU until they timed out, and then need the dearer full reading.
        if not any(prober.is_behind for prober in self._probers):
            self._take_probes()
        if self._round or self._probing or self._to_visit:
            return TICK
        return self._next_round - time.monotonic()

    def _begin_round(self) -> None:
        self._next_round = time.monotonic() + self._interval
        busy = self._visits.under_way()
        entries = self._db.read(
            lambda tx: self._nodes.select(tx, nodes_without_operation(), **self._idle())
        )
        self._visits.forget_all_but({entry.uuid for entry in entries})
        self._round.extend(entry for entry in entries if entry.uuid not in busy)

    def _take_probes(self) -> None:
        now = time.monotonic()
        shares: list[list[ProbeRequest]] = [[] for _ in self._probers]
        self._paced_until = max(self._paced_until, now - CATCH_UP * TICK)
        while self._round and self._paced_until <= now and len(self._probing) < self._most_at_once:
            entry = self._round.popleft()
            if entry.probe is None or entry.uuid in self._troubled:
                self._to_visit.append((entry, ProbeResult.UNCLEAR))
            elif entry.uuid not in self._probing:
                self._probing.add(entry.uuid)
                self._paced_until += 1 / self._rate
                shares[entry.prober].append(
                    ProbeRequest(entry.probe, entry.expects, partial(self._seen, entry))
                )
        for prober, requests in zip(self._probers, shares, strict=True):
            prober.take(requests)

    def _seen(self, entry: _Entry, result: ProbeResult) -> None:
        if result is not ProbeResult.AS_EXPECTED:
            self._to_visit.append((entry, result))
        self._probing.discard(entry.uuid)

    def _queue_visits(self) -> None:
        while count := min(len(self._to_visit), LOADED_AT_ONCE):
            batch = [self._to_visit.popleft() for _ in range(count)]
            nodes = self._db.read(partial(self._still_idle, [entry.id for entry, _ in batch]))
            self._visits.add(
                nodes, {entry.uuid for entry, result in batch if result is ProbeResult.SILENT}
            )
