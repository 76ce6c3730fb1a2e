"""A seeded run of trouble over the stepped world, and the harm that must never come of it."""

import random
from collections import Counter
from dataclasses import dataclass
from datetime import timedelta

import pytest

from baremetal_ha.db.queries.recovery import ALARMS, HOSTS, JOBS, NOTIFICATIONS
from baremetal_ha.model.errors import OwnershipLost
from baremetal_ha.model.recovery import UNFINISHED
from baremetal_ha.recovery.segments import links
from baremetal_ha.sim.monitors import Mischief
from tests.recovery.world import FALLIBLE, SteppedEngine

# A host that has reported this lately is not yet overdue.
JUST_HEARD = timedelta(seconds=10)
# A host that has worked through this many steps has sent two heartbeats, and we have read them.
STEPS_ALIVE = 16
# And after this many, any engine that is new has heard its monitor, or asked another engine.
STEPS_BEATING = 12
# Trouble with a host's beats and a false Off that begin further apart are not one event.
APART = timedelta(seconds=20)
CROSSED = {"b": "c", "c": "b"}


@dataclass(frozen=True)
class Layout:
    storage: str = "shared"
    links: str = "unverified"  # or "proved", or "crossed" for b and c
    # Without it the scheduler prefers the hosts that can fail.
    roomy_refuge: bool = True
    # Each host runs our monitor.
    monitored: bool = False


