"""The life of a node, on fake-hardware."""

import json
import threading

import pytest

from baremetal_ha.drivers.fake.provisioning import ResetBios

HOLD = {"interface": "deploy", "step": "hold"}
RESET_BIOS = {"interface": "bios", "step": "factory_reset"}


def pause(seconds):
    return {"interface": "deploy", "step": "wait", "args": {"seconds": seconds}}


def refusal(api, node, verb, **body):
    response = api.send("PUT", f"/v1/nodes/{node}/states/provision", {"target": verb} | body)
    return response.status_code, response.text


def history(api, node):
    return [event["event"] for event in api.get(f"/v1/nodes/{node}/history")["history"]]


def labels(steps):
    return [f"{step['interface']}.{step['step']}" for step in steps]


@pytest.fixture
def api(deploy):
    return deploy().api


def test_each_verb_leads_to_its_state(deploy, either_database):
    api = deploy(**either_database).api
    node = api.enroll()
    for verb, body, state in [
        ("manage", {}, "manageable"),
        ("inspect", {}, "manageable"),
        ("clean", {"clean_steps": [RESET_BIOS]}, "manageable"),
        ("provide", {}, "available"),
        ("active", {}, "active"),
        ("rebuild", {}, "active"),
        ("service", {"service_steps": [RESET_BIOS]}, "active"),
        ("rescue", {"rescue_password": "s3cret"}, "rescue"),
        ("unrescue", {}, "active"),
        ("deleted", {}, "available"),
        ("manage", {}, "manageable"),
        ("adopt", {}, "active"),
    ]:
        shown = api.move(node, verb, **body)
        assert (shown["provision_state"], shown["target_provision_state"]) == (state, None), verb
        assert "rescue_password" not in shown["instance_info"]
    assert shown["inspection_finished_at"] is not None


def test_a_wrong_verb_names_the_right_ones(api):
    status, text = refusal(api, api.enroll(), "provide")
    assert status == 400
    assert "It accepts: manage" in text


def test_a_running_deployment_shows_its_step_and_reserves_the_node(deploy):
    cluster = deploy(fake={"deploy_delay": 600}, conductor={"node_locked_retry_interval": 0.01})
    api, node = cluster.api, cluster.api.enroll()
    api.move(node, "manage", "provide")
    api.ask(node, "active")

    step = {
        "interface": "deploy",
        "step": "deploy",
        "args": {},
        "priority": 100,
        "abortable": False,
    }
    shown = api.wait_for(node, deploy_step=step)
    assert (shown["provision_state"], shown["target_provision_state"]) == ("deploying", "active")
    assert shown["reservation"] == cluster.running("conductor")[0].name
    assert shown["driver_internal_info"]["deploy_steps"] == [step]
    assert shown["driver_internal_info"]["deploy_step_index"] == 0
    power = api.send("PUT", f"/v1/nodes/{node}/states/power", {"target": "power off"})
    assert power.status_code == 409

    cluster.skip_until(lambda: api.node(node)["provision_state"] == "active", step=601)
    assert api.node(node)["deploy_step"] == {}


def test_a_held_cleaning_goes_on_at_unhold(api):
    node = api.enroll()
    api.move(node, "manage")
    steps = [
        {"interface": "power", "step": "power_on"},
        HOLD,
        {"interface": "power", "step": "power_off"},
    ]
    api.ask(node, "clean", clean_steps=steps)

    shown = api.wait_for(node, provision_state="clean hold", reservation=None)
    assert (shown["power_state"], shown["clean_step"]["step"]) == ("power on", "hold")
    shown = api.move(node, "unhold")
    assert (shown["provision_state"], shown["power_state"]) == ("manageable", "power off")


@pytest.mark.parametrize(("step", "state"), [(HOLD, "clean hold"), (pause(600), "clean wait")])
def test_abort_fails_a_cleaning_without_maintenance(api, step, state):
    node = api.enroll()
    api.move(node, "manage")
    api.ask(node, "clean", clean_steps=[step, {"interface": "power", "step": "power_on"}])
    api.wait_for(node, provision_state=state)

    api.ask(node, "abort")
    shown = api.wait_for(node, provision_state="clean failed")
    assert (shown["last_error"], shown["maintenance"]) == ("Cleaning was aborted.", False)
    assert shown["power_state"] == "power off"


