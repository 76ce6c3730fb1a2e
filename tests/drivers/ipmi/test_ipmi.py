import socket
import time
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from baremetal_ha.drivers.ipmi import sessions
from baremetal_ha.model.power import Power, PowerAction, PowerReading
from tests.harness.servers import listening
from tests.harness.waiting import eventually


def lan(lab, machine):
    return lab.rack.ipmi[machine.name].lan


def test_each_power_target_reaches_the_machine_over_one_session(lab):
    machine, node = lab.add("ipmi")
    for target in ("power on", "rebooting", "soft rebooting", "soft power off"):
        assert node.power(target) is None
    node.call("PUT", "management/inject_nmi", {})
    soft = "GracefulShutdown"
    assert machine.actions == ["On", "ForceOff", "On", soft, "On", soft, "Nmi"]
    assert (node["power_state"], lan(lab, machine).logins) == ("power off", 1)

    lab.deployment.running("conductor")[0].stop()
    eventually(lambda: not lan(lab, machine).sessions)


@pytest.mark.parametrize(("mode", "forced"), [("uefi", "false"), ("bios", "True")])
def test_the_boot_device_carries_the_nodes_boot_mode(lab, mode, forced):
    machine, node = lab.add("ipmi", info={"ipmi_force_boot_device": forced})
    lab.api.edit(node.uuid, properties={"capabilities": f"boot_mode:{mode}"})
    node.set_boot("pxe", persistent=True)
    assert node.get("management/boot_device") == {"boot_device": "pxe", "persistent": True}
    node.power("power on")
    node.power("rebooting")
    node.set_boot("cdrom")
    node.set_boot("bios")
    node.power("rebooting")
    assert [(boot.device, boot.mode) for boot in machine.boots] == [
        (device, mode) for device in ("pxe", "pxe", "bios")
    ]


def test_a_supermicro_boots_its_disk_under_uefi(lab):
    machine, node = lab.add("ipmi", ipmi_supermicro=True)
    node.set_boot("disk", persistent=True)
    assert (machine.boot_device, machine.boot_mode) == ("disk", "uefi")


def test_the_minimum_interval_holds_commands_back_but_not_a_fence(open_lab, monkeypatch):
    lab, pauses = open_lab(ipmi={"min_command_interval": 3600}), []
    monkeypatch.setattr(
        sessions, "time", SimpleNamespace(monotonic=time.monotonic, sleep=pauses.append)
    )
    machine, node = lab.add("ipmi", on=True)
    node.set_boot("pxe")
    node.set_boot("disk")
    assert pauses[0] == 0 and pauses[1] > 3000
    assert node.send("GET", "management/boot_device").status_code == 503

    fence = lab.task(node)
    fence.urgent = True
    fence.driver.power.send(fence, PowerAction.OFF)
    assert fence.read_power() == PowerReading(Power.OFF, machine.uuid)
    assert len(pauses) == 2


def test_a_refusal_because_it_is_off_already_is_success(lab):
    machine, node = lab.add("ipmi", on=True, redundant_reset_status=409)
    bmc = lab.rack.ipmi[machine.name]
    control = bmc.commands[0, 2]
    bmc.commands[0, 2] = lambda data: machine.cut_power() or control(data)
    assert node.power("power off") is None

    bmc.commands[0, 2] = lambda _: b"\xd4"
    assert "Insufficient privilege" in node.power("power on")


def test_a_wrong_password_is_tried_only_twice(lab):
    machine, node = lab.add("ipmi", info={"ipmi_password": "wrong"})
    for _ in range(4):
        assert "credentials refused" in node.manage()
    assert len(lan(lab, machine).suites_offered) == 2


def test_the_next_cipher_suite_is_tried_and_remembered(open_lab):
    lab = open_lab(ipmi={"max_idle_sessions": 0})
    machine, node = lab.add("ipmi", ipmi_cipher_suites=(3,))
    assert node.manage() is None
    node.get("management/boot_device")
    assert lan(lab, machine).suites_offered == [17, 3, 3, 3]


