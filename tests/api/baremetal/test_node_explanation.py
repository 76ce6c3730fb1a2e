import shlex
from datetime import datetime

import pytest

from baremetal_ha.inventory.explanations import NEXT_STEPS, WAYS_OUT, NodeFacts, explain
from baremetal_ha.inventory.transitions import TRANSITIONS
from baremetal_ha.model.explanation import command
from baremetal_ha.model.node import Node
from baremetal_ha.model.states import FAILED_STATES, Fault, State, Verb
from tests.harness.waiting import eventually

VERBS = {"deploy": Verb.ACTIVE, "undeploy": Verb.DELETED}


def explanation(api, node):
    return api.get(f"/v1/nodes/{node}/explanation")["explanation"]


def commands(told):
    return [advice["command"] for advice in told["advice"]]


def test_a_node_is_explained_through_its_life(deploy):
    d = deploy(fake={"deploy_delay": 600})
    api = d.api
    api.enroll(name="n1")
    assert commands(explanation(api, "n1")) == ["openstack baremetal node manage n1"]

    api.move("n1", "manage")
    steps = [{"interface": "deploy", "step": "hold"}]
    api.ask("n1", "clean", clean_steps=steps)
    api.wait_for("n1", provision_state="clean hold")
    held = explanation(api, "n1")
    assert (held["waiting_for"], held["needs_operator"]) == ("an operator", True)
    assert commands(held) == [f"openstack baremetal node {verb} n1" for verb in ("unhold", "abort")]

    api.ask("n1", "abort")
    api.wait_for("n1", provision_state="clean failed")
    failed = explanation(api, "n1")
    assert failed["summary"].startswith("Cleaning was aborted.") and failed["needs_operator"]
    assert "openstack baremetal node manage n1" in commands(failed)

    api.delete("/v1/nodes/n1/maintenance")
    api.ask("n1", "manage")
    api.move("n1", "provide")
    assert explanation(api, "n1")["advice"] == []
    asked = api.send("PUT", "/v1/nodes/n1/states/provision", {"target": "active"})
    eventually(lambda: explanation(api, "n1")["deadline"])
    busy = explanation(api, "n1")
    assert [s["name"] for s in busy["steps"] if s["state"] == "current"] == ["deploy.deploy"]
    assert busy["since"] <= busy["now"] < busy["deadline"]
    assert busy["request_id"] == asked.headers["X-Openstack-Request-Id"]
    assert (busy["owner"], busy["needs_operator"]) == (d.running("conductor")[0].name, False)

    d.running("conductor")[0].kill()
    orphan = explanation(api, "n1")
    assert (orphan["waiting_for"], orphan["owner"]) == ("a conductor", None)
    assert orphan["needs_operator"] and orphan["since"] == busy["since"]


def test_a_wrong_password_is_to_be_corrected_and_nothing_is_to_be_cleaned(deploy, rack):
    api, machine = deploy().api, rack.add()
    api.move(api.enroll("redfish", name="n1", driver_info=machine.driver_info()), "manage")
    api.edit("n1", **{"driver_info/redfish_password": "mistyped"})
    api.put("/v1/nodes/n1/states/power", {"target": "power on"})
    eventually(lambda: api.node("n1")["last_error"] and not api.node("n1")["reservation"])

    told = explanation(api, "n1")

    assert commands(told) == [
        "openstack baremetal node set --driver-info redfish_password=PASSWORD n1"
    ]
    assert told["advice"][0]["action"] == "edit_bmc"


@pytest.mark.parametrize(
    "trouble",
    [
        lambda error: {"provision_state": State.ENROLL, "last_error": error},
        lambda error: {"maintenance": True, "fault": Fault.POWER, "maintenance_reason": error},
    ],
)
@pytest.mark.parametrize(
    ("error", "key"),
    [("BMC b did not answer within 15 s.", "address"), ("BMC b: credentials refused.", "password")],
)
def test_only_a_refusal_puts_the_password_in_doubt(trouble, error, key):
    node = Node(name="n1", driver="redfish", **trouble(error))

    told = explain(NodeFacts(node, None, None, False, "c1", datetime(2026, 1, 1)))

    assert f"redfish_{key}=" in told.advice[0].command
    assert ("password" in told.advice[0].text) == (key == "password")


def test_every_failure_has_a_way_out_that_its_state_accepts():
    assert set(WAYS_OUT) == {*FAILED_STATES, State.ENROLL}
    for state, (_, action) in [
        *((s, ways[0]) for s, ways in WAYS_OUT.items()),
        *NEXT_STEPS.items(),
    ]:
        assert (state, VERBS.get(action, action)) in TRANSITIONS


def test_a_name_stays_one_argument_of_an_advised_command():
    assert shlex.split(command("do", "a b; $(c) 'd'")) == ["do", "a b; $(c) 'd'"]
    assert command("do", "--all") == "do -- --all"
