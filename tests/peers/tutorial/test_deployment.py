"""The tutorial's five commands take a server in QEMU to a Linux with real cloud-init.

BAREMETAL_HA_RAMDISKS may name what an earlier `ramdisk build --output` made, to spare the build.
"""

import hashlib
import os
import re
import ssl

import pytest

from baremetal_ha.cli.setup.certificate import self_signed
from baremetal_ha.sim.rack import Rack
from tests.harness.provisioning import ImageServer
from tests.harness.waiting import eventually
from tests.peers.agent import rig
from tests.peers.tutorial import machines, page

INSTALLED_RAMDISKS = "var/lib/baremetal-ha-images/agent"


@pytest.fixture
def server(tmp_path):
    (pem := tmp_path / "bmc.pem").write_bytes(b"".join(self_signed(["bmc.example"])))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem)
    with Rack(machines.BMC) as rack:
        guest = rig.Guest(rack.add("server", tls=tls, port=443), tmp_path, disk_mib=5 * 1024)
        yield guest
        guest.stop()


@pytest.fixture(scope="module")
def deploy_command():
    """The page's, with our own Debian in the place of the one that it names on the internet."""
    [(url, name)] = re.findall(r"(https://\S+/(\S+))", page.DEPLOY)
    images, content = ImageServer(machines.ROUTER), (machines.BUILT / "debian.qcow2").read_bytes()
    images.put("SHA512SUMS", f"{hashlib.sha512(content).hexdigest()}  {name}\n".encode())
    yield page.DEPLOY.replace(url, images.put(name, lambda asker: asker.answer(200, content)))
    images.stop()


@pytest.fixture(scope="module")
def build_ramdisk(outer_network):
    """The first machine runs the page's command, and the others get a copy of its work."""
    built = os.environ.get("BAREMETAL_HA_RAMDISKS")

    def build(machine):
        nonlocal built
        if built:
            machines.call("cp", "-a", built, machine.root / INSTALLED_RAMDISKS)
        else:
            machine.type_online(page.BUILD, outer_network)
            built = machine.root / INSTALLED_RAMDISKS

    return build


@pytest.fixture
def machine(start):
    chroot = start(machines.Chroot)
    for command in page.INSTALL:
        chroot.type(command)
    return chroot


def enroll(machine, server):
    machine.type(page.ENROLL, {r"(?i)password[^\n]*: $": server.machine.password})


@pytest.mark.parametrize(
    ("setup", "device"),
    [(page.FOR_VIRTUAL_MEDIA, "cdrom"), (page.AS_PROXY, "pxe")],
    ids=["virtual-media", "network"],
)
def test_five_commands_end_in_a_login(
    site_dhcp, machine, server, build_ramdisk, deploy_command, setup, device
):
    machine.type(setup)
    build_ramdisk(machine)
    enroll(machine, server)
    machine.type(deploy_command)

    def logged_in():
        said = machine.type(f"{page.LOG_IN} 'echo I am $(hostname); ip -4 address'", check=False)
        return "I am" in said and said

    server.wait_for("login:")
    said = eventually(logged_in, rig.PATIENCE, lambda: server.console[-3000:])
    assert "I am web1\n" in said
    assert re.search(r"inet 192\.0\.2\.50/24 .*\n +valid_lft forever", said)
    *agents, last = (boot.device for boot in server.machine.boots)
    assert (set(agents), last) == ({device}, "disk")
    status, _ = map(machine.type, page.LOOK)
    assert "1 active" in status


@pytest.mark.parametrize("mode", ["bios", "uefi"])
def test_as_the_only_dhcp_server_it_boots_the_agent(
    machine, server, build_ramdisk, deploy_command, mode
):
    server.machine.boot_mode = mode
    machine.type(page.AS_DHCP_SERVER)
    build_ramdisk(machine)
    enroll(machine, server)

    machine.type(f"{deploy_command} --no-wait")

    server.wait_for("ironic-python-agent[")


def test_dhcp_runs_only_when_asked_and_never_beside_another_server(site_dhcp, machine, tmp_path):
    assert "failed: 0" in machine.type(page.FOR_VIRTUAL_MEDIA)
    refusal = machine.type(page.AS_DHCP_SERVER, check=False)
    assert f"{machines.ROUTER} gives out addresses on eth0 already" in refusal

    site_dhcp.terminate()
    assert machines.leased_address(tmp_path) == []

    assert "restart baremetal-ha.service" in machine.type(page.AS_DHCP_SERVER)
    assert machines.leased_address(tmp_path)[1] == machines.ROUTER
    assert "There is nothing to change." in machine.type(page.AS_DHCP_SERVER)

    machine.type("sudo baremetal-ha setup --dhcp none")
    assert machines.leased_address(tmp_path) == []
