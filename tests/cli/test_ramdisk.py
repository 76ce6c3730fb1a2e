"""`ramdisk build` with published images. `tox -e agent` builds one from packages, and boots it."""

import hashlib
import runpy
import shutil
import subprocess
from pathlib import Path

import pytest

from baremetal_ha.cli import ramdisk
from tests.harness.commands import run  # noqa: F401
from tests.harness.deployment import write_config

KERNEL = bytes(0x202) + b"HdrS and the rest"


def digest(content):
    return hashlib.sha256(content).hexdigest()


@pytest.fixture
def build(run, images, tmp_path):  # noqa: F811
    config = write_config(tmp_path / "conf", {"conductor": {"ramdisk_path": tmp_path / "agent"}})

    def published(content, kernel=KERNEL, checksum=None):
        sums = images.put("ipa.initramfs.sha256", f"{digest(content)}  ipa.initramfs\n".encode())
        (tmp_path / "ipa.kernel").write_bytes(kernel)
        url = images.put("ipa.initramfs", content)
        return run(
            f"ramdisk build --config-file {config} --architecture amd64 "
            f"--kernel ipa.kernel --kernel-checksum {digest(kernel)} "
            f"--ramdisk {url} --ramdisk-checksum {checksum or sums}"
        )

    return published


def booted(site):
    server = site.available(properties={"cpu_arch": "x86_64"})
    site.api.move(server.node, "active")
    return server.ramdisks[0]


def test_a_running_service_boots_the_last_good_build(build, open_site, tmp_path):
    unset = {f"{use}_{part}": "" for use in ("deploy", "rescue") for part in ("kernel", "ramdisk")}
    site = open_site(conductor=unset | {"ramdisk_path": tmp_path / "agent"})
    for content in (b"first", b"second", b"third", b"third"):
        assert build(content).status == 0

    assert "does not match its checksum" in build(b"fourth", checksum=digest(b"other")).err
    assert "swapped" in build(b"fifth", kernel=b"no kernel").err

    loaded = booted(site)
    assert (loaded.kernel, loaded.ramdisk) == (KERNEL, b"third")
    kept = {path.read_bytes() for path in (tmp_path / "agent").glob("*/ramdisk")}
    assert kept == {b"second", b"third"}


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--kernel k --ramdisk r", "also need --kernel-checksum and --ramdisk-checksum"),
        ("--kernel k --kernel-checksum 0 --ramdisk r --ramdisk-checksum 0 --san", "--san cannot"),
        ("--package a,b", "not a name"),
        ("--overlay absent", "not a directory"),
    ],
)
def test_flags_that_do_not_fit_are_named(run, flags, cause):  # noqa: F811
    result = run(f"ramdisk build --output out {flags}")
    assert result.status and cause in result.err


@pytest.mark.skipif(not shutil.which("cpio"), reason="needs cpio")
def test_a_network_boot_carries_the_apis_certificate(open_site, tmp_path):
    (ca := tmp_path / "ca.crt").write_text("the certificate")
    loaded = booted(open_site(agent={"api_ca_file": ca})).ramdisk

    # Linux looks for the next archive at a multiple of four bytes.
    assert loaded[:16] == b"deploy ramdisk\0\0"
    subprocess.run(["cpio", "--extract", "--quiet"], input=loaded[16:], cwd=tmp_path, check=True)
    settings = (tmp_path / "etc/ironic-python-agent.d/api-ca.conf").read_text()
    assert (tmp_path / settings.split("cafile = /")[1].strip()).read_text() == "the certificate"


def test_the_ramdisk_understands_a_vlan_on_a_bond():
    script = Path(ramdisk.__file__).with_name("overlay") / "root/usr/local/sbin/static-network"
    route = {"network": "0.0.0.0", "netmask": "0.0.0.0", "gateway": "192.0.2.254"}
    address = {"ip_address": "192.0.2.9", "netmask": "255.255.255.0", "routes": [route]}
    data = {
        "links": [
            {"id": "a", "type": "phy", "ethernet_mac_address": "52:54:00:00:00:01"},
            {"id": "b", "type": "bond", "bond_links": ["a"], "bond_mode": "802.3ad"},
            {"id": "v", "type": "vlan", "vlan_link": "b", "vlan_id": 7},
        ],
        "networks": [{"link": "v", "type": "ipv4", **address}],
    }

    files = dict(runpy.run_path(str(script))["networkd_files"](data))

    assert {"PermanentMACAddress=52:54:00:00:00:01", "Bond=bond0"} <= set(files["10-0.network"])
    assert "Mode=802.3ad" in files["10-1.netdev"] and "VLAN=vlan1" in files["10-1.network"]
    assert {"Address=192.0.2.9/24", "Destination=0.0.0.0/0"} <= set(files["10-2.network"])
