"""A node's traits, management routes, VIFs and stored readings."""

from uuid import uuid4

from baremetal_ha.db.queries import hardware, history
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.model.hardware import BiosSetting, FirmwareComponent
from tests.harness.refusals import at, fault


def test_traits(deploy):
    api = deploy().api
    path = f"/v1/nodes/{api.enroll()}/traits"
    api.put(path, {"traits": ["HW_CPU_X86_VMX", "CUSTOM_A", "CUSTOM_A"]})
    api.put(f"{path}/CUSTOM_B")
    api.delete(f"{path}/CUSTOM_A")
    assert api.get(path) == {"traits": ["CUSTOM_B", "HW_CPU_X86_VMX"]}
    assert "CUSTOM_A" in fault(api.send("DELETE", f"{path}/CUSTOM_A"), 404)
    for wrong in ("HW_MADE_UP", "CUSTOM_", "CUSTOM_lower"):
        assert "standard trait" in fault(api.send("PUT", f"{path}/{wrong}"), 400)
    api.put(path, {"traits": [f"CUSTOM_{number}" for number in range(50)]})
    assert "50 traits" in fault(api.send("PUT", f"{path}/CUSTOM_X"), 400)
    api.delete(path)
    assert api.get(path) == {"traits": []}


def test_boot_device_indicators_and_console(deploy):
    api = deploy().api
    url = "tcp://console.example:1"
    node = f"/v1/nodes/{api.enroll(driver_info={'fake_console_url': url})}"
    device, leds = f"{node}/management/boot_device", f"{node}/management/indicators"
    api.put(device, {"boot_device": "pxe", "persistent": "true"})
    assert api.get(device) == {"boot_device": "pxe", "persistent": True}
    assert api.get(f"{device}/supported") == {"supported_boot_devices": ["pxe"]}
    assert "disk" in fault(api.send("PUT", device, {"boot_device": "disk"}), 400)

    assert [led["name"] for led in api.get(leds)["indicators"]] == ["led-0@chassis", "led@system"]
    api.put(f"{leds}/led@system", {"state": "blinking"})
    assert api.get(f"{leds}/led@system") == {"state": "blinking"}
    assert "NAME@COMPONENT" in fault(api.send("GET", f"{leds}/led"), 400)
    assert "NMI" in fault(api.send("PUT", f"{node}/management/inject_nmi", {}), 400)

    for enabled, info in ((True, {"type": "socat", "url": url}), (False, None)):
        api.put(f"{node}/states/console", {"enabled": enabled})
        shown = api.get(f"{node}/states/console")
        assert shown == {"console_enabled": enabled, "console_info": info}
    without = f"/v1/nodes/{api.enroll(console_interface='no-console')}/states/console"
    assert "console" in fault(api.send("PUT", without, {"enabled": True}), 400)


def test_virtual_media_requests_are_checked(deploy, images):
    api = deploy().api
    path = f"/v1/nodes/{api.enroll()}/vmedia"
    media = {"device_type": "cdrom", "image_url": images.put("a.iso", b"iso")}
    for change, status, cause in [
        ({"image_url": "file:///a.iso"}, 400, "http(s)"),
        ({"device_type": "tape"}, 400, "floppy"),
        ({"image_download_source": "swift"}, 501, "Swift"),
        ({"image_download_source": "local", "image_url": "nfs://a/b"}, 400, "must be http(s)"),
        ({"image_download_source": "local"}, 400, "does not support virtual media"),
        ({}, 400, "does not support virtual media"),
    ]:
        assert cause in fault(api.send("POST", path, media | change), status)
    assert "1.93" in fault(at(api, "1.92").send("GET", path), 404)