def test_a_named_suite_is_the_only_one_tried(lab):
    machine, node = lab.add("ipmi", info={"ipmi_cipher_suite": 17}, ipmi_cipher_suites=(3,))
    assert "with cipher suite 17" in node.manage()
    assert lan(lab, machine).suites_offered == [17]


def test_an_invalid_role_is_lowered_unless_it_was_named(lab):
    assert lab.add("ipmi", ipmi_highest_role=3)[1].manage() is None
    _, node = lab.add("ipmi", info={"ipmi_priv_level": "administrator"}, ipmi_highest_role=3)
    assert "Invalid role" in node.manage()


def test_a_busy_bmc_is_asked_again_for_a_while(open_lab):
    machine, node = open_lab().add("ipmi", ipmi_busy_replies=2)
    assert node.power("power on") is None
    assert machine.actions == ["On"]
    _, node = open_lab(ipmi={"command_retry_timeout": 0.3}).add("ipmi", ipmi_busy_replies=10**6)
    assert "is busy" in node.manage()


def test_a_hung_call_ends_and_delays_no_other_node(open_lab):
    lab = open_lab(ipmi={"command_timeout": 3})
    machine, hung = lab.add("ipmi", silent=True)
    lab.api.ask(hung.uuid, "manage")
    eventually(lambda: lan(lab, machine).packets)
    assert lab.add("ipmi")[1].power("power on") is None
    assert "timeout" in lab.api.settled(hung.uuid)["last_error"]
    machine.quirks.silent = False
    assert hung.manage() is None


def test_a_session_that_the_bmc_forgot_costs_no_command(lab):
    machine, node = lab.add("ipmi", on=True)
    node.manage()
    lan(lab, machine).sessions.clear()
    node.call("PUT", "management/inject_nmi", {})
    assert machine.actions == ["Nmi"]


def test_a_reset_whose_answer_is_lost_is_not_sent_again(open_lab):
    lab = open_lab(ipmi={"command_timeout": 3})
    machine, node = lab.add("ipmi", on=True, lost_replies=1)
    lab.api.edit(node.uuid, disable_power_off=True)
    assert "did not answer" in node.power("rebooting")
    assert machine.actions == ["ForceRestart"]


def test_raw_commands_and_the_bmcs_reset(lab):
    machine, node = lab.add("ipmi")

    def passthru(method, **body):
        return node.send("POST", "vendor_passthru", body, method=method)

    assert passthru("send_raw", raw_bytes="0x00 2 01").status_code == 202
    assert node.run_step("vendor.send_raw", raw_bytes="0 0x02 0x00") is None
    for bad in ("", "0x00", "0 256", "0 2; reboot", "0x41 0", "0 09", [0, 1]):
        assert passthru("send_raw", raw_bytes=bad).status_code == 400
    assert "Invalid command" in passthru("send_raw", raw_bytes="0x30 0x01").text
    assert passthru("bmc_reset").ok and passthru("bmc_reset", warm="false").ok
    assert machine.actions == ["On", "ForceOff", "WarmReset", "ColdReset"]


def test_the_console_carries_text_both_ways_for_its_latest_viewer(lab):
    machine = lab.rack.add(ipmi=True, on=True)
    node = lab.enroll("ipmi", machine.driver_info("ipmi"), console_interface="ipmitool-socat")
    bmc = lab.rack.ipmi[machine.name]
    node.call("PUT", "states/console", {"enabled": True})
    address = node.console_address()

    with socket.create_connection(address, 60) as first, first.makefile("rb") as seen:
        first.sendall(b"root\n")
        assert seen.readline() == b"root\n"
        bmc.print(b"Password:\n")
        assert seen.readline() == b"Password:\n"
        with socket.create_connection(address, 60) as second, second.makefile("rb") as seen_next:
            assert seen.read() == b""
            second.sendall(b"again\n")
            assert seen_next.readline() == b"again\n"
            node.call("PUT", "states/console", {"enabled": False})
            assert seen_next.read() == b""
    assert bmc.typed == b"root\nagain\n"
    eventually(lambda: bmc.console is None)
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(address, 60)


