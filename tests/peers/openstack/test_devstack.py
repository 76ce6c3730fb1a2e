"""The plugin's phases under DevStack's own functions, against mini-cloud's real services.

DEVSTACK names a checkout of DevStack. doc/contributing/devstack.md says what stands in for what.
"""

import configparser
import hashlib
import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tests.harness.clients import BareMetalClient, InstanceHaClient
from tests.harness.servers import free_port, listening, require
from tests.harness.waiting import eventually
from tests.peers.testbeds import rig

HERE = Path(__file__).parent
ROOT = HERE.parents[2]
TYPES = ("baremetal", "instance-ha")


def test_the_plugin_passes_shellcheck():
    files = [f"devstack/{name}" for name in ("plugin.sh", "settings", "lib/baremetal-ha")]
    command = [require("shellcheck", "shellcheck"), *files, HERE / "devstack-phases"]
    subprocess.run([*command, HERE / "systemctl"], cwd=ROOT, check=True)


@pytest.fixture
def cloud(mini_cloud):
    """Without the catalog entries that the plugin is to make, and with DevStack's own project."""
    cloud = rig.Cloud(mini_cloud)

    def keystone(*request):
        return cloud.call("identity", *request)

    def take_entries():
        services = [s for s in keystone("GET", "/services")["services"] if s["type"] in TYPES]
        endpoints = keystone("GET", "/endpoints")["endpoints"]
        for service in services:
            keystone("DELETE", f"/services/{service['id']}")
        return [(s, [e for e in endpoints if e["service_id"] == s["id"]]) for s in services]

    if not keystone("GET", "/projects?name=service")["projects"]:
        keystone("POST", "/projects", {"project": {"name": "service", "domain_id": "default"}})
    taken = take_entries()
    yield cloud
    take_entries()
    for service, endpoints in taken:
        made = keystone("POST", "/services", {"service": {k: service[k] for k in ("name", "type")}})
        for endpoint in endpoints:
            fields = {name: endpoint[name] for name in ("interface", "region_id", "url")}
            keystone(
                "POST", "/endpoints", {"endpoint": fields | {"service_id": made["service"]["id"]}}
            )
    for user in keystone("GET", "/users?name=baremetal-ha")["users"]:
        keystone("DELETE", f"/users/{user['id']}")
    for flavor in cloud.call("compute", "GET", "/flavors")["flavors"]:
        if flavor["name"] == "baremetal":
            cloud.call("compute", "DELETE", f"/flavors/{flavor['id']}")


class Stack:
    def __init__(self, checkout, cloud, home):
        self.home, self.port, self.ha_port = home, free_port(), free_port()
        self._auth, self._database_port = cloud.info["auth"], cloud.info["port"] + 5
        self._programs = Path(cloud.info["hosts"]["compute-1"]["command"][0]).parent
        shutil.copytree(checkout, home / "devstack", ignore=shutil.ignore_patterns(".git"))
        for folder in ("bin", "units", "stack/requirements", "stack/data/venv/bin"):
            (home / folder).mkdir(parents=True)
        (home / "stack/baremetal-ha").symlink_to(ROOT)
        self._stand_in()
        self._configure(cloud.info["transport_url"])

    def _stand_in(self):
        home = self.home
        (home / "bin/systemctl").symlink_to(HERE / "systemctl")
        (home / "bin/openstack").symlink_to(self._programs / "openstack")
        # The `openstack` command above has the clients already, so DevStack's pip only takes notes.
        for name, script in {
            "bin/sudo": 'exec "$@"',
            "stack/data/venv/bin/pip": f'echo "$@" >> {home}/pip.log',
        }.items():
            (home / name).write_text(f"#!/bin/sh\n{script}\n")
            (home / name).chmod(0o755)
        requirements = home / "stack/requirements/global-requirements.txt"
        requirements.write_text("python-ironicclient\npython-masakariclient\n")

    def _configure(self, transport_url):
        home, auth = self.home, self._auth
        sample = (ROOT / "devstack/local.conf").read_text().partition("[[local|localrc]]")[2]
        (home / "devstack/localrc").write_text(f"""
            DEST={home}/stack DATA_DIR={home}/stack/data
            {sample}
            HOST_IP=127.0.0.1 HOST_IPV6=::1 SERVICE_LISTEN_ADDRESS=127.0.0.1 SERVICE_TIMEOUT=300
            STACK_USER=root VIRT_DRIVER=ironic MEMCACHE_SERVERS=127.0.0.1:{free_port()}
            DATABASE_USER=stack MYSQL_HOST=127.0.0.1 RABBIT_HOST=127.0.0.1
            BASE_SQL_CONN=mysql+pymysql://stack:$DATABASE_PASSWORD@127.0.0.1:{self._database_port}
            BAREMETAL_HA_CONF_DIR={home}/etc BAREMETAL_HA_FIRST_BMC_PORT=24900
            BAREMETAL_HA_PORT={self.port} BAREMETAL_HA_INSTANCE_HA_PORT={self.ha_port}
        """)
        (home / "afterwards").write_text(f"""
            SYSTEMD_DIR={home}/units NOVA_CONF={home}/nova.conf PYTHON={sys.executable}
            KEYSTONE_SERVICE_URI={auth["auth_url"]} SSL_BUNDLE_FILE=$DATA_DIR/ca-bundle.pem
            function echo_summary {{ echo "$@"; }}
            function get_transport_url {{ echo {transport_url}; }}
        """)
        (home / "nova.conf").write_text("[ironic]\nproject_name = demo\n")
        in_project = {name: value for name, value in auth.items() if name != "auth_type"}
        on_system = {k: v for k, v in in_project.items() if not k.startswith("project")}
        clouds = {
            "devstack-admin": {"auth": in_project},
            "devstack-system-admin": {"auth": on_system | {"system_scope": "all"}},
        }
        (home / "clouds.yaml").write_text(json.dumps({"clouds": clouds}))

    def run(self, *phases):
        own = {
            "SCRATCH": self.home,
            "TOP_DIR": self.home / "devstack",
            "OS_CLIENT_CONFIG_FILE": self.home / "clouds.yaml",
            "MYSQL_TCP_PORT": self._database_port,
        }
        env = {k: v for k, v in os.environ.items() if not k.startswith("OS_")}
        command = ["unshare", "--map-root-user", "--mount", HERE / "devstack-phases", *phases]
        subprocess.run(command, env=env | {k: str(v) for k, v in own.items()}, check=True)

    def openstack(self, *words):
        command = [self._programs / "openstack", "--os-cloud=devstack-system-admin", *words]
        env = {"OS_CLIENT_CONFIG_FILE": str(self.home / "clouds.yaml")}
        return subprocess.check_output([*command, "-f", "value"], env=env, text=True)

    def logs(self):
        return "".join(path.read_text() for path in self.home.glob("units/*.log"))


