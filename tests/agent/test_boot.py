import json
import re
import shlex
import threading

import pytest
import requests
from hypothesis import given
from hypothesis import strategies as st

from baremetal_ha.drivers.boot.scripts import for_grub, split_parameters
from baremetal_ha.model.errors import Invalid
from baremetal_ha.sim.agent import Behaviour
from tests.harness.provisioning import IMAGE_SHA256
from tests.harness.waiting import eventually

NETWORK_DATA = {"links": [], "networks": [], "services": []}


def booting(site, **fields):
    """A node that waits for an agent which never comes."""
    server = site.available(behaviour=Behaviour(hangs_on_boot=1), **fields)
    site.api.ask(server.node, "active")
    site.api.wait_for(server.node, provision_state="wait call-back")
    return server


def script(site, mac):
    return site.api.send("GET", f"/boot/ipxe?macs=,{mac},").text


def test_the_script_gives_the_nodes_kernel_and_parameters(site):
    own = {"kernel_append_params": "%default% console=ttyS0"}
    server = site.available(driver_info=own)

    site.api.move(server.node, "active")

    [loaded] = server.ramdisks
    assert (loaded.kernel, loaded.ramdisk) == (b"deploy kernel", b"deploy ramdisk")
    assert loaded.parameters == {
        "nofb": "",
        "vga": "normal",
        "console": "ttyS0",
        "ipa-api-url": site.api.url,
        "BOOTIF": server.machine.macs[0],
        "initrd": "ramdisk",
    }


def test_only_unknown_machines_get_the_fallback_script(open_site, tmp_path):
    (fallback := tmp_path / "discover.ipxe").write_bytes(b"\xef\xbb\xbf#!ipxe\r\necho new\r\n")
    site = open_site(pxe={"ipxe_fallback_script": fallback})
    server = site.available()

    assert script(site, server.machine.macs[0]) == "#!ipxe\nexit 1\n"
    assert script(site, "02:00:00:ff:ff:ff") == "#!ipxe\necho new\n"


def test_a_files_address_opens_no_other_file_and_ends_with_the_operation(site):
    server = booting(site)
    url = re.search(r"kernel (\S+)", script(site, server.machine.macs[0]))[1]

    part = requests.get(url, headers={"Range": "bytes=7-9"}, timeout=60)
    assert (part.status_code, part.content) == (206, b"ker")
    assert requests.head(url, timeout=60).headers["Content-Length"] == "13"
    for other in ("image", "boot.iso", "ramdisk", "..%2Fkernel", "%FF"):
        assert requests.get(url.replace("kernel", other), timeout=60).status_code == 404
    assert requests.post(url, timeout=60).status_code == 405

    site.fail(server, "abort")
    assert requests.get(url, timeout=60).status_code == 404


@pytest.mark.parametrize("field", ["driver_info", "instance_info"])
def test_kernel_parameters_cannot_carry_a_command(site, field):
    server = site.available()

    for text in ("quiet\nchain http://127.0.0.1/x", "a || shell", "a=${root-path}", "a' ; halt '"):
        site.api.edit(server.node, **{f"{field}/kernel_append_params": text})
        path = f"/v1/nodes/{server.node}/states/provision"
        response = site.api.send("PUT", path, {"target": "active"})
        assert (response.status_code, "kernel_append_params" in response.text) == (400, True)
    assert server.machine.boots == []


def test_a_pxe_template_is_never_read(site, tmp_path):
    (template := tmp_path / "template").write_text("#!ipxe\necho from the template\n")

    server = booting(site, driver_info={"pxe_template": str(template)})

    text = script(site, server.machine.macs[0])
    assert "kernel http" in text
    assert "template" not in text


@given(st.text(" \n\t\r'\"\\`$#;|&{}=aé", max_size=12))
def test_accepted_parameters_are_plain_words_to_every_loader(text):
    try:
        words = split_parameters(text)
    except Invalid:
        return
    line = " ".join(words)
    assert line.split() == text.split()
    assert line.isascii()
    assert line.isprintable()
    assert not {"||", "&&", ";"} & set(line.split())
    assert not any(token.startswith("#") or "${" in token for token in line.split())
    assert shlex.split(for_grub(words)) == [word.replace('"', "") for word in words]


@pytest.fixture
def isolinux(tmp_path):
    (loader := tmp_path / "loader").write_bytes(bytes(4096))
    return {"isolinux_bin": loader, "ldlinux_c32": loader}