def test_behind_an_api_with_logins_only_a_fresh_token_or_a_trusted_proxy_gets_the_console(lab):
    machine = lab.rack.add(ipmi=True, on=True)
    node = lab.enroll("ipmi", machine.driver_info("ipmi"), console_interface="ipmitool-socat")
    lab.deployment.running("conductor")[0].stop()
    guarded = {
        "DEFAULT": {"auth_strategy": "http_basic"},
        "console": {"trusted_proxies": "127.0.0.2"},
    }
    lab.deployment.start("conductor", **guarded)
    node.call("PUT", "states/console", {"enabled": True})
    address, url = node.console_address(), node.get("states/console")["console_info"]["url"]
    token = url.partition("?token=")[2].encode()

    @contextmanager
    def viewer(typed):
        with socket.create_connection(address, 60) as line, line.makefile("rb") as seen:
            line.sendall(typed)
            assert seen.readline().startswith(b"Enter the token")
            yield line, seen

    def is_refused(typed):
        with viewer(typed) as (_, seen):
            return b"wrong or has expired" in seen.read()

    assert is_refused(b"\n") and lab.rack.ipmi[machine.name].console is None
    with viewer(url.encode() + b"\r\nroot\n") as (line, seen):
        assert seen.readline() == b"root\n"
        assert is_refused(token[:-1] + b"\n") and is_refused(b"\xff" * 512)
        lab.deployment.clock.advance(601)
        assert is_refused(token + b"\n")
        line.sendall(b"still\n")
        assert seen.readline() == b"still\n"
    renewed = node.get("states/console")["console_info"]["url"].partition("?token=")[2]
    with viewer(renewed.encode() + b"\nagain\n") as (_, seen):
        assert seen.readline() == b"again\n"
    with socket.create_connection(address, 60, ("127.0.0.2", 0)) as proxy:
        proxy.sendall(b"x")
        assert proxy.recv(1) == b"x"
    assert lab.rack.ipmi[machine.name].typed == b"root\nstill\nagain\nx"


def test_a_viewer_that_leaves_late_does_not_close_the_console_of_the_next(lab):
    machine = lab.rack.add(ipmi=True, on=True)
    bmc = lab.rack.ipmi[machine.name]

    info = machine.driver_info("ipmi")
    # Only the children of a node can share its BMC.
    fields = {"console_interface": "ipmitool-socat", "parent_node": lab.enroll("ipmi", info).uuid}

    @contextmanager
    def viewer():
        node = lab.enroll("ipmi", info, **fields)
        node.call("PUT", "states/console", {"enabled": True})
        with socket.create_connection(node.console_address(), 60) as line:
            line.sendall(b"x")
            assert line.recv(1) == b"x"
            yield line, bmc.console

    with viewer() as (first, earlier), viewer() as (second, later):
        first.close()
        eventually(lambda: earlier.bmc_id not in bmc.lan.sessions)
        assert bmc.console is later
        second.sendall(b"y")
        assert second.recv(1) == b"y"


def test_a_console_closes_when_its_node_moves_to_another_conductor_or_that_one_stops(lab):
    machine = lab.rack.add(ipmi=True)
    node = lab.enroll("ipmi", machine.driver_info("ipmi"), console_interface="ipmitool-socat")
    other = lab.deployment.start("conductor", conductor={"conductor_group": "other"})

    node.call("PUT", "states/console", {"enabled": True})
    _, first = node.console_address()
    lab.api.edit(node.uuid, conductor_group="other")
    _, second = node.console_address()
    eventually(lambda: not listening(first))
    assert listening(second)

    other.stop()
    assert not listening(second)
