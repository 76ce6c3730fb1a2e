import json
import lzma
import stat

import pytest

from baremetal_ha.cli.bmc.scrubbing import scrub
from baremetal_ha.model.errors import Invalid
from baremetal_ha.sim.rack import Quirks
from baremetal_ha.sim.rack.recorded import load_recording
from tests.harness.commands import run  # noqa: F401
from tests.harness.trees import Tree


@pytest.fixture
def check(run, monkeypatch):  # noqa: F811
    def command(address, *flags, password="secret"):
        monkeypatch.setenv("BMC_PASSWORD", password)
        return run(f"bmc check {address} --username admin", *flags)

    return command


def verdicts(result):
    [system] = result.json["systems"]
    return {each["name"]: each["works"] for each in system["features"]}


def test_it_says_what_works_and_changes_nothing(check, rack):
    machine = rack.add(quirks=Quirks(reset_types=("On", "ForceOff")))
    address, bmc = machine.driver_info()["redfish_address"], rack.redfish[machine.name]

    result = check(address, "--json", password=machine.password)

    assert result.status == 0
    assert [name for name, works in verdicts(result).items() if not works] == [
        "soft power off",
        "NMI",
    ]
    assert all(method == "GET" or "Sessions" in path for method, path in bmc.requests)
    assert (machine.commands, bmc.sessions.open) == ([], {})


def test_a_machine_that_cannot_be_powered_is_bad_news(check, rack):
    tree = Tree()
    del tree.system["Actions"]
    tree.system["Storage"] = {"@odata.id": "/gone"}
    result = check(rack.add_recording(tree).url)
    assert result.status == 3
    assert "does not offer the action ComputerSystem.Reset" in result.out
    assert "/gone: HTTP 404" in result.out


def test_a_wrong_password_is_tried_once(check, rack):
    machine = rack.add()
    result = check(machine.driver_info()["redfish_address"])
    assert (result.status, rack.redfish[machine.name].sessions.refused_logins) == (1, 1)
    assert "credentials refused" in result.err


def test_an_ipmi_bmc_is_checked_too(check, rack):
    machine = rack.add(ipmi=True)
    address = f"ipmi://127.0.0.1:{machine.driver_info('ipmi')['ipmi_port']}"
    found = verdicts(check(address, "--json", password=machine.password))
    assert (found["fencing"], found["boot device"], found["virtual media"]) == (True, True, False)
    assert machine.commands == []


def test_a_recording_names_nothing_and_is_checked_as_the_machine_was(check, rack, tmp_path):
    machine, path = rack.add(), tmp_path / "bmc.json.xz"
    address = machine.driver_info()["redfish_address"]
    real = check(address, "--json", "--record", str(path), password=machine.password)

    saved = lzma.decompress(path.read_bytes()).decode().lower()
    for private in (machine.serial, machine.uuid, machine.password, *machine.macs, "127.0.0.1"):
        assert private.lower() not in saved
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert check(rack.add_recording(load_recording(path)).url, "--json").json == real.json
    assert "exists already" in check(address, "--record", str(path)).err


def test_a_value_is_replaced_wherever_it_turns_up_and_a_version_stays():
    page = {
        "SerialNumber": "J105958B",
        "Name": "Board J105958B of bmc7.corp.test, from 10.1.2.3 and fd00::1:2 by ann@corp.test",
        "MACAddress": "B8:3F:D2:90:97:C4",
        "UefiDevicePath": "PciRoot(0x0)/MAC(B83FD29097C4,0x1)",
        "Image": "https://me:pw@files.corp.test/a.iso",
        "Attributes": {
            "Users.2.UserName": "annadmin",
            "Users.2.SHA256Password": "9F86D081",
            "SNMP.1.AgentCommunity": "lemonade",
            "NIC.1.DNSDomainName": "corp.test",
            "NIC.1.DNSRegister": "Enabled",
            "IPv4.1.Netmask": "255.255.255.0",
        },
        "Version": "28.37.10.14",
        "Id": "Installed-28.37.10.14",
        "DateTime": "2031-01-01T10:20:30+00:00",
    }
    [(path, new)] = scrub(
        {"/Chassis/J105958B": page}, host="bmc7.corp.test", login=("a", "b")
    ).items()

    written = json.dumps([path, new]).lower()
    for private in (
        "j105958b",
        "corp",
        "10.1.2.3",
        "fd00",
        "9097c4",
        "97:c4",
        "ann",
        "9f86",
        "lemon",
        "pw@",
    ):
        assert private not in written
    assert path == f"/Chassis/{new['SerialNumber']}"
    assert new["MACAddress"].replace(":", "") in new["UefiDevicePath"]
    assert [new[key] for key in ("Version", "Id", "DateTime")] == [
        page[key] for key in ("Version", "Id", "DateTime")
    ]
    assert {"Enabled", "255.255.255.0"} <= set(new["Attributes"].values())


@pytest.mark.parametrize(
    ("name", "value", "private"),
    [
        ("SysLog.1.Server1", "10.1.2.3", "10.1.2.3"),
        ("RemoteSyslogServer", "logs.corp.test", "corp"),
        ("NTPConfigGroup.1.NTP1", "time.corp.test", "corp"),
        ("IssuerCommonName", "Corp Root CA", "Corp"),
        ("PortGUID", "88e9:a4ff:ff80:9da2", "9da2"),
        ("ArchitectureId", "04 4A 31 30 35 39 35 38 42", "31 30 35 39"),
        ("Adapter_A088C2C36F6E__Slot15_Mode", "Enabled", "C2C36F6E"),
    ],
)
def test_a_recording_hides_servers_and_addresses_in_vendors_forms(name, value, private):
    page = {name: value, "Registry": {"AttributeName": name}, "Members@odata.count": 1}
    [new] = scrub({"/a": page}, host="bmc", login=("a", "b")).values()
    assert private not in json.dumps(new)
    assert {new["Registry"]["AttributeName"], "Members@odata.count"} <= set(new)


@pytest.mark.parametrize("content", [b"", b"[]", b'{"a": 1}', b"\xff"])
def test_the_simulator_names_a_file_that_is_no_recording(content, tmp_path):
    (tmp_path / "bad.json").write_bytes(content)
    with pytest.raises(Invalid, match=r"bad\.json"):
        load_recording(tmp_path / "bad.json")
