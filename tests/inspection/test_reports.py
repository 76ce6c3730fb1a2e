"""Agents' reports: whom they are for, discovery, and inspection from end to end."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from baremetal_ha.db.queries.hardware import REPORTS
from baremetal_ha.sim.agent import Behaviour, SimulatedServer
from tests.harness.inspection import Machine, add_rule, clause, inventory_of, mac
from tests.harness.waiting import eventually

DISCOVERY = {"enabled": True, "driver": "fake-hardware"}


def send(api, inventory, query="", version="1.1", **plugin_data):
    headers = {"X-OpenStack-Ironic-API-Version": version}
    body = {"inventory": inventory} | plugin_data
    return api.send("POST", f"/v1/continue_inspection{query}", body, headers=headers)


@pytest.mark.parametrize("boot_interface", ["ipxe", "redfish-virtual-media"])
def test_a_server_without_ports_boots_the_agent_and_is_inspected(open_site, boot_interface):
    site = open_site(inspector={"hooks": "$default_hooks,memory", "extra_kernel_params": "a=b c"})
    server = site.enroll("manage", inspect_interface="agent", boot_interface=boot_interface)
    (port,) = site.api.get("/v1/ports")["ports"]
    site.api.delete(f"/v1/ports/{port['uuid']}")

    node = site.api.move(server.node, "inspect")

    assert (node["properties"]["memory_mb"], node["power_state"]) == (65536, "power off")
    assert node["inspection_finished_at"] and server.running is None
    assert site.api.get("/v1/ports", address=server.machine.macs[0])["ports"]
    assert server.ramdisks[0].parameters.keys() >= {"a", "c"}


def test_on_the_fast_track_the_agent_stays_for_the_deployment(open_site):
    site = open_site(deploy={"fast_track": True})
    server = site.enroll("manage", "inspect", inspect_interface="agent")
    eventually(lambda: "agent_url" in site.api.node(server.node)["driver_internal_info"])

    site.api.move(server.node, "provide", "active")

    assert len(server.ramdisks) == len(server.disk_writes) == 1


@pytest.mark.parametrize("managed", [True, False])
def test_a_node_without_a_ramdisk_is_left_to_the_sites_pxe_only_if_allowed(deploy, rack, managed):
    api = deploy(inspector={"require_managed_boot": managed}).api
    hardware = rack.add("server")
    node = api.enroll(
        "redfish", driver_info=hardware.driver_info("redfish"), inspect_interface="agent"
    )
    api.move(node, "manage")
    api.ask(node, "inspect")

    if managed:
        assert "has no deploy_kernel" in api.settled(node)["last_error"]
    else:
        api.wait_for(node, provision_state="inspect wait", power_state="power on")
        nics = [{"name": "eth0", "mac_address": hardware.macs[0]}]
        assert send(api, inventory_of(0, interfaces=nics)).json() == {"uuid": node}
        api.wait_for(node, provision_state="manageable", power_state="power off")


def test_a_report_is_matched_by_mac_or_bmc_and_only_if_the_signs_agree(api):
    by_mac, idle = Machine(api), Machine(api)
    by_bmc = Machine(api, driver_info={"redfish_address": "https://[2001:DB8::0007]:8443/"})
    for machine in (by_mac, idle):
        machine.add_port(machine.mac(1))
    by_mac.begin()
    by_bmc.begin()
    bmc = {"bmc_v6address": "2001:db8::7"}

    refused = [
        send(api, inventory_of(0)),
        send(api, idle.inventory),
        send(api, idle.inventory | bmc),
        send(api, by_mac.inventory | bmc),
        send(api, by_mac.inventory, f"?node_uuid={by_bmc.uuid}"),
    ]

    assert {answer.status_code for answer in refused} == {404}
    assert len({answer.text for answer in refused}) == 1
    assert send(api, by_mac.inventory).json() == {"uuid": by_mac.uuid}
    assert send(api, by_bmc.inventory | bmc, auto_discovered=True).json() == {"uuid": by_bmc.uuid}
    api.wait_for(by_bmc.uuid, provision_state="manageable")
    assert "auto_discovered" not in by_bmc.plugin_data()


def test_the_answer_depends_on_the_version(api):
    machine = Machine(api)
    machine.begin()
    query = f"?node_uuid={machine.uuid}"
    assert send(api, machine.inventory, query, "1.83").status_code == 404
    for bad in (None, {}, {"interfaces": []}, {"interfaces": [{"mac_address": "none"}]}):
        assert send(api, bad).status_code == 400

    answer = send(api, machine.inventory, query, "1.84")

    assert answer.status_code == 202
    assert answer.json()["node"]["uuid"] == machine.uuid
    assert len(answer.json()["config"]["agent_token"]) > 32


@pytest.mark.parametrize("end", ["was aborted", "timed out waiting for the agent's inventory"])
def test_an_inspection_that_ends_early_powers_off_and_takes_no_report(deploy, end):
    deployment = deploy()
    api, machine = deployment.api, Machine(deployment.api)
    machine.begin()

    if end == "was aborted":
        api.ask(machine.uuid, "abort")
    else:
        deployment.clock.advance(1801)

    node = api.wait_for(machine.uuid, provision_state="inspect failed")
    assert end in node["last_error"] and node["power_state"] == "power off"
    assert send(api, machine.inventory, f"?node_uuid={machine.uuid}").status_code == 404


@pytest.mark.parametrize("stored", [False, True])
def test_a_rule_acts_once_when_the_conductor_dies_on_storing_it(deploy, either_database, stored):
    deployment = deploy(**either_database)
    api, (conductor,) = deployment.api, deployment.running("conductor")
    add_rule(api, clause("extend-attribute", "/extra/runs", 1))
    machine = Machine(api)
    machine.begin()
    seen = []

    def die_when_the_report_goes(tx):
        if REPORTS.count(tx):
            seen.append(True)
        elif seen and stored:
            tx.after_commit(conductor.die)
        elif seen:
            conductor.die()

    conductor.before_commit = die_when_the_report_goes
    machine.report()
    eventually(conductor.dead.is_set)
    conductor.kill()
    deployment.start("conductor")

    assert api.wait_for(machine.uuid, provision_state="manageable")["extra"] == {"runs": [1]}


def test_an_unknown_server_is_discovered_and_a_rule_makes_it_manageable(open_site, tmp_path):
    script = tmp_path / "discover.ipxe"
    discovery = DISCOVERY | {"driver": "manual-management"}
    site = open_site(auto_discovery=discovery, pxe={"ipxe_fallback_script": script})
    api, hardware = site.api, site.rack.add("unknown")
    script.write_text(
        f"#!ipxe\nkernel {site.images.url('deploy-kernel')} ipa-api-url={api.url} "
        f"ipa-inspection-callback-url={api.url}/v1/continue_inspection\n"
        f"initrd {site.images.url('deploy-ramdisk')}\nboot\n"
    )
    add_rule(
        api,
        clause("set-attribute", "/driver", "redfish"),
        clause("set-attribute", "/inspect_interface", "agent"),
        clause("set-attribute", "/driver_info", hardware.driver_info("redfish")),
        clause("set-attribute", "/name", "{inventory.hostname}"),
        conditions=[clause("is-true", "{plugin_data.auto_discovered}")],
    )
    SimulatedServer(hardware, api.url, Behaviour())
    hardware.boot_device = "pxe"

    hardware.power_on()

    eventually(lambda: api.send("GET", "/v1/nodes/unknown").ok)
    node = api.move("unknown", "manage")
    assert (node["power_interface"], node["inspect_interface"]) == ("redfish", "agent")
    assert (node["power_state"], node["properties"]["cpu_arch"]) == ("power on", "x86_64")


def test_a_machine_is_discovered_once_however_often_it_reports(deploy, either_database):
    options = {"auto_discovery": DISCOVERY, "inspector": {"add_ports": "disabled"}}
    api = deploy(**options, **either_database).api

    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda _: send(api, inventory_of(0)), range(4)))

    (node,) = api.get("/v1/nodes")["nodes"]
    assert {answer.json()["uuid"] for answer in answers if answer.ok} == {node["uuid"]}
    assert api.settled(node["uuid"])["provision_state"] == "enroll"
    assert send(api, inventory_of(0)).status_code == 404


def test_discovery_skips_known_machines_reports_failures_and_has_a_limit(deploy):
    api = deploy(auto_discovery=DISCOVERY | {"max_enrolled": 1}).api
    Machine(api).add_port(mac(9000, 2))
    add_rule(api, clause("fail", "not ours"))

    assert send(api, inventory_of(9000)).status_code == 404
    node = api.settled(send(api, inventory_of(9001)).json()["uuid"])
    assert node["last_error"].startswith("Discovery failed") and "not ours" in node["last_error"]
    assert "max_enrolled" in send(api, inventory_of(9002)).text
