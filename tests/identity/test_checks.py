"""What only the BMC or an inspection can tell."""

import uuid

import pytest

from baremetal_ha.db.queries import fence_states
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.model.node import Node
from baremetal_ha.model.power import Power
from baremetal_ha.model.states import State
from tests.harness.inspection import Machine, inventory_of
from tests.harness.refusals import fault
from tests.harness.waiting import eventually

SYNC = {"sync_power_state_interval": 0.05, "automated_clean": True}
RECOVERY = "5f1c0000-0000-4000-8000-000000000000"


def by_name(machine):
    info = machine.driver_info()
    return info | {"redfish_address": info["redfish_address"].replace("127.0.0.1", "localhost")}


def managed(lab, name, machine, driver="redfish", **fields):
    node = lab.enroll(driver, machine.driver_info(driver), name=name, **fields)
    assert node.manage() is None
    return node


def alarms(lab):
    return [alarm["message"] for alarm in lab.deployment.ha.get("/v1/alarms")["alarms"]]


def after_some_syncs(lab, machine):
    requests = lab.bmc(machine).requests
    then = requests.total()
    eventually(lambda: requests.total() > then + 8)


def set_state(lab, name, state):
    at_rest = {"provision_state": state, "target_provision_state": None}
    lab.deployment.db.write(lambda tx: NODES.update(tx, NODES.get(tx, name), **at_rest))


def test_manage_fails_on_another_nodes_machine_and_sends_it_nothing(lab):
    machine = lab.rack.add(on=True, ipmi=True)
    managed(lab, "first", machine)
    swapped = lab.rack.add()
    swapped.uuid = str(uuid.UUID(bytes_le=uuid.UUID(machine.uuid).bytes))

    for driver, info, evidence in (
        ("redfish", by_name(machine), "BMC, under another name"),
        ("ipmi", machine.driver_info("ipmi"), "system UUID"),
        ("redfish", swapped.driver_info(), "system UUID"),
    ):
        node = lab.enroll(driver, info)
        assert f"node first has the same {evidence}" in node.manage()
        assert node["provision_state"] == "enroll"
        assert "node first" in node.power("power off")
        boot = node.send("PUT", "management/boot_device", {"boot_device": "pxe"})
        assert "node first" in fault(boot, 409)
    assert (machine.commands, alarms(lab)) == ([], [])

    lab.api.edit(node.uuid, **{"driver_info/identity_is_shared": "true"})
    assert node.manage() is None


def test_a_node_that_is_moved_to_a_running_machine_is_stopped_alone(open_lab):
    lab = open_lab(conductor=SYNC)
    running, own = lab.rack.add(on=True), lab.rack.add()
    managed(lab, "active", running)
    idle = managed(lab, "idle", own, deploy_interface="custom-agent", resource_class="small")

    lab.api.edit("idle", driver_info=by_name(running))
    lab.api.ask("idle", "provide")

    assert "node active has the same" in lab.api.settled("idle")["last_error"]
    idle.send("DELETE", "maintenance")
    after_some_syncs(lab, running)
    assert (running.commands, idle["power_state"]) == ([], "power off")
    set_state(lab, "idle", State.AVAILABLE)
    wanted = lab.api.post("/v1/allocations", {"resource_class": "small"})["uuid"]
    assert eventually(lambda: lab.api.get(f"/v1/allocations/{wanted}")["last_error"])
    [alarm] = alarms(lab)
    assert "Node idle leads to the machine of node active" in alarm
    assert "node active has" in idle.get("explanation")["explanation"]["summary"]
    running.power_off()
    eventually(lambda: running.is_on)

    lab.api.edit("idle", driver_info=own.driver_info())
    assert alarms(lab) == []
    assert idle.power("power on") is None


def test_power_sync_does_not_force_a_machine_that_has_taken_over_an_address(open_lab):
    lab = open_lab(conductor=SYNC)
    running, own = lab.rack.add(on=True), lab.rack.add()
    managed(lab, "active", running)
    managed(lab, "idle", own)

    own.uuid = running.uuid
    own.power_on()

    eventually(lambda: alarms(lab))
    after_some_syncs(lab, own)
    assert (own.is_on, own.actions) == (True, [])

    lab.api.delete("/v1/nodes/active")
    eventually(lambda: not alarms(lab) and lab.api.node("idle")["power_state"] == "power on")
    assert own.actions == []


def test_a_deployed_node_that_leads_to_a_stranger_waits_for_an_operator(open_lab):
    lab = open_lab(conductor=SYNC)
    own, stranger = lab.rack.add(on=True), lab.rack.add()
    node = managed(lab, "web", own)
    set_state(lab, "web", State.ACTIVE)

    lab.api.edit("web", driver_info=by_name(own))
    assert (node.power("power on"), node["maintenance"]) == (None, False)

    lab.api.edit("web", driver_info=stranger.driver_info())
    reason = lab.api.wait_for("web", maintenance=True)["maintenance_reason"]
    assert f"{own.uuid}, and now leads to {stranger.uuid}" in reason
    node.call("DELETE", "maintenance")
    lab.api.wait_for("web", power_state="power off")
    assert stranger.commands == []


