"""Starts baremetal-ha or Ironic as real processes, configured alike, and meters them."""

import json
import os
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from benchmarks.row import OURS
from tests.peers.baremetal_api.services import COMMAND, INTERFACES
from tests.peers.testbeds import rig

TESTBEDS = Path(rig.__file__).parent
IRONIC = ("ironic-39.0.0", ["ironic==39.0.0", "PyMySQL", "gunicorn>=25.1"])
ALIKE = (
    "DEFAULT.auth_strategy=noauth",
    "DEFAULT.enabled_hardware_types=fake-hardware,redfish,ipmi",
    *(f"DEFAULT.enabled_{kind}_interfaces={names}" for kind, names in INTERFACES.items()),
    "conductor.automated_clean=false",
    "conductor.max_concurrent_deploy=10000",
)


def _proc(pid, name):
    with suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/{name}").read_text()
    return ""


@dataclass(frozen=True)
class Processes:
    """The services that `rig` started in one folder. With no names, a meter sums them all."""

    home: Path
    url: str = ""

    def pids(self, *names):
        running = rig.services(self.home)
        return [pid for name in names or running for pid in running[name]]

    def cpu_seconds(self, *names):
        stats = (_proc(pid, "stat").rpartition(")")[2].split() for pid in self.pids(*names))
        return sum(int(ticks) for stat in stats for ticks in stat[11:13]) / os.sysconf("SC_CLK_TCK")

    def resident_mib(self, *names):
        return self._status("VmRSS", names) / 1024

    def peak_mib(self, *names):
        return self._status("VmHWM", names) / 1024

    def threads(self, *names):
        return self._status("Threads", names)

    def _status(self, key, names):
        lines = (line for pid in self.pids(*names) for line in _proc(pid, "status").splitlines())
        return sum(int(line.split()[1]) for line in lines if line.startswith(f"{key}:"))


def drill(program, *words, timeout=600):
    """Run a drill of tests/peers/testbeds, and return the JSON of its last line."""
    command = [sys.executable, TESTBEDS / program, *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=timeout)
    if done.returncode:
        raise RuntimeError(f"{program} failed: {(done.stdout + done.stderr)[-1000:]}")
    return json.loads(done.stdout.splitlines()[-1])


class Stage(ExitStack):
    """What the rows of one run share. Settings read SECTION.KEY=VALUE."""

    def __init__(self, home, first_port):
        super().__init__()
        self.home, self._port, self._numbers = home, first_port, count(1)
        self._shared, self._lock = {}, threading.RLock()

    def ports(self, how_many=1):
        """The first of that many ports in a row, which nothing else in the run gets."""
        with self._lock:
            self._port += how_many
            return self._port - how_many

    @contextmanager
    def folder(self, name):
        """A new folder. Whatever `rig` starts in it is stopped afterwards."""
        home = self.home / f"{next(self._numbers)}-{name}"
        home.mkdir()
        try:
            yield home
        finally:
            rig.stop_all(home)

    def shared(self, start):
        """Enter the context manager `start(stage)` once, for all cases that ask for it."""
        with self._lock:
            if start not in self._shared:
                stack = self.enter_context(ExitStack())
                self._shared[start] = stack.enter_context(start(self)), stack
            return self._shared[start][0]

    def keep_only(self, starts):
        """Even an idle cloud or broker takes CPU."""
        for start in self._shared.keys() - starts:
            self._shared.pop(start)[1].close()

    @property
    def servers(self):
        return self.shared(mariadb_and_rabbitmq)

    @contextmanager
    def embedded(self, subject, *settings):
        """One process, named `serve`, on SQLite."""
        with self.folder(subject) as home:
            site = self.site(subject, home, *settings)
            site.start("serve")
            yield site.await_conductors(1)

    @contextmanager
    def cluster(self, subject, *settings, conductors=2):
        """Two API processes, `conductor-1` and so on, with a new database, and RabbitMQ."""
        with self.folder(subject) as home:
            site = self.site(subject, home, *self.servers.settings(home.name), *settings)
            site.create_schema()
            for name in (*site.api_names, *(f"conductor-{n + 1}" for n in range(conductors))):
                site.start(name)
            processes = site.await_conductors(conductors)
            rig.wait_for("both API processes", site.apis_are_ready)
            yield processes

    def site(self, subject, home, *settings):
        return (OurSite if subject == OURS else IronicSite)(home, self.ports(2), settings)


