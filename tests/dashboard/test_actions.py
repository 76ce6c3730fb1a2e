"""Each button, by keyboard, judged by what the simulated machines and Nova saw."""

import threading

import pytest
from playwright.sync_api import expect

from baremetal_ha.sim.agent import Behaviour
from tests.harness.simulated_site import SimulatedSite
from tests.harness.waiting import eventually

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def hosts(deploy, cloud, rack, request):
    yield SimulatedSite(deploy, cloud, rack).start(**getattr(request, "param", {}))
    assert cloud.compute.split_brains == []


def test_a_node_is_watched_powered_and_put_in_maintenance(site, new_tab):
    written = threading.Event()
    server = site.available(behaviour=Behaviour(gates={"write_image": written}))
    machine, tab = server.machine, new_tab(site.api.url).open(title="Fleet")
    site.api.ask(server.node, "active")
    tab.press(tab.link("server-0"))
    expect(tab.main.locator("[aria-current=step]")).to_contain_text("write_image")
    tab.reach(tab.button("Start maintenance"))
    written.set()
    tab.shows("Its state is active")
    tab.shows("Deployment succeeded.", within="History")
    expect(tab.button("Start maintenance")).to_be_focused()

    tab.press("Power off")
    tab.page.keyboard.type("server-1\n")
    expect(tab.dialog).to_contain_text("That is not the name.")
    tab.page.keyboard.press("Escape")
    expect(tab.button("Power off")).to_be_focused()
    assert machine.is_on and site.api.node(server.node)["target_power_state"] is None

    boots = len(machine.boots)
    tab.order("Reboot", "server-0")
    eventually(lambda: len(machine.boots) > boots)
    for button, command in (("Shut down", "GracefulShutdown"), ("Power off", "ForceOff")):
        site.api.wait_for(server.node, target_power_state=None, power_state="power on")
        tab.order(button, "server-0")
        expect(tab.button("Power on")).to_be_visible()
        assert (machine.is_on, machine.actions[-1]) == (False, command)
        tab.press("Power on")
        eventually(lambda: machine.is_on)

    site.api.wait_for(server.node, target_power_state=None)
    tab.order("Start maintenance", MARKUP)
    tab.shows(MARKUP, within="Details")
    assert site.api.node(server.node)["maintenance_reason"] == MARKUP
    tab.order("End maintenance")
    assert not site.api.node(server.node)["maintenance"]


def test_a_recovery_is_paused_resumed_watched_and_released(hosts, new_tab):
    server = hosts.add_server("compute-1", name="db-1")
    tab = new_tab(hosts.api.url).open("segments")
    tab.press(tab.link("rack"))
    expect(tab.row("compute-1")).to_contain_text("1 server fits")
    tab.press("Pause segment")
    # A second Enter goes back.
    tab.page.keyboard.press("Enter")
    expect(tab.dialog).to_be_hidden()
    assert not hosts.ha.get("/v1/segments/rack/settings")["settings"]["paused"]
    tab.order("Pause segment")

    hosts.cut("compute-1")
    tab.press(tab.link("A recovery is under way."))
    tab.is_at("Recovery of compute-1")
    tab.shows("Segment rack is paused.")
    assert hosts.power_offs("compute-1") == 0
    tab.order("Resume segment")
    tab.shows("1 of 1 recovered")
    tab.shows("The BMC reports power off.", within="Timeline")
    expect(tab.row("db-1")).to_contain_text(hosts.cloud.servers[server].host)
    hosts.assert_moved(server)

    tab.order("Release host")
    tab.is_at("Release of compute-1")
    tab.shows("is finished")
    assert hosts.is_on("compute-1")

    tab.press(tab.link("rack"))
    tab.order("Test fence: compute-1")
    tab.is_at("Fence test of compute-1")
    tab.shows("is finished")
    assert hosts.power_offs("compute-1") == 2


@pytest.mark.parametrize("hosts", [{"host_failure": {"fence_alarm_after": 0}}], indirect=True)
def test_a_stuck_recovery_is_approved_cancelled_retried_and_confirmed(hosts, new_tab):
    server = hosts.add_server("compute-2")
    hosts.cut("compute-1")
    hosts.ends(hosts.detected("compute-1"))
    hosts.rack["compute-2"].lose_mains()
    uuid = hosts.report("compute-2")
    tab = new_tab(hosts.api.url).open("recoveries")
    tab.press(tab.link("compute-2"))

    tab.shows("The brake holds")
    tab.order("Approve fence")
    tab.shows("There is no proof that host compute-2 is off.")
    tab.order("Cancel recovery")
    hosts.ends(uuid, "failed")
    tab.order("Retry")
    assert hosts.cloud.servers[server].host == "compute-2"

    tab.order("Confirm fence", "compute-2")
    tab.shows("1 of 1 recovered")
    hosts.assert_moved(server, source="compute-2")
