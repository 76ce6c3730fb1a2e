"""Power changes and power sync, against simulated BMCs."""

import json
import math
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from baremetal_ha.sim.rack import Quirks
from tests.harness.waiting import eventually

SYNC = {"sync_power_state_interval": 0.05, "power_failure_recovery_interval": 0.05}


def managed(api, machine, driver="redfish", **fields):
    node = api.enroll(driver, driver_info=machine.driver_info(driver), **fields)
    api.move(node, "manage")
    return node


@pytest.mark.parametrize("driver", ["redfish", "ipmi"])
def test_each_power_target_reaches_the_machine(deploy, rack, driver):
    api, machine = deploy().api, rack.add("m", ipmi=True)
    node = managed(api, machine, driver)
    for target, ends_on, boots in [
        ("power on", True, 1),
        ("power on", True, 1),
        ("rebooting", True, 2),
        ("soft rebooting", True, 3),
        ("soft power off", False, 3),
        ("rebooting", True, 4),
        ("power off", False, 4),
    ]:
        shown = api.power(node, target)
        assert shown["last_error"] is None
        assert (shown["power_state"] == "power on", machine.is_on) == (ends_on, ends_on)
        assert len(machine.boots) == boots, target


def test_a_power_change_that_never_shows_times_out(deploy, rack):
    cluster, machine = deploy(), rack.add("m", on=True, quirks=Quirks(ignores_power_off=True))
    api, node = cluster.api, managed(cluster.api, machine)
    api.put(f"/v1/nodes/{node}/states/power", {"target": "power off"})

    cluster.skip_until(lambda: api.node(node)["target_power_state"] is None, step=61)
    shown = api.node(node)
    assert "timed out waiting for the BMC to report power off" in shown["last_error"]
    assert (shown["power_state"], shown["reservation"]) == ("power on", None)
    assert machine.actions == ["ForceOff"]


def test_a_power_change_outlives_its_conductor(deploy, rack):
    cluster = deploy()
    machine = rack.add("m", on=True, quirks=Quirks(powering_off_seconds=math.inf))
    api, node = cluster.api, managed(cluster.api, machine)
    api.put(f"/v1/nodes/{node}/states/power", {"target": "power off"})
    eventually(lambda: machine.actions)

    cluster.running("conductor")[0].kill()
    machine.power_off()
    cluster.start("conductor")
    shown = api.wait_for(node, target_power_state=None, reservation=None)
    assert (shown["power_state"], shown["last_error"]) == ("power off", None)


def test_wrong_credentials_send_the_node_back_to_enroll(deploy, rack):
    api, info = deploy().api, rack.add("m").driver_info() | {"redfish_password": "guess"}
    node = api.enroll("redfish", driver_info=info)
    api.ask(node, "manage")
    shown = api.settled(node)
    assert (shown["provision_state"], shown["target_provision_state"]) == ("enroll", None)
    assert "credentials" in shown["last_error"]
    assert "guess" not in shown["last_error"]


def test_power_sync_puts_a_machine_back(deploy, rack):
    api, machine = deploy(conductor=SYNC).api, rack.add("m", on=True)
    node = managed(api, machine)
    machine.cut_power()
    eventually(lambda: machine.is_on)
    assert api.settled(node)["power_state"] == "power on"


def test_power_sync_leaves_busy_nodes_and_those_in_maintenance_alone(deploy, rack):
    api = deploy(conductor=SYNC).api
    machines = [rack.add(name, on=True) for name in ("held", "in-maintenance", "idle")]
    held, in_maintenance, idle = (managed(api, machine) for machine in machines)
    hold = {"interface": "deploy", "step": "hold"}
    api.ask(held, "clean", clean_steps=[hold], disable_ramdisk=True)
    api.wait_for(held, provision_state="clean hold")
    api.put(f"/v1/nodes/{in_maintenance}/maintenance", {})

    for _ in range(2):
        for machine in machines:
            machine.cut_power()
        eventually(lambda: machines[2].is_on)
        api.settled(idle)
    assert [machine.actions for machine in machines] == [[], [], ["On", "On"]]


def test_power_sync_only_records_when_it_may_not_force(deploy, rack):
    api = deploy(conductor=SYNC | {"force_power_state_during_sync": False}).api
    machine = rack.add("m", on=True)
    node = managed(api, machine)
    machine.cut_power()
    api.wait_for(node, power_state="power off")
    assert machine.actions == []


