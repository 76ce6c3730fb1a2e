"""The conductor service, put together."""

from collections.abc import Iterator
from functools import partial
from typing import Final

from baremetal_ha.cluster.conductors import CONDUCTOR_TOPIC
from baremetal_ha.cluster.membership import Membership
from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.cluster.webhook import AlarmWebhook
from baremetal_ha.cluster.workers import Periodics
from baremetal_ha.conductor import hardware_readings, identity
from baremetal_ha.conductor.allocations import Allocator
from baremetal_ha.conductor.calls import ConductorCalls
from baremetal_ha.conductor.fencing.scheduler import FenceScheduler
from baremetal_ha.conductor.housekeeping import Housekeeping
from baremetal_ha.conductor.operations.dispatcher import Dispatcher
from baremetal_ha.conductor.operations.loop import StepLoop
from baremetal_ha.conductor.part_health import PartWatch
from baremetal_ha.conductor.power.polling import PowerSweep
from baremetal_ha.conductor.power.sync import PowerSync
from baremetal_ha.conductor.sweep import Sweep
from baremetal_ha.conductor.takeover import Takeover
from baremetal_ha.conductor.tasks import NodeTasks
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.drivers.registry import Drivers
from baremetal_ha.inspection.processing import check_settings
from baremetal_ha.model.member import Role

SWEEP_WORKERS: Final = 8


class ConductorService:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._options = options = runtime.conf.conductor
        check_settings(runtime.conf)
        self._drivers = Drivers(runtime)
        self.membership = Membership(
            runtime,
            Role.CONDUCTOR,
            conductor_group=options.conductor_group,
            workers=options.workers_pool_size,
            hardware_types=self._drivers.offer(),
            on_change=self._ring_changed,
        )
        self._tasks = tasks = NodeTasks(self._drivers, self.membership)
        loop = StepLoop(self._drivers, self.membership)
        self._dispatcher = Dispatcher(runtime, self.membership, loop)
        self._fences = FenceScheduler(tasks)
        self._allocator = Allocator(runtime, self.membership)
        takeover = Takeover(tasks)
        self._takeover = Sweep(
            "takeover",
            options.sync_local_state_interval,
            tasks,
            takeover.pending,
            takeover.visit,
            SWEEP_WORKERS,
        )
        self._sweeps: list[Sweep | PowerSweep | PartWatch] = [
            self._takeover,
            *PowerSync(tasks, self._dispatcher.wake).sweeps(),
            identity.sweep(tasks, SWEEP_WORKERS),
            hardware_readings.sweep(tasks, SWEEP_WORKERS),
            PartWatch(tasks),
            *self._driver_sweeps(),
        ]
        self._periodics = Periodics()
        Housekeeping(tasks).add_to(self._periodics)
        # A site without Nova has alarms too, and no engine that runs.
        self._webhook = AlarmWebhook(runtime, self.membership)

    def start(self) -> None:
        # Before any work, so that none goes through a duplicate that an older release stored.
        identity.review_stored_nodes(self._drivers)
        self.membership.start()
        methods = {"wake": self._wake, **ConductorCalls(self._runtime, self._tasks).methods()}
        self.membership.serve(CONDUCTOR_TOPIC, {**methods, "ping": lambda: None})
        self._fences.start()
        self._dispatcher.start()
        self._allocator.start()
        self._periodics.start()
        self._webhook.start()
        for sweep in self._sweeps:
            sweep.start()

    def stop(self) -> None:
        self.membership.withdraw()
        for sweep in self._sweeps:
            sweep.stop()
        self._periodics.stop(0)
        self._allocator.stop()
        self._dispatcher.stop(self._options.graceful_shutdown_timeout)
        self._fences.stop()
        self.membership.stop()
        self._webhook.stop()
        self._drivers.close()

    def _wake(self, guards: bool | None = None) -> None:
        """`guards` says whether the node with new work protects a host. None names no node."""
        self._dispatcher.wake()
        if guards is None:
            self._allocator.wake()
        if guards is not False:
            self._fences.wake()

    def _ring_changed(self) -> None:
        self._wake()
        self._takeover.run_soon()

    def _driver_sweeps(self) -> Iterator[Sweep]:
        for kind, name in self._drivers.enabled_interfaces():
            for periodic in self._drivers.interface(kind, name).periodics():
                equal: dict[str, object] = {f"{kind}_interface": name}
                if periodic.states:
                    equal["provision_state"] = periodic.states
                select = partial(NODES.select, **equal)
                yield Sweep(
                    periodic.name,
                    periodic.interval,
                    self._tasks,
                    select,
                    periodic.run,
                    SWEEP_WORKERS,
                )
