"""What a first deployment trips over: the config drive, and a machine that no port matches."""

from baremetal_ha.conductor.unknown_machines import MOST_ALARMS
from baremetal_ha.db.queries.recovery import ALARMS
from baremetal_ha.sim.agent import SimulatedServer
from tests.harness.commands import run  # noqa: F401
from tests.harness.config_drives import config_drive_of
from tests.harness.waiting import eventually

MISTYPED = "52:54:00:ff:ff:ff"
CLEAN = [{"interface": "deploy", "step": "erase_devices_metadata"}]


def raised(site):
    return site.deployment.db.read(lambda tx: ALARMS.select(tx, cleared_at=None))


def without_its_port(site, **fields):
    machine = site.rack.add()
    server = SimulatedServer(machine, site.api.url)
    info = machine.driver_info()
    server.node = site.api.enroll("redfish", name=machine.name, driver_info=info, **fields)
    site.api.move(server.node, "manage")
    return server


def test_a_config_drive_gets_what_the_client_left_out(site):
    link = {"id": "a", "type": "phy", "ethernet_mac_address": MISTYPED}
    network = {"links": [link], "networks": [], "services": []}
    server = site.available(network_data=network)

    site.api.ask(server.node, "active", configdrive={"user_data": "#cloud-config\n"})
    site.api.settled(server.node)
    assert config_drive_of(server) == {
        "meta_data": {"uuid": server.node, "name": "server-0"},
        "network_data": network,
        "user_data": "#cloud-config\n",
    }

    own = {"meta_data": {"uuid": "mine", "name": "web"}, "network_data": {"links": []}}
    site.api.ask(server.node, "rebuild", configdrive=own)
    site.api.settled(server.node)
    assert config_drive_of(server) == own


def test_a_mistyped_address_is_shown_until_the_right_port_exists(site, run):  # noqa: F811
    server = without_its_port(site, boot_interface="redfish-virtual-media")
    [right] = server.machine.macs
    site.api.post("/v1/ports", {"node_uuid": server.node, "address": MISTYPED})
    site.api.ask(server.node, "clean", clean_steps=CLEAN)
    eventually(lambda: raised(site))
    site.api.wait_for(server.node, provision_state="clean wait")
    urls = f"--baremetal-url={site.api.url} --url={site.deployment.ha.url}"

    status, explained = run(f"status {urls}"), run(f"explain {server.node} {urls}")

    assert (status.status, "unknown machine" in status.out, right in status.out) == (3, True, True)
    assert f"{right} has called, but no port has its address" in explained.out
    assert f"This node has the ports {MISTYPED}" in explained.out
    site.api.post("/v1/ports", {"node_uuid": server.node, "address": right})
    assert site.api.settled(server.node)["provision_state"] == "manageable"
    assert raised(site) == []


def test_unknown_machines_are_bounded_and_forgotten(open_site):
    site = open_site(conductor={"check_provision_state_interval": 0.5})
    idle = site.enroll("manage")
    site.api.send("GET", f"/v1/lookup?addresses={idle.machine.macs[0]}")
    site.api.send("GET", f"/boot/ipxe?macs={MISTYPED}")
    assert raised(site) == []

    server = without_its_port(site)
    site.api.post("/v1/ports", {"node_uuid": server.node, "address": MISTYPED})
    server.behaviour.hangs_on_boot = 1
    site.api.ask(server.node, "clean", clean_steps=CLEAN)
    site.api.wait_for(server.node, provision_state="clean wait")
    site.api.send("GET", f"/boot/ipxe?macs={server.machine.macs[0]}")
    [alarm] = raised(site)
    assert server.machine.macs[0] in alarm.message

    for number in [*range(2 * MOST_ALARMS)] * 2:
        answer = site.api.send("GET", f"/v1/lookup?addresses=02:00:00:00:00:{number:02}")
        assert answer.status_code == 404
    assert [alarm.version for alarm in raised(site)] == [alarm.version] * MOST_ALARMS
    site.deployment.skip_until(lambda: not raised(site), step=3601)


def test_a_node_with_no_port_gets_its_bmcs_or_fails_at_once(site):
    listed = without_its_port(site, boot_interface="redfish-virtual-media")
    site.api.ask(listed.node, "clean", clean_steps=CLEAN)
    assert site.api.settled(listed.node)["provision_state"] == "manageable"
    [port] = site.api.get("/v1/ports", node=listed.node)["ports"]
    assert port["address"] == listed.machine.macs[0]

    unlisted = without_its_port(site, boot_interface="redfish-virtual-media")
    unlisted.machine.macs = ()
    assert "has no port" in site.fail(unlisted, "clean", clean_steps=CLEAN)["last_error"]
    assert unlisted.ramdisks == []
