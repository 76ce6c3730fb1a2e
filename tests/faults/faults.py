"""Every kind of fault. Each is a function that injects one, lets it last, and undoes it.

It returns False if it met nothing to spoil, and is then not counted.
"""

import signal
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial

from baremetal_ha.sim.monitors import Mischief
from tests.faults.cluster import CONDUCTORS, ENGINES, LEASE, PROCESSES
from tests.faults.network import Cut, Trap
from tests.harness.waiting import eventually

BRIEF, LONG = (0.2, 1.5), (LEASE + 0.5, 2 * LEASE + 0.5)
ANY = (BRIEF[0], LONG[1])
# Seconds. It only ends a run that failed.
FAILOVER_WITHIN = 300
CLOUD = {"nova": " /(compute|placement)", "keystone": " /identity"}
# The moments at which a death or a pause does most harm: the other side has acted, or is about
# to be told to, and the process has not stored that.
MOMENTS = {
    "before a flash": ("bmc", rb"GET \S+/TaskService/Tasks "),
    "after a flash": ("bmc", rb"POST \S+SimpleUpdate "),
    "after a power command": ("bmc", rb"POST \S+Reset "),
    "after an evacuation": ("nova", rb'"evacuate"'),
    "after a change of service": ("nova", rb"PUT \S+/os-services"),
    "after saving an intent": ("database", rb"UPDATE operations SET [^=]*checkpoint"),
    "inside a transaction": ("database", rb"UPDATE (nodes|guards|vmoves|allocations) SET"),
}


@dataclass(frozen=True)
class Kind:
    name: str
    inject: Callable
    # How many of a deck's cards are of this kind.
    share: int
    seconds: tuple[float, float]
    # One value of each is drawn, and passed by name.
    choices: dict


