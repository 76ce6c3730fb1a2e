"""A working cluster of the first release is upgraded by the steps of doc/how-to/upgrades.md.

Both releases run as real processes with their default timings. With `-s`, it prints how long each
step took.
"""

import hashlib
import secrets
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from tests.faults import checker
from tests.faults.network import Network
from tests.faults.timeline import Timeline
from tests.faults.world import World
from tests.harness.clients import BareMetalClient, InstanceHaClient
from tests.harness.deployment import write_config
from tests.harness.servers import Daemon, free_port
from tests.harness.waiting import eventually
from tests.peers.testbeds import rig

FIRST_RELEASE = "3a386abd663b340c4ebb8d679a775357a347ea79"
NEW = Path(sys.executable).with_name("baremetal-ha")
PROCESSES = ("api-1", "conductor-1", "conductor-2", "engine-1", "engine-2")
HOSTS = [f"compute-{number}" for number in range(1, 7)]
NOVAS_REPORT_INTERVAL = 10
PATIENCE = 240


@pytest.fixture(scope="module")
def old():
    """The first release's command, in a virtualenv of its own."""
    archive = rig.cache() / f"{FIRST_RELEASE}.tar.gz"
    archive.parent.mkdir(parents=True, exist_ok=True)
    command = ["git", "archive", "--prefix=baremetal-ha/", f"--output={archive}", FIRST_RELEASE]
    subprocess.run(command, cwd=Path(__file__).parents[3], check=True)
    return rig.virtualenv("first-release", [str(archive)]) / "baremetal-ha"


class Site:
    def __init__(self, stack, home, database, broker):
        self.home, self.timeline, self._stack = home, Timeline(), stack
        stack.callback((network := Network()).close)
        self.world = world = World(stack, network, self.timeline, engines=[])
        world.cloud.timing.report_interval = NOVAS_REPORT_INTERVAL
        ports = free_port(), free_port()
        self.api = BareMetalClient(f"http://127.0.0.1:{ports[0]}")
        self.ha = InstanceHaClient(f"http://127.0.0.1:{ports[1]}")
        options = {
            "DEFAULT": {
                "state_path": home / "state",
                "transport_url": broker,
                "masakari_api_listen_port": ports[1],
            },
            "api": {"port": ports[0], "public_endpoint": self.api.url},
            "database": {"connection": database},
            "conductor": {
                "deploy_kernel": world.images.put("kernel", b"kernel"),
                "deploy_ramdisk": world.images.put("ramdisk", b"ramdisk"),
                "bootloader": world.images.put("esp.img", bytes(4096)),
            },
            "nova": world.cloud.nova_options,
        }
        self.config = write_config(home / "site.conf", options)

    def run(self, release, *words, later=(), status=0):
        files = (f"--config-file={path}" for path in (self.config, *later))
        ran = subprocess.run([release, *words, *files], capture_output=True, text=True, timeout=300)
        assert ran.returncode == status, ran.stdout + ran.stderr
        return ran.stdout + ran.stderr

    def start(self, release, logs):
        self.processes = []
        for name in PROCESSES:
            own = write_config(self.home / f"{name}.conf", {"DEFAULT": {"host": name}})
            words = [name.partition("-")[0], f"--config-file={self.config}", f"--config-file={own}"]
            self.processes.append(Daemon([release, *words], self.home / f"{logs}-{name}.log"))
            self._stack.callback(self.processes[-1].kill)
        for each in self.processes:
            each.wait_until(lambda each=each: " Ready" in each.log.read_text())

    def stop(self):
        for each in self.processes:
            each.signal(signal.SIGTERM)
        assert [each.process.wait(60) for each in self.processes] == [0] * len(PROCESSES)

    def until(self, condition):
        return eventually(condition, PATIENCE, lambda: (self.hosts(), self.ha.get("/v1/alarms")))

    def hosts(self):
        return {host["name"]: host for host in self.ha.get("/v1/hosts")["hosts"]}

    def protects(self, names):
        hosts = self.hosts()
        return all(hosts[name]["standing"] == "protected" for name in names)

    def protect(self):
        body = {"name": "rack", "service_type": "compute", "recovery_method": "auto"}
        segment = self.ha.post("/v1/segments", {"segment": body})["segment"]["uuid"]
        for name in HOSTS:
            self.api.enroll("redfish", name=name, driver_info=self.world.add_host(name, "shared"))
            self.api.move(name, "manage")
            self.world.cloud.add_server(name)
            host = {"name": name, "type": "COMPUTE", "control_attributes": "SSH"}
            self.ha.post(f"/v1/segments/{segment}/hosts", {"host": host})
        self.until(lambda: self.protects(HOSTS))

    def enroll(self, name, write_seconds, image_download_source):
        info = self.world.add_server(name, self.api.url)
        info |= {"image_download_source": image_download_source}
        server = self.world.servers[name]
        server.behaviour.seconds["write_image"] = write_seconds
        node = self.api.enroll("redfish", name=name, driver_info=info, automated_clean=False)
        self.api.post("/v1/ports", {"node_uuid": node, "address": server.machine.macs[0]})
        self.api.move(name, "manage", "provide")

    def begin_deployment(self, name):
        """Return the checksum of a new image, once the agent has been told to write it."""
        content = secrets.token_hex(2048).encode()
        image = hashlib.sha256(content).hexdigest()
        info = {"image_source": self.world.images.put(image, content), "image_checksum": image}
        self.api.edit(name, instance_info=info)
        self.api.ask(name, "active")
        self.until(lambda: image in [event["image"] for event in self.timeline.of("written")])
        return image

    def runs(self, name, image):
        node = self.api.settled(name)
        assert node["provision_state"] == "active", node["last_error"]
        return self.world.servers[name].disk.image == image

    def has_emptied(self, host):
        cloud = self.world.cloud
        return all(
            server.host != host and cloud.compute.runs_on(server) == [server.host]
            for server in cloud.servers.values()
        )


