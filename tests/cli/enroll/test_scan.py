"""Scans of simulated BMCs, each on a loopback address of its own and all on one port."""

import ipaddress
import ssl
from contextlib import ExitStack

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from baremetal_ha.api.bulk.enroll.addresses import MOST_ADDRESSES, expand
from baremetal_ha.model.errors import Invalid
from baremetal_ha.sim.agent import SimulatedServer
from baremetal_ha.sim.rack import Rack
from tests.api.test_auth import write_certificate
from tests.harness.fru import fru_commands
from tests.harness.provisioning import ImageServer, Site
from tests.harness.servers import free_port

LOGIN = "POST", "/redfish/v1/SessionService/Sessions"


@pytest.fixture
def row(monkeypatch):
    """Four machines, at 127.0.9.1 to 127.0.9.4, whose password is in the environment."""
    port = free_port()
    with ExitStack() as stack:
        racks = [stack.enter_context(Rack(f"127.0.9.{n}")) for n in range(1, 5)]
        for n, rack in enumerate(racks, 1):
            machine = rack.add("m", port=port, macs=(f"52:54:00:00:00:0{n}", "0a:00:00:00:00:01"))
            machine.serial, machine.password = f"SN000{n}", "hush"
        monkeypatch.setenv("BMC_PASSWORD", "hush")
        yield racks, f"--bmc=http://127.0.9.1-5:{port}", f"--username={machine.username}"


def logins(racks):
    return [rack.redfish["m"].requests[LOGIN] for rack in racks]


def test_a_range_is_enrolled_and_a_bmc_that_refuses_is_told(enroller, row, monkeypatch):
    racks, *words = row
    racks[2]["m"].password = "other"

    status, said = enroller.enroll(*words, "--name=r1-{n:02}")

    assert (status, logins(racks), "hush" in said) == (1, [1] * 4, False), said
    assert "It refused the user name or password" in said.splitlines()[-1]
    nodes = enroller.stored()
    assert sorted(nodes) == ["r1-01", "r1-02", "r1-04"]
    assert nodes["r1-04"].extra["serial_number"] == "SN0004"
    assert nodes["r1-04"].driver_info["redfish_password"] == "hush"
    assert enroller.macs("r1-04") == ["52:54:00:00:00:04"]

    monkeypatch.setenv("BMC_PASSWORD", "other")
    status, said = enroller.enroll(*words)
    assert (status, said.count("redfish_password: another secret")) == (3, 3), said
    assert (logins(racks), "sn0003" in enroller.stored()) == ([1, 1, 2, 1], True)

    racks[0]["m"].password = "other"
    assert enroller.enroll(*words, "--update")[0] == 1
    passwords = {
        name: node.driver_info["redfish_password"] for name, node in enroller.stored().items()
    }
    assert passwords == {"r1-01": "other", "r1-02": "hush", "sn0003": "other", "r1-04": "hush"}


def test_a_wrong_password_is_tried_twice_in_all(enroller, row, monkeypatch):
    racks, *words = row
    monkeypatch.setenv("BMC_PASSWORD", "wrong")

    status, said = enroller.enroll(*words)

    assert (status, logins(racks), said.count("was not tried")) == (1, [1, 1, 0, 0], 2)


def test_only_a_trusted_bmc_is_sent_the_password(enroller, rack, tmp_path, monkeypatch):
    write_certificate(certificate := tmp_path / "bmc.pem")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate)
    secure, plain, web = rack.add("secure", tls=tls), rack.add("plain"), ImageServer()
    web.put("redfish/v1/", b'{"a": "web server"}')
    monkeypatch.setenv("BMC_PASSWORD", secure.password)
    bare = [m.driver_info()["redfish_address"].partition("//")[2] for m in (secure, plain)]
    words = f"--bmc={','.join(bare)}", f"--bmc={web.url('')}", f"--username={secure.username}"

    status, said = enroller.enroll(*words, "--driver=redfish")
    web.stop()

    assert (status, enroller.stored(), web.authorizations) == (1, {}, [None])
    assert f"{bare[0]}: Its certificate is not trusted" in said
    assert f"write http://{bare[1]}" in said
    assert f"127.0.0.1:{web.server_port}: No BMC answers" in said
    assert [rack.redfish[name].requests[LOGIN] for name in ("secure", "plain")] == [0, 0]
    assert (
        enroller.enroll(f"--bmc=https://{bare[0]}", words[2], "--insecure-bmc", "--manage")[0] == 0
    )
    [node] = enroller.stored().values()
    assert (node.provision_state, node.driver_info["redfish_verify_ca"]) == ("manageable", False)


