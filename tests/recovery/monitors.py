"""The hosts' monitors in the stepped world: the real protocol and receivers, on virtual time."""

import hashlib
from datetime import timedelta

from baremetal_ha.db.queries import machines
from baremetal_ha.db.queries.monitors import MONITORS
from baremetal_ha.model.identity import Identity
from baremetal_ha.model.monitor import Monitor
from baremetal_ha.sim.monitors import SimMonitor

PATHS = 2


class SteppedMonitors(dict):
    """By host name. Each beats on whole seconds, to the engine at each of its paths."""

    def __init__(self, world):
        self._world = world
        self.receivers = [None] * PATHS

    def install(self, name, **facts):
        world, key = self._world, hashlib.sha256(name.encode()).hexdigest()
        host, machine = world.cloud.hosts[name], world.rack.machines.get(name)
        world.db.write(lambda tx: MONITORS.insert(tx, Monitor(name=name, secrets={"new": key})))

        def alive():
            return host.powered and not host.hung and (host.started or host.muted)

        facts = {"system_uuid": machine and machine.uuid, "compute_runs": True} | facts
        monitor = self[name] = SimMonitor(key, PATHS, alive, **facts)
        if machine:
            machine.on_power_on(monitor.restart)
        return monitor

    def identify_nodes(self):
        """Store what each node's BMC says of its machine, as managing the node does."""

        protected = self._world.protected()

        def store(tx):
            for node, fencing in protected:
                reading = Identity(uuid=fencing.identity).to_json()
                machines.save(tx, machines.of_node(tx, node), reading_json=reading)

        self._world.db.write(store)

    def connect(self, receiver):
        if None in self.receivers:
            self.receivers[self.receivers.index(None)] = receiver

    def disconnect(self, receiver):
        self.receivers = [None if each is receiver else each for each in self.receivers]

    def beat_until(self, end):
        clock = self._world.clock
        while self and (due := clock.time.replace(microsecond=0) + timedelta(seconds=1)) <= end:
            clock.time = due
            for monitor in self.values():
                self._beat(monitor, clock.monotonic())
            self._catch_up()
        clock.time = end
        self._catch_up()

    def _beat(self, monitor, now):
        for path, datagram in monitor.datagrams(now):
            if (receiver := self.receivers[path]) and (answer := receiver.take(datagram)):
                monitor.sender.take_answer(answer, now)

    def _catch_up(self):
        for receiver in filter(None, self.receivers):
            receiver.caught_up()
