"""The engine: one of any number of processes that detect failures and run recoveries."""

import logging
import threading
from datetime import timedelta
from functools import partial
from typing import Final

from baremetal_ha.cloud.clients import Cloud
from baremetal_ha.cluster.conductors import ConductorClient
from baremetal_ha.cluster.membership import Membership
from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.cluster.webhook import AlarmWebhook
from baremetal_ha.cluster.workers import Poller, WorkerPool
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.db.queries.recovery import claimable
from baremetal_ha.inventory.host_servicing import HostServicing
from baremetal_ha.model.member import Role
from baremetal_ha.model.recovery import NotificationType, Work
from baremetal_ha.recovery.detection.detector import Detector
from baremetal_ha.recovery.detection.dump_notices import DumpNotices
from baremetal_ha.recovery.detection.heartbeats import Heartbeats
from baremetal_ha.recovery.detection.monitors.listener import Listener
from baremetal_ha.recovery.detection.monitors.receiver import Receiver
from baremetal_ha.recovery.engine.plans import Plans
from baremetal_ha.recovery.engine.runner import Runner
from baremetal_ha.recovery.engine.wake import ENGINE_TOPIC
from baremetal_ha.recovery.flows.catalog import FLOWS
from baremetal_ha.recovery.run import EngineContext
from baremetal_ha.recovery.segments.upkeep import Upkeep

LOG = logging.getLogger(__name__)

# Short, since waiting recoveries move only afterwards, and one that is cut off resumes.
STOP_PATIENCE: Final = 0.5
# Crashed servers have threads of their own, and so few that a flood of them slows nothing else.
RESTART_WORKERS: Final = 3


class EngineService:
    """Without a cloud in `[nova]` it has nothing to recover, and does not start."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._plans = Plans(runtime.conf, FLOWS)
        self._cloud = Cloud(runtime.conf)
        self._conductors = ConductorClient(runtime)
        self._stopping = threading.Event()
        self._dump_notices: DumpNotices | None = None
        self._upkeep: Upkeep | None = None
        self._dispatcher = Poller("engine", self._dispatch, runtime.conf.cluster.poll_interval)
        interval = runtime.conf.host_failure.detection_interval
        self._detection = Poller("detection", self._detect, interval)
        # Threads of their own, so that a Nova that hangs delays neither detection nor a stop.
        self._listening = WorkerPool("questions to Nova", 2)
        self._workers = WorkerPool("recovery", runtime.conf.engine_workers, self._dispatcher.wake)
        self._restarts = WorkerPool("restart", RESTART_WORKERS, self._dispatcher.wake)
        self.membership = Membership(runtime, Role.ENGINE, on_change=self._dispatcher.wake)
        self._webhook = AlarmWebhook(runtime, self.membership)
        self._monitors = Receiver(runtime.conf, runtime.clock)
        self._listener = Listener(runtime, self._monitors, lambda: self.membership.name, self._wake)

    def start(self) -> None:
        if not self._cloud.configured:
            LOG.info("The engine is idle: [nova] names no cloud")
            return
        runtime, compute = self._runtime, self._cloud.compute
        engine = EngineContext(
            runtime=runtime,
            compute=compute,
            placement=self._cloud.placement,
            heartbeats=Heartbeats(runtime.conf, runtime.clock, compute),
            servicing=HostServicing(runtime),
            monitors=self._monitors,
            check_lease=self.membership.check,
            wake_conductor=self._wake_conductor,
            linger=lambda pause: not self._stopping.wait(pause),
        )
        self._runner = Runner(engine, self._plans)
        self._detector = Detector(engine, self.membership.owns)
        self._dump_notices = DumpNotices(engine)
        self._dump_notices.start()
        self.membership.start()
        self.membership.serve(ENGINE_TOPIC, {"wake": self._wake})
        self._webhook.start()
        self._dispatcher.start()
        self._detection.start()
        self._upkeep = Upkeep(engine, self.membership.owns)
        self._upkeep.start()
        self._listener.start()

    def stop(self) -> None:
        """What is unfinished goes to another engine at once."""
        self._halt(STOP_PATIENCE)
        self.membership.stop()
        self._webhook.stop()

    def abandon(self) -> None:
        """End as a killed process would: hand nothing over."""
        self.membership.abandon()
        self._halt(0)
        self._webhook.stop()

    def _halt(self, patience: float) -> None:
        self._stopping.set()
        self._dispatcher.stop()
        self._detection.stop()
        self._listener.stop()
        self._listening.stop(0)
        if self._upkeep:
            self._upkeep.stop()
        if self._dump_notices:
            self._dump_notices.stop()
        self._restarts.stop(0)
        self._workers.stop(patience)

    def _wake(self) -> None:
        self._dispatcher.wake()
        self._detection.wake()

    def _dispatch(self) -> float | None:
        if not self.membership.valid:
            return None
        session, now = self.membership.session, self._runtime.clock.now()
        horizon = now + timedelta(seconds=self._runtime.conf.cluster.poll_interval)
        works = self._runtime.db.read(
            lambda tx: claimable(tx, session, horizon, 2 * RESTART_WORKERS)
        )
        pauses = []
        for work in sorted(works, key=lambda work: work.flow is not NotificationType.COMPUTE_HOST):
            advance = partial(self._advance, work, session)
            if work.due_at and work.due_at > now:
                pauses.append((work.due_at - now).total_seconds())
            elif work.flow is NotificationType.COMPUTE_HOST:
                self._workers.submit(work.uuid, advance)
            elif work.flow is NotificationType.VM:
                if not self._runtime.right_of_way.claimed:
                    self._restarts.submit(work.uuid, advance)
            else:
                # Half of the threads are always there for hosts that fail.
                self._workers.submit(work.uuid, advance, keep_free=self._workers.size // 2)
        return min(pauses, default=None)

    def _advance(self, work: Work, session: str) -> None:
        try:
            self._runner.advance(work, session)
        except Exception:
            # It is still due, and would be started again at once.
            self._stopping.wait(self._runtime.conf.cluster.poll_interval)
            raise

    def _detect(self) -> float | None:
        self._listening.submit("heartbeats", self._detector.listen)
        if self._detector.look():
            self._runtime.right_of_way.claim()
            self._dispatcher.wake()
        self._listening.submit("servers", self._survey)
        return self._detector.pause

    def _survey(self) -> None:
        if self._dump_notices:
            self._dump_notices.learn_addresses()
        if self._detector.survey():
            self._dispatcher.wake()

    def _wake_conductor(self, tx: Tx, node_uuid: str) -> None:
        self._conductors.wake(tx, NODES.get(tx, node_uuid))
