"""A machine with no BMC, which only its agent can reboot."""

from baremetal_ha.sim.agent import SimulatedServer
from baremetal_ha.sim.agent.loader import Loaded
from tests.harness.provisioning import IMAGE_SHA256
from tests.harness.waiting import eventually


def test_a_machine_that_was_booted_by_hand_is_deployed_and_rebooted_by_its_agent(site, monkeypatch):
    machine = site.rack.add()
    server = SimulatedServer(machine, site.api.url)
    fields = {"power_interface": "agent", "instance_info": site.instance_info}
    node = site.api.enroll("manual-management", **fields)
    assert "fast_track" in site.api.get(f"/v1/nodes/{node}/validate")["power"]["reason"]
    site.api.edit(node, driver_info={"fast_track": True})
    site.api.post("/v1/ports", {"node_uuid": node, "address": machine.macs[0]})
    site.api.move(node, "manage", "provide")
    assert "by hand" in site.api.power(node, "rebooting")["last_error"]

    medium = Loaded(b"", b"", {"ipa-api-url": site.api.url})
    monkeypatch.setattr(server, "_load", lambda *_: medium)
    machine.boot_device = "pxe"
    machine.power_on()
    eventually(lambda: site.api.node(node)["driver_internal_info"].get("agent_url"))
    deployed = site.api.move(node, "active")

    eventually(lambda: server.running == IMAGE_SHA256)
    assert (deployed["power_state"], machine.actions) == ("power on", [])
    assert "agent_secret_token" not in deployed["driver_internal_info"]
    refusal = site.api.send("PUT", f"/v1/nodes/{node}/states/power", {"target": "power off"})
    assert refusal.status_code == 400


def test_intel_ipmi_sets_the_speed_select_profile_of_each_socket_when_a_deployment_asks(site):
    machine, sent = site.rack.add(ipmi=True), []
    site.rack.ipmi[machine.name].commands[0x2C, 0x41] = lambda data: sent.append(data) or b"\0"
    SimulatedServer(machine, site.api.url)
    fields = {"driver_info": machine.driver_info("ipmi"), "instance_info": site.instance_info}
    node = site.api.enroll("intel-ipmi", **fields)
    site.api.post("/v1/ports", {"node_uuid": node, "address": machine.macs[0]})
    site.api.move(node, "manage", "provide", "active")
    assert sent == []

    step = {"interface": "management", "step": "configure_intel_speedselect", "priority": 200}
    args = {"intel_speedselect_config": "0x02", "socket_count": 2}
    site.api.move(node, "rebuild", deploy_steps=[step | {"args": args}])
    assert sent == [bytes([4, 0, 0, 2]), bytes([4, 0, 1, 2])]
