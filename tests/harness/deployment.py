"""The real services in the test's process, on real sockets and a real database."""

import threading
from datetime import timedelta
from itertools import count

from baremetal_ha.cli import wiring
from baremetal_ha.cluster.bus import DirectBus
from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.db.clock import DatabaseClock
from baremetal_ha.db.database import DatabaseUnavailable
from baremetal_ha.db.queries.members import MEMBERS
from tests.harness.clients import BareMetalClient, InstanceHaClient
from tests.harness.quick_database import QuickDatabase
from tests.harness.waiting import eventually

YEAR = 365 * 86400
QUICK = {
    "DEFAULT": {"masakari_api_listen_port": 0},
    "api": {"port": 0, "rate_limit": 0},
    # No lease runs out by itself, however slow the machine: `Instance.kill` ends it.
    "cluster": {"renew_interval": 1, "lease_duration": YEAR, "poll_interval": 0.25},
    "ipmi": {"min_command_interval": 0},
    # Their requests and alarms would come at any moment of a scenario that is not about them.
    "host_failure": {"room_check_interval": 0, "unprotected_check_interval": 0},
    "hardware_health": {"poll_interval": 0},
    "conductor": {
        "power_poll_interval": 0.05,
        "protected_poll_interval": 0.25,
        "held_poll_interval": 0.1,
        "graceful_shutdown_timeout": 2,
    },
}


def write_config(path, *layers):
    """Write {group: {option: value}} layers, of which later ones win. A list repeats an option."""
    merged = {}
    for layer in layers:
        for group, values in layer.items():
            merged[group] = merged.get(group, {}) | values
    lines = []
    for group, values in merged.items():
        lines.append(f"[{group}]")
        for name, value in values.items():
            lines += [
                f"{name} = {item}" for item in (value if isinstance(value, list) else [value])
            ]
    path.write_text("\n".join(lines) + "\n")
    return path


class SkippingClock(DatabaseClock):
    """Moves deadlines and due times, but not leases."""

    skipped = timedelta()

    def now(self):
        return super().now() + self.skipped

    def advance(self, seconds):
        self.skipped += timedelta(seconds=seconds)


class MortalDatabase(QuickDatabase):
    """A process's connections. Once it is dead, nothing that it does is stored."""

    def __init__(self, conf, clock, instance, connections=None):
        super().__init__(conf, clock, connections=connections)
        self._instance = instance
        self._main = connections is None

    def dedicated(self, connections=1):
        return MortalDatabase(self._conf, self.clock, self._instance, connections)

    def read(self, work):
        self._instance.refuse_if_dead()
        return super().read(work)

    def write(self, work):
        def watched(tx):
            self._instance.refuse_if_dead()
            result = work(tx)
            if self._main:
                self._instance.before_commit(tx)
            self._instance.refuse_if_dead()
            return result

        if self._main:
            self._instance.before_write()
        elif self._instance.lease_paused.is_set():
            raise DatabaseUnavailable("The lease's connection is cut.")
        return super().write(watched)


class Instance:
    """One service, with the connections that a process of its own would have."""

    def __init__(self, deployment, kind, name, options):
        self.deployment, self.kind, self.name = deployment, kind, name
        self.dead = threading.Event()
        self.stopped = False
        # A test can replace it to die at a chosen write, or just after, with `tx.after_commit`.
        self.before_commit = lambda tx: None
        # A test can replace it to stall the service, outside any transaction.
        self.before_write = lambda: None
        self.lease_paused = threading.Event()
        conf = deployment.config(name, options)
        db = MortalDatabase(conf, deployment.clock, self)
        bus = wiring.build_bus(conf, deployment.clock) if conf.transport_url else deployment.bus
        self.runtime = Runtime(conf, db, deployment.clock, bus)
        self.service = wiring.build_service(kind, self.runtime)

    def refuse_if_dead(self):
        if self.dead.is_set():
            raise DatabaseUnavailable("The process is dead.")

    def die(self):
        """As SIGKILL does. It is safe to call on the service's own threads."""
        self.dead.set()
        if membership := getattr(self.service, "membership", None):
            membership._valid_until = 0

    def kill(self):
        """Die, and skip ahead to the end of the lease."""
        self.die()
        self.stop()
        self.expire_lease()

    def expire_lease(self):
        def expire(tx):
            for member in MEMBERS.select(tx, role=self.kind, name=self.name):
                MEMBERS.update(
                    tx, member, renewed_at=member.renewed_at - timedelta(seconds=2 * YEAR)
                )

        self.deployment.db.write(expire)

    def stop(self):
        if not self.stopped:
            self.stopped = True
            self.service.stop()
            self.runtime.notifier.close()
            if self.runtime.bus is not self.deployment.bus:
                self.runtime.bus.close()
            self.runtime.db.close()


class Deployment:
    """Options are given by group: `start("conductor", fake={"deploy_delay": 5})`."""

    def __init__(self, home, **options):
        self.home, self.options = home, options
        self.clock, self.bus = SkippingClock(), DirectBus()
        self.instances = []
        self._numbers = count(1)
        self.db = QuickDatabase(self.config("test", {}), self.clock)

    def config(self, name, options):
        own = {"DEFAULT": {"state_path": self.home, "host": name}}
        path = write_config(self.home / f"{name}.conf", QUICK, own, self.options, options)
        return wiring.load_config([str(path)])

    def start(self, kind, name=None, prepare=None, **options):
        """`prepare` gets the instance before it starts, to set its hooks."""
        if kind == "api" and self.running("api"):
            options["api"] = {"port": 0} | options.get("api", {})
        instance = Instance(self, kind, name or f"{kind}-{next(self._numbers)}", options)
        if prepare:
            prepare(instance)
        instance.service.start()
        self.instances.append(instance)
        if kind == "api" and len(self.running("api")) == 1:
            self.api = BareMetalClient(instance.service.baremetal_url)
            self.ha = InstanceHaClient(instance.service.instance_ha_url)
            # Conductors put this port in boot scripts.
            port = instance.runtime.conf.api.port
            self.options = self.options | {"api": self.options.get("api", {}) | {"port": port}}
        return instance

    def skip_until(self, condition, step):
        """Move the clock on by `step` seconds at a time until the condition holds."""
        return eventually(lambda: condition() or self.clock.advance(step))

    def running(self, kind):
        return [each for each in self.instances if each.kind == kind and not each.stopped]

    def stop(self):
        for instance in reversed(self.instances):
            instance.stop()
        self.db.close()
