"""Policy, through the real middleware and a simulated Keystone."""

import re
from uuid import uuid4

import pytest

from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.sim.cloud import SimCloud
from baremetal_ha.sim.cloud.keystone import id_of
from tests.harness import roles
from tests.harness.refusals import fault, patch
from tests.harness.waiting import eventually

OWNER, LESSEE, STRANGER = ("owner", "admin"), ("lessee", "admin"), ("stranger", "admin")


@pytest.fixture
def set_stage(deploy):
    def start(**options):
        tokens = {}
        for scope, role in roles.PERSONAS:
            name, system = f"{scope}-{role}", scope == "system"
            cloud.keystone.add_user(name, project=scope, roles=[role], system=system)
            tokens[scope, role] = cloud.keystone.issue(name, "system" if system else "project")
        options["DEFAULT"] = {"auth_strategy": "keystone"} | options.get("DEFAULT", {})
        d = deploy(keystone_authtoken=cloud.authtoken_options, nova=cloud.nova_options, **options)
        projects = {scope: id_of(scope) for scope in ("owner", "lessee", "stranger")}
        stage = roles.Stage(d.api.url, d.ha.url, tokens, projects)
        stage.d = d
        return stage

    with SimCloud() as cloud:
        yield start


@pytest.fixture
def stage(set_stage):
    return set_stage()


@pytest.mark.timeout(900)
def test_every_role_and_scope_on_every_bare_metal_route(stage):
    stage.check_bare_metal()


def test_every_role_and_scope_on_every_instance_ha_route(stage):
    stage.check_instance_ha()


def test_the_table_has_every_route(stage):
    stage.check_public_routes()
    rows = [row.request.partition("?")[0] for row in roles.BARE_METAL] + roles.PUBLIC["baremetal"]
    for route in roles.routes_of(stage.admin):
        pattern = route.replace("$uuid", "[^/]+")
        assert any(re.fullmatch(pattern, row) for row in rows), route


def test_a_node_cannot_be_linked_to_another_owners(set_stage, tmp_path):
    (tmp_path / "policy.yaml").write_text('"baremetal:node:update:parent_node": "role:admin"')
    stage = set_stage(oslo_policy={"policy_file": tmp_path / "policy.yaml"})
    theirs, absent = stage["node"], str(uuid4())
    # A lessee can see the node, and still does not own it.
    for api in (stage.api[STRANGER], stage.api[LESSEE]):
        own = api.enroll()
        refusals = {
            fault(answer, 400).replace(parent, "")
            for parent in (theirs, absent)
            for answer in (
                api.send("POST", "/v1/nodes", {"driver": "fake-hardware", "parent_node": parent}),
                patch(api, own, "add", "/parent_node", parent),
            )
        }
        assert len(refusals) == 1
        assert patch(api, api.enroll(), "add", "/parent_node", own).ok

        port = api.post("/v1/ports", {"node_uuid": own, "address": stage["mac"]})["uuid"]
        move = api.send("PATCH", f"/v1/ports/{port}", roles.add("/node_uuid", theirs))
        assert move.status_code in (400, 403)
        assert api.get(f"/v1/ports/{port}")["node_uuid"] == own
    assert stage.admin.get(f"/v1/nodes/{theirs}/children")["children"] == []


def test_every_list_and_filter_keeps_to_the_callers_project(stage):
    admin, api = stage.admin, stage.api[STRANGER]
    alike = {"shard": "s", "resource_class": "r", "description": "d", "instance_name": "i"}
    alike["chassis_uuid"] = stage["chassis"]
    theirs = admin.edit(stage["node"], name="theirs", instance_uuid=str(uuid4()), **alike)
    own = admin.enroll(owner=stage["stranger"], **alike)
    admin.enroll(owner=stage["owner"], parent_node=theirs["uuid"])
    for kind in ("port", "portgroup", "connector", "target", "allocation", "runbook"):
        path = f"/v1/{roles.CREATION[kind][0]}"
        assert stage[kind] in admin.send("GET", path).text
        assert stage[kind] not in api.send("GET", path).text
        assert api.send("GET", f"{path}?marker={stage[kind]}").status_code == 404
    for path in ("/v1/ports", "/v1/portgroups"):
        assert api.get(path, shard="s") == {path.removeprefix("/v1/"): []}

    def listed(path, query):
        return [node["uuid"] for node in api.get(path, **query)["nodes"]]

    filters = ("shard", "resource_class", "instance_name", "chassis_uuid", "conductor", "driver")
    for path in ("/v1/nodes", "/v1/nodes/detail", f"/v1/chassis/{stage['chassis']}/nodes"):
        shared = [{}, {"sharded": 1}, {"include_children": 1}, {"description_contains": "d"}]
        for query in [*shared, *({name: theirs[name]} for name in filters)]:
            assert listed(path, query) == [own], query
        for name in ("owner", "lessee", "instance_uuid"):
            assert listed(path, {name: theirs[name]}) == []
        for parent in (theirs["uuid"], "theirs"):
            assert listed(path, {"parent_node": parent}) == []
        assert api.send("GET", f"{path}?project={stage['owner']}").status_code == 403
        assert api.send("GET", f"{path}?marker={theirs['uuid']}").status_code == 404


def test_anothers_node_is_just_like_none(stage):
    ask = stage.api[STRANGER].send
    hidden = ask("GET", f"/v1/nodes/{stage['node']}/states")
    stage.admin.delete(f"/v1/nodes/{stage['node']}")
    assert fault(hidden, 404) == fault(ask("GET", f"/v1/nodes/{stage['node']}/states"), 404)


