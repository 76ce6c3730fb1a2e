"""Enrolling, editing and deleting nodes."""

from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import pytest

from baremetal_ha.db.queries.nodes import NODES
from tests.harness.refusals import at, fault, patch

MASK = "******"
# From the API's version history.
FIRST_MINOR = {
    3: "driver_internal_info",
    5: "name",
    6: "inspection_started_at inspection_finished_at",
    7: "clean_step",
    12: "raid_config target_raid_config",
    14: "states",
    20: "network_interface",
    21: "resource_class",
    24: "portgroups",
    31: "boot_interface console_interface deploy_interface inspect_interface "
    "management_interface power_interface raid_interface vendor_interface",
    32: "volume",
    33: "storage_interface",
    37: "traits",
    38: "rescue_interface",
    40: "bios_interface",
    42: "fault",
    44: "deploy_step",
    46: "conductor_group",
    47: "automated_clean",
    48: "protected protected_reason",
    49: "conductor",
    50: "owner",
    51: "description",
    52: "allocation_uuid",
    61: "retired retired_reason",
    65: "lessee",
    66: "network_data",
    75: "boot_mode secure_boot",
    82: "shard",
    83: "parent_node",
    86: "firmware_interface",
    87: "service_step",
    95: "disable_power_off",
    104: "instance_name",
    109: "health",
}


def store(d, ident, **changes):
    d.db.write(lambda tx: NODES.update(tx, NODES.get(tx, ident), **changes))


def create(api, **fields):
    return api.send("POST", "/v1/nodes", {"driver": "fake-hardware"} | fields)


def test_each_field_appears_with_its_microversion(deploy):
    api = deploy().api
    node = api.enroll()
    before = set(at(api, "1.1").node(node))
    for minor in range(2, 116):
        shown = set(at(api, f"1.{minor}").node(node))
        assert shown ^ before == set(FIRST_MINOR.get(minor, "").split()), minor
        before = shown


def test_a_field_cannot_be_used_before_its_microversion(deploy):
    api = deploy().api
    node, old = api.enroll(), at(api, "1.81")
    for answer in (
        create(old, shard="s"),
        patch(old, node, "add", "/shard", "s"),
        old.send("GET", f"/v1/nodes/{node}?fields=shard"),
        old.send("GET", "/v1/nodes?shard=s"),
        old.send("GET", "/v1/nodes?sort_key=shard"),
    ):
        assert "'shard' needs API version 1.82" in fault(answer, 406)
    assert "1.98" in fault(patch(old, node, "add", "/extra/a~1b", 1), 400)
    assert create(at(api, "1.45"), conductor_group="", shard=None).status_code == 201


def test_a_new_node_gets_its_conductors_defaults(deploy):
    api = deploy(DEFAULT={"default_resource_class": "small"}).api
    answer = create(api, maintenance="True", conductor_group=None)
    node = answer.json()
    assert answer.headers["Location"] == node["links"][0]["href"]
    assert (node["power_interface"], node["network_interface"]) == ("fake", "noop")
    assert (node["resource_class"], node["maintenance"]) == ("small", True)
    assert (node["provision_state"], node["conductor"]) == ("enroll", "conductor-2")
    assert create(at(api, "1.10")).json()["provision_state"] == "available"
    assert create(at(api, "1.1")).json()["provision_state"] is None


def test_bad_nodes_are_refused_with_the_cause(deploy):
    api = deploy(api={"disallowed_enrollment_boot_modes": "bios"}).api
    api.enroll(name="taken")
    for fields, status, cause in [
        ({"driver": "nope"}, 400, "driver nope"),
        ({"conductor_group": "Far"}, 400, "group far"),
        ({"conductor_group": "a b"}, 400, "conductor_group"),
        ({"power_interface": "nope"}, 400, "Choose from: fake"),
        ({"name": "taken"}, 409, "name taken"),
        ({"name": "detail"}, 400, "reserved"),
        ({"name": str(uuid4())}, 400, "UUID"),
        ({"name": "line\n"}, 400, "letters"),
        ({"provision_state": "active"}, 400, "Unknown field"),
        ({"chassis_uuid": str(uuid4())}, 400, "Chassis"),
        ({"properties": {"local_gb": -1}}, 400, "local_gb"),
        ({"properties": {"capabilities": "a:b, boot_mode:BIOS"}}, 400, "boot mode bios"),
        ({"network_data": {"links": []}}, 400, "'networks' is a required"),
        ({"description": "x" * 4097}, 400, "4096"),
    ]:
        assert cause in fault(create(api, **fields), status)
    assert "host name" in fault(create(at(api, "1.9"), name="Upper_case"), 400)
    assert len(api.get("/v1/nodes")["nodes"]) == 1


def test_network_data_is_checked_by_its_type(deploy):
    api = deploy().api
    link = {"id": "l", "type": "phy", "ethernet_mac_address": "52:54:00:00:00:01"}
    net = {"id": "n", "link": "l", "network_id": "x", "type": "ipv4", "ip_address": "192.0.2.5"}
    good = {"links": [link], "networks": [net], "services": [{"type": "dns", "address": "::1"}]}
    assert create(api, network_data=good).json()["network_data"] == good
    for change, cause in [
        ({"links": [link | {"type": "bond"}]}, "bond_"),
        ({"networks": [net | {"ip_address": "192.0.2.256"}]}, "ip_address"),
    ]:
        assert cause in fault(create(api, network_data=good | change), 400)


