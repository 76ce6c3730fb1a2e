from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import pytest

from baremetal_ha.db.queries import allocations
from baremetal_ha.db.queries.allocations import ALLOCATIONS
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.model.power import Power
from baremetal_ha.model.states import State
from tests.harness.clients import BareMetalClient
from tests.harness.records import make, uuid_of
from tests.harness.refusals import fault
from tests.harness.waiting import eventually


def set_node(d, uuid, **fields):
    d.db.write(lambda tx: NODES.update(tx, NODES.get(tx, uuid), **fields))


def free_node(d, **fields):
    uuid = d.api.enroll(resource_class="big")
    set_node(d, uuid, **{"provision_state": State.AVAILABLE, "power_state": Power.OFF} | fields)
    return uuid


def outcome(api, path):
    eventually(lambda: api.get(path)["state"] != "allocating")
    return api.get(path)


def allocate(api, **wanted):
    return outcome(api, make(api, "allocations", **wanted))


def test_a_conductor_that_loses_the_race_for_an_allocation_logs_no_error(
    deploy, mariadb, monkeypatch, caplog
):
    d, bind = deploy(database={"connection": mariadb.new_database()}), allocations.bind
    nodes = {free_node(d), free_node(d)}

    def bind_after_a_rival(tx, allocation, node):
        monkeypatch.setattr(allocations, "bind", bind)
        [other] = nodes - {node.uuid}
        d.db.write(lambda rival: bind(rival, allocation, NODES.get(rival, other)))
        return bind(tx, allocation, node)

    monkeypatch.setattr(allocations, "bind", bind_after_a_rival)
    assert {allocate(d.api)["node_uuid"], allocate(d.api)["node_uuid"]} == nodes
    assert "allocator failed" not in caplog.text


def test_fifty_at_once_for_ten_nodes_give_exactly_ten(deploy, either_database):
    d = deploy("api", "conductor", "conductor", "conductor", **either_database)
    nodes = {free_node(d) for _ in range(10)}

    with ThreadPoolExecutor(50) as pool:
        results = list(pool.map(lambda _: allocate(BareMetalClient(d.api.url)), range(50)))

    assert Counter(result["state"] for result in results) == {"active": 10, "error": 40}
    granted = {result["node_uuid"]: result["uuid"] for result in results if result["node_uuid"]}
    assert {node: d.api.node(node)["instance_uuid"] for node in nodes} == granted


def test_only_a_free_node_that_matches_is_given_out(deploy, either_database):
    d = deploy(**either_database)
    fits = {"traits": ["CUSTOM_GPU", "CUSTOM_SSD"], "lessee": "p1"}
    flaws = [
        {"resource_class": "small"},
        {"traits": ["CUSTOM_GPU_2", "CUSTOM_SSD"]},
        {"lessee": "p2"},
        {"provision_state": State.MANAGEABLE},
        {"maintenance": True},
        {"power_state": None},
        {"instance_uuid": str(uuid4())},
        {"protected_host": "compute-1"},
    ]
    flawed = [free_node(d, **fits | flaw) for flaw in flaws]
    good = free_node(d, **fits)
    wanted = {"traits": fits["traits"], "owner": "p1"}

    refused = allocate(d.api, **wanted, candidate_nodes=flawed)
    granted = allocate(d.api, **wanted)

    assert (refused["state"], refused["node_uuid"]) == ("error", None)
    assert "resource class big and the traits CUSTOM_GPU, CUSTOM_SSD" in refused["last_error"]
    assert d.api.get(f"/v1/nodes/{good}/allocation") == granted
    node = d.api.node(good)
    assert node["allocation_uuid"] == node["instance_uuid"] == granted["uuid"]
    assert node["instance_info"] == {"traits": fits["traits"]}


def test_the_choice_is_random_unless_a_node_has_the_allocations_name(deploy):
    d = deploy()
    nodes = [free_node(d, name=f"n{n}") for n in range(8)]

    def borrow(**wanted):
        allocation = allocate(d.api, **wanted)
        d.api.delete(f"/v1/allocations/{allocation['uuid']}")
        return allocation["node_uuid"]

    assert {borrow(name="n5") for _ in range(4)} == {nodes[5]}
    first = borrow()
    assert any(borrow() != first for _ in range(30))


@pytest.mark.parametrize("freed", [True, False])
def test_a_reserved_node_is_tried_again_a_few_times(deploy, freed):
    d = deploy(conductor={"node_locked_retry_interval": 600, "check_provision_state_interval": 0})
    node = free_node(d, reservation="elsewhere")
    path = make(d.api, "allocations")

    def attempts():
        return d.db.read(lambda tx: ALLOCATIONS.get(tx, uuid_of(path))).attempts

    for attempt in (1, 2, 3):
        eventually(lambda attempt=attempt: attempts() == attempt)
        if freed and attempt == 3:
            set_node(d, node, reservation=None)
        d.clock.advance(600)

    result = outcome(d.api, path)
    assert result["node_uuid"] == (node if freed else None)
    assert freed or "stayed reserved" in result["last_error"]


def test_another_conductor_finishes_what_a_dead_one_began(deploy):
    d = deploy()
    node = free_node(d)
    (first,) = d.running("conductor")
    first.before_commit = lambda tx: ALLOCATIONS.count(tx, node_uuid=node) and first.die()

    path = make(d.api, "allocations")
    eventually(first.dead.is_set)

    assert (d.api.get(path)["state"], d.api.node(node)["instance_uuid"]) == ("allocating", None)
    d.start("conductor")
    assert outcome(d.api, path)["node_uuid"] == node


def test_a_uuid_that_is_an_instance_already_fails_alone(deploy):
    d = deploy()
    taken = str(uuid4())
    free_node(d, instance_uuid=taken)
    node = free_node(d)

    assert "instance_uuid" in allocate(d.api, uuid=taken)["last_error"]
    assert allocate(d.api)["node_uuid"] == node


def test_an_allocation_lasts_until_its_node_is_undeployed(deploy):
    d = deploy()
    node = free_node(d)
    path = f"/v1/allocations/{allocate(d.api)['uuid']}"
    d.api.move(node, "active")

    assert "is active" in fault(d.api.send("DELETE", path), 409)
    assert d.api.move(node, "deleted")["allocation_uuid"] is None
    assert d.api.send("GET", path).status_code == 404


def test_backfill_adopts_the_instance_of_an_active_node(deploy):
    d = deploy()
    instance = str(uuid4())
    node = free_node(d, instance_uuid=instance)

    def send(fields):
        return d.api.send("POST", "/v1/allocations", {"node": node} | fields)

    assert "not active" in fault(send({}), 400)
    set_node(d, node, provision_state=State.ACTIVE)
    assert "resource class" in fault(send({"resource_class": "small"}), 400)
    assert "CUSTOM_GPU" in fault(send({"traits": ["CUSTOM_GPU"]}), 400)
    assert "candidate_nodes" in fault(send({"candidate_nodes": [free_node(d)]}), 400)
    assert instance in fault(send({"uuid": str(uuid4())}), 409)
    assert d.api.get("/v1/allocations") == {"allocations": []}

    made = send({}).json()
    assert (made["uuid"], made["state"], made["resource_class"]) == (instance, "active", "big")
    d.api.put(f"/v1/nodes/{node}/maintenance")
    d.api.delete(f"/v1/nodes/{node}/allocation")
    assert d.api.node(node)["instance_uuid"] is None