@contextmanager
def timed(what):
    began = time.monotonic()
    yield
    print(f"{time.monotonic() - began:6.1f} s {what}")


@pytest.mark.timeout(1200)
def test_a_host_that_dies_during_the_upgrade_is_recovered_and_a_deployment_goes_on(
    old, tmp_path, mariadb, rabbitmq, monkeypatch
):
    # It would give the old command the new code.
    monkeypatch.delenv("PYTHONPATH", raising=False)
    with ExitStack() as stack:
        site = Site(stack, tmp_path, mariadb.new_database(), rabbitmq.url)
        world, backup = site.world, tmp_path / "backup.sqlite"
        site.run(old, "db", "upgrade")
        site.start(old, "old")
        site.protect()
        # One agent downloads from the image server, and one from the API that is about to stop.
        site.enroll("web-1", write_seconds=20, image_download_source="http")
        site.enroll("web-2", write_seconds=3, image_download_source="local")
        image = site.begin_deployment("web-1")
        site.begin_deployment("web-2")
        dead, *others = HOSTS

        with timed("from the stop until the dead host's servers ran again"):
            with timed("from the stop until the dead host was fenced"):
                with timed("to stop"):
                    site.stop()
                world.rack[dead].cut_power()
                with timed("to back up"):
                    site.run(old, "db", "backup", backup)
                with timed("to upgrade the schema"):
                    site.run(NEW, "db", "upgrade")
                with timed("to make the key"):
                    site.run(NEW, "db", "key", "add")
                eventually(lambda: world.servers["web-2"].disk.writes)
                with timed("to start"):
                    site.start(NEW, "new")
                site.until(lambda: site.hosts()[dead]["standing"] == "fenced")
            site.until(lambda: site.has_emptied(dead))

        assert site.protects(others)
        assert site.runs("web-1", image)
        assert site.api.settled("web-2")["provision_state"] == "deploy failed"
        assert site.runs("web-2", site.begin_deployment("web-2"))

        # The release reaches the BMC through the broker, with a password that is encrypted by now.
        site.until(lambda: "passwords unencrypted" not in str(site.ha.get("/v1/alarms")))
        assert "in use" in site.run(NEW, "db", "key", "list")
        site.api.get(f"/v1/nodes/{dead}/management/boot_device")
        job = site.ha.post(f"/v1/hosts/{dead}/release")["job"]["uuid"]
        site.until(lambda: site.ha.get(f"/v1/jobs/{job}")["job"]["status"] == "finished")
        site.until(lambda: site.protects(HOSTS))
        print(site.run(NEW, "doctor"), site.ha.get("/v1/alarms"))
        assert not checker.judge(site.timeline), site.timeline
        assert not [each.log for each in site.processes if "Traceback" in each.log.read_text()]

        # The way back.
        site.stop()
        assert "from a later release" in site.run(old, "conductor", status=1)
        empty = {"database": {"connection": mariadb.new_database()}}
        site.run(old, "db", "restore", backup, later=[write_config(tmp_path / "empty.conf", empty)])