@pytest.fixture
def stack(cloud, tmp_path):
    if not (checkout := os.environ.get("DEVSTACK")):
        pytest.skip("DEVSTACK does not name a checkout of DevStack")
    yield Stack(checkout, cloud, tmp_path)
    for left in tmp_path.glob("units/*.pid"):
        with suppress(ProcessLookupError):
            os.kill(int(left.read_text()), signal.SIGKILL)


@pytest.mark.timeout(1800)
def test_the_phases_start_a_working_service_and_take_it_away(stack, cloud):
    stack.run("stack pre-install", "stack install", "stack post-config", "stack extra")

    assert "python-masakariclient" in (stack.home / "pip.log").read_text()
    assert (stack.home / "etc/baremetal-ha.conf").stat().st_mode & 0o077 == 0
    nova = configparser.ConfigParser()
    nova.read(stack.home / "nova.conf")
    assert dict(nova["ironic"]) == {"system_scope": "all"}
    # Through the catalog.
    assert stack.openstack("baremetal", "node", "list", "--fields", "name", "provision_state") == (
        "simulated-1 available\nsimulated-2 available\n"
    )
    assert "rack" in stack.openstack("segment", "create", "rack", "auto", "compute")

    token = {"X-Auth-Token": stack.openstack("token", "issue", "-c", "id").strip()}
    api = BareMetalClient(f"http://127.0.0.1:{stack.port}", token)
    ha = InstanceHaClient(f"http://127.0.0.1:{stack.ha_port}", token)
    assert api.send("GET", "/v1/nodes", headers={"X-Auth-Token": None}).status_code == 401
    # The service user asks the real Nova about the host, and the broker carries the call.
    host = {"name": "compute-1", "type": "COMPUTE", "control_attributes": "SSH"}
    ha.post("/v1/segments/rack/hosts", {"host": host})
    assert "boot_device" in api.get("/v1/nodes/simulated-1/management/boot_device")
    image = stack.home / "stack/data/baremetal-ha/rack/disk.img"
    image.write_bytes(b"a disk" * 4096)
    checksum = hashlib.sha256(image.read_bytes()).hexdigest()
    api.edit(
        "simulated-1", instance_info={"image_source": image.as_uri(), "image_checksum": checksum}
    )
    assert api.move("simulated-1", "active")["power_state"] == "power on"
    for trouble in ("Traceback", "Ignoring", "change-me"):
        assert trouble not in stack.logs()

    stack.run("unstack", "clean")

    eventually(lambda: not any(map(listening, (stack.port, stack.ha_port, 24900))))
    assert not [*stack.home.glob("units/*.pid"), *stack.home.glob("stack/data/baremetal-ha*")]
    assert not (stack.home / "etc").exists()
