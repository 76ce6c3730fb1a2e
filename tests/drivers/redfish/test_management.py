from datetime import timedelta

import pytest

from baremetal_ha.drivers.interfaces.management import BootDevice
from baremetal_ha.sim.rack import Boot
from baremetal_ha.sim.rack.redfish.http import MANAGER, Reply

ISO = "http://images.test/boot.iso"


def boots(machine):
    return [(boot.device, boot.mode) for boot in machine.boots]


@pytest.mark.parametrize(
    "quirk",
    [
        None,
        "boot_only_once",
        "boot_needs_every_field",
        "boot_in_settings",
        "boot_change_resets_mode",
    ],
)
def test_a_lasting_device_outlives_a_single_one_and_keeps_the_mode(lab, quirk):
    machine, node = lab.add(**({quirk: True} if quirk else {}))
    node.set_boot("pxe", persistent=True)
    assert node.get("management/boot_device") == {"boot_device": "pxe", "persistent": True}
    node.power("power on")
    node.power("rebooting")
    node.set_boot("bios")
    assert node.get("management/boot_device") == {"boot_device": "bios", "persistent": False}
    node.power("rebooting")
    assert boots(machine) == [("pxe", "uefi"), ("pxe", "uefi"), ("bios", "uefi")]


def test_a_device_that_the_bmc_lacks_is_refused(lab):
    _, node = lab.add()
    assert "floppy" not in node.get("management/boot_device/supported")["supported_boot_devices"]
    response = node.send("PUT", "management/boot_device", {"boot_device": "safe"})
    assert response.status_code == 400 and "pxe, disk, cdrom" in response.text


@pytest.mark.parametrize(
    ("wanted", "sent"),
    [
        ("weak", ['W/"7"']),
        ("strong", ['W/"7"', '"7"']),
        ("absent", ['W/"7"', '"7"', None]),
        ("empty", [None]),
    ],
)
def test_etags_are_tried_in_order(lab, wanted, sent):
    machine, node = lab.add(if_match=wanted, media_by_patch=True)
    node.set_boot("pxe")
    node.call("POST", "vmedia", {"device_type": "cdrom", "image_url": ISO})
    assert (machine.boot_device, machine.media) == ("pxe", {"cdrom": ISO})
    assert lab.bmc(machine).if_matches == sent * 2


def test_the_http_boot_url_is_kept_for_its_device_and_can_be_cleared(lab):
    machine, node = lab.add()
    task = lab.task(node)
    task.driver.management.set_http_boot_url(task, ISO)
    task.driver.management.set_boot_device(task, BootDevice.UEFI_HTTP, persistent=True)
    node.power("power on")
    assert machine.boots == [Boot("http", "uefi", ISO)]
    task.driver.management.set_http_boot_url(task, None)
    assert machine.http_boot_url is None


def test_boot_mode_and_secure_boot(lab):
    machine, node = lab.add(boot_needs_every_field=True)
    node.manage()

    def put(state, target):
        node.call("PUT", f"states/{state}", {"target": target})
        return lab.api.settled(node.uuid)["last_error"]

    assert put("boot_mode", "bios") is None
    assert (machine.boot_mode, node["boot_mode"]) == ("bios", "bios")
    assert "uefi" in put("secure_boot", True)
    assert put("boot_mode", "uefi") is None
    assert put("secure_boot", True) is None
    node.power("power on")
    assert machine.secure_boot and node["secure_boot"]


def test_secure_boot_keys(lab):
    machine, node = lab.add()
    assert node.run_step("management.clear_secure_boot_keys") is None
    assert lab.bmc(machine).system.secure_boot_keys == "none"
    assert node.run_step("management.reset_secure_boot_keys_to_default") is None
    assert lab.bmc(machine).system.secure_boot_keys == "default"


def test_the_iso_is_mounted_and_ejected(lab):
    for quirk in (
        {},
        {"media_under": "system"},
        {"media_types": ("DVD",)},
        {"media_needs_protocol": True},
        {"media_by_patch": True},
        {"media_needs_credentials": True},
        {"media_refuses_optional_fields": True},
        {"media_first_slot_is_local": True},
        {"lost_replies": 1},
    ):
        machine, node = lab.add(**quirk)
        response = node.send("POST", "vmedia", {"device_type": "cdrom", "image_url": ISO})
        assert (response.text, machine.media) == ("", {"cdrom": ISO}), quirk
        assert ISO in node.send("GET", "vmedia").text, quirk
        node.call("DELETE", "vmedia")
        assert machine.media == {}, quirk


