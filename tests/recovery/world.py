"""Engines and a conductor's fence, stepped by hand on virtual time over the real clients."""

import itertools
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

from baremetal_ha.cloud.clients import Cloud
from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.conductor.fencing.feeds import learn_supplies
from baremetal_ha.conductor.fencing.fence import Fence
from baremetal_ha.conductor.fencing.readings import take_reading
from baremetal_ha.conductor.tasks import NodeTasks
from baremetal_ha.db.clock import DatabaseClock
from baremetal_ha.db.queries import clock_steps, fence_states
from baremetal_ha.db.queries.members import MEMBERS
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.db.queries.recovery import HOSTS, SEGMENTS, claimable
from baremetal_ha.drivers.registry import Drivers
from baremetal_ha.model.errors import Conflict, OwnershipLost
from baremetal_ha.model.member import Member, Role
from baremetal_ha.model.node import Node
from baremetal_ha.model.power import Power, PowerAction
from baremetal_ha.model.record import new_uuid
from baremetal_ha.model.recovery import NotificationType
from baremetal_ha.model.segment import Host, RecoveryMethod, Segment
from baremetal_ha.recovery.detection.detector import Detector
from baremetal_ha.recovery.detection.heartbeats import Heartbeats
from baremetal_ha.recovery.detection.monitors.listener import Bookkeeper
from baremetal_ha.recovery.detection.monitors.receiver import Receiver
from baremetal_ha.recovery.engine import intake
from baremetal_ha.recovery.engine.plans import Plans
from baremetal_ha.recovery.engine.runner import Runner
from baremetal_ha.recovery.flows.catalog import FLOWS
from baremetal_ha.recovery.run import EngineContext
from baremetal_ha.recovery.segments import links
from baremetal_ha.sim.cloud import Timing
from tests.harness.quick_database import QuickDatabase
from tests.harness.site import HOST_DOWN
from tests.recovery.monitors import SteppedMonitors

FALLIBLE = ("a", "b", "c")


def real_pace():
    return Timing(report_interval=10, scheduling=1, rebuild=4, host_change=1, boot=40)


class VirtualClock(DatabaseClock):
    # Tokens are dated by it, and judged by the real clock.
    time = datetime(2100, 1, 1, tzinfo=UTC)
    set_back_by = timedelta()

    def now(self):
        return self.time - self.set_back_by

    def monotonic(self):
        return self.time.timestamp()


class SteppedEngine:
    """It dies at its `fuse`th next commit or request to Nova, if that is set."""

    def __init__(self, world):
        self.session, self.fuse, self._db = world.join(Role.ENGINE), None, world.db
        db = SimpleNamespace(read=world.db.read, write=self._write)
        heartbeats = Heartbeats(world.conf, world.clock, world.compute)
        runtime = Runtime(world.conf, db, world.clock, None)
        self.receiver = Receiver(world.conf, world.clock, world.clock.monotonic)
        self._books = Bookkeeper(runtime, self.receiver, lambda: self.session)
        self._monitors = world.monitors
        world.monitors.connect(self.receiver)
        engine = EngineContext(
            runtime=runtime,
            monitors=self.receiver,
            compute=world.compute,
            placement=Cloud(world.conf).placement,
            heartbeats=heartbeats,
            servicing=SimpleNamespace(shut_down=world.shut_down),
            check_lease=self._burn,
            wake_conductor=lambda *_: None,
            linger=lambda _: False,
        )
        self.detector = Detector(engine, lambda _: True)
        self.runner = Runner(engine, Plans(world.conf, FLOWS))

    def step(self):
        if self._monitors:
            self._books.load()
            self._books.ask_others()
            self._books.store()
        self.detector.listen()
        self.detector.look()
        self.detector.survey()
        for work in self._db.read(lambda tx: claimable(tx, self.session, tx.now)):
            self.runner.advance(work, self.session)

    def _write(self, work):
        self._burn()
        return self._db.write(work)

    def _burn(self, _session=None):
        if self.fuse is not None:
            self.fuse -= 1
            if self.fuse < 0:
                raise OwnershipLost("the engine is dead")


