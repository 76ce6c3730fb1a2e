"""What the pages say of servers and hosts, judged by a real Nova."""

import signal
from contextlib import contextmanager
from uuid import uuid4

import pytest
from playwright.sync_api import expect

from tests.peers.testbeds import rig


@pytest.fixture
def open_page(site, identity, new_tab):
    def signed_in(address):
        tab = new_tab(site.api.url).open(address, "Sign in")
        tab.page.set_default_timeout(site.patience * 1000)
        tab.sign_in(**identity.names("system", "admin"))
        return tab

    return signed_in


@pytest.fixture
def add_giant(site):
    """No two of these servers fit on one host."""
    memory = site.nova.get("/os-hypervisors/detail").json()["hypervisors"][0]["memory_mb"]
    flavor = {"name": uuid4().hex, "ram": memory * 6 // 10, "vcpus": 1, "disk": 1}
    made = site.nova.post("/flavors", json={"flavor": flavor}).json()["flavor"]["id"]
    yield lambda host, name: site.add_server(host, name=name, flavor=made)
    site.nova.delete(f"/flavors/{made}")


@contextmanager
def scheduler_frozen(site):
    """A move that Nova has accepted stays under way meanwhile."""
    rig.send(site.home, "nova-scheduler", signal.SIGSTOP)
    try:
        yield
    finally:
        rig.send(site.home, "nova-scheduler", signal.SIGCONT)


def await_in_service(site, name):
    site.until(lambda: not site.ha.get("/v1/protection")["jobs"])
    service = site.service(name)
    assert (service["state"], service["status"], service["forced_down"]) == ("up", "enabled", False)


def test_the_forecast_comes_true_and_a_release_restarts_what_was_stranded(
    site, add_giant, open_page
):
    site.start(host_failure={"evacuation_backoff": 0.5})
    small, giant = site.add_server("compute-1", name="web"), add_giant("compute-1", "db-1")
    add_giant("compute-2", "db-2")
    tab = open_page("segments/rack")
    tab.shows("There is room for the servers of any one host that fails.")
    expect(tab.row("compute-1")).to_contain_text("2 servers fit")

    add_giant("compute-3", "db-3")
    tab.page.reload()
    tab.shows("The failure of any of 3 hosts would leave servers with nowhere to go.")
    expect(tab.row("compute-1")).to_contain_text("1 of 2 stranded")
    expect(tab.row("compute-1")).to_contain_text("db-1: ")
    tab.look("real-forecast")

    site.cut("compute-1")
    tab.link("Recovery of compute-1 is under way.").click()
    site.until(lambda: site.server(giant)[1] == "error")
    tab.shows("1 of 2 done")
    tab.shows("down for", within="Servers")
    site.assert_moved(small)
    expect(tab.button("Release host: as advised")).to_be_visible()
    tab.look("real-stranded")

    tab.do("Release host")
    tab.is_at("Release of compute-1")
    await_in_service(site, "compute-1")
    site.until(lambda: site.server(giant) == ("compute-1", "active", False))
    tab.open().shows("Nothing needs attention.")
    tab.open("reports").shows("db-1", within="Outages of servers")
    expect(tab.panel("Outages of servers")).not_to_contain_text("so far")
    tab.look("real-reports")


def test_a_cancel_lets_the_move_under_way_end_and_a_release_brings_the_servers_back(
    site, open_page
):
    site.start(DEFAULT={"host_failure_recovery_threads": 1})
    servers = {site.add_server("compute-1", name=name) for name in ("db-1", "db-2")}
    tab = open_page("segments/rack")

    with scheduler_frozen(site):
        site.cut("compute-1")
        tab.link("Recovery of compute-1 is under way.").click()
        [moving] = site.until(lambda: [each for each in servers if site.evacuations(each)])
        tab.do("Cancel")
        expect(tab.button("Cancel")).to_be_hidden()
        tab.look("real-cancelling")
    [waiting] = servers - {moving}
    tab.shows("The recovery of host compute-1 was cancelled.")
    tab.shows("1 of 2 done")
    tab.shows("down for", within="Servers")
    tab.look("real-cancelled")
    site.assert_moved(moving)
    assert (site.evacuations(waiting), site.server(waiting)[2]) == ([], False)
    assert not site.is_on("compute-1")

    tab.do("Retry")
    tab.shows("is finished")
    site.assert_moved(waiting)
    tab.do("Release host", bring_back=True)
    tab.is_at("Release of compute-1")
    await_in_service(site, "compute-1")
    tab.shows("brings the servers back", within="Timeline")
    tab.look("real-released")
    assert {site.server(each) for each in servers} == {("compute-1", "active", False)}
    tab.open().shows("Nothing needs attention.")


def test_a_drain_that_is_cancelled_during_a_move_leaves_the_host_in_service(site, open_page):
    site.start()
    servers = {site.add_server("compute-1", name=name) for name in ("db-1", "db-2")}
    tab = open_page("hosts/compute-1")
    tab.begin("Drain", parallel_migrations="1")
    expect(tab.dialog).to_contain_text("There is room for its 2 servers.")

    with scheduler_frozen(site):
        tab.agree()
        [moving] = site.until(lambda: [each for each in servers if site.evacuations(each)])
        tab.do("Cancel")
    tab.shows("The drain of host compute-1 was cancelled.")
    tab.look("real-drain-cancelled")

    await_in_service(site, "compute-1")
    [waiting] = servers - {moving}
    assert (site.evacuations(waiting), site.server(waiting)[0]) == ([], "compute-1")
    # Nova cannot abort a migration before it has chosen a host, so that one may still arrive.
    host, state, _ = site.server(moving)
    assert state == "active"
    tab.shows(f"{int(host != 'compute-1')} of 2 done")
