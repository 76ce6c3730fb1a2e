import json
import sys
from pathlib import Path

import bcrypt
import pytest
import requests

from tests.harness.servers import free_port

SYSTEM = "27946b59-9e44-4fa7-8e91-f3527a1ef094"
MAC = "00:5c:52:31:3a:9c"


@pytest.fixture
def url(run, tmp_path):
    (tmp_path / "users").write_bytes(b"admin:" + bcrypt.hashpw(b"secret", bcrypt.gensalt(4)))
    machine = {"uuid": SYSTEM, "name": "fake", "power_state": "Off", "nics": [{"mac": MAC}]}
    settings = {
        "SUSHY_EMULATOR_FAKE_DRIVER": True,
        "SUSHY_EMULATOR_FAKE_SYSTEMS": [machine],
        "SUSHY_EMULATOR_STATE_DIR": str(tmp_path / "state"),
        "SUSHY_EMULATOR_AUTH_FILE": str(tmp_path / "users"),
    }
    (tmp_path / "settings.json").write_text(json.dumps(settings))
    port, script = free_port(), Path(__file__).with_name("sushy_emulator.py")
    run(sys.executable, script, tmp_path, port, port=port, TMPDIR=tmp_path)
    return f"http://127.0.0.1:{port}"


@pytest.fixture
def node(lab, url):
    info = {"redfish_address": url, "redfish_username": "admin", "redfish_password": "secret"}
    return lab.enroll("redfish", info)


@pytest.fixture
def seen(url):
    def get(path=""):
        address = f"{url}/redfish/v1/Systems/{SYSTEM}{path}"
        return requests.get(address, auth=("admin", "secret"), timeout=60).json()

    return get


def test_power_boot_and_indicators(lab, url, node, seen):
    assert node.manage() is None
    assert node.power("power on") is None
    assert seen()["PowerState"] == "On"
    assert node.power("soft power off") is None
    assert seen()["PowerState"] == "Off"

    node.set_boot("pxe", persistent=True)
    assert seen()["Boot"]["BootSourceOverrideTarget"] == "Pxe"
    assert node.get("management/boot_device") == {"boot_device": "pxe", "persistent": True}
    node.call("PUT", "states/secure_boot", {"target": True})
    assert lab.api.settled(node.uuid)["last_error"] is None
    assert seen("/SecureBoot")["SecureBootEnable"] is True
    node.call("PUT", "states/boot_mode", {"target": "bios"})
    assert lab.api.settled(node.uuid)["last_error"] is None
    assert seen()["Boot"]["BootSourceOverrideMode"] == "Legacy"
    node.call("PUT", f"management/indicators/{SYSTEM}@system", {"state": "blinking"})
    assert seen()["IndicatorLED"] == "Blinking"

    wrong = {"redfish_address": url, "redfish_username": "admin", "redfish_password": "other"}
    assert "credentials refused" in lab.enroll_anew("redfish", wrong).manage()


def test_virtual_media_and_http_boot(lab, node, seen, run, tmp_path):
    (tmp_path / "boot.iso").write_bytes(b"image")
    port = free_port()
    run(sys.executable, "-m", "http.server", "-b", "127.0.0.1", "-d", tmp_path, port, port=port)
    iso = f"http://127.0.0.1:{port}/boot.iso"
    for _ in range(2):
        node.call("POST", "vmedia", {"device_type": "cdrom", "image_url": iso})
        assert seen("/VirtualMedia/Cd")["Inserted"] is True
    node.call("DELETE", "vmedia")
    assert seen("/VirtualMedia/Cd")["Inserted"] is False
    missing = {"device_type": "cdrom", "image_url": iso + ".gone"}
    assert node.send("POST", "vmedia", missing).status_code == 503

    task = lab.task(node)
    task.driver.management.set_http_boot_url(task, iso)
    assert seen()["Boot"]["HttpBootUri"] == iso


def test_bios_and_firmware(node, seen):
    settings = [{"name": "ProcTurboMode", "value": "Disabled"}, {"name": "NumCores", "value": "12"}]
    assert node.run_step("bios.apply_configuration", settings=settings) is None
    assert (
        seen("/BIOS")["Attributes"].items() >= {"ProcTurboMode": "Disabled", "NumCores": 12}.items()
    )
    assert node.get("bios/ProcTurboMode")["ProcTurboMode"]["allowable_values"] == [
        "Enabled",
        "Disabled",
    ]
    assert node.run_step("bios.factory_reset") is None
    assert seen("/BIOS")["Attributes"]["NumCores"] == 10

    update = {"component": "bios", "url": "http://127.0.0.1/bios.bin", "version": "1.1.0"}
    assert node.run_step("firmware.update", settings=[update]) is None
    assert seen()["BiosVersion"] == "1.1.0"


def test_inspection_raid_and_sensors(lab, node, seen):
    properties = lab.api.move(node.uuid, "manage", "inspect")["properties"]
    assert properties.items() >= {"memory_mb": 16384, "cpu_arch": "x86_64"}.items()
    assert [port["address"] for port in node.get("ports")["ports"]] == [MAC]

    mirror = {"raid_level": "1", "size_gb": 100}
    node.call("PUT", "states/raid", {"logical_disks": [mirror]})
    # sushy-tools calls every drive a hot spare.
    assert "Free drives: none" in node.run_step("raid.create_configuration")
    named = mirror | {"controller": "1", "physical_disks": ["a", "b"]}
    node.call("PUT", "states/raid", {"logical_disks": [named]})
    assert node.run_step("raid.create_configuration") is None
    assert len(seen("/Storage/1/Volumes")["Members"]) == 1
    assert (
        node["raid_config"]["logical_disks"][0].items()
        >= {"raid_level": "1", "size_gb": 100}.items()
    )

    task = lab.task(node)
    assert {"Fan", "Temperature", "Drive"} <= set(task.driver.management.sensors(task))


def test_its_machine_is_one_node_under_any_name(lab, url, node):
    assert node.manage() is None
    login = {"redfish_username": "admin", "redfish_password": "secret"}
    by_id = login | {"redfish_address": f"{url}/", "redfish_system_id": SYSTEM.upper()}
    answer = lab.api.send("POST", "/v1/nodes", {"driver": "redfish", "driver_info": by_id})
    assert answer.status_code == 409

    by_name = login | {"redfish_address": url.replace("127.0.0.1", "localhost")}
    assert f"node {node.uuid} has the same" in lab.enroll("redfish", by_name).manage()