class World:
    def __init__(self, conf, clock, cloud, rack, hosts, **settings):
        self.conf, self.clock, self.cloud, self.rack = conf, clock, cloud, rack
        self.db, self.compute = QuickDatabase(conf, clock), Cloud(conf).compute
        self.monitors = SteppedMonitors(self)
        self._numbers = itertools.count()
        self._drivers = Drivers(Runtime(conf, self.db, clock, None))
        lease = SimpleNamespace(session=self.join(Role.CONDUCTOR), check=lambda _: None, name="c")
        self._tasks = NodeTasks(self._drivers, lease)
        settings = {"recovery_method": RecoveryMethod.AUTO} | settings
        segment = Segment(name="rack", service_type="compute", **settings)
        self.segment = self.db.write(lambda tx: SEGMENTS.insert(tx, segment))
        for name in hosts:
            self._add_host(name)

    def close(self):
        self._drivers.close()
        self.db.close()

    def join(self, role):
        name = f"member-{next(self._numbers)}"
        member = Member(role=role, name=name, session=new_uuid(), renewed_at=self.clock.now())
        member = replace(member, hardware_types={"redfish": {}})
        return self.db.write(lambda tx: MEMBERS.insert(tx, member)).session

    def evict(self, engine):
        self.monitors.disconnect(engine.receiver)
        self.db.write(lambda tx: MEMBERS.delete_where(tx, session=engine.session))

    def set_clock_back(self, seconds):
        """Ours alone. Then the stored times are mended, as a member's watch on the clock does."""
        self.clock.set_back_by += timedelta(seconds=seconds)
        self.cloud.compute.clock_offset += timedelta(seconds=seconds)
        self.db.write(clock_steps.catch_up)

    def let_pass(self, seconds):
        self.monitors.beat_until(self.clock.time + timedelta(seconds=seconds))
        self.cloud.tick()

    def report(self, name, kind=NotificationType.COMPUTE_HOST, payload=HOST_DOWN):
        def admit(tx):
            return intake.admit(tx, self.conf, HOSTS.get(tx, name), kind, payload, tx.now)

        with suppress(Conflict):
            self.db.write(admit)

    def protected(self):
        return self.db.read(fence_states.ProtectedNodes().select)

    def shut_down(self, tx, node_uuid):
        """As a soft power-off that the machine obeys at once, and that its BMC then shows."""
        node = NODES.get(tx, node_uuid)

        def send():
            task = self._tasks.on(node, urgent=True)
            task.send_power(PowerAction.SOFT_OFF)
            take_reading(task, self.db.read(lambda tx: fence_states.of_node(tx, node_uuid)))

        tx.after_commit(send)
        return True

    def conduct(self):
        for node, fencing in self.protected():
            task = self._tasks.on(node, urgent=True)
            if fencing.held_by:
                Fence(task, fencing).enforce(resend=True)
            elif fencing.power_on_wanted:
                Fence(task, fencing).power_on(resend=True)
            else:
                take_reading(task, fencing)

    def _add_host(self, name):
        machine = self.rack.add(name, on=True)
        self.cloud.add_host(name, lambda: machine.is_on)
        machine.on_power_off(self.cloud.tick)
        self.enroll(name, machine.driver_info())

    def enroll(self, name, driver_info, **fields):
        """With no `driver_info` the host has no link."""
        node = Node(
            name=name,
            driver="redfish",
            driver_info=driver_info or {},
            power_interface="redfish",
            power_state=Power.ON,
        )
        fields |= {"type": "c", "control_attributes": "", "segment_uuid": self.segment.uuid}

        def store(tx):
            host = HOSTS.insert(tx, Host(name=name, **fields))
            if driver_info:
                links.link(tx, host, NODES.insert(tx, node), host_is_up=True)

        self.db.write(store)

    def count_supplies(self):
        for node, _ in self.protected():
            learn_supplies(self._tasks.on(node, urgent=True))
