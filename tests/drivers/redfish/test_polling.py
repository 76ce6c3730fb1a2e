"""Power sync's probes keep the promises of an ordinary reading."""

import threading

import pytest

from baremetal_ha.sim.rack.redfish.http import SYSTEM, Reply
from tests.harness.waiting import eventually

SYNC = {
    "sync_power_state_interval": 0.02,
    "sync_power_state_workers": 1,
    "force_power_state_during_sync": False,
}


@pytest.fixture
def lab(open_lab):
    return open_lab(conductor=SYNC)


def managed(lab, **how):
    machine, node = lab.add(on=True, **how)
    assert node.manage() is None
    return machine, node


def test_more_bmcs_are_asked_at_once_than_there_are_workers(lab):
    bmcs = [lab.bmc(managed(lab)[0]) for _ in range(5)]
    all_asked = threading.Event()
    barrier = threading.Barrier(len(bmcs), all_asked.set)

    def wait_for_the_others(bmc, show):
        def answer(request):
            bmc.routes["GET", SYSTEM] = show
            barrier.wait(60)
            return show(request)

        bmc.routes["GET", SYSTEM] = answer

    for bmc in bmcs:
        wait_for_the_others(bmc, bmc.routes["GET", SYSTEM])
    assert all_asked.wait(60)


def test_news_is_recorded_also_after_the_token_has_expired(lab):
    machine, node = managed(lab)
    machine.health = "Critical"
    eventually(lambda: node["health"] == "Critical")
    lab.bmc(machine).sessions.expire()
    machine.cut_power()
    eventually(lambda: node["power_state"] == "power off")
    assert (lab.bmc(machine).sessions.logins, node["maintenance"]) == (2, False)


def test_an_edited_node_is_polled_at_its_new_address(lab):
    _, node = managed(lab)
    lab.api.edit(node.uuid, driver_info=lab.rack.add(on=False).driver_info())
    eventually(lambda: node["power_state"] == "power off")


@pytest.mark.parametrize("auth_type", ["auto", "basic"])
def test_a_password_that_is_changed_on_the_bmc_never_locks_the_account(lab, auth_type):
    info = {"redfish_auth_type": auth_type}
    machine, node = managed(lab, info=info, locks_after_bad_logins=3)
    machine.password = "rotated"
    lab.bmc(machine).sessions.expire()
    eventually(lambda: node["fault"] == "power failure")
    assert "credentials refused" in node["last_error"]
    assert lab.bmc(machine).sessions.refused_logins == 2


def test_a_bmc_that_redirects_is_seldom_asked_twice(lab):
    machine, node = managed(lab)
    bmc, moved = lab.bmc(machine), "/redfish/v1/Systems/2"
    bmc.routes["GET", moved] = bmc.routes["GET", SYSTEM]
    bmc.routes["GET", SYSTEM] = lambda _: Reply({}, 307, {"Location": moved})
    before = bmc.requests["GET", SYSTEM]
    eventually(lambda: bmc.requests["GET", moved] >= 40)
    assert bmc.requests["GET", SYSTEM] - before - bmc.requests["GET", moved] < 10
    assert not node["maintenance"]


def test_a_bmc_behind_a_proxy_is_never_asked_directly(open_lab, monkeypatch):
    monkeypatch.setenv("https_proxy", "http://127.0.0.1:9")
    monkeypatch.setenv("no_proxy", "direct.test")
    lab = open_lab()

    def has_probe(host):
        task = lab.task(lab.enroll("redfish", {"redfish_address": host}))
        return task.driver.power.glimpse(task.node) is not None

    assert (has_probe("direct.test"), has_probe("other.test")) == (True, False)
