"""Hosts fail under real guests. In each scenario the engine is killed while it is at work."""

import time

import pytest


def test_the_consoles_show_a_guest_that_runs_twice(any_site):
    """The other tests pass if no guest sees a rival, so here a careless operator makes one."""
    site = any_site.prepare("shared")
    [guest] = site.add_guests("compute-1")

    site.set_service("compute-1", forced_down=True)
    site.act(guest, {"evacuate": {}})

    site.until(lambda: site.consoles.rivals(guest))


def test_after_a_power_loss_guests_on_shared_storage_run_elsewhere(shared):
    site = shared
    guests = site.add_guests("compute-1", "compute-1")
    site.start()

    site.cut("compute-1")
    site.until(lambda: any(map(site.evacuations, guests)))
    site.cluster.kill_engine()

    assert "compute-1" not in [site.comes_back(guest) for guest in guests]
    site.ends(site.detected("compute-1"))
    assert set(site.power_commands()) == {("compute-1", "off")}
    for guest in guests:
        site.assert_downtime_is_the_guests_own(guest)


def test_a_frozen_host_that_a_monitor_reports_is_off_before_its_guest_moves(shared):
    site = shared
    [guest] = site.add_guests("compute-1")
    site.start()

    site.hang("compute-1")
    recovery = site.report("compute-1")
    site.until(lambda: site.power_commands() or site.evacuations(guest))
    site.cluster.kill_engine()
    site.until(lambda: site.evacuations(guest))
    # If the host were still there, its copy of the guest would now write again.
    site.thaw("compute-1")

    assert site.comes_back(guest) != "compute-1"
    site.ends(recovery)
    assert set(site.power_commands()) == {("compute-1", "off")}


@pytest.mark.parametrize("reported", [True, False], ids=["reported", "unreported"])
def test_with_swapped_bmcs_the_live_host_is_left_alone(shared, reported):
    site = shared
    site.miswired = {"compute-1": "compute-2", "compute-2": "compute-1"}
    victim, bystander = site.add_guests("compute-1", "compute-2")
    site.start()

    site.cut("compute-1")
    if reported:
        site.report("compute-1")
    site.until(lambda: site.host("compute-2")["power"] == "power off")
    site.cluster.kill_engine()
    site.until(
        lambda: site.power_commands() or all(site.host(h)["link_suspended"] for h in site.miswired)
    )

    assert site.power_commands() == []
    assert site.evacuations(victim) == []
    assert site.alarms()

    site.cluster.command("host", "swap-links", "compute-1", "compute-2")

    assert site.comes_back(victim) != "compute-1"
    site.counts_on(bystander)
    assert (len(site.consoles.boots(bystander)), site.evacuations(bystander)) == (1, [])
    assert set(site.power_commands()) == {("compute-1", "off")}


@pytest.mark.parametrize("dies", ["with the source", "once asked", "during the move"])
def test_a_guest_gets_past_a_dead_destination(shared, dies):
    """The scheduler prefers compute-2. Two hosts of four are no outage."""
    site = shared
    [guest] = site.add_guests("compute-1")
    site.start()

    if dies == "once asked":
        site.cut_once_asked(guest, "compute-2")
    else:
        site.cut("compute-1")
        if dies == "during the move":
            site.until(lambda: "pre-migrating" in site.evacuations(guest))
        site.cut("compute-2")
    assert site.server(guest)[0] == "compute-1", "the move was over before its destination died"
    site.until(lambda: site.evacuations(guest))
    site.cluster.kill_engine()

    assert site.comes_back(guest) in ("compute-3", "compute-4")
    site.ends(site.detected("compute-1"))
    assert set(site.power_commands()) <= {("compute-1", "off"), ("compute-2", "off")}

    # Both hosts still have a part in the move, and act on it when they start.
    site.ends(site.detected("compute-2"))
    site.cluster.command("host", "release", "compute-1", "compute-2", "--no-wait")
    site.await_protection()
    site.counts_on(guest)
    site.until(lambda: site.server(guest)[1:] == ("active", False))


def test_after_a_power_loss_guests_on_local_disks_return_in_place(local):
    site = local
    guest, stopped = site.add_guests("compute-1", "compute-1")
    site.stop_server(stopped)
    site.start()

    site.cut("compute-1")
    site.until(lambda: site.evacuations(guest))
    site.cluster.kill_engine()
    site.until(lambda: site.is_on("compute-1") or len(site.consoles.boots(guest)) > 1)
    site.cluster.kill_engine()

    assert site.comes_back(guest) == "compute-1"
    assert site.outage(guest) <= 300
    site.ends(site.detected("compute-1"))
    site.await_protection()
    site.until(lambda: not site.alarms())
    service = site.service("compute-1")
    assert (service["status"], service["forced_down"]) == ("enabled", False)

    assert site.server(stopped) == ("compute-1", "stopped", False)
    assert len(site.consoles.boots(stopped)) == 1, "a stopped server was started"
    site.act(stopped, {"os-start": None})
    assert site.comes_back(stopped) == "compute-1"


def test_a_local_disk_outlives_a_destination_that_dies_before_it_can_refuse(local):
    """Nova's record then says that the server is leaving, and its host may delete the disk."""
    site = local
    [guest] = site.add_guests("compute-1")
    site.start()

    site.cut_once_asked(guest, "compute-2")
    site.cluster.kill_engine()
    site.until(lambda: site.is_on("compute-1") or "restart blocked" in dict(site.alarms()))
    assert not site.is_on("compute-1")

    # The second request has left a record that no host will end, so the choice is an operator's.
    way_out = "host release compute-1 --force"
    assert any(way_out in alarm["message"] for alarm in site.ha.get("/v1/alarms")["alarms"])
    site.cluster.command(*way_out.split(), "--no-wait")

    assert site.comes_back(guest) == "compute-1"


def test_after_the_whole_site_is_off_and_on_the_guests_that_ran_run_again(local):
    site, hosts = local, list(local.info["hosts"])
    *guests, stopped = site.add_guests("compute-1", "compute-2", "compute-2")
    site.stop_server(stopped)
    site.start()

    for host in hosts:
        site.cut(host)
    site.until(lambda: site.power_commands() or "outage" in dict(site.alarms()))
    site.cluster.kill_engine()
    # The power stays off until the next engine has had time to do harm.
    time.sleep(45)
    assert [kind for kind, _ in site.alarms()] == ["outage"]
    for host in hosts:
        site.mend(host)

    assert [site.comes_back(guest) for guest in guests] == ["compute-1", "compute-2"]
    site.await_protection()
    site.until(lambda: not site.alarms())
    assert site.server(stopped) == ("compute-2", "stopped", False)
    assert len(site.consoles.boots(stopped)) == 1, "a stopped server was started"
    assert site.power_commands() == []
    assert not any(map(site.evacuations, site.guests))
