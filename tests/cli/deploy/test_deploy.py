import gzip
from pathlib import Path

import pytest

from baremetal_ha.sim.agent import SimulatedServer
from tests.harness.commands import run  # noqa: F401
from tests.harness.config_drives import KEY, config_drive_of
from tests.harness.provisioning import IMAGE, IMAGE_SHA256, Site


@pytest.fixture
def site(deploy, rack, images, run):  # noqa: F811
    made = Site(deploy, rack, images)
    made.run = lambda line, *more: run(line, f"--url={made.api.url}", *more)
    Path("disk.img").write_bytes(IMAGE)
    Path("key.pub").write_text(f"{KEY}\n")
    return made


def test_a_bmcs_address_and_password_are_enough_for_a_deployed_server(site, monkeypatch):
    machine = site.rack.add("new")
    server = SimulatedServer(machine, site.api.url)
    address = machine.driver_info()["redfish_address"]
    monkeypatch.setenv("BMC_PASSWORD", machine.password)
    Path("user-data").write_bytes(b"\xef\xbb\xbf#cloud-config\r\npackages: [vim]\r\n")
    words = (
        "deploy web1 --image disk.img --ssh-key key.pub --user-data user-data "
        "--address 192.0.2.50/24 --gateway 192.0.2.1 --dns 192.0.2.2"
    )

    enrolled = site.run(
        f"enroll --bmc {address} --username {machine.username} --name web1 --manage",
        "--boot=virtual-media",
    )
    unasked = site.run(words)
    assert (enrolled.status, unasked.status, "--yes" in unasked.err) == (0, 1, True), enrolled
    assert site.api.node("web1")["provision_state"] == "manageable"
    deployed = site.run(words, "--yes")

    assert (deployed.status, deployed.out) == (0, "Deployed 1 node.\n"), deployed.err
    assert "web1  active" in deployed.err
    assert server.disk_writes == [IMAGE_SHA256]
    drive = config_drive_of(server)
    assert drive["meta_data"] == {
        "uuid": site.api.node("web1")["uuid"],
        "name": "web1",
        "hostname": "web1",
        "public_keys": {"key0": KEY},
    }
    assert drive["user_data"] == "#cloud-config\npackages: [vim]\n"
    [link], [network], [dns] = drive["network_data"].values()
    assert (link["ethernet_mac_address"], dns["address"]) == (machine.macs[0], "192.0.2.2")
    assert (network["ip_address"], network["netmask"]) == ("192.0.2.50", "255.255.255.0")
    assert network["routes"][0]["gateway"] == "192.0.2.1"


def test_a_deployed_node_is_overwritten_only_when_that_is_asked_for(site):
    server = site.available(instance_info={"image_os_hash_value": "stale", "root_gb": 5})
    words = "deploy server-0 --image disk.img --address 192.0.2.50/24 --yes"
    assert site.run(words).status == 0
    assert site.api.node(server.node)["instance_info"]["root_gb"] == 5

    again = site.run(words)
    assert (again.status, "It is deployed. To overwrite" in again.err) == (1, True)
    for flag in ("--skip-deployed", "--retry"):
        assert "Passed over as deployed already: 1." in site.run(words, flag).out
    site.available()
    clash = site.run(words.replace("server-0", "server-1"))
    assert "192.0.2.50, is that of the deployed node server-0" in clash.err

    url = site.instance_info["image_source"]
    failed = site.run(f"deploy server-0 --image {url} --checksum {'0' * 64} --rebuild --yes")
    assert failed.status == 1
    assert "Failed: 1.\nserver-0: " in failed.out
    assert "checksum" in failed.out
    # The old system has outlived that.
    assert "may still be on its disk" in site.run(words).err
    assert server.disk_writes == [IMAGE_SHA256]

    assert site.run(words, "--retry").status == 0
    assert server.disk_writes == [IMAGE_SHA256] * 2