def test_a_failed_service_step_can_be_given_up(api):
    node = api.enroll()
    api.move(node, "manage", "adopt")
    api.ask(node, "service", service_steps=[{"interface": "raid", "step": "missing"}])
    shown = api.wait_for(node, provision_state="service failed")
    assert "has no service step raid.missing" in shown["last_error"]
    assert api.move(node, "abort")["provision_state"] == "active"


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        ({"interface": "bios", "step": "apply_configuration"}, "needs the argument settings"),
        (RESET_BIOS | {"args": {"force": True}}, "has no argument force"),
        (pause("soon"), "takes 0 to 86400 seconds"),
        (pause(-1), "takes 0 to 86400 seconds"),
    ],
)
def test_bad_steps_fail_before_any_step_runs(api, step, cause):
    node = api.enroll()
    api.move(node, "manage")
    api.ask(node, "clean", clean_steps=[{"interface": "power", "step": "power_on"}, step])

    shown = api.wait_for(node, provision_state="clean failed")
    assert cause in shown["last_error"]
    assert (shown["power_state"], shown["maintenance"]) == ("power off", False)
    assert history(api, node)[-1] == shown["last_error"]


def test_disable_ramdisk_refuses_a_step_that_needs_one(api):
    node = api.enroll()
    api.move(node, "manage")
    api.ask(node, "clean", clean_steps=[RESET_BIOS], disable_ramdisk=True)
    assert "needs the ramdisk" in api.wait_for(node, provision_state="clean failed")["last_error"]


def test_a_failed_clean_step_sets_maintenance(api):
    node = api.enroll(disable_power_off=True)
    api.move(node, "manage")
    api.power(node, "power on")
    api.ask(node, "clean", clean_steps=[{"interface": "power", "step": "power_off"}])

    shown = api.wait_for(node, provision_state="clean failed")
    assert shown["last_error"].startswith("Cleaning failed in step power.power_off")
    assert (shown["maintenance"], shown["fault"]) == (True, "clean failure")


def test_templates_and_requested_steps_merge_by_priority(api):
    raid = {"interface": "raid", "step": "delete_configuration", "args": {}}
    template = [raid | {"priority": 10}, RESET_BIOS | {"args": {}, "priority": 110}]
    api.post("/v1/deploy_templates", {"name": "CUSTOM_FRESH", "steps": template})
    node = api.enroll(instance_info={"traits": ["CUSTOM_FRESH"]})
    api.move(node, "manage", "provide")
    assert "lacks the instance's traits: CUSTOM_FRESH" in refusal(api, node, "active")[1]
    api.put(f"/v1/nodes/{node}/traits/CUSTOM_FRESH")

    own = [HOLD | {"args": {}, "priority": 50}, raid | {"priority": 120}]
    api.ask(node, "active", deploy_steps=own)
    shown = api.wait_for(node, provision_state="deploy hold")
    assert labels(shown["driver_internal_info"]["deploy_steps"]) == [
        "raid.delete_configuration",
        "bios.factory_reset",
        "deploy.deploy",
        "deploy.hold",
    ]


def test_a_core_deploy_step_cannot_be_moved(api):
    node = api.enroll()
    api.move(node, "manage", "provide")
    moved = {"interface": "deploy", "step": "deploy", "args": {}, "priority": 5}
    status, text = refusal(api, node, "active", deploy_steps=[moved])
    assert (status, api.node(node)["provision_state"]) == (400, "available")
    assert "cannot be moved from priority 100" in text