class Injector:
    """Faults overlap, but those that change the same thing take turns."""

    def __init__(self, cluster):
        self.cluster = cluster
        self._turns = {}

    def turn(self, *thing):
        return self._turns.setdefault(thing, threading.Lock())

    def revive(self, name):
        """A service that cannot reach the database at its start exits, and says so."""
        service, turn = self.cluster.services[name], self.turn(name)
        if turn.acquire(blocking=False):
            if service.ended():
                if " Ready" in service.output or "database is unavailable" not in service.output:
                    self.cluster.timeline.add(name, "crashed", output=service.output[-2000:])
                service.start()
            turn.release()

    def end(self, seconds, process, number):
        service = self.cluster.services[process]
        with self.turn(process):
            service.end(number)
            time.sleep(seconds)
            service.start()

    def pause(self, seconds, process):
        service = self.cluster.services[process]
        with self.turn(process):
            service.signal(signal.SIGSTOP)
            time.sleep(seconds)
            service.signal(signal.SIGCONT)

    def strike_all(self, seconds, number):
        with ExitStack() as turns:
            for name in PROCESSES:
                turns.enter_context(self.turn(name))
            for service in self.cluster.services.values():
                service.signal(number)
            time.sleep(seconds)
            self._undo(number, PROCESSES)

    def ambush(self, seconds, moment, number):
        with self.trap(moment, number) as sprung:
            struck = sprung(patience=8)
            time.sleep(seconds if struck else 0)
        return bool(struck)

    @contextmanager
    def trap(self, moment, number):
        """Signal the next process to reach the moment. Give a function that waits for its name."""
        struck, sprung, closed = [], threading.Event(), threading.Lock()

        def strike(process):
            if closed.acquire(blocking=False):
                if self.turn(process).acquire(blocking=False):
                    self.cluster.services[process].signal(number)
                    self.cluster.timeline.add(process, "ambushed", by=number.name, moment=moment)
                    struck.append(process)
                sprung.set()

        def wait(patience):
            if not sprung.wait(patience) and not closed.acquire(blocking=False):
                sprung.wait()
            self.cluster.network.traps.remove(trap)
            return struck

        self.cluster.network.traps.append(trap := Trap(*MOMENTS[moment], strike))
        yield wait
        for process in struck:
            self._undo(number, [process])
            self.turn(process).release()

    def _undo(self, number, processes):
        for service in map(self.cluster.services.get, processes):
            if number == signal.SIGSTOP:
                service.signal(signal.SIGCONT)
            else:
                service.end()
                service.start()

    def partition(self, seconds, process, how, service):
        with self.turn(process, service), self.cluster.network.cut(process, service, how):
            time.sleep(seconds)

    def skew(self, _seconds, process, offset):
        """It stays so, until its next jump."""
        with self.turn(process, "clock"):
            self.cluster.services[process].clock.set(offset)

    def reload(self, _seconds, process):
        """A process that is still being forked has no handler for the signal."""
        service = self.cluster.services[process]
        with self.turn(process):
            if ready := service.ready:
                service.signal(signal.SIGHUP)
        return ready

    def restart_broker(self, seconds, number):
        broker = self.cluster.brokers[0]
        with self.turn("broker"):
            broker.daemon.signal(number)
            time.sleep(seconds)
            broker.stop()
            broker.start()

    def stall_broker(self, seconds):
        with self.turn("broker"):
            _stall(self.cluster.brokers[0].daemon, seconds)

    def lose_broker_node(self, _seconds, number, node):
        """It stays away until the other two have carried a call to every conductor."""
        broker, timeline = self.cluster.brokers[node], self.cluster.timeline
        with self.turn("broker"):
            broker.daemon.signal(number)
            began = time.monotonic()
            try:
                eventually(
                    lambda: any(calls["since"] > began for calls in timeline.of("called")),
                    FAILOVER_WITHIN,
                )
                took = round(time.monotonic() - began)
                timeline.add("broker", "failed over", node=node, by=number.name, seconds=took)
            finally:
                if number == signal.SIGSTOP:
                    broker.daemon.signal(signal.SIGCONT)
                else:
                    broker.stop()
                    broker.start()

    def mangle(self, seconds, copies):
        mangler = self.cluster.mangler
        with self.turn("messages"):
            before, mangler.copies = mangler.mangled, copies
            time.sleep(seconds)
            mangler.copies = 1
            return mangler.mangled > before

    def upset_beats(self, seconds, **how):
        monitors = list(self.cluster.world.beats.monitors.values())
        with self.turn("beats"):
            for monitor in monitors:
                monitor.mischief = Mischief(**how)
            time.sleep(seconds)
            for monitor in monitors:
                monitor.mischief = Mischief()
        return bool(monitors)

    def restart_database(self, seconds, node=0):
        database = self.cluster.database
        with self.turn("database"):
            database.servers[node].kill()
            time.sleep(seconds)
            database.revive(database.servers[node])

    def stall_database(self, seconds, node=0):
        with self.turn("database"):
            _stall(self.cluster.database.servers[node].daemon, seconds)

    def fill_database(self, seconds):
        before = self.cluster.logs().count("is full")
        with self.turn("database"), self.cluster.database.servers[0].full():
            time.sleep(seconds)
        return self.cluster.logs().count("is full") > before

    def jump_database_clock(self, seconds, offset, node=0):
        clock = self.cluster.database.servers[node].clock
        with self.turn("database clock", node):
            clock.set(offset)
            time.sleep(seconds)
            clock.set(0)

    def spoil(self, seconds, match, **how):
        cloud = self.cluster.world.cloud
        fault = cloud.spoil(match, **how)
        time.sleep(seconds)
        # Not `remove`, which takes an equal fault for this one.
        with self.turn("cloud"):
            cloud.faults[:] = [other for other in cloud.faults if other is not fault]
        return fault.fired > 0

    def spoil_keystone(self, seconds, **how):
        """Nobody asks Keystone while their tokens last."""
        self.expire_tokens(0)
        return self.spoil(seconds, CLOUD["keystone"], **how)

    def expire_tokens(self, _seconds):
        self.cluster.world.cloud.keystone.expire_tokens()


def _stall(daemon, seconds):
    daemon.signal(signal.SIGSTOP)
    time.sleep(seconds)
    daemon.signal(signal.SIGCONT)


def kind(name, inject, share, seconds, fixed=None, **choices):
    return Kind(name, partial(inject, **fixed or {}), share, seconds, choices)


_KILL, _STOP, _TERM = ({"number": signal.Signals[f"SIG{n}"]} for n in ("KILL", "STOP", "TERM"))
_NOVA = {"match": CLOUD["nova"]}
_WRITES = {"match": "(POST|PUT) /compute", "after_acting": True}
_OFFSETS = (-86400, -3600, -90, -5, 0, 5, 90, 1800)
# A command that a network delivers long after its sender has lost the lease is a stated limit.
_BMC_CUTS = (Cut.REFUSED, Cut.SILENT, Cut.ONE_WAY)
_DATABASE_OFFSETS = (-6, -3, 3, 6)

