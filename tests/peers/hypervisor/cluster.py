"""An API, a conductor and an engine as real processes, on a mini-cloud's MariaDB and RabbitMQ."""

import uuid
from itertools import count

from tests.harness.clients import BareMetalClient, InstanceHaClient
from tests.harness.deployment import write_config
from tests.harness.processes import ServiceProcess, run
from tests.harness.servers import free_port
from tests.peers.testbeds import rig


class Cluster:
    """It is told only where things are. Every setting that decides anything has its default."""

    def __init__(self, home, cloud_home):
        info, self._name = rig.Cloud(cloud_home).info, f"ha_{uuid.uuid4().hex[:8]}"
        self._home, self._numbers, self._running = home, count(1), {}
        api_port, ha_port = free_port(), free_port()
        self._options = {
            "DEFAULT": {
                "state_path": home,
                "transport_url": info["transport_url"],
                "masakari_api_listen_port": ha_port,
            },
            "api": {"port": api_port},
            "database": {"connection": rig.database(cloud_home, info["port"] + 5, self._name)},
            "nova": info["auth"],
        }
        self.api = BareMetalClient(f"http://127.0.0.1:{api_port}")
        self.ha = InstanceHaClient(f"http://127.0.0.1:{ha_port}")

    def configure(self, **groups):
        """Before the start: say where something else is."""
        for group, values in groups.items():
            self._options[group] = self._options.get(group, {}) | values

    def start(self, *kinds):
        for words in (["upgrade"], ["key", "add"]):
            done = run("db", *words, f"--config-file={self._config('db')}")
            assert done.returncode == 0, done.stderr
        for process in [self._launch(kind) for kind in kinds]:
            process.ready()
        return self

    def kill_engine(self):
        """The only engine dies, so it had the work. One of another name starts in its place."""
        self._running["engine"].kill()
        self._launch("engine")

    def command(self, *words):
        done = run(*words, f"--url={self.ha.url}")
        assert done.returncode == 0, done.stdout + done.stderr

    def stop(self):
        for process in self._running.values():
            process.kill()

    def _launch(self, kind):
        name = f"{kind}-{next(self._numbers)}"
        self._running[kind] = ServiceProcess(kind, self._home / f"{name}.log", self._config(name))
        return self._running[kind]

    def _config(self, name):
        # Queues are named after hosts, and the broker outlives the cluster.
        own = {"DEFAULT": {"host": f"{name}.{self._name}"}}
        return write_config(self._home / f"{name}.conf", self._options, own)