def test_an_insert_is_not_skipped_for_a_slot_that_still_shows_the_url(lab):
    machine, node = lab.add(inserts_failing_after_eject=3)
    node.call("POST", "vmedia", {"device_type": "cdrom", "image_url": ISO})
    node.call("DELETE", "vmedia")
    assert machine.media == {} and ISO in node.send("GET", "vmedia").text
    node.call("POST", "vmedia", {"device_type": "cdrom", "image_url": ISO})
    assert machine.media == {"cdrom": ISO}


def test_a_slot_that_stays_busy_fails_with_the_bmcs_message(lab):
    machine, node = lab.add(inserts_failing_after_eject=100)
    machine.media["cdrom"] = ISO
    response = node.send("POST", "vmedia", {"device_type": "cdrom", "image_url": ISO})
    assert response.status_code == 503 and "device is busy" in response.text


def test_indicators(lab):
    machine, node = lab.add()
    path = f"management/indicators/{machine.uuid}@system"
    assert [each["name"] for each in node.get("management/indicators")["indicators"]] == [
        f"{machine.uuid}@system"
    ]
    node.call("PUT", path, {"state": "blinking"})
    assert lab.bmc(machine).system.indicator == "Blinking"
    assert node.get(path) == {"state": "blinking"}
    assert node.send("PUT", path, {"state": "purple"}).status_code == 400
    assert node.send("GET", "management/indicators/nope@system").status_code == 404


def test_health_comes_with_the_power_reading(open_lab):
    lab = open_lab(conductor={"sync_power_state_interval": 0.05})
    machine, node = lab.add()
    node.manage()
    machine.health = "Critical"
    assert lab.api.wait_for(node.uuid, health="Critical")


@pytest.mark.parametrize("enabled", [False, True])
def test_the_clock_is_corrected_at_verification_only_if_enabled(open_lab, enabled):
    lab = open_lab(redfish={"enable_verify_bmc_clock": enabled})
    machine, node = lab.add()
    lab.bmc(machine).manager.clock_error = timedelta(days=-400)
    assert node.manage() is None
    assert (abs(lab.bmc(machine).manager.clock_error) < timedelta(days=1)) == enabled


def test_setting_the_clock_checks_the_result(lab):
    machine, node = lab.add()
    step = "management.set_bmc_clock"
    assert node.run_step(step, target_datetime="2999-01-01T00:00:00Z") is None
    assert lab.bmc(machine).manager.clock_error > timedelta(days=300_000)
    assert "target_datetime must look like" in node.run_step(step, target_datetime="noon")
    lab.bmc(machine).routes["PATCH", MANAGER] = lambda _: Reply()
    assert "but shows 2999" in node.run_step(step)


def test_subscriptions(lab):
    machine, node = lab.add()

    def passthru(verb, method, body=None):
        return node.send(verb, "vendor_passthru", body, method=method)

    asked = {"Destination": "https://events.test/", "HttpHeaders": [{"Authorization": "s3cret"}]}
    created = passthru("POST", "create_subscription", asked).json()
    assert created == {
        "Id": "1",
        "Context": "",
        "Protocol": "Redfish",
        "Destination": "https://events.test/",
        "EventTypes": ["Alert"],
    }
    assert passthru("GET", "get_subscription", {"id": "1"}).json() == created
    assert len(passthru("GET", "get_all_subscriptions").json()["Members"]) == 1
    assert passthru("POST", "create_subscription", {"Destination": "nowhere"}).status_code == 400
    outside = {"id": "../../SessionService/Sessions/1"}
    assert passthru("DELETE", "delete_subscription", outside).status_code == 404
    assert passthru("DELETE", "delete_subscription", {"id": "1"}).ok
    assert lab.bmc(machine).manager.subscriptions == {}


def test_eject_through_passthru(lab):
    machine, node = lab.add()
    machine.media |= {"cdrom": ISO, "floppy": ISO}
    node.call("POST", "vendor_passthru", {"boot_device": "cd"}, method="eject_vmedia")
    assert list(machine.media) == ["floppy"]