COMMON = (
    kind("SIGKILL", Injector.end, 12, BRIEF, _KILL, process=PROCESSES),
    kind("SIGTERM", Injector.end, 4, BRIEF, _TERM, process=PROCESSES),
    kind("SIGSTOP", Injector.pause, 10, LONG, process=PROCESSES),
    kind("aimed SIGKILL", Injector.ambush, 9, BRIEF, _KILL, moment=tuple(MOMENTS)),
    kind("aimed SIGSTOP", Injector.ambush, 9, LONG, _STOP, moment=tuple(MOMENTS)),
    kind("SIGKILL of all", Injector.strike_all, 1, BRIEF, _KILL),
    kind("SIGSTOP of all", Injector.strike_all, 1, LONG, _STOP),
    kind(
        "partition from the database",
        *(Injector.partition, 9, ANY, {"service": "database"}),
        process=PROCESSES,
        how=tuple(Cut),
    ),
    kind(
        "partition from the broker",
        *(Injector.partition, 7, ANY, {"service": "broker"}),
        process=PROCESSES,
        how=tuple(Cut),
    ),
    kind(
        "partition from the BMCs",
        *(Injector.partition, 6, ANY, {"service": "bmc"}),
        process=CONDUCTORS,
        how=_BMC_CUTS,
    ),
    kind(
        "partition from Nova",
        *(Injector.partition, 2, ANY, {"service": "nova"}),
        process=ENGINES,
        how=_BMC_CUTS,
    ),
    kind("clock of a service", Injector.skew, 7, (0, 0), process=PROCESSES, offset=_OFFSETS),
    kind("broker restarted", Injector.restart_broker, 1, LONG, number=(15, 9)),
    kind("broker stalled", Injector.stall_broker, 2, LONG),
    kind("messages dropped", Injector.mangle, 4, LONG, {"copies": 0}),
    kind("messages repeated", Injector.mangle, 4, LONG, {"copies": 3}),
    kind("Nova slow", Injector.spoil, 2, LONG, _NOVA, delay=(1, 4)),
    kind("Nova down", Injector.spoil, 3, ANY, _NOVA, status=(0, 500, 503)),
    kind("Nova fails after acting", Injector.spoil, 5, (4, 8), _WRITES, status=(0, 500, 504)),
    kind("Keystone slow", Injector.spoil_keystone, 1, ANY, delay=(1, 4)),
    kind("Keystone down", Injector.spoil_keystone, 2, ANY, status=(0, 503)),
    kind(
        "Keystone fails after acting",
        *(Injector.spoil_keystone, 1, ANY, {"after_acting": True}),
        status=(0, 500),
    ),
    kind("tokens expired", Injector.expire_tokens, 3, (0, 0)),
)
RELOADS = (kind("SIGHUP", Injector.reload, 2, (0, 0), process=PROCESSES),)
# On three nodes, the kinds above strike the first.
BROKER_NODES = (
    kind("broker node lost", Injector.lose_broker_node, 3, (0, 0), _KILL, node=(0, 1, 2)),
    kind("broker node frozen", Injector.lose_broker_node, 1, (0, 0), _STOP, node=(0, 1, 2)),
)
BEATS = (
    kind("beats lost", Injector.upset_beats, 4, (3, 8), lost=(0.3, 0.7, 1)),
    kind("beats late", Injector.upset_beats, 4, (3, 8), late=(0.5, 1), late_by=(2, 8, 45)),
    kind("beats replayed", Injector.upset_beats, 4, (3, 8), {"replayed": 1}),
    kind("partition from the hosts", Injector.upset_beats, 3, (3, 8), cut=({0}, {1})),
)
SINGLE_SERVER = (
    *COMMON,
    kind("database restarted", Injector.restart_database, 1, BRIEF),
    kind("database stalled", Injector.stall_database, 1, LONG),
    kind("database full", Injector.fill_database, 1, LONG),
    kind("clock of the database", Injector.jump_database_clock, 1, LONG, offset=_DATABASE_OFFSETS),
)
GALERA = (
    *COMMON,
    kind("Galera node lost", Injector.restart_database, 3, LONG, node=(0, 1, 2)),
    kind("Galera node stalled", Injector.stall_database, 1, LONG, node=(0, 1, 2)),
    kind(
        "clock of a Galera node",
        *(Injector.jump_database_clock, 1, LONG),
        offset=_DATABASE_OFFSETS,
        node=(0, 1, 2),
    ),
)
