"""What recordings of real BMCs have taught, each as a small tree."""

import copy
from contextlib import closing

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from baremetal_ha import conf
from baremetal_ha.api.bulk.enroll.machines import Reader
from baremetal_ha.drivers.redfish.access import node_access
from baremetal_ha.drivers.redfish.bios import read_settings
from baremetal_ha.drivers.redfish.bmc import Bmc
from baremetal_ha.drivers.redfish.components import components
from baremetal_ha.drivers.redfish.inventory import collect
from baremetal_ha.model.node import Node
from baremetal_ha.sim.rack.redfish.http import SYSTEM, Refusal, Reply
from tests.harness.trees import Tree, link, to
from tests.harness.waiting import eventually

GIB = 2**30
OPTIONS = conf.load()


@pytest.fixture
def tree():
    return Tree()


@pytest.fixture
def read(rack):
    """Return the inventory of a tree's first system, with its firmware versions."""

    def inventory_of(tree):
        node = Node(driver="redfish", driver_info=rack.add_recording(tree).driver_info(tree.system))
        with closing(Reader(OPTIONS)) as reader, reader.connect(node_access(node, OPTIONS)) as bmc:
            return survey(bmc)

    return inventory_of


def survey(bmc):
    with bmc.tolerant() as unread:
        system = bmc.system()
        return collect(bmc, system)[0] | {
            "versions": {each.name: each.version for each in components(bmc, system)},
            "bios": {each.name: each for each in read_settings(bmc, bmc.follow(system, "Bios"))},
            "unread": unread,
        }


def macs(inventory):
    return [nic["mac_address"] for nic in inventory["interfaces"]]


def test_a_bmc_that_lists_no_nic_is_inspected_and_its_ports_are_kept(open_lab, tree):
    lab = open_lab(inspector={"keep_ports": "present"})
    tree.system["BiosVersion"] = "1.2"
    tree.child(tree.system, "Bios", Attributes={"Turbo": "On"})
    tree.member(tree.system, "Processors", "0", ProcessorId={"VendorId": "AuthenticAMD"})
    _, node = tree.enroll(lab)
    lab.api.post("/v1/ports", {"node_uuid": node.uuid, "address": "04:00:00:00:00:01"})

    assert lab.api.move(node.uuid, "manage", "inspect")["properties"]["cpu_arch"] == "x86_64"
    assert [each["name"] for each in node.get("bios")["bios"]] == ["Turbo"]
    assert [each["current_version"] for each in node.get("firmware")["firmware"]] == ["1.2"]
    assert len(node.get("ports")["ports"]) == 1


def test_a_part_that_cannot_be_read_is_named_and_costs_only_itself(lab):
    machine, node = lab.add()
    lab.api.move(node.uuid, "manage", "inspect")

    def refuse(_):
        raise Refusal(500, "InternalError", "The controller is resetting.")

    adapter, routes = "/redfish/v1/Chassis/1/NetworkAdapters/1", lab.bmc(machine).routes
    routes["GET", f"{SYSTEM}/Storage"] = routes["GET", adapter] = refuse
    routes["GET", f"{SYSTEM}/Processors/1"] = lambda _: Reply(page=b"<html>")

    assert lab.api.move(node.uuid, "inspect")["properties"]["local_gb"] == 479
    report = node.get("inventory")
    assert (report["inventory"]["cpu"]["count"], macs(report["inventory"])) == (16, [*machine.macs])
    assert report["plugin_data"]["unread"] == {
        f"{SYSTEM}/Processors/1": "The answer is not a JSON object.",
        f"{SYSTEM}/Storage": "HTTP 500: The controller is resetting.",
        adapter: "HTTP 500: The controller is resetting.",
    }
    assert "nic:1" in [each["component"] for each in node.get("firmware")["firmware"]]

    # A BMC that fails as a whole is another matter.
    routes["GET", f"{SYSTEM}/Storage"] = lambda _: (
        vars(machine.quirks).update(failing_reads=999) or refuse(_)
    )
    lab.api.ask(node.uuid, "inspect")
    assert lab.api.settled(node.uuid)["provision_state"] == "inspect failed"


