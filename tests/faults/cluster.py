"""Two APIs, three conductors and two engines on MariaDB and RabbitMQ, each behind relays."""

import random
import socket
from concurrent.futures import ThreadPoolExecutor

from baremetal_ha.cli.wiring import load_config
from baremetal_ha.db.admin import schema
from baremetal_ha.db.database import Database
from tests.faults import brokers, databases
from tests.faults.clocks import faketime
from tests.faults.messages import Mangler
from tests.faults.network import Network
from tests.faults.services import Forker, Service
from tests.faults.timeline import Timeline
from tests.faults.world import REPORT_INTERVAL, World
from tests.harness.deployment import write_config
from tests.harness.servers import free_port
from tests.harness.waiting import eventually

APIS = ("api-1", "api-2")
CONDUCTORS = ("conductor-1", "conductor-2", "conductor-3")
ENGINES = ("engine-1", "engine-2")
PROCESSES = APIS + CONDUCTORS + ENGINES

LEASE = 2
SHORT_LEASES = {
    "cluster": {
        "lease_duration": LEASE,
        "renew_interval": 0.5,
        "poll_interval": 0.5,
        "call_timeout": 2,
    },
    "database": {"timeout": 3},
}
# Waits for hardware and cloud are cut down to the simulators' pace.
BRISK = {
    "DEFAULT": {
        "auth_strategy": "keystone",
        "verify_interval": 0.4,
        "process_unfinished_notifications_interval": 1,
        "notification_retries": 100,
        "webserver_connection_timeout": 10,
        "image_download_timeout": 15,
    },
    "api": {"ramdisk_heartbeat_timeout": 4},
    "agent": {"command_poll_interval": 0.4, "command_timeout": 5, "soft_power_off_timeout": 5},
    "conductor": {
        # The clients erase their machines all the time. Each is still counted, under the faults.
        "destruction_limit": 100_000,
        "deploy_callback_timeout": 30,
        "clean_callback_timeout": 30,
        "power_state_change_timeout": 15,
        "power_poll_interval": 0.3,
        "sync_power_state_interval": 10,
        "power_failure_recovery_interval": 5,
    },
    "redfish": {
        "read_timeout": 3,
        "power_read_timeout": 2,
        "connection_retry_interval": 0.5,
        "task_poll_interval": 0.4,
        "lost_task_timeout": 5,
    },
    "host_failure": {
        "report_interval": REPORT_INTERVAL,
        "silence_margin": 1.5,
        "detection_interval": 0.5,
        "lost_request_wait": 5,
        "max_down_percent": 60,
    },
    "nova": {"timeout": 3},
}


class Cluster:
    """All that it starts ends with the `ExitStack`. `options` are layers of configuration."""

    def __init__(
        self,
        stack,
        home,
        *options,
        galera=False,
        quorum=False,
        webhook=False,
        clocks=True,
        mutation=None,
    ):
        self.home, self.timeline = home, Timeline()
        self.network, self.mangler = Network(), Mangler()
        stack.callback(self.network.close)
        environment = faketime() if clocks else {}
        self._beat_ports = {name: free_port(socket.SOCK_DGRAM) for name in ENGINES}
        engines = [("127.0.0.1", port) for port in self._beat_ports.values()]
        self.world = World(stack, self.network, self.timeline, engines)
        self.database = (databases.Galera if galera else databases.Single)(home, environment)
        for server in self.database.servers:
            stack.callback(server.kill)
        forker = Forker(environment, mutation)
        stack.callback(forker.close)
        with ThreadPoolExecutor() as meanwhile:
            migrated = meanwhile.submit(self._start_database)
            self.brokers = (brokers.three_nodes if quorum else brokers.single)(stack, home)
            migrated.result()

        self.ports = {name: (free_port(), free_port()) for name in APIS}
        self.api_url = f"http://127.0.0.1:{self.network.relay('api', self._any_api)}"
        self.has_webhook = webhook
        if webhook:
            hook = {"url": self.world.webhook_url, "timeout": 3, "retry_interval": 1}
            options = ({"alarm_webhook": hook}, *options)
        if quorum:
            options = (*options, brokers.QUORUM_QUEUES)
        shared = write_config(home / "shared.conf", BRISK, self._addresses(), *options)
        self.services = {name: self._service(name, shared, forker) for name in PROCESSES}
        for service in self.services.values():
            service.start()
        self.await_services()

    def await_services(self):
        for service in self.services.values():
            eventually(lambda it=service: it.ready or it.ended(), 120, lambda it=service: it.output)
            assert service.ready, service.output

    def logs(self):
        return "".join(each.log.read_text(errors="replace") for each in self.services.values())

    def _start_database(self):
        self.database.start()
        direct = {"database": {"connection": _database_url(self.database.servers[0].port)}}
        db = Database(load_config([str(write_config(self.home / "upgrade.conf", direct))]))
        schema.upgrade(db)
        db.close()
        if len(self.database.servers) == 1:
            self.database.servers[0].prepare_to_fill()

    def _addresses(self):
        images, cloud, relay = self.world.images, self.world.cloud, self.network.relay
        ports = (
            relay("broker", lambda _, node=node: [node.port], self.mangler.connection)
            for node in self.brokers
        )
        nodes = ",".join(f"guest:guest@127.0.0.1:{port}" for port in ports)
        return {
            "DEFAULT": {
                "state_path": self.home / "state",
                "transport_url": f"rabbit://{nodes}/",
            },
            "database": {"connection": _database_url(relay("database", self._database_nodes))},
            "deploy": {"external_callback_url": self.api_url},
            "conductor": {
                "deploy_kernel": images.put("kernel", b"kernel"),
                "deploy_ramdisk": images.put("ramdisk", b"ramdisk"),
                "bootloader": images.put("esp.img", bytes(4096)),
            },
            "nova": cloud.nova_options,
            "keystone_authtoken": cloud.authtoken_options,
        }

    def _service(self, name, shared, forker):
        baremetal, instance_ha = self.ports.get(name, (0, 0))
        own = {
            "DEFAULT": {"host": name, "masakari_api_listen_port": instance_ha},
            "api": {"port": baremetal},
        }
        if name in ENGINES:
            own["monitor"] = {"listen": f"127.0.0.1:{self._beat_ports[name]}"}
        files = (shared, write_config(self.home / f"{name}.conf", own))
        words = [name.partition("-")[0], *(f"--config-file={path}" for path in files)]
        return Service(name, words, self.home, forker, self.network.address_of(name))

    def _any_api(self, _process):
        return random.sample([ports[0] for ports in self.ports.values()], len(APIS))

    def _database_nodes(self, process):
        """Processes write to different Galera nodes, so that their commits conflict there."""
        ports = [server.port for server in self.database.servers]
        first = PROCESSES.index(process) % len(ports) if process else 0
        return ports[first:] + ports[:first]


def _database_url(port):
    return f"mysql+pymysql://root@127.0.0.1:{port}/{databases.NAME}"