def test_a_patch_applies_whole_or_not_at_all(deploy):
    api = deploy().api
    node = api.enroll(name="n", extra={"keep": 1, "list": [1], "drop": 2})
    operations = [
        {"op": "add", "path": "/extra/a~1b~0", "value": "x"},
        {"op": "add", "path": "/extra/list/-", "value": 2},
        {"op": "replace", "path": "/extra/keep", "value": True},
        {"op": "remove", "path": "/extra/drop"},
        {"op": "remove", "path": "/name"},
    ]
    broken = [*operations, {"op": "remove", "path": "/extra/absent"}]
    assert "/extra/absent" in fault(api.send("PATCH", f"/v1/nodes/{node}", broken), 400)
    assert api.node(node)["name"] == "n"

    api.call("PATCH", f"/v1/nodes/{node}", operations)
    assert api.node(node)["name"] is None
    assert api.node(node)["extra"] == {"keep": True, "list": [1, 2], "a/b~": "x"}
    for value in (1, True):
        patch(api, node, "replace", "/extra/keep", value)
        assert api.node(node)["extra"]["keep"] is value
    assert patch(api, node, "remove", "/extra").json()["extra"] == {}
    for path in ("/uuid", "/provision_state", "/traits", "/new"):
        assert "Cannot patch" in fault(patch(api, node, "add", path, "x"), 400)
    assert "driver" in fault(patch(api, node, "remove", "/driver"), 400)


def test_concurrent_patches_lose_nothing_and_one_instance_wins(deploy, either_database):
    api = deploy(**either_database).api
    node = api.enroll()

    def add_key(number):
        return patch(at(api, "latest"), node, "add", f"/extra/{number}", number).status_code

    def claim(_):
        return patch(at(api, "latest"), node, "add", "/instance_uuid", str(uuid4())).status_code

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(add_key, range(8))) == {200}
        assert sorted(pool.map(claim, range(8))) == [200] + [409] * 7
    assert len(api.node(node)["extra"]) == 8


def test_secrets_are_masked_and_survive_a_patch(deploy):
    d = deploy()
    driver_info = {
        "ipmi_username": "admin",
        "ipmi_password": "hunter2",
        "ipmi_hex_kg_key": "hunter2",
        "deploy_kernel": "https://me:hunter2@images.example/k",
        "pdus": [{"password": "hunter2", "Authorization": "hunter2", "X-Api-Key": "hunter2"}],
        "pdu_password": "hunter2",
        "settings": [{"name": "AdminPwd", "value": "hunter2"}],
    }
    node = d.api.enroll(driver_info=driver_info, instance_info={"configdrive": "hunter2"})
    store(d, node, driver_internal_info={"agent_secret_token": "hunter2"})
    source = {"from": "/driver_info/ipmi_password"}
    answers = [
        patch(d.api, node, "add", "/driver_info/x", 1),
        patch(d.api, node, "remove", "/driver_info/absent/deeper"),
        d.api.send("GET", "/v1/nodes/detail"),
        d.api.send("GET", "/v1/nodes?fields=driver_info,driver_internal_info,instance_info"),
        *(
            d.api.send("PATCH", f"/v1/nodes/{node}", [{"op": op, "path": "/extra/a"} | source])
            for op in ("copy", "move")
        ),
        create(d.api, driver_info="hunter2"),
    ]
    assert not any("hunter2" in answer.text for answer in answers)
    assert "enum" in fault(patch(d.api, node, "test", source["from"], "hunter2"), 400)
    shown = answers[0].json()["driver_info"]
    assert (shown["ipmi_username"], shown["ipmi_password"]) == ("admin", MASK)
    assert shown["deploy_kernel"] == f"https://me:{MASK}@images.example/k"
    assert d.db.read(lambda tx: NODES.get(tx, node)).driver_info == driver_info | {"x": 1}


def test_a_new_driver_needs_interfaces_that_fit(deploy):
    api = deploy().api
    node = api.enroll()
    assert "reset_interfaces" in fault(patch(api, node, "replace", "/driver", "ipmi"), 400)
    reset = "?reset_interfaces=true"
    assert "driver" in fault(patch(api, node, "add", "/extra/a", 1, query=reset), 400)
    changed = patch(api, node, "replace", "/driver", "ipmi", query=reset).json()
    assert changed["power_interface"] == "ipmitool"
    api.edit(node, management_interface="noop")
    assert patch(api, node, "remove", "/management_interface").json()["management_interface"] == (
        "ipmitool"
    )