def test_pci_devices_are_found_under_each_chassis_and_counted_once(tree, read):
    def device(parent, name, vendor, product, **more):
        added = tree.member(parent, "PCIeDevices", name)
        tree.member(added, "PCIeFunctions", "0", VendorId=vendor, DeviceId=product, **more)
        return added

    tree.system["PCIeDevices"] = [to(device(tree.chassis, "gpu", "0x10DE", "0x2330"))]
    device(tree.member(tree.root, "Chassis", "riser"), "nic", "5555", "655", ClassCode="2")
    device(tree.chassis, "unnamed", "0x0000", "0x0000", DeviceClass="DisplayController")
    device(tree.chassis, "empty", "0x8086", "0x0001")["Status"] = {"State": "Absent"}

    assert read(tree)["pci_devices"] == [
        {"vendor_id": "10de", "product_id": "2330", "name": "gpu"},
        {"device_class": "DisplayController", "name": "unnamed"},
        {"vendor_id": "15b3", "product_id": "028f", "class": "020000", "name": "nic"},
    ]


def test_the_parts_of_another_machine_behind_the_same_bmc_are_left_out(tree, read):
    other = tree.member(tree.root, "Systems", "2", Boot=tree.system["Boot"])
    shared = tree.member(tree.root, "Chassis", "shared")
    shared["Links"] = {"ComputerSystems": [to(tree.system), to(other)]}
    tree.member(other, "Processors", "gpu", ProcessorType="GPU")
    for number, chassis in enumerate(
        (tree.chassis, tree.member(tree.root, "Chassis", "2"), shared)
    ):
        adapter = tree.member(chassis, "NetworkAdapters", "nic")
        tree.member(
            adapter, "NetworkPorts", "0", AssociatedNetworkAddresses=[f"04000000000{number}"]
        )

    found = read(tree)
    assert (macs(found), found["accelerators"]) == (["04:00:00:00:00:00"], [])


def test_the_gpus_of_a_baseboard_belong_to_the_only_machine(tree, read):
    baseboard = tree.member(tree.root, "Systems", "baseboard")
    tree.member(baseboard, "Processors", "0", ProcessorType="GPU", Model="H100")
    assert read(tree)["accelerators"] == [{"name": "0", "type": "GPU", "model": "H100"}]


def test_a_nic_without_a_link_counts_and_the_link_to_the_bmc_does_not(tree, read):
    def nic(number, **fields):
        address = {"MACAddress": f"04:00:00:00:00:0{number}"}
        tree.member(tree.system, "EthernetInterfaces", str(number), **address | fields)

    nic(1, Status={"State": "Disabled"}, LinkStatus="LinkDown")
    nic(2, Status={"State": "Absent"})
    nic(3, Links={"HostInterface": link("/host")})
    nic(4, MACAddress="Not Available")
    adapter = tree.member(tree.chassis, "NetworkAdapters", "card")
    for number, kind in ((1, "Ethernet"), (5, "Ethernet"), (6, "Disabled"), (7, "InfiniBand")):
        fields = {"NetDevFuncType": kind, "Ethernet": {"MACAddress": f"04-00-00-00-00-0{number}"}}
        tree.member(adapter, "NetworkDeviceFunctions", str(number), **fields)

    found = read(tree)
    assert macs(found) == ["04:00:00:00:00:01", "04:00:00:00:00:05"]
    assert [each["name"] for each in found["host_interfaces"]] == ["3"]


@pytest.mark.parametrize(
    ("processor", "summary", "architecture"),
    [
        ({"InstructionSet": "ARM-A64"}, None, "aarch64"),
        ({"ProcessorArchitecture": "x86"}, None, "x86_64"),
        ({"Model": "AMD EPYC 7763"}, None, "x86_64"),
        ({"Manufacturer": "NVIDIA"}, "ARMv9", "aarch64"),
        ({"Model": "Charming Powerhouse"}, None, ""),
    ],
)
def test_the_architecture_is_found_wherever_it_is_said(
    tree, read, processor, summary, architecture
):
    tree.member(tree.system, "Processors", "0", **processor)
    tree.system["ProcessorSummary"] = {"Model": summary}
    assert read(tree)["cpu"]["architecture"] == architecture