@pytest.mark.parametrize(("automated", "raid_left"), [(None, {}), (False, {"logical_disks": []})])
def test_an_overridden_priority_adds_a_step_to_automated_cleaning(deploy, automated, raid_left):
    api = deploy(conductor={"clean_step_priority_override": "raid.delete_configuration:5"}).api
    node = api.enroll(automated_clean=automated)
    disks = {"logical_disks": [{"size_gb": 100, "raid_level": "1"}]}
    api.put(f"/v1/nodes/{node}/states/raid", disks)
    api.move(node, "manage")
    api.move(node, "clean", clean_steps=[{"interface": "raid", "step": "create_configuration"}])
    assert api.move(node, "provide")["raid_config"].keys() == raid_left.keys()


def test_a_step_runs_on_the_chosen_children_only(api):
    parent = api.enroll()
    chosen, other = (api.enroll(parent_node=parent) for _ in range(2))
    api.move(parent, "manage")
    step = {"interface": "power", "step": "power_on", "execute_on_child_nodes": True}
    api.move(parent, "clean", clean_steps=[step | {"limit_child_node_execution": [chosen]}])
    powers = [api.node(node)["power_state"] for node in (parent, chosen, other)]
    assert powers == ["power off", "power on", None]


def test_a_step_never_runs_on_a_node_that_has_left_its_parent(api):
    parent = api.enroll()
    child = api.enroll(parent_node=parent)
    api.move(parent, "manage")
    step = {"interface": "power", "step": "power_on", "execute_on_child_nodes": True}
    api.ask(parent, "clean", clean_steps=[HOLD, step])
    api.wait_for(parent, provision_state="clean hold")
    api.edit(child, parent_node=api.enroll())

    api.ask(parent, "unhold")
    assert "no longer a child" in str(api.settled(parent)["last_error"])
    assert api.node(child)["power_state"] is None


def test_tear_down_forgets_the_tenant_and_a_retired_node_ends_manageable(api):
    node = api.enroll(instance_uuid="8a1e7f0c-55b1-4d1c-9a57-0c6f6e1f7a10", instance_info={"a": 1})
    api.post("/v1/ports", {"node_uuid": node, "address": "52:54:00:00:00:01"})
    api.post(f"/v1/nodes/{node}/vifs", {"id": "tenant-port"})
    volume = {"volume_type": "iscsi", "volume_id": node, "boot_index": 1}
    api.post("/v1/volume/targets", volume | {"node_uuid": node})
    api.move(node, "manage", "provide", "active")
    api.edit(node, retired=True, protected=True)
    assert refusal(api, node, "deleted")[0] == 403
    api.edit(node, protected=False)

    shown = api.move(node, "deleted")
    assert shown["provision_state"] == "manageable"
    assert (shown["instance_uuid"], shown["instance_info"]) == (None, {})
    assert api.get(f"/v1/nodes/{node}/vifs") == {"vifs": []}
    assert api.get(f"/v1/nodes/{node}/volume/targets")["targets"] == []
    assert refusal(api, node, "provide")[0] == 400


def test_a_requested_pause_outlasts_the_callback_timeout(deploy):
    cluster = deploy()
    api, node = cluster.api, cluster.api.enroll()
    api.move(node, "manage")
    api.ask(node, "clean", clean_steps=[pause(3000)])
    api.wait_for(node, provision_state="clean wait")

    cluster.skip_until(lambda: api.node(node)["provision_state"] != "clean wait", step=1000)
    assert api.settled(node)["provision_state"] == "manageable"
    assert cluster.clock.skipped.total_seconds() >= 3000


def test_a_long_list_of_steps_is_not_decoded_again_for_each_step(deploy, monkeypatch):
    runners, decoders, start, loads = [], [], ResetBios.start, json.loads

    def note_step(step, run):
        runners.append(threading.current_thread())
        return start(step, run)

    def note_list(text, **options):
        if isinstance(text, str) and text.count(ResetBios.name) > 50:
            decoders.append(threading.current_thread())
        return loads(text, **options)

    api = deploy().api
    api.move(node := api.enroll(), "manage")
    monkeypatch.setattr(ResetBios, "start", note_step)
    monkeypatch.setattr(json, "loads", note_list)
    api.move(node, "clean", clean_steps=[RESET_BIOS] * 100)

    assert len(runners) >= 100
    assert 0 < sum(thread in runners for thread in decoders) < 50
