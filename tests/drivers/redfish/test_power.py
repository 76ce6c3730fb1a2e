import math

import pytest

from baremetal_ha.sim.rack.redfish.http import SYSTEM, Reply
from baremetal_ha.sim.rack.redfish.system import RESET
from tests.harness.waiting import eventually


def test_each_power_target_reaches_the_machine(lab):
    machine, node = lab.add()
    for target in ("power on", "rebooting", "soft rebooting", "soft power off"):
        assert node.power(target) is None
        assert node["power_state"] == ("power on" if machine.is_on else "power off")
    soft = "GracefulShutdown"
    assert machine.actions == ["On", "ForceOff", "On", soft, "On", soft]


def test_nmi(lab):
    machine, node = lab.add(on=True)
    node.call("PUT", "management/inject_nmi", {})
    assert machine.actions == ["Nmi"]


def test_powering_off_is_not_off(lab):
    machine, node = lab.add(on=True, powering_off_seconds=math.inf)
    node.manage()
    node.call("PUT", "states/power", {"target": "power off"})
    eventually(lambda: machine.power == "PoweringOff")
    reads = lab.bmc(machine).requests["GET", SYSTEM]
    eventually(lambda: lab.bmc(machine).requests["GET", SYSTEM] > reads + 3)
    assert (node["power_state"], node["target_power_state"]) == ("power on", "power off")

    machine.power_off()
    lab.api.wait_for(node.uuid, power_state="power off", target_power_state=None)
    assert machine.actions == ["ForceOff"]


def test_an_accepted_power_off_that_does_nothing_fails(lab):
    _, node = lab.add(on=True, ignores_power_off=True)
    assert "timed out" in node.power("power off", timeout=1)
    assert node["power_state"] != "power off"


@pytest.mark.parametrize("status", [400, 409])
def test_a_refusal_because_it_is_off_already_is_success(lab, status):
    machine, node = lab.add(on=True, redundant_reset_status=status)
    routes = lab.bmc(machine).routes
    reset = routes["POST", RESET]
    routes["POST", RESET] = lambda request: machine.cut_power() or reset(request)
    assert node.power("power off") is None
    assert machine.actions == ["ForceOff"]


def test_any_other_refusal_fails_with_the_bmcs_message(lab):
    _, node = lab.add(on=True, reset_types=("On",))
    assert "ForceOff for ResetType is not in the list" in node.power("power off")


@pytest.mark.parametrize("listed", ["inline", "nowhere"])
def test_soft_reboot_without_graceful_restart_stays_soft(lab, listed):
    types = ("On", "ForceOff", "ForceRestart", "GracefulShutdown")
    machine, node = lab.add(on=True, reset_types=types, reset_types_listed=listed)
    assert node.power("soft rebooting") is None
    assert machine.actions == ["GracefulShutdown", "On"]


@pytest.mark.parametrize("listed", ["inline", "action-info"])
def test_a_listed_synonym_is_used(lab, listed):
    machine, node = lab.add(reset_types=("ForceOn", "ForceOff"), reset_types_listed=listed)
    assert node.power("power on") is None
    assert machine.actions == ["ForceOn"]


def test_a_soft_reboot_that_cannot_go_by_way_of_off_is_never_a_reset(lab):
    machine, node = lab.add(on=True, reset_types=("On", "ForceRestart"))
    lab.api.edit(node.uuid, disable_power_off=True)
    assert "GracefulRestart" in node.power("soft rebooting")
    assert machine.actions == []


def test_no_connection_is_used_twice(lab):
    machine, node = lab.add(drops_reused_connections=True)
    assert node.power("power on") is None
    assert machine.actions == ["On"]


@pytest.mark.parametrize("loss", ["lost_requests", "lost_replies"])
def test_after_a_lost_post_the_state_decides_whether_to_send_again(lab, loss):
    machine, node = lab.add(**{loss: 1})
    assert node.power("power on") is None
    assert machine.actions == ["On"]


def test_a_restart_whose_answer_is_lost_is_not_sent_again(lab):
    machine, node = lab.add(on=True, lost_replies=1)
    lab.api.edit(node.uuid, disable_power_off=True)
    assert "closed the connection" in node.power("rebooting")
    assert machine.actions == ["ForceRestart"]


@pytest.mark.parametrize(
    "quirk", [{"not_ready_replies": 4}, {"failing_reads": 1}, {"power_on_conflicts": 2}]
)
def test_a_passing_refusal_is_tried_again(lab, quirk):
    machine, node = lab.add(**quirk)
    assert node.power("power on") is None
    assert machine.actions == ["On"]


def test_the_only_system_is_found_and_several_are_named(lab):
    machine, node = lab.add(info={"redfish_system_id": None})
    assert node.manage() is None

    machine, node = lab.add(info={"redfish_system_id": None})
    members = [{"@odata.id": f"/redfish/v1/Systems/{name}"} for name in "ab"]
    lab.bmc(machine).routes["GET", "/redfish/v1/Systems"] = lambda _: Reply({"Members": members})
    assert "Set redfish_system_id to one of them: /redfish/v1/Systems/a" in node.manage()


@pytest.mark.parametrize(("driver", "status"), [("redfish", 409), ("redfish", 400), ("ipmi", 409)])
def test_a_reboot_outlasts_a_minute_of_refused_power_ons(lab, driver, status):
    many = 10**6
    machine, node = lab.add(
        driver, on=True, power_on_conflicts=many, power_on_conflict_status=status
    )
    quirks, cluster = machine.quirks, lab.deployment
    node.call("PUT", "states/power", {"target": "rebooting"})
    eventually(lambda: quirks.power_on_conflicts < many - 1)
    cluster.running("conductor")[0].kill()
    cluster.clock.advance(61)
    left = quirks.power_on_conflicts
    cluster.start("conductor")
    eventually(lambda: quirks.power_on_conflicts < left - 1)

    quirks.power_on_conflicts = 0
    assert lab.api.settled(node.uuid)["last_error"] is None
    assert (node["power_state"], len(machine.boots)) == ("power on", 1)


def test_a_power_on_that_is_refused_for_good_fails_with_the_bmcs_message(lab):
    _, node = lab.add(power_on_conflicts=10**6)
    node.call("PUT", "states/power", {"target": "power on"})
    lab.deployment.skip_until(lambda: node["last_error"], step=20)
    assert "only just been powered off" in node["last_error"]