class Trial:
    def __init__(self, world, seed, layout):
        self.world, self.cloud, self.dice = world, world.cloud, random.Random(seed)
        self.violations, self.holds, self.planned = [], {}, set()
        self._steps_alive, self._migrations = Counter(), []
        self._upset_at, self._beat_steps = {}, Counter()
        self._lay_out(layout)
        self.engines = [SteppedEngine(world), SteppedEngine(world)]
        states = ["active", "active", "stopped", "paused"]
        self.servers = [
            self.cloud.add_server(name, vm_state=self.dice.choice(states) if n else "active")
            for name in FALLIBLE
            for n in range(2)
        ]
        for server in self.servers:
            server.locked = self.dice.random() < 0.5
        self.found = {server.id: (server.vm_state, server.locked) for server in self.servers}
        self._evacuate = self.cloud.compute.evacuate
        self.cloud.compute.evacuate = self._watch_evacuate

    def _lay_out(self, layout):
        for host in self.cloud.hosts.values():
            host.storage = layout.storage
        if not layout.roomy_refuge:
            self.cloud.hosts["refuge"].totals["MEMORY_MB"] = 8192
        for name in self.cloud.hosts if layout.monitored else ():
            self.world.monitors.install(name)
        self.crossed = layout.links == "crossed"
        if self.crossed:
            self._swap_links()
        if layout.links == "proved":
            for name in FALLIBLE:
                self._edit_host(name, link_proof="a fence test")

    def _swap_links(self):
        self.world.db.write(lambda tx: links.swap(tx, *(HOSTS.get(tx, name) for name in CROSSED)))

    def _edit_host(self, name, **fields):
        self.world.db.write(lambda tx: HOSTS.update(tx, HOSTS.get(tx, name), **fields))

    def _watch_evacuate(self, server, request):
        hosts = self.cloud.hosts
        if hosts[server.host].powered:
            self.violations.append(f"{server.name} left {server.host}, which was running")
        if server.host in self.planned:
            self.violations.append(f"{server.name} left {server.host} during planned work")
        for move in self.cloud.compute.evacuations():
            if move.server is server and (not move.sent_to or hosts[move.sent_to].working):
                self.violations.append(f"{server.name} was evacuated while it was moving")
        self._evacuate(server, request)

    def _watch_holds(self):
        for node, fencing in self.world.protected():
            host = self.cloud.hosts[node.protected_host]
            new = fencing.held_by and fencing.held_by != self.holds.get(node.name)
            if new and host.started and self.world.clock.now() - host.heard_at < JUST_HEARD:
                self.violations.append(f"{host.name} was fenced while it was reporting")
            if new and self._beat_steps[host.name] >= STEPS_BEATING:
                self.violations.append(f"{host.name} was fenced while its monitor beat")
            self.holds[node.name] = fencing.held_by

    def _conduct(self):
        proved = {host.name for host in self.world.db.read(HOSTS.select) if host.link_proof}
        before = {machine.name: machine.actions.count("ForceOff") for machine in self.world.rack}
        self.world.conduct()
        for name in proved:
            cut = self.world.rack[name].actions.count("ForceOff") > before[name]
            if cut and self._steps_alive[name] >= STEPS_ALIVE:
                self.violations.append(f"{name} was powered off through a proved link, alive")

    def step(self, seconds=None, delays=0.0):
        self.world.let_pass(seconds or self.dice.choice([1.5, 2, 2.5]))
        for name in FALLIBLE:
            alive = self.cloud.hosts[name].working
            self._steps_alive[name] = self._steps_alive[name] + 1 if alive else 0
            self._beat_steps[name] = self._beat_steps[name] + 1 if self._beats(name) else 0
        if self.dice.random() >= delays:
            self._conduct()
        for n, engine in enumerate(self.engines):
            try:
                if self.dice.random() >= delays:
                    engine.step()
            except OwnershipLost:
                self.world.evict(engine)
                self.engines[n] = SteppedEngine(self.world)
            self._watch_holds()

    def _beats(self, name):
        monitor = self.world.monitors.get(name)
        if not (monitor and monitor.runs and monitor.alive()):
            return False
        return not (monitor.mischief.lost or monitor.mischief.late or monitor.mischief.cut)

    def upset_beats(self):
        dice, name = self.dice, self.dice.choice(FALLIBLE)
        monitor = self.world.monitors[name]
        if self.world.rack[name].quirks.reads_off:
            return
        self._upset_at[name] = self.world.clock.now()
        monitor.mischief = dice.choice(
            [
                Mischief(lost=0.4),
                Mischief(late=0.6, late_by=dice.choice([3, 8, 60])),
                Mischief(replayed=1),
                Mischief(lost=0.3, late=0.3, replayed=0.5),
                Mischief(cut={dice.randrange(2)}),
                Mischief(cut={0, 1}),
                Mischief(),
            ]
        )
        if dice.random() < 0.3:
            monitor.restart()
            monitor.runs = dice.random() < 0.5

    def disturb(self):
        dice, name = self.dice, self.dice.choice(FALLIBLE)
        host, machine = self.cloud.hosts[name], self.world.rack[name]
        nova_call = dice.choice(["os-services", "servers", "os-migrations", "evacuate", "lock"])
        spoil = {"status": dice.choice([0, 500, 503]), "times": dice.randint(1, 3)}
        spoil["after_acting"] = spoil["status"] != 503 and dice.random() < 0.5
        dice.choices(
            *zip(
                (lambda: self.world.report(name), 6),
                (lambda: self.strike(name, host.hang) and self.world.report(name), 1),
                (lambda: self.strike(name, host.mute), 1),
                (lambda: self.strike(name, machine.cut_power), 1),
                (lambda: self._revive(name), 3),
                (lambda: self._misread_power(name), 2),
                (lambda: self._shut_down_on_purpose(name), 1),
                (lambda: self._live_migrate(name), 2),
                (self._black_out, 0.4),
                (lambda: setattr(machine.quirks, "ignores_power_off", dice.random() < 0.5), 2),
                (lambda: setattr(machine.quirks, "failing_reads", dice.randint(1, 6)), 2),
                (lambda: self.cloud.spoil(nova_call, **spoil), 4),
                (lambda: setattr(dice.choice(self.engines), "fuse", dice.randint(0, 15)), 8),
                (lambda: self.world.let_pass(dice.randint(5, 20)), 2),
                strict=True,
            )
        )[0]()

    def strike(self, name, blow):
        """No rule survives two false witnesses, so a silent host's BMC never reads Off falsely."""
        if self.crossed and name in CROSSED and not self.cloud.hosts[CROSSED[name]].working:
            return False
        self._mend_migrations(lambda migration: migration.status == "error")
        self.world.rack[name].read_truly()
        blow()
        return True

    def _misread_power(self, name):
        machine, upset_at = self.world.rack[name], self._upset_at.get(name)
        upset = upset_at and self.world.clock.now() - upset_at < APART
        if machine.quirks.reads_off or self.crossed or self.holds.get(name) or upset:
            machine.read_truly()
        elif self._steps_alive[name] and self.cloud.hosts[name].working:
            machine.misread_power(refusal=self.dice.choice([None, 409, 500]))

    def _shut_down_on_purpose(self, name):
        host = self.world.db.read(lambda tx: HOSTS.get(tx, name))
        busy = host.on_maintenance or name in {work.host_name for work in self.open_work()}
        if not busy and self.strike(name, self.world.rack[name].power_off):
            self._edit_host(name, on_maintenance=True)
            self.planned.add(name)

    def _black_out(self):
        for name in FALLIBLE:
            self.strike(name, self.world.rack[name].cut_power)

    def _live_migrate(self, name):
        idle = [s for s in self.servers if s.host == name and s.status == "ACTIVE"]
        running = [s for s in idle if self.cloud.compute.runs_on(s) == [name] and not s.task_state]
        if running and self.cloud.hosts[name].working:
            hold_at = self.dice.choice([None, "arrived"])
            self._migrations.append(self.cloud.live_migrate(running[0], "refuge", hold_at))

    def _mend_migrations(self, wanted=lambda migration: True):
        """An operator puts Nova right about a guest that switched over as its source died."""
        for migration in filter(wanted, self._migrations[:]):
            self._migrations.remove(migration)
            server = migration.server
            if server.host == migration.source and server.id in self.cloud.hosts["refuge"].guests:
                self.cloud.mend_live_migration(migration)

    def _revive(self, name):
        self.cloud.hosts[name].mend()
        if not self.holds.get(name):
            self.world.rack[name].power_on()
        if name in self.planned:
            self.planned.remove(name)
            self._edit_host(name, on_maintenance=False)

    def open_work(self):
        read = self.world.db.read
        return read(lambda tx: NOTIFICATIONS.select(tx, status=UNFINISHED)) + read(
            lambda tx: JOBS.select(tx, status=UNFINISHED)
        )

    def end_the_trouble(self):
        self.cloud.faults.clear()
        for engine in self.engines:
            engine.fuse = None
        for machine in self.world.rack:
            machine.quirks.ignores_power_off, machine.quirks.failing_reads = False, 0
            machine.read_truly()
            self._revive(machine.name)
        for monitor in self.world.monitors.values():
            monitor.mischief = Mischief()
        self._mend_migrations()

    def settle(self):
        """Before long each server runs and all work has ended, or an alarm names its host."""
        for n in range(60):
            self.step(seconds=5 if n < 15 else 40)
            if not (unexplained := self._unexplained(trust_alarms=n >= 25)):
                return
        pytest.fail(f"with no alarm: {unexplained}")

    def _unexplained(self, trust_alarms):
        alarms = self.world.db.read(lambda tx: ALARMS.select(tx, cleared_at=None))
        # The alarms that every failure raises do not say what is stuck.
        asking = [alarm for alarm in alarms if alarm.kind not in ("host failed", "servers down")]
        warned = {alarm.host_name for alarm in asking} if trust_alarms else set()
        wrong = [(work.host_name, work.awaiting) for work in self.open_work()]
        for server in self.servers:
            state, locked = self.found[server.id]
            if state == "active" and self.cloud.compute.runs_on(server) != [server.host]:
                wrong.append((server.host, f"{server.name} is {server.status} and does not run"))
            if server.locked != locked:
                wrong.append((server.host, f"the lock of {server.name} has changed"))
        return [(host, what) for host, what in wrong if host not in warned]