def test_a_local_copy_is_served_to_the_bmc_alone_until_it_is_ejected(deploy, rack, images):
    api, machine = deploy().api, rack.add()
    node = api.enroll("redfish", driver_info=machine.driver_info("redfish"))
    path, media = f"/v1/nodes/{node}/vmedia", {"image_download_source": "local"}
    missing = media | {"device_type": "cdrom", "image_url": images.url("none")}
    assert "HTTP 404" in fault(api.send("POST", path, missing), 400)
    for drive in ("cdrom", "floppy"):
        url = images.put(drive, drive.encode())
        api.post(path, media | {"device_type": drive, "image_url": url})
    images.files.clear()

    copies = {drive: url.removeprefix(api.url) for drive, url in machine.media.items()}
    assert [api.send("GET", copy).text for copy in copies.values()] == ["cdrom", "floppy"]
    # A boot ISO has such an address too, and holds the agent's token.
    shown = api.send("GET", path).text + api.send("GET", f"/v1/nodes/{node}").text
    assert "/******/media-cdrom.iso" in shown
    assert copies["cdrom"].split("/")[-2] not in shown

    api.delete(f"{path}?device_types=cdrom")
    assert [api.send("GET", copy).status_code for copy in copies.values()] == [404, 200]


def test_vendor_passthru(deploy):
    d = deploy()
    api, node = d.api, d.api.enroll()
    path = f"/v1/nodes/{node}/vendor_passthru"
    assert api.get(f"{path}/methods")["third_method_sync"]["async"] is False
    assert api.post(f"{path}/third_method_sync", {"bar": "meow"}) is True
    assert api.post(f"{path}?method=third_method_sync", {"bar": "woof"}) is False
    assert api.send("POST", f"{path}/second_method", {"bar": "x"}).status_code == 202
    assert "only POST" in fault(api.send("GET", f"{path}/second_method"), 400)
    assert "second_method" in fault(api.send("POST", f"{path}/nope"), 400)
    assert "'method'" in fault(api.send("POST", path), 400)

    d.db.write(lambda tx: NODES.update(tx, NODES.get(tx, node), held_by=str(uuid4())))
    assert "holds it off" in fault(api.send("POST", f"{path}/second_method", {"bar": "x"}), 409)


def test_history_is_paged_and_stays_with_its_node(deploy):
    d = deploy()
    node, other = d.api.enroll(), d.api.enroll()
    for text in ("first", "x" * 300):
        d.db.write(lambda tx, text=text: history.add(tx, NODES.get(tx, node), text, "test"))
    page = d.api.get(f"/v1/nodes/{node}/history", limit=1)
    (second,) = d.api.get(page["next"].removeprefix(d.api.url))["history"]
    assert (page["history"][0]["event"], second["event"]) == ("first", "x" * 251 + "...")

    path = second["links"][0]["href"].removeprefix(d.api.url)
    assert (d.api.get(path)["event"], d.api.get(path)["state"]) == ("x" * 300, "enroll")
    assert "state" not in at(d.api, "1.114").get(path)
    assert "project" not in at(d.api, "1.112").get(path)
    assert d.api.send("GET", path.replace(node, other)).status_code == 404


def test_bios_firmware_and_inventory(deploy):
    d = deploy()
    api, node = d.api, d.api.enroll()
    base = f"/v1/nodes/{node}"
    assert "Inspect it" in fault(api.send("GET", f"{base}/inventory"), 404)

    def store(tx):
        turbo = BiosSetting(name="Turbo", value="On", allowable_values=["On", "Off"])
        hardware.replace_bios_settings(tx, node, [turbo, BiosSetting(name="Password", value="pw")])
        bmc = FirmwareComponent(component="bmc", current_version="2", vendor="Acme")
        hardware.replace_firmware(tx, node, [bmc])
        hardware.replace_inventory(tx, node, {"cpu": {"count": 2}}, {})

    d.db.write(store)
    assert [setting["value"] for setting in api.get(f"{base}/bios")["bios"]] == ["On", "******"]
    assert "allowable_values" not in at(api, "1.73").get(f"{base}/bios/Turbo")["Turbo"]
    detailed = api.get(f"{base}/bios", detail=True)["bios"]
    assert [setting["allowable_values"] for setting in detailed] == [["On", "Off"], []]
    assert "Nope" in fault(api.send("GET", f"{base}/bios/Nope"), 404)
    assert api.get(f"{base}/firmware")["firmware"][0]["vendor"] == "Acme"
    assert "vendor" not in at(api, "1.113").get(f"{base}/firmware")["firmware"][0]
    assert api.get(f"{base}/inventory") == {"inventory": {"cpu": {"count": 2}}, "plugin_data": {}}
