"""Each Redfish recording in the folder $BAREMETAL_HA_RECORDINGS, judged by what it holds.

Reads are a real machine's answers. Writes are simulated. What is expected comes from the type of
each page and not from the links between them, which is the way that the driver goes.
"""

import json
import os
import re
from pathlib import Path

import pytest

from baremetal_ha.drivers.redfish.documents import is_password
from baremetal_ha.model.masking import is_secret
from baremetal_ha.sim.cloud.cloud import SimCloud
from baremetal_ha.sim.rack.recorded import load_recording
from tests.harness.commands import run  # noqa: F401
from tests.harness.simulated_site import SimulatedSite

FOLDER = os.environ.get("BAREMETAL_HA_RECORDINGS")
FILES = sorted(Path(FOLDER).glob("*.json*")) if FOLDER else []
DEVICES = {"Pxe": "pxe", "Hdd": "disk", "Cd": "cdrom"}


class Recording:
    def __init__(self, path, rack):
        self.pages = load_recording(path)
        self.bmc = rack.add_recording(self.pages)
        self.system = self.bmc.hosts[0]
        self.driver_info = self.bmc.driver_info(self.system)
        self.is_dell = any("Dell" in each.get("Oem", {}) for each in self.of_type("Manager"))
        self.driver = "idrac" if self.is_dell else "redfish"

    def of_type(self, name, *, own=False):
        """Without the pages of the other systems, or with only this one's."""
        ours = self.system["@odata.id"].rstrip("/").lower() + "/"
        return [
            page
            for path, page in self.pages.items()
            if isinstance(page, dict)
            and str(page.get("@odata.type")).startswith(f"#{name}.")
            and (page.get("Status") or {}).get("State") != "Absent"
            and not re.search(r"/(settings|sd)/?$", path, re.IGNORECASE)
            and (path.lower().startswith(ours) or not (own or "/systems/" in path.lower()))
        ]


@pytest.fixture(params=FILES or [None], ids=lambda path: path and path.name.partition(".")[0])
def recording(request, rack):
    if request.param is None:
        pytest.fail("Set BAREMETAL_HA_RECORDINGS to a folder of `bmc check --record` files.")
    return Recording(request.param, rack)


def test_inspection_finds_what_the_recording_holds(lab, recording):
    node, system = lab.enroll(recording.driver, recording.driver_info), recording.system
    record = lab.api.move(node.uuid, "manage", "inspect")
    found = node.get("inventory")["inventory"]

    cpus = [p for p in recording.of_type("Processor", own=True) if p.get("ProcessorType") == "CPU"]
    assert found["cpu"]["count"] == sum(each["TotalThreads"] for each in cpus)
    assert bool(record["properties"].get("cpu_arch")) == bool(cpus)
    gib = system.get("MemorySummary", {}).get("TotalSystemMemoryGiB") or 0
    assert record["properties"].get("memory_mb", 0) == gib * 1024

    nics = recording.of_type("EthernetInterface", own=True)
    cabled = [nic for nic in nics if "HostInterface" not in nic.get("Links", {})]
    macs = {str(nic.get("MACAddress")).lower() for nic in cabled}
    ports = {port["address"] for port in node.get("ports")["ports"]}
    assert ports >= {mac for mac in macs if mac.count(":") == 5}

    serials = {
        d["SerialNumber"].strip() for d in recording.of_type("Drive") if d.get("CapacityBytes")
    }
    drives = [drive for each in found["storage_controllers"] for drive in each["drives"]]
    assert {each.get("serial") for each in found["disks"]} | {
        drive["serial_number"] for drive in drives
    } >= serials
    assert bool(found["disks"]) == (record["properties"]["local_gb"] > 0)

    # Only a function with a class is the host's own view of it.
    functions = [f for f in recording.of_type("PCIeFunction") if f.get("DeviceClass")]
    assert {each["DeviceClass"] for each in functions} <= {
        each.get("device_class") for each in found["pci_devices"]
    }
    gpus = {
        f["DeviceId"][2:].lower() for f in functions if f.get("VendorId", "").lower() == "0x10de"
    }
    assert gpus <= {each.get("product_id") for each in found["pci_devices"]}

    attributes = recording.bmc.page(system.get("Bios")).get("Attributes") or {}
    settings = {each["name"]: each["value"] for each in node.get("bios")["bios"]}
    assert settings.keys() == attributes.keys()
    plain = {name: v for name, v in attributes.items() if isinstance(v, str | int)}
    hidden = {name for name, value in plain.items() if settings[name] != str(value)}
    assert [name for name in hidden if not (is_secret(name) or is_password(name))] == []

    firmware = {
        each["component"]: each["current_version"] for each in node.get("firmware")["firmware"]
    }
    assert "bmc" in firmware and firmware.get("bios") == system.get(
        "BiosVersion", firmware.get("bios")
    )
    of_nics = {
        controller.get("FirmwarePackageVersion")
        for adapter in recording.of_type("NetworkAdapter")
        for controller in adapter.get("Controllers") or ()
    }
    real = {version for version in of_nics if re.search(r"\d", version or "")}
    assert {version for name, version in firmware.items() if name.startswith("nic:")} == real

    status = system.get("Status", {})
    assert record["health"] == (status.get("HealthRollup") or status.get("Health"))


