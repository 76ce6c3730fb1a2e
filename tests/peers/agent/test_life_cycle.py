"""The real ironic-python-agent, in QEMU, through our API."""

import re
import subprocess
import sys
import threading
import uuid

import pytest

from tests.harness.provisioning import ImageServer
from tests.harness.waiting import eventually
from tests.peers.agent import rig
from tests.peers.agent.lab import image


def is_blank(disk):
    return not disk.read_bytes().strip(b"\0")


def as_rescuer(lab, password, command):
    (asker := lab.home / "askpass").write_text(f"#!/bin/sh\necho '{password}'\n")
    asker.chmod(0o700)
    address = (lab.home / "leases").read_text().split()[2]
    env = {"SSH_ASKPASS": str(asker), "SSH_ASKPASS_REQUIRE": "force"}
    return eventually(lambda: rig.ssh(f"rescue@{address}", command, env=env), rig.PATIENCE)


def deploy_and_see_it_boot(lab):
    marker = str(uuid.uuid4())
    lab.move("active", "active", configdrive={"user_data": marker})
    lab.guest.wait_for(f"INSTANCE-BOOTED {marker} END")
    return marker


@pytest.mark.parametrize(
    ("interface", "mode", "file"),
    [("ipxe", "bios", "instance.raw"), ("redfish-virtual-media", "uefi", "instance.qcow2")],
)
def test_whole_life(lab, interface, mode, file):
    lab.start()
    guest = lab.add_guest(mode)
    with guest.disks[0].open("r+b") as disk:
        disk.seek(100 << 20)
        disk.write(b"the last tenant's data")
    lab.enroll(boot_interface=interface, instance_info=image(file))

    lab.move("provide", "available")
    assert is_blank(guest.disks[0])

    marker = deploy_and_see_it_boot(lab)

    lab.move("rescue", "rescue", rescue_password="open sesame")
    guest.wait_for("The user rescue can log in.")
    assert as_rescuer(lab, "open sesame", "echo open sesame | sudo -S id -un") == "root\n"

    lab.move("unrescue", "active")
    guest.wait_for(f"INSTANCE-BOOTED {marker} END", times=2)

    assert not is_blank(guest.disks[0])
    lab.move("deleted", "available")
    assert is_blank(guest.disks[0])
    assert not guest.machine.is_on


@pytest.mark.parametrize(
    ("interface", "mode"),
    [
        ("ipxe", "uefi"),
        ("redfish-virtual-media", "bios"),
        ("pxe", "bios"),
        ("pxe", "uefi"),
        ("http-ipxe", "uefi"),
        ("http", "uefi"),
    ],
)
def test_other_ways_to_boot(lab, interface, mode):
    by_http = {
        "api": {"port": 80},
        "deploy": {"http_url": f"http://{rig.HOST}/boot"},
        "pxe": {"uefi_pxe_bootfile_name": "grubhttp.efi"},
    }
    lab.start(**(by_http if interface == "http" else {}))
    guest = lab.add_guest(mode)
    # The tiny system as a ramdisk shows each loader's work without the wait for an agent.
    info = {
        "kernel": f"file://{rig.BUILT}/kernel",
        "ramdisk": f"file://{rig.BUILT}/instance.initrd",
        "ramdisk_kernel_arguments": 'motto="two words" hash=$6$x',
    }
    lab.enroll(boot_interface=interface, instance_info=info, automated_clean=False)
    lab.move("provide", "available")

    lab.move("active", "active")

    guest.wait_for("COMMAND-LINE")
    line = eventually(lambda: re.search(r"COMMAND-LINE (.*) END", guest.console))[1]
    assert "motto=two words hash=$6$x" in line.replace('"', "")
    if interface != "redfish-virtual-media":
        assert guest.machine.macs[0] in line.replace("-", ":")


def test_the_conductor_is_killed_while_the_image_is_written(lab):
    lab.start("api", cluster={"lease_duration": 30})
    guest = lab.add_guest("bios")
    content = (rig.BUILT / "instance.raw").read_bytes()
    half_sent, go_on = threading.Event(), threading.Event()

    def in_two_halves(handler):
        handler.answer(200, content[: len(content) // 2], **{"Content-Length": len(content)})
        half_sent.set()
        go_on.wait(rig.PATIENCE)
        handler.wfile.write(content[len(content) // 2 :])

    def start_conductor(name):
        lab.deployment.config(name, {})
        config = lab.deployment.home / f"{name}.conf"
        command = [sys.executable, "-m", "baremetal_ha", "conductor", "--config-file", config]
        conductors.append(subprocess.Popen(command))
        eventually(lambda: name in str(lab.api.get("/v1/conductors")), rig.PATIENCE)

    server, conductors = ImageServer(rig.HOST), []
    source = {"image_source": server.put("disk", in_two_halves), "image_download_source": "http"}
    info = image("instance.raw") | source | {"image_disk_format": "raw"}
    try:
        start_conductor("doomed")
        lab.enroll(instance_info=info, automated_clean=False)
        lab.move("provide", "available")
        lab.api.ask(lab.node, "active", configdrive={"user_data": "survived"})
        assert half_sent.wait(rig.PATIENCE), guest.console[-3000:]

        conductors[0].kill()
        go_on.set()
        start_conductor("heir")

        lab.arrive("active")
        guest.wait_for("INSTANCE-BOOTED survived END")
        assert server.downloads["disk"] == 1
        assert guest.console.count("Attempting to download image") == 1
    finally:
        go_on.set()
        server.stop()
        for conductor in conductors:
            conductor.kill()
            conductor.wait()