def test_twenty_servers_deploy_from_one_sheet_and_a_failure_is_told(site, monkeypatch):
    machines = [site.rack.add(f"r1-{n:02}", nics=2) for n in range(1, 22)]
    servers = [SimulatedServer(machine, site.api.url) for machine in machines]
    rows = [
        f"{m.name}, {m.driver_info()['redfish_address']}, {m.username}, {m.password}"
        for m in machines
    ]
    Path("rack.csv").write_text("\n".join(["Server Name, iDRAC IP, User, Password", *rows]))
    assert site.run("enroll rack.csv").status == 0
    machines[-1].password = "changed"
    site.images.put("SHA256SUMS", f"{IMAGE_SHA256} *disk.img\n".encode())
    rows = [f"r1-{n:02};web{n};192.0.2.{n + 10};255.255.255.0;LACP" for n in range(1, 22)]
    Path("web.csv").write_text("\n".join(["Node;Host name;IP address;Netmask;Bond", *rows]))

    done = site.run(
        f"deploy --sheet web.csv --image {site.images.url('disk.img')} --ssh-key key.pub --yes"
    )

    assert done.status == 1
    assert done.out.startswith("Deployed 20 nodes. Failed: 1.\nr1-21: "), done.out
    assert "credentials refused" in done.out
    assert [server.disk_writes for server in servers] == [[IMAGE_SHA256]] * 20 + [[]]
    for n, server in enumerate(servers[:20], 1):
        drive = config_drive_of(server)
        *members, bond = drive["network_data"]["links"]
        assert drive["meta_data"]["hostname"] == f"web{n}"
        assert drive["network_data"]["networks"][0]["ip_address"] == f"192.0.2.{n + 10}"
        assert {link["ethernet_mac_address"] for link in members} == set(server.machine.macs)
        assert bond["bond_mode"] == "802.3ad"


def test_every_bad_row_is_named_and_no_node_is_touched(site):
    Path("private").write_text("-----BEGIN OPENSSH PRIVATE KEY-----\nhush\n")
    Path("broken.yaml").write_text("#cloud-config\npassword: hush\nruncmd: [a\n")
    Path("disk.gz").write_bytes(gzip.compress(IMAGE))
    rows = [
        ({"address": "192.0.2.5/24", "hostname": "a"}, None),
        ({"address": "192.0.2.5/25"}, "Its address, 192.0.2.5, is also that of a.csv, row 2"),
        ({"hostname": "A"}, "Its host name, a, is also that of a.csv, row 2"),
        ({"address": "192.0.2.300/24"}, "is no IP address"),
        ({"ssh_key": "private"}, "is a private key"),
        ({"user_data": "broken.yaml"}, "broken.yaml, line 4: This is not valid YAML"),
        ({"image": "disk.gz"}, "packed with gzip"),
        ({"image": site.images.url("absent.img")}, "HTTP 404"),
        ({"image": site.images.url("disk.img")}, "such as SHA256SUMS, has its checksum"),
        ({"checksum": "0" * 64}, "does not have that checksum"),
        ({"mac": "52:54:00:ff:ff:ff"}, "It has no interface 52:54:00:ff:ff:ff"),
        ({"bond": "lacp"}, "name those to bond with mac"),
        ({"node": "server-0"}, "Its node, server-0, is also that of a.csv, row 2"),
        ({"node": "nobody"}, "No node has that name"),
        ({}, "It has maintenance set"),
        ({}, "It belongs to instance"),
    ]
    servers = [site.enroll() for _ in rows[:-2]]
    servers += [site.enroll(maintenance=True), site.enroll(instance_uuid=servers[0].node)]
    titles = sorted({title for row, _ in rows for title in row})
    lines = [
        ",".join(({"node": f"server-{n}"} | row).get(title, "") for title in titles)
        for n, (row, _) in enumerate(rows)
    ]
    Path("a.csv").write_text("\n".join([",".join(titles), *lines]))

    refused = site.run("deploy a.csv --image disk.img --yes")

    assert (refused.status, "hush" in refused.err) == (1, False)
    *said, last = refused.err.splitlines()
    assert last == f"Nothing was deployed. Problems found: {len(rows) - 1}.", said
    for number, (_, cause) in list(enumerate(rows, 2))[1:]:
        assert [line for line in said if f"a.csv, row {number} (" in line and cause in line], said
    assert {node["provision_state"] for node in site.api.get("/v1/nodes")["nodes"]} == {"enroll"}
