import os
import subprocess

import pytest

from tests.peers.agent import rig
from tests.peers.tutorial import machines


def pytest_collection_modifyitems(items):
    for item in items:
        item.add_marker(pytest.mark.timeout(4 * machines.PATIENCE))


@pytest.fixture(scope="session", autouse=True)
def outer_network():
    """The tests move to a network that holds nothing else. This names the one that they left."""
    for script in ("build-guests", "build-stores"):
        subprocess.run([machines.HERE / script, machines.BUILT], check=True)
    with open("/proc/thread-self/ns/net") as outer:
        rig.isolate_network(machines.NETWORK)
        yield f"/proc/{os.getpid()}/fd/{outer.fileno()}"


@pytest.fixture
def start(tmp_path, request):
    def fresh(kind):
        machine = kind(tmp_path)
        request.addfinalizer(machine.stop)
        machine.start()
        return machine

    return fresh


@pytest.fixture
def site_dhcp(tmp_path):
    """The site's own DHCP server, which knows nothing of booting."""
    options = f"""conf-file=/dev/null port=0 no-daemon no-ping log-dhcp dhcp-ignore-clid
        bind-interfaces interface={machines.BRIDGE} dhcp-range=192.0.2.100,192.0.2.200
        dhcp-leasefile={tmp_path}/site-leases"""
    with (tmp_path / "site-dhcp.log").open("w") as log:
        server = subprocess.Popen(["dnsmasq", *(f"--{o}" for o in options.split())], stderr=log)
    yield server
    server.terminate()
    server.wait()