def test_what_can_be_edited_depends_on_the_state(deploy):
    api = deploy().api
    node = api.enroll(resource_class="a")
    api.move(node, "manage", "provide")
    assert "protect" in fault(patch(api, node, "add", "/protected", True), 409)
    assert "retire" in fault(patch(api, node, "add", "/retired", True), 409)
    assert "retired" in fault(patch(api, node, "add", "/retired_reason", "old"), 400)

    api.move(node, "active")
    assert "resource class" in fault(patch(api, node, "add", "/resource_class", "b"), 409)
    assert "maintenance" in fault(patch(api, node, "add", "/raid_interface", "no-raid"), 409)
    api.edit(node, protected=True, protected_reason="why", retired=True, retired_reason="old")
    api.put(f"/v1/nodes/{node}/maintenance", {"reason": "fan"})
    assert api.edit(node, raid_interface="no-raid")["maintenance_reason"] == "fan"
    assert "protected" in fault(api.send("DELETE", f"/v1/nodes/{node}"), 403)

    cleared = api.edit(node, protected=False, retired=False, maintenance=False)
    assert [cleared[f"{flag}_reason"] for flag in ("protected", "retired", "maintenance")] == [
        None
    ] * 3
    assert api.edit(node, instance_info={"display_name": "vm"})["instance_name"] == "vm"


def test_a_busy_node_refuses_edits_and_deletion(deploy):
    api = deploy(fake={"deploy_delay": 600}, conductor={"node_locked_retry_interval": 0.01}).api
    node = api.enroll()
    api.move(node, "manage", "provide")
    api.ask(node, "active")
    assert "deploying" in fault(patch(api, node, "add", "/extra/a", 1), 409)
    for method, path in (("DELETE", ""), ("PUT", "/maintenance"), ("PUT", "/traits/CUSTOM_A")):
        assert "locked" in fault(api.send(method, f"/v1/nodes/{node}{path}"), 409)


def test_deleting_needs_an_idle_node_or_maintenance(deploy, either_database):
    api = deploy(**either_database).api
    node = api.enroll(instance_uuid=str(uuid4()))
    child = api.enroll(parent_node=node)
    api.post("/v1/ports", {"node_uuid": node, "address": "52:54:00:00:00:01"})
    assert "instance" in fault(api.send("DELETE", f"/v1/nodes/{node}"), 409)
    api.move(node, "manage", "provide", "active")
    api.edit(node, instance_uuid=None)
    assert "'active'" in fault(api.send("DELETE", f"/v1/nodes/{node}"), 409)

    api.put(f"/v1/nodes/{node}/maintenance")
    api.put(f"/v1/nodes/{node}/states/console", {"enabled": True})
    api.delete(f"/v1/nodes/{node}")
    assert [found["uuid"] for found in api.get("/v1/nodes")["nodes"]] == [child]
    assert api.get("/v1/ports")["ports"] == []


@pytest.mark.parametrize(
    ("guard", "cause"),
    [({"protected_host": "c1"}, "Unlink"), ({"held_by": str(uuid4())}, "Release the hold")],
)
def test_a_node_that_recovery_needs_keeps_its_fence_even_in_maintenance(deploy, guard, cause):
    d = deploy()
    node = d.api.enroll(maintenance=True)
    store(d, node, **guard)
    assert cause in fault(d.api.send("DELETE", f"/v1/nodes/{node}"), 409)
    assert cause in fault(patch(d.api, node, "add", "/power_interface", "ipmitool"), 409)
    assert cause in fault(patch(d.api, node, "add", "/disable_power_off", True), 409)


def test_removing_the_instance_ends_the_allocation(deploy):
    api = deploy().api
    node = api.enroll(resource_class="a")
    api.move(node, "manage", "provide")
    allocation = api.post("/v1/allocations", {"resource_class": "a", "owner": None})["uuid"]
    api.wait_for(node, allocation_uuid=allocation)
    assert api.edit(node, instance_uuid=None)["allocation_uuid"] is None
    assert api.send("GET", f"/v1/allocations/{allocation}").status_code == 404


def test_a_chassis_can_be_left_since_1_25(deploy):
    api = deploy().api
    chassis = api.post("/v1/chassis", {})["uuid"]
    node, _ = api.enroll(chassis_uuid=chassis), api.enroll()
    assert [n["uuid"] for n in api.get(f"/v1/chassis/{chassis}/nodes/detail")["nodes"]] == [node]
    assert "1.25" in fault(patch(at(api, "1.24"), node, "remove", "/chassis_uuid"), 406)
    assert patch(at(api, "1.25"), node, "remove", "/chassis_uuid").json()["chassis_uuid"] is None


def test_children_are_listed_apart_and_form_no_cycle(deploy):
    api = deploy().api
    top = api.enroll(name="top")
    middle = api.enroll(parent_node="top")
    bottom = api.enroll(parent_node=middle)

    def listed(**query):
        return [node["uuid"] for node in api.get("/v1/nodes", **query)["nodes"]]

    assert (listed(), listed(parent_node=top)) == ([top], [middle])
    assert listed(include_children=True) == [top, middle, bottom]
    assert api.get("/v1/nodes/top/children")["children"] == [middle]
    for parent in (top, bottom):
        assert "own ancestor" in fault(patch(api, top, "add", "/parent_node", parent), 400)
