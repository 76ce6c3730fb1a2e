"""Requests that would stop the servers of a protected host."""

import pytest

from baremetal_ha.db.queries import fence_states
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.db.queries.recovery import HOSTS
from baremetal_ha.model.segment import Maintenance
from baremetal_ha.model.states import State

HOST = "compute-1"
SERVICE = {
    "target": "service",
    "service_steps": [{"interface": "deploy", "step": "reboot"}],
    "disable_ramdisk": True,
}
RAW = "vendor_passthru?method=send_raw"
RESET = "vendor_passthru?method=bmc_reset"
STOPPING = [
    *(
        ("PUT", "states/power", {"target": target})
        for target in ("power off", "soft power off", "rebooting", "soft rebooting")
    ),
    ("PUT", "management/inject_nmi", {}),
    ("PUT", "states/boot_mode", {"target": "bios"}),
    ("PUT", "states/secure_boot", {"target": True}),
    ("PUT", "states/provision", SERVICE),
    ("POST", RAW, {"raw_bytes": "0x06 0x24 0x04 0x02 0 0 1 0"}),
    ("POST", RESET, {"warm": False}),
]


@pytest.fixture
def busy(simulated):
    site = simulated.start(1, driver="ipmi")
    # The first reading pins the machine. Until then the link shows the node's own power state.
    site.until(lambda: site.host(HOST)["node_uuid"] and fencing(site).linked_address)
    # The engine would forget each command as soon as it has heard the host twice.
    site.deployment.running("engine")[0].stop()
    site.running = site.cloud.add_server(HOST)
    return site


def fencing(site):
    return site.deployment.db.read(
        lambda tx: fence_states.of_node(tx, site.host(HOST)["node_uuid"])
    )


def refusal(site, node=HOST, target="power off"):
    answer = site.api.send("PUT", f"/v1/nodes/{node}/states/power", {"target": target})
    assert answer.status_code == 409, answer.text
    return answer.text


def test_no_request_stops_running_servers_unless_it_is_forced(busy):
    api, machine = busy.api, busy.rack[HOST]
    busy.deployment.db.write(
        lambda tx: NODES.update(tx, NODES.get(tx, HOST), provision_state=State.ACTIVE)
    )
    for method, path, body in STOPPING:
        answer = api.send(method, f"/v1/nodes/{HOST}/{path}", body)
        assert (answer.status_code, "1 running server." in answer.text) == (409, True), answer.text
    assert f"host power {HOST} soft-reboot --force" in refusal(busy, target="soft rebooting")
    assert (machine.actions, fencing(busy).commanded_at) == ([], None)

    api.power(HOST, "power on")
    api.post(f"/v1/nodes/{HOST}/{RAW}", {"raw_bytes": "0x06 0x01"})
    assert fencing(busy).commanded_at is None
    api.post(f"/v1/nodes/{HOST}/{RESET}", {})
    assert fencing(busy).commanded_at and not fencing(busy).off_on_request

    api.put(f"/v1/nodes/{HOST}/forced/states/provision", SERVICE)
    serviced = api.settled(HOST)
    assert (serviced["provision_state"], bool(machine.boots)) == ("active", True)

    rebooted_at = fencing(busy).commanded_at
    pause = [{"interface": "deploy", "step": "wait", "args": {"seconds": 0}}]
    api.put(f"/v1/nodes/{HOST}/forced/states/provision", SERVICE | {"service_steps": pause})
    api.settled(HOST)
    assert fencing(busy).commanded_at > rebooted_at


def test_only_a_maintenance_that_a_person_chose_lifts_the_refusal(busy):
    def set_host(**fields):
        busy.deployment.db.write(lambda tx: HOSTS.update(tx, HOSTS.find(tx, name=HOST), **fields))

    busy.api.put(f"/v1/nodes/{HOST}/maintenance", {})
    assert f"`baremetal-ha host drain {HOST}`" in refusal(busy)
    assert "--on_maintenance True" in refusal(busy)
    set_host(on_maintenance=True, maintenance_cause=Maintenance.PROCESS)
    refusal(busy)

    busy.edit_host(HOST, on_maintenance=True)
    assert busy.api.power(HOST, "power off")["power_state"] == "power off"
    assert fencing(busy).off_on_request


def test_stopped_servers_are_no_obstacle_but_a_silent_nova_or_a_doubtful_link_is(busy):
    busy.running.vm_state = "stopped"
    busy.api.put(f"/v1/nodes/{HOST}/management/inject_nmi", {})
    assert fencing(busy).commanded_at

    busy.cloud.spoil("GET .*/servers/detail", status=503)
    assert "Nova cannot be asked" in refusal(busy)

    busy.edit_host(HOST, on_maintenance=True)
    busy.api.edit(HOST, driver_info=busy.rack.add(on=True, ipmi=True).driver_info("ipmi"))
    busy.until(lambda: fencing(busy).other_machine)
    assert "is suspended" in refusal(busy)


def test_the_parents_and_children_of_a_hosts_node_are_guarded_too(busy):
    api = busy.api
    rack, other = api.enroll(), api.enroll()
    enclosure = api.enroll(parent_node=rack)
    api.edit(HOST, parent_node=enclosure)
    api.edit(other, parent_node=enclosure)
    card = api.enroll(parent_node=busy.host(HOST)["node_uuid"])
    for node in (rack, enclosure, card):
        assert f"{node}/forced/states/power" in refusal(busy, node)
    api.move(card, "manage")
    provide = api.send("PUT", f"/v1/nodes/{card}/states/provision", {"target": "provide"})
    assert (provide.status_code, HOST in provide.text) == (409, True)
    api.power(other, "power off")
    assert fencing(busy).commanded_at is None

    api.put(f"/v1/nodes/{rack}/forced/states/power", {"target": "power off"})
    assert fencing(busy).commanded_at


def test_power_sync_does_not_switch_off_the_enclosure_of_a_host(simulated):
    site = simulated.start(1, conductor={"sync_power_state_interval": 0.1})
    machine = site.rack.add()
    enclosure = site.api.enroll("redfish", driver_info=machine.driver_info())
    site.api.move(enclosure, "manage")
    site.api.edit(HOST, parent_node=enclosure)
    machine.power_on()
    site.api.wait_for(enclosure, power_state="power on")
    assert "ForceOff" not in machine.actions


def test_the_command_says_how_to_force_and_waits_for_the_effect(busy, run):
    where = f"--url {busy.ha.url} --baremetal-url {busy.api.url}"
    refused = run(f"host power {HOST} off {where}")
    assert (refused.status, f"host power {HOST} off --force" in refused.err) == (1, True)

    forced = run(f"host power {HOST} off --force --json {where}")
    assert (forced.json["power"], busy.is_on(HOST)) == ("power off", False)
    assert fencing(busy).off_on_request
    assert run(f"host power {HOST} on {where}").status == 0
    assert busy.is_on(HOST)