def test_versions_are_found_in_the_firmware_inventory_and_a_placeholder_is_none(tree, read):
    service = tree.child(tree.root, "UpdateService")
    for name, version in (("Backup_BIOS", "0.9"), ("Host_UEFI", "2.1"), ("main", "7.0")):
        image = tree.member(service, "FirmwareInventory", name, Version=version)
    tree.manager["Links"] = {"ActiveSoftwareImage": to(image)}
    for name, *listed in (("a", "nil", "28.39"), ("b", "nil"), ("c", "00.00.00"), ("d", "N/A")):
        controllers = [{"FirmwarePackageVersion": version} for version in listed]
        tree.member(tree.chassis, "NetworkAdapters", name, Controllers=controllers)

    assert read(tree)["versions"] == {"bios": "2.1", "bmc": "7.0", "nic:a": "28.39"}

    # As during a restart. The inventory's words for the same version might differ.
    tree.system["BiosVersion"] = None
    assert "bios" not in read(tree)["versions"]


def test_a_flash_names_its_machine_in_the_way_that_a_shared_bmc_lists(open_lab, tree):
    tree.system["BiosVersion"] = "1.0"
    del tree[tree.member(tree.root, "Systems", "2")["@odata.id"]]
    service = tree.child(tree.root, "UpdateService")
    images = [tree.member(service, "FirmwareInventory", f"{n}.BIOS", Version="1.0") for n in "21"]
    tree.child(tree.system, "Bios", Links={"ActiveSoftwareImage": to(images[1])})
    parameters = [
        {"Name": "TransferProtocol", "Required": True},
        {"Name": "Targets", "AllowableValues": [each["@odata.id"] for each in images]},
    ]
    tree.add("/info", Parameters=parameters)
    action = {"target": "/update", "@Redfish.ActionInfo": "/info"}
    service["Actions"] = {"#UpdateService.SimpleUpdate": action}
    bmc, node = tree.enroll(open_lab())

    url = "http://127.0.0.1/bios.bin"
    node.start_step("firmware.update", settings=[{"component": "bios", "url": url}])

    [(_, _, body)] = eventually(lambda: bmc.writes)
    assert body == {
        "ImageURI": url,
        "TransferProtocol": "HTTP",
        "Targets": [images[1]["@odata.id"]],
    }


def test_each_disk_is_listed_once_as_the_system_will_see_it(tree, read):
    storage = tree.member(tree.system, "Storage", "1")
    a, b, c = (
        tree.add(f"/drives/{name}", CapacityBytes=100 * GIB, SerialNumber=name) for name in "abc"
    )
    storage["Drives"] = [to(a), to(b), to(c)]
    mirror = tree.member(storage, "Volumes", "mirror", CapacityBytes=99 * GIB)
    mirror["Links"], b["Links"] = {"Drives": [to(a)]}, {"Volumes": [to(mirror)]}
    raw = {"VolumeType": "RawDevice", "Links": {"Drives": [to(c)]}}
    tree.member(storage, "Volumes", "raw", CapacityBytes=100 * GIB, **raw)
    tree.member(tree.chassis, "Drives", "c-again", CapacityBytes=100 * GIB, SerialNumber="c")
    tree.member(tree.chassis, "Drives", "nvme", CapacityBytes=200 * GIB)
    tree.member(tree.chassis, "Drives", "usb", CapacityBytes=8 * GIB, Model="Virtual HDisk Device")

    found = read(tree)
    assert [disk["name"] for disk in found["disks"]] == ["mirror", "c", "nvme"]
    assert [drive["id"] for drive in found["storage_controllers"][0]["drives"]] == ["a", "b", "c"]


def test_bios_settings_are_described_by_a_registry_that_the_bios_does_not_name(tree, read):
    tree.child(tree.system, "Bios", Attributes={"Cores": 4, "Boost": {"current_value": "Enabled"}})
    tree.add(
        "/registry", RegistryEntries={"Attributes": [{"AttributeName": "Cores", "Type": "Integer"}]}
    )
    places = [{"Language": "en", "Uri": "/missing"}, {"Language": "ja", "Uri": "/registry"}]
    tree.member(tree.root, "Registries", "BiosAttributeRegistry", Location=places)

    found = read(tree)["bios"]
    assert (found["Cores"].attribute_type, found["Boost"].value) == ("Integer", "Enabled")