def test_an_ipmi_bmc_is_found_and_its_running_machine_is_not_rebooted_unasked(
    deploy, rack, images, enroller_of, monkeypatch
):
    site = Site(deploy, rack, images, ipmi={"min_command_interval": 0})
    enroller, machine = enroller_of(site.deployment), rack.add("m", ipmi=True, on=True)
    rack.ipmi["m"].commands |= fru_commands("Acme", "X11", "S123456")
    server = SimulatedServer(machine, site.api.url)
    monkeypatch.setenv("BMC_PASSWORD", machine.password)
    address = f"ipmi://127.0.0.1:{machine.driver_info('ipmi')['ipmi_port']}"
    words = f"--bmc={address}", f"--username={machine.username}", "--manage"

    status, said = enroller.enroll(*words)
    assert (status, "--reboot" in said, server.ramdisks, machine.is_on) == (1, True, [], True)
    node = enroller.stored()["s123456"]
    assert (node.driver, node.properties["vendor"], node.extra["model"]) == ("ipmi", "Acme", "X11")

    status, said = enroller.enroll(*words, "--reboot")
    assert (status, enroller.macs("s123456")) == (0, list(machine.macs)), said


@pytest.mark.parametrize(
    ("text", "hosts"),
    [
        ("192.0.2.9", ["192.0.2.9"]),
        ("bmc-1-30.example", ["bmc-1-30.example"]),
        ("192.0.2.9-10, 192.0.2.[9-10]", ["192.0.2.9", "192.0.2.10"]),
        ("https://192.0.2.255 \u2013 192.0.3.0:8443", ["192.0.2.255", "192.0.3.0"]),
        ("192.0.2.8/30", ["192.0.2.9", "192.0.2.10"]),
        ("2001:db8::/127", ["2001:db8::", "2001:db8::1"]),
        ("192.0.2.9/24", "For one BMC write 192.0.2.9, and for all 192.0.2.0/24"),
        ("192.0.2.30-11", "ends before it begins"),
        ("192.0.2.9-300", "300"),
        ("192.0.2-3.1", "Write a range as"),
        ("192.0.2.9,10", "Write a range as"),
        ("10.0.0.0/8", "at most 1024"),
        ("root:hush@192.0.2.9", "^--bmc An address: It must not hold a user name"),
    ],
)
def test_addresses_mean_what_they_say_or_are_refused(text, hosts):
    if isinstance(hosts, str):
        with pytest.raises(Invalid, match=hosts):
            expand([text])
    else:
        assert [address.host for address in expand([text])] == hosts


@settings(max_examples=200)
@given(st.text("0129.-/:[]* ,", max_size=12))
def test_what_begins_like_an_address_gives_addresses_or_a_complaint(rest):
    try:
        found = expand([f"192.0.2.{rest}"])
    except Invalid:
        return
    assert len(found) <= MOST_ADDRESSES
    assert ipaddress.ip_address(next(iter(found)).host)


def test_a_dell_node_keeps_its_driver_and_is_known_to_a_later_scan(enroller, row):
    racks, *words = row
    assert enroller.enroll(*words, "--driver=idrac")[0] == 0
    assert enroller.enroll(*words)[0] == 0
    assert enroller.enroll(*words, "--update")[0] == 0

    nodes = enroller.api.get("/v1/nodes/detail")["nodes"]
    assert [node["driver"] for node in nodes] == ["idrac"] * len(racks)
    assert all("redfish_password" in node["driver_info"] for node in nodes)