@dataclass(frozen=True)
class Servers(Processes):
    mariadb_port: int = 0

    def settings(self, name):
        database = rig.database(self.home, self.mariadb_port, f"bench_{name.replace('-', '_')}")
        return f"database.connection={database}", f"DEFAULT.transport_url={self.url}"


@contextmanager
def mariadb_and_rabbitmq(stage):
    with stage.folder("servers") as home:
        port = stage.ports(4)
        transport = rig.start_rabbitmq(home, port + 1)
        rig.start_mariadb(home, port)
        rig.wait_for("RabbitMQ", lambda: rig.listening(port + 1))
        yield Servers(home, transport, port)


class Site:
    def __init__(self, home, port, settings):
        self.home, self.port, self.settings = home, port, settings
        self.url = f"http://127.0.0.1:{port}"

    def config(self, name):
        # Queues are named after hosts, and the broker outlives the site.
        own = (f"DEFAULT.host={name}.{self.home.name}", f"DEFAULT.state_path={self.home}")
        settings = (*ALIKE, *own, f"api.port={self.port}", *self.settings)
        return ["--config-file", rig.write_ini(self.home / f"{name}.conf", self.own(), settings)]

    def start(self, name):
        rig.start(self.home, name, self.command(name))

    def await_conductors(self, wanted, every=0.25):
        def serving():
            started = {record.stem for record in self.home.glob("*.pid")}
            for ended in started - rig.services(self.home).keys():
                log = (self.home / f"{ended}.log").read_text()
                raise RuntimeError(f"{ended} ended:\n{log[-1000:]}")
            drivers = rig.http("GET", f"{self.url}/v1/drivers")[0]["drivers"]
            return any(len(driver["hosts"]) >= wanted for driver in drivers)

        rig.wait_for(f"conductors at {self.url}", serving, every=every)
        return Processes(self.home, self.url)


class OurSite(Site):
    api_names = ("api", "api-2")

    def own(self):
        return {
            "DEFAULT": {"masakari_api_listen_port": self.port + 1},
            "api": {"share_port": True, "rate_limit": 0},
        }

    def apis_are_ready(self):
        return all("Ready" in (self.home / f"{name}.log").read_text() for name in self.api_names)

    def create_schema(self):
        rig.run(self.home, [COMMAND, "db", "upgrade", *self.config("api")])

    def command(self, name):
        return [COMMAND, name.partition("-")[0], *self.config(name)]


class IronicSite(Site):
    api_names = ("api",)  # gunicorn, with two workers

    def __init__(self, home, port, settings):
        super().__init__(home, port, settings)
        self.programs = rig.virtualenv(*IRONIC)
        self.clustered = any("transport_url" in setting for setting in settings)
        if not self.clustered:
            self.create_schema()

    def own(self):
        folders = ("tftp_root", "tftp_master_path", "images_path", "instance_master_path")
        sqlite = {"connection": f"sqlite:///{self.home}/ironic.db"}
        return {
            "DEFAULT": {
                "my_ip": "127.0.0.1",
                "rpc_transport": "oslo" if self.clustered else "none",
                "transport_url": "fake:/",
            },
            "api": {"host_ip": "127.0.0.1"},
            "database": {"max_pool_size": 30} if self.clustered else sqlite,
            "service_catalog": {"auth_type": "none", "endpoint_override": self.url},
            "dhcp": {"dhcp_provider": "none"},
            "nova": {"send_power_notifications": False},
            "deploy": {"http_root": self.home / "http", "http_url": self.url},
            "pxe": {name: self.home / name for name in folders},
            "oslo_concurrency": {"lock_path": self.home},
        }

    def apis_are_ready(self):
        return len(list(self.home.glob("worker-*.ready"))) >= 2

    def create_schema(self):
        rig.run(self.home, [self.programs / "ironic-dbsync", *self.config("api"), "create_schema"])

    def command(self, name):
        config = self.config(name)
        if name != "api":
            return [self.programs / ("ironic" if name == "serve" else "ironic-conductor"), *config]
        # ironic-api cannot share its port between workers.
        (self.home / "peer_wsgi.py").write_text(
            f"import os, sys\nsys.argv[1:] = {list(map(str, config))!r}\n"
            "from ironic.wsgi import application\n"
            "open(f'worker-{os.getpid()}.ready', 'w').close()\n"
        )
        return rig.gunicorn(self.programs, "peer_wsgi", self.port, workers=2)