def test_a_disk_does_not_push_the_cd_out_of_slots_that_take_both(lab, tree):
    first, second = (tree.slot(name, "CD", "USBStick") for name in "12")
    _, node = tree.enroll(lab)
    node.call("POST", "vmedia", {"device_type": "cdrom", "image_url": "http://127.0.0.1/a.iso"})
    node.call("POST", "vmedia", {"device_type": "disk", "image_url": "http://127.0.0.1/b.img"})
    assert (first["Image"][-5:], second["Image"][-5:]) == ("a.iso", "b.img")

    node.call("DELETE", "vmedia", device_types="disk")
    assert (first["Inserted"], second["Inserted"]) == (True, False)


class InMemory(Bmc):
    name = host = "bmc"

    def __init__(self, pages):
        self.pages, self._secrets, self.root = pages, set(), pages["/redfish/v1"]

    def read(self, path):
        return self.pages.get(path, {})

    def system(self):
        return self._located(SYSTEM)


def full_tree():
    tree, mac = Tree(), "04:00:00:00:00:01"
    status = {"Status": {"State": "Enabled"}}
    tree.member(tree.system, "Processors", "0", InstructionSet="x86-64", ProcessorType="GPU")
    tree.member(tree.system, "Processors", "1", InstructionSet="x86-64", TotalCores=4, **status)
    tree.member(tree.system, "EthernetInterfaces", "0", MACAddress=mac, LinkStatus="LinkUp")
    drive = tree.member(tree.chassis, "Drives", "0", CapacityBytes=1, MediaType="SSD")
    storage = tree.member(tree.system, "Storage", "0", Drives=[to(drive)])
    storage["StorageControllers"] = [{"SupportedRAIDTypes": ["RAID1"]}]
    tree.member(storage, "Volumes", "0", CapacityBytes=1, Links={"Drives": [to(drive)]})
    device = tree.member(tree.chassis, "PCIeDevices", "0", Model="GPU")
    tree.member(device, "PCIeFunctions", "0", VendorId="0x10de", DeviceId="0x1", ClassCode="3")
    adapter = tree.member(tree.chassis, "NetworkAdapters", "0", SerialNumber="1")
    adapter["Controllers"] = [{"FirmwarePackageVersion": "1"}]
    ethernet = {"AssociatedMACAddresses": [mac], "LLDPReceive": {"PortId": "1"}}
    tree.member(adapter, "Ports", "0", Ethernet=ethernet)
    tree.member(tree.child(tree.root, "UpdateService"), "FirmwareInventory", "BIOS", Version="1")
    tree.child(tree.system, "Bios", Attributes={"A": 1}, AttributeRegistry="BiosAttr")
    described = {"AttributeName": "A", "Value": [{"ValueName": "1"}], "UpperBound": 2}
    tree.add("/registry", RegistryEntries={"Attributes": [described]})
    tree.member(tree.root, "Registries", "BiosAttr", Location=[{"Uri": "/registry"}])
    tree.chassis |= {"Model": "M", "Links": {"ComputerSystems": [to(tree.system)]}}
    return dict(tree)


def places_in(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places_in(value[key])


@settings(
    max_examples=150, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
@given(st.data())
def test_no_property_of_the_wrong_type_breaks_an_inspection(data):
    pages = copy.deepcopy(full_tree())
    places = [place for page in pages.values() for place in places_in(page)]
    odd = st.sampled_from([None, True, -1, 1e999, "", "x", [], [None], [[]], {}, {"@odata.id": 1}])
    for number in data.draw(st.lists(st.integers(0, len(places) - 1), min_size=3, max_size=9)):
        holder, key = places[number]
        holder[key] = data.draw(odd)

    assert isinstance(survey(InMemory(pages))["cpu"]["architecture"], str)