@pytest.mark.parametrize(
    ("interface", "mode", "device"),
    [
        ("redfish-virtual-media", "uefi", "cdrom"),
        ("redfish-virtual-media", "bios", "cdrom"),
        ("redfish-https", "uefi", "http"),
    ],
)
def test_an_iso_carries_the_token_and_the_network_data(
    open_site, isolinux, interface, mode, device
):
    site = open_site(DEFAULT=isolinux)
    server = site.available(
        boot_interface=interface,
        properties={"capabilities": f"boot_mode:{mode}"},
        network_data=NETWORK_DATA,
        behaviour=Behaviour(gates={"write_image": (gate := threading.Event())}),
    )
    site.api.ask(server.node, "active")
    eventually(lambda: server.steps_run)

    [loaded], boot = server.ramdisks, server.machine.boots[0]
    assert (boot.device, boot.mode) == (device, mode)
    assert loaded.parameters["ipa-agent-token"] == server.agent.token
    assert server.agent.commands.config["agent_token"] == "******"
    assert json.loads(loaded.files["/openstack/latest/network_data.json"]) == NETWORK_DATA
    assert script(site, server.machine.macs[0]) == "#!ipxe\nexit 1\n"

    gate.set()
    site.api.wait_for(server.node, provision_state="active")
    assert server.running == IMAGE_SHA256
    assert (server.machine.media, server.machine.http_boot_url) == ({}, None)
    assert requests.get(boot.url, timeout=60).status_code == 404
    cached = (site.deployment.home / "images").glob("*/data")
    assert not any(server.agent.token.encode() in path.read_bytes() for path in cached)


@pytest.mark.parametrize("interface", ["ipxe", "redfish-virtual-media"])
def test_a_ramdisk_instance_boots_again_and_after_servicing(site, interface):
    info = {
        "kernel": site.images.put("live-kernel", b"live kernel"),
        "ramdisk": site.images.put("live-ramdisk", b"live ramdisk"),
        "ramdisk_kernel_arguments": "role=worker",
    }
    server = site.available(boot_interface=interface, instance_info=info)

    def runs_it(boots):
        eventually(lambda: len(server.ramdisks) == boots and server.running == "ramdisk")
        assert server.ramdisks[-1].ramdisk == b"live ramdisk"
        assert server.ramdisks[-1].parameters["role"] == "worker"

    site.api.move(server.node, "active")
    runs_it(1)
    site.api.power(server.node, "rebooting")
    runs_it(2)
    steps = [{"interface": "deploy", "step": "burnin_cpu"}]
    site.api.move(server.node, "service", service_steps=steps)
    runs_it(4)

    site.api.move(server.node, "deleted")
    assert (server.disk_writes, server.machine.media) == ([], {})
    assert script(site, server.machine.macs[0]) == "#!ipxe\nexit 1\n"


def test_a_ready_made_iso_is_mounted_as_it_is(site):
    info = {"boot_iso": site.images.put("live.iso", b"an ISO")}
    machine = site.rack.add("plain")
    node = site.api.enroll(
        "redfish",
        driver_info=machine.driver_info(),
        boot_interface="redfish-virtual-media",
        instance_info=info,
    )

    site.api.move(node, "manage", "provide", "active")

    assert machine.boot_persistent
    assert requests.get(machine.boots[-1].url, timeout=60).content == b"an ISO"


def test_pxe_files_and_dhcp_records_last_as_long_as_the_boot(open_site, tmp_path):
    (loader := tmp_path / "grub").write_bytes(b"GRUB")
    site = open_site(
        dhcp={"dhcp_provider": "dnsmasq"},
        dnsmasq={"dhcp_optsdir": tmp_path / "opts", "dhcp_hostsdir": tmp_path / "hosts"},
        pxe={"tftp_root": tmp_path / "tftp", "loader_file_paths": f"bootx64.efi:{loader}"},
    )
    server = booting(site, boot_interface="pxe")
    mac, tftp = server.machine.macs[0], tmp_path / "tftp"

    [host], [options] = (tmp_path / "hosts").iterdir(), (tmp_path / "opts").iterdir()
    tag = host.read_text().strip().rpartition("set:")[2]
    assert options.read_text() == f'tag:{tag},67,"bootx64.efi"\n'
    assert (tftp / "bootx64.efi").read_bytes() == b"GRUB"
    assert site.api.send("GET", "/boot/loaders/bootx64.efi").content == b"GRUB"
    kernel = shlex.split((tftp / f"{mac}.conf").read_text())[1]
    assert (tftp / kernel.lstrip("/")).read_bytes() == b"deploy kernel"

    site.fail(server, "abort")
    assert host.read_text() == f"{mac},set:baremetal-ha\n"
    assert not any(server.node in str(path) or mac in str(path) for path in tftp.rglob("*"))
    assert list((tftp / "pxelinux.cfg").iterdir()) == []


def test_the_cache_is_swept(open_site):
    site = open_site(conductor={"cache_clean_up_interval": 0.1})
    site.api.move(site.available().node, "active")
    cache = site.deployment.home / "images"
    assert len(list(cache.iterdir())) == 3

    options = {"pxe": {"image_cache_ttl": 0.001}}
    site.deployment.start("conductor", **options)

    eventually(lambda: not any(cache.iterdir()))