def test_it_is_powered_booted_and_given_a_cd(lab, recording):
    node, system = lab.enroll(recording.driver, recording.driver_info), recording.system
    assert node.manage() is None
    offered = system["Boot"].get("BootSourceOverrideTarget@Redfish.AllowableValues", DEVICES)
    for target in DEVICES.keys() & offered:
        assert (node.power("power off"), system["PowerState"]) == (None, "Off")
        node.set_boot(DEVICES[target], persistent=True)
        assert (node.power("power on"), system["PowerState"]) == (None, "On")
        assert node.get("management/boot_device")["boot_device"] == DEVICES[target]

    slots = [s for s in recording.of_type("VirtualMedia") if {"CD", "DVD"} & {*s["MediaTypes"]}]
    iso = {"device_type": "cdrom", "image_url": "http://127.0.0.1/boot.iso"}
    assert node.send("POST", "vmedia", iso).ok == bool(slots)
    if slots:
        assert [slot["Image"] for slot in slots if slot.get("Inserted")] == [iso["image_url"]]
        node.set_boot("cdrom")
        assert node.power("rebooting") is None
        assert node.get("management/boot_device")["boot_device"] == "cdrom"
        node.call("DELETE", "vmedia")
        assert not any(slot.get("Inserted") for slot in slots)


def test_an_image_is_sent_once_in_a_way_that_it_offers(open_lab, recording, images):
    lab = open_lab(redfish={"lost_task_timeout": 0.1, "result_timeout": 0.1})
    update = {"component": "bmc", "url": images.put("bmc.bin", b"an image")}
    node = lab.enroll(recording.driver, recording.driver_info)
    # The BMC accepts it, and the recording's version cannot change.
    assert "shows no version other than" in node.run_step("firmware.update", settings=[update])
    assert [method for method, _, _ in recording.bmc.writes] == ["POST"]


def test_a_hung_host_is_fenced_through_it(deploy, rack, recording):
    class RecordedSite(SimulatedSite):
        def plug_in(self, name, driver):
            self.cloud.add_host(name, lambda: recording.system["PowerState"] == "On")
            return recording.driver_info

    recording.system["PowerState"] = "On"
    with SimCloud() as cloud:
        site = RecordedSite(deploy, cloud, rack).start(hosts=1, driver=recording.driver)
        cloud.add_host("spare", lambda: True)
        site.enroll("spare")
        server = site.add_server("compute-1")

        site.hang("compute-1")
        site.ends(site.report("compute-1"))

        site.assert_moved(server)
        assert recording.system["PowerState"] == "Off"


def test_a_recording_of_it_names_nothing_and_checks_alike(run, rack, recording, monkeypatch):  # noqa: F811
    def verdicts(url, *flags):
        systems = run(f"bmc check {url} --username someone --json", *flags).json["systems"]
        return [(each["name"], each["works"]) for each in systems[0]["features"]]

    monkeypatch.setenv("BMC_PASSWORD", "simulated")
    real = verdicts(recording.bmc.url, "--record", "copy.json")
    copy = load_recording(Path("copy.json"))
    assert verdicts(rack.add_recording(copy).url) == real
    assert recording.bmc.writes == []

    saved, original = json.dumps(copy).lower(), json.dumps(recording.pages).lower()
    private = re.findall(r'"(?:serialnumber|macaddress|uuid|fqdn)": "([^"]*\d[^"]*)"', original)
    telling = {value.strip() for value in private if len(set(value)) > 5}
    assert [value for value in telling if value in saved] == []
