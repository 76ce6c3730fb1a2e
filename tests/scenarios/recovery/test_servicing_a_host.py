"""A protected host's machine is inspected and serviced through its BMC, with no adoption."""

import math

import pytest

from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.inventory import host_servicing
from baremetal_ha.model.caller import Caller
from baremetal_ha.model.errors import Conflict, Invalid
from baremetal_ha.model.states import State
from baremetal_ha.policy.enforcer import Policy

HOST = "compute-1"
IMAGE = {"component": "bios", "url": "http://images.test/bios-2.0.bin"}
FLASH = {"interface": "firmware", "step": "update", "args": {"settings": [IMAGE]}}
ERASING = [
    {"interface": "raid", "step": "delete_configuration"},
    {"interface": "deploy", "step": "erase_devices_metadata"},
]


@pytest.fixture
def site(simulated):
    site = simulated.start(1, redfish={"task_poll_interval": 0.1})
    site.until(lambda: site.host(HOST)["power"] == "power on")
    return site


def send(site, target, *steps):
    body = {"target": target} | ({"service_steps": steps} if steps else {})
    return site.api.send("PUT", f"/v1/nodes/{HOST}/states/provision", body)


def refusal(site, target, *steps, status=409):
    answer = send(site, target, *steps)
    assert answer.status_code == status, answer.text
    return answer.text


def ends_in(site, target, *steps):
    answer = send(site, target, *steps)
    assert answer.status_code == 202, answer.text
    node = site.until(
        lambda: (
            (node := site.api.node(HOST))["provision_state"].endswith(
                ("failed", "manageable", "active")
            )
            and not node["reservation"]
            and node
        )
    )
    return node["provision_state"]


def set_state(site, state):
    site.deployment.db.write(
        lambda tx: NODES.update(tx, NODES.get(tx, HOST), provision_state=state)
    )


def test_inspection_leaves_a_running_host_and_its_state_alone(site):
    site.add_server(HOST)
    assert ends_in(site, "inspect") == "manageable"
    assert site.api.node(HOST)["properties"]["memory_mb"] == 65536

    set_state(site, State.ACTIVE)
    site.rack[HOST].quirks.failing_reads = 10**6
    assert ends_in(site, "inspect") == "inspect failed"
    site.rack[HOST].quirks.failing_reads = 0
    assert "It accepts: inspect, abort." in refusal(site, "manage", status=400)
    assert ends_in(site, "inspect") == "active"

    set_state(site, State.MANAGEABLE)
    change = [{"op": "replace", "path": "/inspect_interface", "value": "agent"}]
    assert site.api.send("PATCH", f"/v1/nodes/{HOST}", change).status_code == 200
    assert "only through its BMC" in refusal(site, "inspect")
    site.assert_nothing_was_done()


def test_only_a_drained_host_is_serviced_and_none_is_erased(site):
    machine = site.rack[HOST]
    assert "which is not on maintenance" in refusal(site, "service", FLASH)
    site.edit_host(HOST, on_maintenance=True)
    running = site.cloud.add_server(HOST)
    assert "1 running server" in refusal(site, "service", FLASH)
    site.cloud.delete_server(running)
    site.add_server(HOST, vm_state="stopped")
    for state in (State.ACTIVE, State.MANAGEABLE):
        set_state(site, state)
        for step in ERASING:
            assert "can erase disks" in refusal(site, "service", FLASH, step)
    in_band = {"interface": "deploy", "step": "burnin_cpu"}
    assert "has no service step" in refusal(site, "service", in_band, status=400)
    assert machine.actions == []

    assert ends_in(site, "service", FLASH) == "manageable"

    assert machine.actions == ["SimpleUpdate", "ForceOff", "On"]
    assert [boot.device for boot in machine.boots] == ["disk"]
    assert site.recoveries(HOST) == []


def test_a_failed_servicing_leads_back_to_manageable_even_once_the_host_is_unlinked(site):
    site.edit_host(HOST, on_maintenance=True)
    missing = FLASH | {"args": {"settings": [IMAGE | {"component": "nic:9"}]}}
    assert ends_in(site, "service", missing) == "service failed"
    site.ha.send("DELETE", f"/v1/hosts/{HOST}/link")
    site.api.send("DELETE", f"/v1/nodes/{HOST}/maintenance")

    assert "It accepts: service, abort." in refusal(site, "deleted", status=400)
    assert "can erase disks" in refusal(site, "service", ERASING[0])
    assert ends_in(site, "abort") == "manageable"
    assert site.rack[HOST].actions == []


def test_a_host_stays_on_maintenance_until_its_servicing_has_ended(site):
    site.edit_host(HOST, on_maintenance=True)
    site.rack[HOST].quirks.flash_seconds = math.inf
    assert send(site, "service", FLASH).status_code == 202
    path = f"/v1/segments/{site.segment}/hosts/{site.host(HOST)['uuid']}"
    answer = site.ha.send("PUT", path, {"host": {"on_maintenance": False}})
    assert (answer.status_code, "is being serviced" in answer.text) == (409, True)


def test_a_flow_starts_servicing_and_learns_how_it_ended(site):
    runtime = site.deployment.running("engine")[0].runtime
    servicing, db = host_servicing.HostServicing(runtime), runtime.db
    node = site.host(HOST)["node_uuid"]

    def order(step):
        policy = Policy(runtime.conf)
        return db.read(
            lambda tx: servicing.vet(tx, policy, Caller(trusted=True), node, steps=[step])
        )

    def start(step):
        vetted = order(step)
        operation = db.write(lambda tx: servicing.start(tx, node, vetted))
        site.until(lambda: outcome(operation).ended)
        return operation

    def outcome(operation):
        return db.read(lambda tx: host_servicing.outcome(tx, node, operation))

    with pytest.raises(Invalid, match="needs the argument settings"):
        order(FLASH | {"args": {}})
    with pytest.raises(Conflict, match="not on maintenance"):
        start(FLASH)
    site.edit_host(HOST, on_maintenance=True)

    failed = start(FLASH | {"args": {"settings": [IMAGE | {"component": "nic:9"}]}})
    assert "Servicing failed in step firmware.update" in outcome(failed).failure
    assert outcome(start(FLASH)).failure is None
    assert "taken its place" in outcome(failed).failure
