import pytest

from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.model.node import Node
from tests.harness.waiting import eventually

HELD = "5f1c0000-0000-4000-8000-000000000000"
FLEET = {
    "a-well": {"provision_state": "active", "power_state": "power on", "description": "100% OK"},
    "b-known": {"provision_state": "deploy failed", "maintenance": True, "last_error": "x"},
    "c-busy": {"provision_state": "inspect wait", "target_provision_state": "manageable"},
    "d-error": {"provision_state": "active", "last_error": "The BMC refused."},
    "e-failed": {"provision_state": "clean failed", "target_provision_state": "available"},
    "f-fault": {"provision_state": "active", "maintenance": True, "fault": "power failure"},
    "g-held": {"provision_state": "active", "power_state": "power off", "held_by": HELD},
}


def add_nodes(cluster, fleet):
    nodes = [Node(driver="fake-hardware", name=name, **fields) for name, fields in fleet.items()]
    cluster.db.write(lambda tx: [NODES.insert(tx, node) for node in nodes])


def test_the_fleet_is_counted_and_searched_with_the_most_urgent_first(deploy, either_database):
    cluster = deploy("api", **either_database)
    add_nodes(cluster, FLEET)
    api = cluster.api
    api.post("/v1/ports", {"node_uuid": api.node("a-well")["uuid"], "address": "52:54:00:ab:cd:ef"})

    def found(**query):
        answer = api.get("/v1/fleet/nodes", **query)
        return "".join(node["name"][0] for node in answer["nodes"]), answer["matches"]

    fleet = api.get("/v1/fleet")["fleet"]
    assert (fleet["total"], fleet["attention"], fleet["states"]["active"]) == (7, 4, 4)
    assert fleet["power"] == {"power on": 1, "power off": 1, "unknown": 5}
    assert fleet["concerns"].pop("unreachable") == 0
    assert set(fleet["concerns"].values()) == {1}
    assert (found(search="Off"), found(search="power on")) == (("g", 1), ("a", 1))
    assert found() == ("gfedcba", 7)
    assert found(limit=2, offset=1) == ("fe", 7)
    assert found(offset=7) == ("", 7)
    assert found(concern="attention") == ("gfed", 4)
    assert found(concern="maintenance") == ("b", 1)
    assert found(concern="attention", provision_state="active") == ("gfd", 3)
    assert found(search=" FAKE  -Fa ") == ("fe", 2)
    for word in ("%", "AB:CD", api.node("a-well")["uuid"][:13]):
        assert found(search=word) == ("a", 1)
    assert found(search="_") == ("", 0)
    for word in ("52-54-00-AB-CD-EF", "5254.00ab.cdef", "525400abcdef", "abcdef"):
        assert found(search=word) == ("a", 1)
    assert found(search="clean failed") == ("e", 1)
    counted = api.get("/v1/fleet", search="failed")["fleet"]
    assert counted["states"] == {"deploy failed": 1, "clean failed": 1}
    assert found(uuids=f"{api.node('a-well')['uuid']},{HELD}") == ("a", 1)

    oldest = {"X-OpenStack-Ironic-API-Version": "1.1"}
    [busy] = api.call("GET", "/v1/fleet/nodes?concern=busy", headers=oldest)["nodes"]
    assert (busy["provision_state"], busy["concern"]) == ("inspect wait", "busy")
    for query, cause in (
        ("search=a+b+c+d+e+f+g+h+i", "at most 8 words"),
        ("concern=grave", "attention, held"),
        ("offset=-1", "offset"),
    ):
        refusal = api.send("GET", f"/v1/fleet/nodes?{query}")
        assert (refusal.status_code, cause in refusal.text) == (400, True)


def test_a_node_is_found_by_its_bmc_and_lists_the_actions_that_work(deploy, either_database, rack):
    api, machine = deploy(**either_database).api, rack.add()
    node = api.enroll("redfish", driver_info=machine.driver_info(), owner="lab-7")
    api.enroll()

    def actions(search="lab-7"):
        [found] = api.get("/v1/fleet/nodes", search=search)["nodes"]
        return set(found["actions"]) - {"edit", "edit_bmc", "add_port", "remove_port", "delete"}

    assert "verify" in actions("127.0.0.1") & actions(machine.driver_info()["redfish_address"])
    port = machine.driver_info()["redfish_address"].rpartition(":")[2]
    assert api.get("/v1/fleet", search=f"127.0.0.1:{port}")["fleet"]["total"] == 1
    for other in ("127.0.0.1:1", "https://127.0.0.1:443"):
        assert api.get("/v1/fleet", search=other)["fleet"]["total"] == 0
    api.move(node, "manage")
    idle = {"inspect", "adopt", "power_on", "read_hardware"}
    assert actions() == idle | {"provide", "start_maintenance"}
    api.put(f"/v1/nodes/{node}/maintenance", {"reason": "Replacing DIMM A3"})
    api.edit(node, retired=True)
    assert actions("dimm") == idle | {"end_maintenance"}


@pytest.mark.parametrize("driver", ["redfish", "ipmi"])
def test_a_login_is_tried_without_being_stored_and_a_new_one_ends_the_old_error(
    deploy, rack, driver
):
    api, machine = deploy().api, rack.add(ipmi=driver == "ipmi")
    right = machine.driver_info(driver)
    node = api.enroll(driver, driver_info=right | {f"{driver}_password": "mistyped"})
    api.ask(node, "manage")
    eventually(lambda: api.node(node)["last_error"])
    api.wait_for(node, reservation=None)

    def tried(**login):
        return api.post(f"/v1/nodes/{node}/driver_info/trial", login)["accepted"]

    assert (tried(password=machine.password), tried()) == (True, False)
    assert tried(username="nobody", password=machine.password) is False
    assert "power_on" not in api.get("/v1/fleet/nodes")["nodes"][0]["actions"]
    assert "credentials refused" in api.edit(node, description="other")["last_error"]
    assert api.edit(node, driver_info=right)["last_error"] is None


def test_members_show_their_leases_and_their_share(deploy, either_database):
    cluster = deploy("api", "conductor", "conductor", **either_database)
    add_nodes(cluster, {f"n{i}": {} for i in range(40)} | {"far": {"conductor_group": "far"}})
    first, second = cluster.running("conductor")

    def members():
        answer = cluster.api.get("/v1/members")
        return {member["name"]: member for member in answer["members"]}, answer["unserved_nodes"]

    both, unserved = members()
    assert unserved == 1
    for name, member in both.items():
        served = cluster.api.get("/v1/nodes", conductor=name)["nodes"]
        assert member["alive"] and member["lease_left"] > 0
        assert member["nodes"] == len(served)

    first.kill()
    eventually(lambda: members()[0][second.name]["nodes"] == 40)
    dead = members()[0][first.name]
    assert (dead["alive"], dead["lease_left"], dead["nodes"]) == (False, 0, 0)
