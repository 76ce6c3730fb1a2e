"""OpenIPMI's simulator, whose chassis is a shell script that keeps each setting in a file."""

import socket
import subprocess

import pytest

from baremetal_ha.cli.main import main
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.drivers.ipmi import probes
from baremetal_ha.sim.rack.ipmi.sensors import INLET_RECORD, compact_record
from tests.harness.servers import free_port, require
from tests.harness.waiting import eventually

KEY = "0123456789abcdef"
CHASSIS = """#!/bin/sh
cd "$(dirname "$0")"
verb=$1; shift
if [ "$verb" = get ]; then for name; do echo "$name:$(cat "$name")"; done; exit; fi
echo "$2" > "$1"
if [ "$1" = shutdown ]; then echo 0 > power; fi
"""
LAN = """name "peer"
set_working_mc 0x20
console 127.0.0.1 {console}
startlan 1
  addr 127.0.0.1 {port}
  priv_limit admin
  allowed_auths_user md5
  allowed_auths_operator md5
  allowed_auths_admin md5
  guid a123456789abcdefa123456789abcdef
  {key}
endlan
chassis_control "{home}/chassis"
sol "tcp:127.0.0.1:{serial}" 115200
user 2 true "admin" "secret" admin 10 md5
"""
CONTROLLERS = f"""mc_setbmc 0x20
mc_add 0x20 0 no-device-sdrs 0x23 9 8 0x9f 0x1291 0xf02
sensor_add 0x20 0 1 0x01 0x01
sensor_set_value 0x20 0 1 37 0
sensor_set_event_support 0x20 0 1 enable scanning none {" ".join(["0" * 15] * 4)}
main_sdr_add 0x20 {" ".join(map(hex, INLET_RECORD))}
sensor_add 0x20 0 2 0x08 0x6f
sensor_set_bit 0x20 0 2 0 1 0
sensor_set_event_support 0x20 0 2 enable scanning none {" ".join(["0" * 15] * 4)}
main_sdr_add 0x20 {" ".join(map(hex, compact_record(2, "PS1 Status", 0x08, 0x6F)))}
mc_enable 0x20
mc_add 0x30 2 no-device-sdrs 0x98 0x10 0x01 0x29 0x1291 0xf03
mc_enable 0x30
"""


@pytest.fixture
def serial_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(60)
        yield listener


@pytest.fixture
def console_port():
    return free_port()


@pytest.fixture
def start(run, tmp_path, serial_port, console_port, lab):
    def start(key=""):
        port, serial = free_port(), serial_port.getsockname()[1]
        lan = LAN.format(port=port, home=tmp_path, serial=serial, key=key, console=console_port)
        files = {"chassis": CHASSIS, "lan": lan, "emu": CONTROLLERS, "power": "0", "boot": "none"}
        for name, text in files.items():
            (tmp_path / name).write_text(text)
        (tmp_path / "chassis").chmod(0o700)
        program = require("ipmi_sim", "openipmi")
        run(program, "-n", "-c", tmp_path / "lan", "-f", tmp_path / "emu", "-s", tmp_path)
        login = {
            "ipmi_address": f"127.0.0.1:{port}",
            "ipmi_username": "admin",
            "ipmi_password": "secret",
        }
        return lambda **more: lab.enroll_anew(
            "ipmi", login | more, console_interface="ipmitool-socat"
        )

    return start


@pytest.mark.parametrize("version", ["2.0", "1.5"])
def test_power_boot_and_sensors(lab, start, tmp_path, version):
    def setting(name):
        return (tmp_path / name).read_text().strip()

    node = start()(ipmi_protocol_version=version)
    eventually(lambda: node.manage() is None, describe=lambda: node["last_error"])
    assert (node.power("power on"), setting("power")) == (None, "1")
    assert (node.power("soft power off"), setting("shutdown")) == (None, "1")
    assert (node.power("rebooting"), setting("power")) == (None, "1")
    assert (node.power("power off"), setting("power")) == (None, "0")
    node.set_boot("pxe")
    assert (setting("boot"), node.get("management/boot_device")["boot_device"]) == ("pxe", "pxe")
    assert node.run_step("vendor.send_raw", raw_bytes="0x00 0x02 0x01") is None
    assert setting("power") == "1"

    task = lab.task(node)
    reading = task.driver.management.sensors(task)["Temperature"]["Inlet"]["Sensor Reading"]
    assert reading == "37 (+/- 0) degrees C"


def test_a_power_supply_that_fails_and_a_temperature_past_its_threshold(lab, start, console_port):
    node = start()()
    eventually(lambda: node.manage() is None, describe=lambda: node["last_error"])
    task = lab.task(node)
    readings = [task.driver.management.parts(task, None)]

    def faults():
        readings.append(task.driver.management.parts(task, readings[-1]))
        return [str(part) for part in readings[-1].parts if part.severity]

    assert (faults(), len(readings[0].parts), readings[1] is readings[0]) == ([], 2, True)
    with socket.create_connection(("127.0.0.1", console_port)) as console:
        console.sendall(b"sensor_set_bit 0x20 0 2 3 1 0\n")
        eventually(lambda: faults() == ["power supply PS1 Status is critical (power input lost)"])
        console.sendall(b"sensor_set_bit 0x20 0 2 3 0 0\n")
        console.sendall(b"sensor_set_threshold 0x20 0 1 settable 001000 0 0 40 0 0 0\n")
        console.sendall(b"sensor_set_value 0x20 0 1 45 0\n")
        hot = "temperature Inlet has a warning (upper non-critical threshold)"
        eventually(lambda: faults() == [hot], describe=faults)