def test_the_node_that_has_a_machine_is_named_only_to_those_who_may_see_it(set_stage, rack):
    stage = set_stage(address_guard={"allowed_networks": "127.0.0.0/8,::1/128"})
    info = rack.add().driver_info()
    owner, stranger = stage.api[OWNER], stage.api[STRANGER]
    theirs = owner.enroll("redfish", name="hush", driver_info=info)
    owner.move(theirs, "manage")
    alias = info | {"redfish_address": info["redfish_address"].replace("127.0.0.1", "localhost")}

    for api, named in ((owner, True), (stranger, False)):
        copy = api.send("POST", "/v1/nodes", {"driver": "redfish", "driver_info": info})
        api.ask(node := api.enroll("redfish", driver_info=alias), "manage")
        for said in (fault(copy, 409), api.settled(node)["last_error"]):
            assert "has the same" in said and theirs not in said
            assert ("hush" in said) == named
        api.delete(f"/v1/nodes/{node}")


def test_a_project_enrolls_only_for_itself_and_only_if_allowed(set_stage):
    stage = set_stage()
    api, node = stage.api[OWNER], {"driver": "fake-hardware"}
    assert api.node(api.enroll())["owner"] == stage["owner"]
    assert "owner" in fault(api.send("POST", "/v1/nodes", node | {"owner": stage["lessee"]}), 400)

    strict = set_stage(api={"project_admin_can_manage_own_nodes": False})
    assert strict.api[OWNER].send("POST", "/v1/nodes", node).status_code == 403
    assert strict.api[OWNER].send("DELETE", f"/v1/nodes/{strict['node']}").status_code == 403


def test_a_lessee_sees_nothing_of_the_bmc(stage):
    node = stage.admin.edit(stage["node"], driver_info={"address": "bmc.example"})["uuid"]
    stage.d.db.write(lambda tx: NODES.update(tx, NODES.get(tx, node), last_error="bmc.example"))
    for path in (f"/{node}", f"/{node}/states", "/detail", "?fields=driver_info,last_error"):
        assert "bmc.example" in stage.api["owner", "reader"].send("GET", f"/v1/nodes{path}").text
        shown = stage.api[LESSEE].send("GET", f"/v1/nodes{path}").text
        assert "bmc.example" not in shown
        assert "baremetal:node:get:last_error" in shown


def test_only_a_system_admin_gives_an_active_node_away(stage):
    node = stage.admin.move(stage["node"], "manage", "adopt")["uuid"]
    assert "active" in fault(patch(stage.api["system", "member"], node, "remove", "/owner"), 409)
    assert patch(stage.admin, node, "remove", "/owner").ok


def test_the_services_project_can_be_given_every_node(set_stage):
    elevated = {"rbac_service_role_elevated_access": True, "rbac_service_project_name": "owner"}
    for options, status in (({}, 404), (elevated, 200)):
        stage = set_stage(DEFAULT=options)
        unowned = stage.admin.enroll()
        assert (
            stage.api["owner", "service"].send("GET", f"/v1/nodes/{unowned}").status_code == status
        )


def test_a_policy_file_overrides_defaults_and_guards_single_steps(set_stage, tmp_path):
    (tmp_path / "policy.yaml").write_text(
        '"show_password": "role:admin and system_scope:all"\n'
        '"baremetal:step:execute:bios.factory_reset": "system_scope:all"\n'
    )
    stage = set_stage(oslo_policy={"policy_file": tmp_path / "policy.yaml"})
    node, owner = stage["node"], stage.api[OWNER]
    assert stage.admin.edit(node, driver_info={"password": "pw"})["driver_info"]["password"] == "pw"
    assert owner.move(node, "manage")["driver_info"]["password"] == "******"

    clean = {"target": "clean", "clean_steps": [roles.STEP]}
    refused = owner.send("PUT", f"/v1/nodes/{node}/states/provision", clean)
    assert "bios.factory_reset" in fault(refused, 403)
    approved = {"name": "r", "public": True, "steps": [roles.STEP | {"order": 1}]}
    stage.admin.post("/v1/runbooks", approved)
    for holder in ("runbooks/r", f"nodes/{node}"):
        stage.admin.put(f"/v1/{holder}/traits/CUSTOM_R")
    assert owner.move(node, "clean", runbook="r")["provision_state"] == "manageable"


def test_an_edited_policy_file_counts_unless_it_is_broken(set_stage, tmp_path, caplog):
    path = tmp_path / "policy.yaml"
    path.write_text("{}")
    stage = set_stage(oslo_policy={"policy_file": path})

    def refused():
        return stage.admin.send("GET", "/v1/drivers").status_code == 403

    assert not refused()
    path.write_text('"baremetal:driver:get": "!"')
    eventually(refused)
    path.write_text("a: [")
    eventually(lambda: refused() and "Keeping the old rules" in caplog.text)
    path.unlink()
    eventually(lambda: refused() and "No such file" in caplog.text)
    assert refused()


def test_the_log_names_who_asked(stage, caplog):
    caplog.set_level("INFO", "baremetal_ha.api.app")
    stage.api[OWNER].get("/v1/nodes")
    assert f"user '{id_of('owner-admin')}' in project {stage['owner']}" in caplog.text


def test_a_lessee_cannot_stop_cleaning_by_unsetting_the_field(set_stage):
    stage = set_stage(conductor={"automated_clean": False})
    stage.admin.edit(stage["node"], automated_clean=True)
    refused = patch(stage.api[LESSEE], stage["node"], "remove", "/automated_clean")
    assert "disable_cleaning" in fault(refused, 403)