def test_power_sync_gives_up_on_a_machine_that_does_not_stay_on(deploy, rack):
    options = SYNC | {"power_failure_recovery_interval": 0}
    api = deploy(conductor=options, redfish={"connection_attempts": 1}).api
    machine = rack.add("m", on=True)
    node = managed(api, machine)
    machine.quirks.not_ready_replies = 1000
    machine.cut_power()

    def events():
        return [entry["event"] for entry in api.get(f"/v1/nodes/{node}/history")["history"]]

    eventually(lambda: "does not stay in power on" in events()[-1], describe=events)
    assert sum("going back to power on" in event for event in events()) == 3
    assert api.node(node)["fault"] == "power failure"


def test_a_silent_bmc_gets_a_fault_that_clears_by_itself_and_delays_no_other(deploy, rack):
    options = SYNC | {"force_power_state_during_sync": False, "sync_power_state_workers": 1}
    api = deploy(conductor=options, redfish={"power_read_timeout": 1}).api
    silent, healthy = rack.add("silent", on=True), rack.add("healthy", on=True)
    silent_node, healthy_node = managed(api, silent), managed(api, healthy)

    silent.quirks.silent = True
    healthy.cut_power()
    api.wait_for(healthy_node, power_state="power off")
    shown = api.wait_for(silent_node, fault="power failure")
    assert (shown["maintenance"], shown["power_state"]) == (True, None)

    silent.quirks.silent = False
    api.wait_for(silent_node, fault=None, maintenance=False, power_state="power on")


def test_a_sync_that_finds_nothing_new_writes_nothing(deploy, rack):
    cluster, machine = deploy(conductor=SYNC), rack.add("m", on=True)
    managed(cluster.api, machine)
    writes, requests = [], rack.redfish["m"].requests
    cluster.running("conductor")[0].before_commit = writes.append
    seen = requests.total()
    eventually(lambda: requests.total() > seen + 5)
    assert writes == []


def test_nova_hears_of_a_reboots_end_and_of_a_change_that_power_sync_finds(deploy, rack):
    events, instance = [], "8a1e7f0c-55b1-4d1c-9a57-0c6f6e1f7a10"

    class Nova(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            events.append((self.path, self.headers["OpenStack-API-Version"], body))
            self.send_error(503)

    with HTTPServer(("127.0.0.1", 0), Nova) as nova:
        nova.timeout = 60
        url = f"http://127.0.0.1:{nova.server_port}/v2.1"
        api = deploy(
            conductor=SYNC | {"force_power_state_during_sync": False},
            nova={"auth_type": "none", "endpoint_override": url},
        ).api
        machine = rack.add("m", on=True)
        node = managed(api, machine, instance_uuid=instance, deploy_interface="custom-agent")
        api.move(node, "adopt")
        api.put(f"/v1/nodes/{node}/states/power", {"target": "rebooting"})
        nova.handle_request()
        assert events.pop()[2]["events"][0]["tag"] == "POWER_ON"
        api.settled(node)
        machine.cut_power()
        nova.handle_request()

    event = {"name": "power-update", "server_uuid": instance, "tag": "POWER_OFF"}
    assert events == [("/v2.1/os-server-external-events", "compute 2.76", {"events": [event]})]
    assert api.node(node)["power_state"] == "power off"


def test_power_sync_keeps_the_reason_for_a_failed_state(deploy, rack):
    api, machine = deploy(conductor=SYNC, redfish={"power_read_timeout": 1}).api, rack.add("m")
    node = managed(api, machine)
    api.ask(node, "clean", clean_steps=[{"interface": "management", "step": "no_such_step"}])
    reason = api.wait_for(node, provision_state="clean failed", reservation=None)["last_error"]
    api.delete(f"/v1/nodes/{node}/maintenance")

    machine.power_on()
    eventually(lambda: not machine.is_on)
    assert api.wait_for(node, target_power_state=None)["last_error"] == reason

    machine.quirks.silent = True
    assert api.wait_for(node, fault="power failure")["last_error"] == reason
    machine.quirks.silent = False
    assert api.wait_for(node, fault=None)["last_error"] == reason
