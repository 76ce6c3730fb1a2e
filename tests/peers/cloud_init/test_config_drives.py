"""Real cloud-init reads the drives that reach a server's disk, and renders their networks.

Debian's package is unpacked, not installed, so nothing of it runs at this machine's next boot.
CLOUD_INIT_SOURCE names a checkout to use instead.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from baremetal_ha.sim.agent import SimulatedServer
from tests.harness.commands import run  # noqa: F401
from tests.harness.config_drives import KEY, files_on

SHEET = f"""node,hostname,address,gateway,dns,mac,bond,vlan,mtu,user,ssh_key,user_data
static,web1.example.org,192.0.2.50/24 2001:db8::50/64,192.0.2.1 fe80::1,192.0.2.2,52:54:00:00:01:02,,,,ops,{KEY},web.yaml
bonded,,192.0.2.51/25,192.0.2.1,192.0.2.2 192.0.2.3,,lacp,40,9000,,{KEY},
leased,,dhcp,,,,active-backup,,,,{KEY},
"""  # noqa: E501


@pytest.fixture(scope="module")
def cloud_init(tmp_path_factory):
    if source := os.environ.get("CLOUD_INIT_SOURCE"):
        return Path(source)
    folder = tmp_path_factory.mktemp("cloud-init")
    subprocess.run(["apt-get", "download", "cloud-init"], cwd=folder, check=True)
    subprocess.run(["dpkg-deb", "-x", *folder.glob("*.deb"), folder], check=True)
    return folder / "usr/lib/python3/dist-packages"


@pytest.fixture
def read(cloud_init, tmp_path):
    def read(server):
        folder = tmp_path / server.machine.name
        for name, content in files_on(server.disk.config_drive).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        words = [sys.executable, Path(__file__).with_name("read_drive.py"), folder]
        env = os.environ | {"PYTHONPATH": str(cloud_init)}
        return json.loads(subprocess.check_output([*words, *server.machine.macs], env=env))

    return read


def test_the_least_that_a_client_can_send_is_accepted(site, read):
    server = site.available()

    site.api.ask(server.node, "active", configdrive={"user_data": "#cloud-config\nlocale: C\n"})
    site.api.settled(server.node)

    seen = read(server)
    assert (seen["instance"], seen["config"]) == (server.node, {"locale": "C"})


def test_a_sheets_names_keys_and_networks_arrive(site, run, read):  # noqa: F811
    servers = []
    for number, name in enumerate(("static", "bonded", "leased"), 1):
        macs = tuple(f"52:54:00:00:0{number}:0{nic}" for nic in (1, 2))
        machine = site.rack.add(name, macs=macs)
        servers.append(SimulatedServer(machine, site.api.url))
        info = {"driver_info": machine.driver_info(), "instance_info": site.instance_info}
        site.api.enroll("redfish", name=name, **info)
    Path("a.csv").write_text(SHEET)
    Path("web.yaml").write_text("#cloud-config\nruncmd: [echo Zürich]\n")

    done = run(f"deploy --sheet a.csv --yes --url={site.api.url}")

    assert done.status == 0, done
    static, bonded, leased = seen = list(map(read, servers))
    assert [each["hostname"] for each in seen] == ["web1.example.org", "bonded", "leased"]
    assert [each["keys"] for each in seen] == [[KEY]] * 3
    assert [each["user"][0] for each in seen] == ["ops", "debian", "debian"]
    assert static["user"][1]["sudo"]
    assert static["config"] == {"runcmd": ["echo Zürich"]}
    plans = [yaml.safe_load(each["network"]["netplan"])["network"] for each in seen]

    [(name, nic)] = plans[0]["ethernets"].items()
    assert (name, nic["addresses"]) == ("eno2", ["192.0.2.50/24", "2001:db8::50/64"])
    routes = [(route["to"], route["via"]) for route in nic["routes"]]
    assert routes == [("0.0.0.0/0", "192.0.2.1"), ("::/0", "fe80::1")]
    assert nic["nameservers"]["addresses"] == ["192.0.2.2"]

    bond, vlan = plans[1]["bonds"]["bond0"], plans[1]["vlans"]["bond0.40"]
    assert (bond["interfaces"], bond["mtu"]) == (["eno1", "eno2"], 9000)
    assert bond["parameters"] == {"mode": "802.3ad", "mii-monitor-interval": 100}
    assert (vlan["link"], vlan["id"], vlan["addresses"]) == ("bond0", 40, ["192.0.2.51/25"])
    assert vlan["nameservers"]["addresses"] == ["192.0.2.2", "192.0.2.3"]
    assert plans[2]["bonds"]["bond0"]["dhcp4"] is True

    for renderer, text in static["network"].items():
        for wanted in ("192.0.2.50/24", "2001:db8::50/64", "192.0.2.1", "192.0.2.2"):
            assert wanted in text, (renderer, text)
    # Debian 12's release writes no bond's mode for NetworkManager, whatever the drive says.
    for renderer in ("eni", "network_manager") if "CLOUD_INIT_SOURCE" in os.environ else ("eni",):
        for wanted in ("802.3ad", "192.0.2.51/25", "192.0.2.3", "9000"):
            assert wanted in bonded["network"][renderer], bonded["network"][renderer]
        assert "active-backup" in leased["network"][renderer]
