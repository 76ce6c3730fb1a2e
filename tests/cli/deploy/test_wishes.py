"""What the cells of a sheet mean. These need no service."""

import contextlib
import ipaddress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from baremetal_ha.api.bulk.deploy import first_boot
from baremetal_ha.api.bulk.deploy.networks import Hardware, read_network
from baremetal_ha.api.bulk.deploy.user_data import check_user_data
from baremetal_ha.api.bulk.deploy.wish import Wish
from baremetal_ha.api.bulk.sheets import read_sheet
from baremetal_ha.cli.deploy.wishes import TITLES
from baremetal_ha.model.errors import Invalid
from baremetal_ha.schemas.node_values import NETWORK_DATA
from tests.harness.config_drives import KEY

MACS = [f"52:54:00:00:00:0{n}" for n in range(4)]


def wish(**cells):
    return Wish("row 2", "a", {name: [text] for name, text in cells.items()})


def hardware(linked=(), grouped=()):
    ports = [
        {"address": mac, "pxe_enabled": True, "portgroup_uuid": "g" if n in grouped else None}
        for n, mac in enumerate(MACS)
    ]
    nics = [{"mac_address": mac, "has_carrier": n in linked} for n, mac in enumerate(MACS)]
    return Hardware(ports, [{"uuid": "g", "mode": "1"}] if grouped else [], nics)


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ({"address": "192.0.2.5"}, "needs its prefix length"),
        ({"address": "192.0.2.05/24"}, "is no IP address"),
        ({"address": "192.0.2.5-9/24"}, "is no IP address"),
        ({"address": "192.0.2.255/24"}, "cannot be a machine's address"),
        ({"address": "192.0.2.5", "netmask": "255.0.255.0"}, "no prefix length or netmask"),
        ({"address": "192.0.2.5/25", "netmask": "24"}, None),
        ({"address": "192.0.2.5/24", "gateway": "192.0.3.1"}, "is outside 192.0.2.0/24"),
        ({"address": "192.0.2.5/24", "gateway": "192.0.2.5"}, "its own address"),
        ({"gateway": "192.0.2.1"}, "a gateway but no address"),
        ({"address": "DHCP", "gateway": "192.0.2.1"}, None),
        ({"dns": "ns.example"}, "is no IP address"),
        ({"mac": f"{MACS[0]} {MACS[1]}"}, "Give the mode of their bond"),
        ({"bond": "fast"}, "not one of balance-rr"),
        ({"vlan": "4095"}, "from 1 to 4094"),
        ({"vlan": "40.0", "mtu": "9,000", "bond": "none"}, None),
    ],
)
def test_a_network_that_would_cut_the_server_off_is_refused(cells, cause):
    with pytest.raises(Invalid, match=cause) if cause else contextlib.nullcontext():
        read_network(wish(**cells))


def test_an_interface_is_chosen_only_where_there_is_no_doubt():
    def links(found, **cells):
        data = read_network(wish(address="192.0.2.5/24", **cells)).data(found)
        return [link.get("bond_mode") or link["ethernet_mac_address"] for link in data["links"]]

    assert links(hardware(linked=[2])) == [MACS[2]]
    assert links(hardware(linked=[1, 3]), bond="4") == [MACS[1], MACS[3], "802.3ad"]
    assert links(hardware(grouped=[2, 3])) == [MACS[2], MACS[3], "active-backup"]
    with pytest.raises(Invalid, match=f"name the one to use with mac: .*{MACS[1]} .link up"):
        links(hardware(linked=[1, 3]))


@settings(max_examples=100)
@given(st.ip_addresses(), st.integers(0, 130), st.sampled_from(["", "lacp"]), st.integers(1, 5000))
def test_any_address_is_refused_or_arrives_in_a_form_that_the_api_takes(ip, length, bond, vlan):
    try:
        network = read_network(wish(address=f"{ip}/{length}", bond=bond, vlan=str(vlan)))
    except Invalid:
        return
    data = network.data(hardware(linked=[0, 1] if bond else [0]))
    [given] = NETWORK_DATA.parse(data, (1, 66))["networks"]
    ones = int(ipaddress.ip_address(given["netmask"])).bit_count()
    assert (given["ip_address"], ones, given["link"]) == (str(ip), length, f"vlan{vlan}")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("#!/bin/sh\n: [", None),
        ("#cloud-config\nwireguard: {}\nruncmd: [[ls, -l], ls]", None),
        ('{"ignition": {"version": "3.4.0"}}', None),
        ("packages: [vim]", "must begin with #cloud-config"),
        ("# cloud-config\npackages: [vim]", "must begin with #cloud-config"),
        ("#cloud-config\nusers:\n\t- hush", "line 3: This is not valid YAML"),
        ("#cloud-config\n- hush", "must map names"),
        ("#cloud-config\npackages: hush", "line 2: packages must be a list"),
        ("#cloud-config\nruncmd: [a]\nruncmd: [b]", "line 3: runcmd is given twice"),
        ("#cloud-config\nruncmd:\n- echo hush: b", "Item 1 of runcmd is no command"),
        ("#cloud-config\nwrite_file: []", "Is it write_files"),
        ("#cloud-config\nnetwork: {version: 2}", "takes no network from user data"),
        ("MIME-Version: 1.0\nContent-Type: text/cloud-config\n\nhush: [", "not valid YAML"),
    ],
)
def test_user_data_that_cloud_init_would_not_obey_is_refused_unseen(text, cause):
    with pytest.raises(Invalid, match=cause) if cause else contextlib.nullcontext() as refusal:
        check_user_data(text, "a.yaml")
    assert "hush" not in str(refusal and refusal.value)


def test_keys_are_whole_and_may_share_a_cell():
    other = KEY.replace("me@desk", "you, at home")
    assert first_boot.ssh_keys(wish(ssh_key=f"{KEY}; {other}\n{KEY}")) == [KEY, other]
    with pytest.raises(Invalid, match="not a whole public key"):
        first_boot.ssh_keys(wish(ssh_key=KEY[:50]))


def test_a_row_that_is_commented_out_is_never_deployed(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("node,notes\n#db1,keep\nweb1,#2")
    assert [cells for _, cells in read_sheet(path, TITLES, "utf-8", []).rows] == [["web1", "#2"]]
    for text in ("notes,node\n# keep,db1", "rack,node\n#r1,db1"):
        path.write_text(text)
        with pytest.raises(Invalid, match="row 2: It begins with #"):
            read_sheet(path, TITLES, "utf-8", ["rack"])