def test_probes_read_what_an_ordinary_reading_does_over_one_session(lab, start, tmp_path):
    node = start()()
    eventually(lambda: node.manage() is None, describe=lambda: node["last_error"])
    # That is more than the simulator's sessions, and than a request's number counts to.
    for number in range(70):
        (tmp_path / "power").write_text(str(number % 2))
        assert lab.probe(node).power == ("power off", "power on")[number % 2]
    assert lab.probe(node) == lab.task(node).read_power()


def test_a_probe_logs_out(lab, start, monkeypatch):
    monkeypatch.setattr(probes, "RENEW_AFTER", 0)
    node = start()()
    eventually(lambda: node.manage() is None, describe=lambda: node["last_error"])
    # The simulator has 63 sessions.
    assert all(lab.probe(node) for _ in range(70))


def test_credentials_and_the_kg_key(lab, start):
    enroll, key = start(f'bmc_key "{KEY}"'), KEY.encode().hex()
    node = enroll(ipmi_hex_kg_key=key)
    eventually(lambda: node.manage() is None, describe=lambda: node["last_error"])
    assert lab.probe(node).power == "power off"
    assert lab.probe(enroll(ipmi_hex_kg_key="ab")) is None
    assert lab.probe(enroll(ipmi_hex_kg_key=key, ipmi_password="wrong")) is None
    assert "with cipher suite 17" in enroll(ipmi_hex_kg_key=key, ipmi_cipher_suite=17).manage()
    assert "credentials refused" in enroll().manage()
    assert "credentials refused" in enroll(ipmi_hex_kg_key=key, ipmi_password="other").manage()
    assert "credentials refused" in enroll(ipmi_hex_kg_key=key, ipmi_username="other").manage()


def test_a_bridged_controller(start):
    enroll = start()
    eventually(lambda: enroll().manage() is None)

    def ask(address):
        node = enroll(ipmi_bridging="single", ipmi_target_channel=0, ipmi_target_address=address)
        return node.send("POST", "vendor_passthru", {"raw_bytes": "6 1"}, method="send_raw")

    assert (present := ask("0x30")).ok, present.text
    assert ask("0x32").status_code == 503


def test_the_console(start, serial_port):
    node = start()()
    eventually(lambda: node.manage() is None)
    node.call("PUT", "states/console", {"enabled": True})
    assert node.get("states/console")["console_info"]
    address = node.console_address()

    def owning_session():
        port = node["driver_info"]["ipmi_address"].partition(":")[2]
        words = f"-I lanplus -C 3 -H 127.0.0.1 -p {port} -U admin -P secret raw 6 0x4b 1 1"
        command = [require("ipmitool", "ipmitool"), *words.split()]
        return subprocess.check_output(command, timeout=60)

    unowned = owning_session()
    with socket.create_connection(address, 60) as viewer:
        viewer.sendall(b"root\n")
        with serial_port.accept()[0] as machine, machine.makefile("rb") as typed:
            machine.settimeout(60)
            assert typed.readline() == b"root\n"
            machine.sendall(b"." * 3000 + b"\n")
            assert viewer.makefile("rb").readline() == b"." * 3000 + b"\n"
            # Or the simulator takes the next session's first packet for a repeat of this one's.
            viewer.sendall(b"exit\n")
            assert typed.readline() == b"exit\n"

            with socket.create_connection(address, 60) as next_viewer:
                next_viewer.sendall(b"again\n")
                assert typed.readline() == b"again\n"
                assert owning_session() != unowned
            eventually(lambda: owning_session() == unowned)


@pytest.mark.parametrize("version", ["2.0", "1.5"])
def test_a_rotated_password_is_the_only_one_that_ipmitool_gets_in_with(lab, start, version):
    node = start()(ipmi_protocol_version=version)
    eventually(lambda: node.manage() is None, describe=lambda: node["last_error"])
    api = lab.deployment.api

    assert main(["bmc", "rotate-password", "--all", "--key-is-copied", f"--url={api.url}"]) == 0

    [info] = (each.driver_info for each in lab.deployment.db.read(NODES.select))
    host, port = info["ipmi_address"].split(":")

    def logs_in(password):
        login = ["-H", host, "-p", port, "-U", "admin", "-E", "-C", "3", "-R", "1"]
        command = [require("ipmitool", "ipmitool"), "-I", "lanplus", *login, "power", "status"]
        return subprocess.run(command, env={"IPMI_PASSWORD": password}).returncode == 0

    assert (logs_in(info["ipmi_password"]), logs_in("secret")) == (True, False)
    assert node.power("power on") is None