def test_a_child_on_its_parents_machine_never_overrules_the_parent(open_lab):
    lab = open_lab(conductor=SYNC)
    machine = lab.rack.add()
    parent = managed(lab, "parent", machine)
    child = managed(lab, "child", machine, parent_node=parent.uuid)
    set_state(lab, "parent", State.ACTIVE)

    assert parent.power("power on") is None
    lab.api.wait_for("child", power_state="power on")
    assert "has the same machine" in child.run_step("power.power_off")
    assert (machine.is_on, len(machine.actions), alarms(lab)) == (True, 1, [])


@pytest.mark.parametrize("spelling", [lambda machine: machine.driver_info(), by_name])
def test_duplicates_that_were_stored_stop_both_nodes_until_one_is_gone(open_lab, spelling):
    lab = open_lab(conductor=SYNC)
    cluster, machine = lab.deployment, lab.rack.add(on=True)
    model = lab.enroll("redfish", {})
    cluster.running("conductor")[0].stop()

    def store(tx):
        usual = {k: v for k, v in vars(NODES.get(tx, model.uuid)).items() if "_interface" in k}
        for name, info, power in (
            ("first", machine.driver_info(), Power.ON),
            ("second", spelling(machine), Power.OFF),
        ):
            fields = {"name": name, "driver_info": info, "power_state": power} | usual
            NODES.insert(tx, Node(driver="redfish", provision_state=State.MANAGEABLE, **fields))
        return fence_states.protect(tx, NODES.get(tx, "first"), "compute-1").node_uuid

    def guard():
        return cluster.db.read(lambda tx: fence_states.of_node(tx, first))

    first = cluster.db.write(store)
    cluster.start("conductor")

    [alarm] = eventually(lambda: alarms(lab))
    assert "Nodes first and second are one machine" in alarm and "delete that node" in alarm
    lab.api.wait_for("second", power_state="power on")
    provide = lab.api.send("PUT", "/v1/nodes/second/states/provision", {"target": "provide"})
    assert "node first has the same" in fault(provide, 409)
    lab.api.edit("second", **{"driver_info/note": "edits that move nothing still work"})
    cluster.db.write(lambda tx: fence_states.hold(tx, first, RECOVERY))
    eventually(lambda: "node second has the same" in (guard().fence_error or ""))
    assert machine.commands == []

    lab.api.delete("/v1/nodes/second")
    assert (alarms(lab), guard().other_machine) == ([], None)
    eventually(lambda: guard().fenced_at)


def test_an_inspection_fails_on_another_nodes_ports_until_they_are_deleted(lab):
    api = lab.api
    first, second = Machine(api, name="first"), Machine(api)
    first.inspect()
    second.inventory = first.inventory

    assert f"node first has the same MAC address, {first.mac()}" in second.failure()
    assert second.ports() == {}
    api.ask(second.uuid, "manage")
    api.ask(second.uuid, "clean", clean_steps=[{"interface": "power", "step": "power_on"}])
    assert "node first" in api.settled(second.uuid)["last_error"]
    assert len(alarms(lab)) == 1

    for port in first.ports().values():
        api.delete(f"/v1/ports/{port['uuid']}")
    api.delete(f"/v1/nodes/{second.uuid}/maintenance")
    api.ask(second.uuid, "manage")
    second.inspect()
    assert alarms(lab) == []


def test_an_inspection_compares_uuids_but_not_what_machines_share(lab):
    def with_nics(number, system_uuid, **fields):
        machine = Machine(lab.api, **fields)
        macs = {"eth0": f"00:25:90:00:00:{number:02x}", "usb0": "be:3a:f2:b6:05:9f"}
        machine.inventory |= {
            "interfaces": [{"name": name, "mac_address": mac} for name, mac in macs.items()],
            "system_vendor": {"serial_number": "C8010MM21A3", "system_uuid": system_uuid},
        }
        return machine

    known = str(uuid.uuid4())
    parent = with_nics(1, known, name="first")
    parent.inspect()
    with_nics(2, None).inspect()
    with_nics(1, None, parent_node=parent.uuid).inspect()
    assert "node first has the same system UUID" in with_nics(3, known.upper()).failure()


def test_discovery_takes_no_ports_from_a_machine_that_is_enrolled(open_lab):
    lab = open_lab(auto_discovery={"enabled": True, "driver": "fake-hardware"})
    managed(lab, "first", machine := lab.rack.add())
    inventory = inventory_of(0, system_vendor={"system_uuid": machine.uuid})

    found = lab.api.post("/v1/continue_inspection", {"inventory": inventory})["node"]["uuid"]

    assert "node first has the same system UUID" in lab.api.settled(found)["last_error"]
    assert lab.api.get("/v1/ports")["ports"] == []
