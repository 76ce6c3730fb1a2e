import ast
import re
from pathlib import Path

import pytest

from baremetal_ha.drivers import idrac
from baremetal_ha.sim.rack.redfish.http import SYSTEM, Reply
from tests.harness.trees import Tree, link, to

FIRST = "ServerBoot.1.FirstBootDevice"


@pytest.fixture
def tree():
    tree = Tree()
    dell = tree.manager.setdefault("Links", {}).setdefault("Oem", {}).setdefault("Dell", {})
    for service, action in (
        ("DellJobService", "DeleteJobQueue"),
        ("DelliDRACCardService", "iDRACReset"),
        ("DellLCService", "GetRemoteServicesAPIStatus"),
    ):
        offered = {f"#{service}.{action}": {"target": f"/{action}"}}
        dell[service] = to(tree.add(f"/{service}", Actions=offered))
    dell["DellAttributes"] = [to(tree.add("/attributes", Attributes={FIRST: "Normal"}))]
    heard = {
        "FQDD": "NIC.2",
        "SwitchConnectionID": "04:00:00:00:00:09",
        "SwitchPortConnectionID": "e7",
    }
    silent = {"FQDD": "NIC.1", "SwitchConnectionID": "No Link", "SwitchPortConnectionID": "No Link"}
    members = [tree.add(f"/switches/{n}", **each) for n, each in enumerate((heard, silent))]
    dell["DellSwitchConnectionCollection"] = to(tree.add("/switches", Members=members))
    return tree


def test_the_driver_uses_only_public_names():
    manual = (Path(__file__).parents[3] / "doc/public-names.md").read_text()
    public = {
        (f"baremetal_ha.{module}", name)
        for module, names in re.findall(r"^\| `([\w.]+)` \| (.*) \|", manual, re.M)
        for name in re.findall(r"`(\w+)`", names)
    }
    for path in Path(idrac.__file__).parent.glob("*.py"):
        code = path.read_text()
        for node in ast.walk(ast.parse(code)):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("baremetal_ha"):
                assert {(node.module, each.name) for each in node.names} <= public, path
            elif isinstance(node, ast.Attribute):
                assert node.attr not in ("runtime", "drivers", "authority", "write"), path
                assert node.attr[0] != "_" or f"def {node.attr}(" in code, path


def test_inspection_finds_the_service_tag_the_pxe_interface_and_the_switch(lab, tree):
    tree.system |= {"SKU": "7XK29F3", "SerialNumber": "CN0BOARD77"}
    for number in (1, 2):
        mac = f"04:00:00:00:00:0{number}"
        tree.member(tree.system, "EthernetInterfaces", f"NIC.{number}", MACAddress=mac)
    pxe = {"PxeDev1EnDis": "Disabled", "PxeDev1Interface": "NIC.1"}
    pxe |= {"PxeDev2EnDis": "Enabled", "PxeDev2Interface": "NIC.2"}
    tree.child(tree.system, "Bios", Attributes=pxe)
    _, node = tree.enroll(lab, "idrac")

    lab.api.move(node.uuid, "manage", "inspect")

    report = node.get("inventory")
    assert report["inventory"]["system_vendor"]["serial_number"] == "7XK29F3"
    assert report["plugin_data"]["parsed_lldp"] == {
        "NIC.2": {"switch_chassis_id": "04:00:00:00:00:09", "switch_port_id": "e7"}
    }
    ports = node.get("ports/detail")["ports"]
    assert [port["address"] for port in ports if port["pxe_enabled"]] == ["04:00:00:00:00:02"]


def test_a_virtual_cd_is_booted_through_the_idracs_own_attribute(lab, tree):
    tree.slot("1", "CD")
    _, node = tree.enroll(lab, "idrac")
    attributes = tree["/attributes"]["Attributes"]
    node.set_boot("cdrom")
    assert (attributes[FIRST], tree.system["Boot"]["BootSourceOverrideTarget"]) == ("Normal", "Cd")

    node.call("POST", "vmedia", {"device_type": "cdrom", "image_url": "http://127.0.0.1/a.iso"})
    node.set_boot("cdrom", persistent=True)
    assert attributes == {FIRST: "VCD-DVD", "ServerBoot.1.BootOnce": "Disabled"}
    assert node.get("management/boot_device") == {"boot_device": "cdrom", "persistent": True}

    node.set_boot("disk")
    assert (attributes[FIRST], node.get("management/boot_device")["boot_device"]) == (
        "Normal",
        "disk",
    )


def test_the_job_queue_is_cleared_only_once_the_idrac_is_back_from_its_one_reset(lab, tree):
    bmc, node = tree.enroll(lab, "idrac")
    statuses, act = ["Not Initialized", "Ready"], bmc._act

    def answer(request):
        asked = request.path == "/GetRemoteServicesAPIStatus"
        return Reply({"LCStatus": statuses.pop(0)}) if asked else act(request)

    bmc._act = answer
    node.start_step("management.known_good_state")
    lab.api.wait_for(node.uuid, provision_state="clean wait", reservation=None)
    lab.deployment.clock.advance(61)

    assert node.outcome() is None
    assert [(path, body) for _, path, body in bmc.writes] == [
        ("/iDRACReset", {"Force": "Graceful"}),
        *[("/GetRemoteServicesAPIStatus", {})] * 2,
        ("/DeleteJobQueue", {"JobID": "JID_CLEARALL"}),
    ]


def test_only_the_drives_of_a_new_volume_are_converted_and_foreign_ones_are_cleared(lab):
    machine = lab.rack.add()
    node, bmc, jobs = lab.enroll("idrac", machine.driver_info()), lab.bmc(machine), []
    statuses, route = {}, bmc._route
    actions = {
        f"#DellRaidService.{n}": {"target": f"/{n}"}
        for n in ("ConvertToRAID", "ClearForeignConfig")
    }

    def as_dell(request):
        if request.path == "/raid":
            return Reply({"Actions": actions})
        if request.path in ("/ConvertToRAID", "/ClearForeignConfig"):
            jobs.append(request.body)
            statuses.update(dict.fromkeys(request.body.get("PDArray", statuses), "Ready"))
            return Reply()
        reply = route(request)
        if request.path == SYSTEM:
            reply.body["Links"]["Oem"] = {"Dell": {"DellRaidService": link("/raid")}}
        elif "/Drives/" in request.path:
            status = statuses.setdefault(reply.body["Id"], "NonRAID")
            reply.body["Oem"] = {"Dell": {"DellPhysicalDisk": {"RaidStatus": status}}}
        return reply

    bmc._route = as_dell
    target = {"logical_disks": [{"raid_level": "1", "size_gb": 100}]}
    node.call("PUT", "states/raid", target)
    assert node.run_step("raid.create_configuration") is None
    assert [disk["raid_level"] for disk in node["raid_config"]["logical_disks"]] == ["1"]
    assert [len(job["PDArray"]) for job in jobs] == [2]

    statuses[next(iter(statuses))] = "Foreign"
    assert node.run_step("raid.delete_configuration") is None
    assert list(jobs[1]) == ["TargetFQDD"] and "Foreign" not in statuses.values()
