"""Whole recoveries with our monitor on each host, at default settings and on virtual time."""

import uuid

import pytest

from baremetal_ha.monitor.news import State
from baremetal_ha.recovery.detection import monitor_checks, well_hosts
from baremetal_ha.sim.monitors import Mischief
from tests.recovery.world import SteppedEngine

ONE, TWO, THREE = "compute-1", "compute-2", "compute-3"
NO_LINK = Mischief(cut={0, 1})
CRASH = {"event": "LIFECYCLE", "vir_domain_event": "STOPPED_FAILED"}


@pytest.fixture
def site(stepped):
    stepped.start()
    stepped.monitors = stepped.install_monitors(storage_id="one", storage_remote=True)
    stepped.monitors.identify_nodes()
    stepped.vm = stepped.add_server(ONE)
    stepped.skip(10)
    return stepped


def watch(site, seconds, step=10):
    for _ in range(seconds // step):
        site.skip(step)


def seconds_until_a_recovery(site, step):
    for count in range(1, 30):
        site.skip(step)
        if site.recoveries(ONE):
            return count * step
    pytest.fail("no recovery was opened")


def take_leave(site, state):
    site.monitors[ONE].leave(state)
    site.skip(1)
    site.monitors[ONE].runs = False


@pytest.fixture(params=["small site", "large site"])
def any_size(request, monkeypatch):
    """A large site's well hosts are passed over. Here that has no end, so it cannot hide a miss."""
    if request.param == "large site":
        monkeypatch.setattr(well_hosts, "FEW_HOSTS", 0)
        monkeypatch.setattr(well_hosts, "CHECKED_EVERY", 10**9)


def test_a_power_loss_opens_a_recovery_after_two_missed_beats(any_size, site):
    site.cut(ONE)

    assert seconds_until_a_recovery(site, 0.5) == 2.5
    site.ends(site.detected(ONE))
    site.assert_moved(site.vm)


def test_a_frozen_host_is_fenced_by_default_although_its_beats_are_replayed(any_size, site):
    site.monitors[ONE].mischief = Mischief(replayed=1)
    site.skip(5)
    site.hang(ONE)

    assert seconds_until_a_recovery(site, 1) in (12, 13)
    site.ends(site.detected(ONE))
    site.assert_moved(site.vm)
    assert not site.is_on(ONE)


def test_a_clock_that_is_set_back_revives_no_frozen_host_and_no_dead_monitor(stepped):
    site = stepped.start(5)
    monitors, server = site.install_monitors(), site.add_server(ONE)
    monitors[TWO].runs = False
    site.prove_links()
    watch(site, 30)
    site.hang(ONE)
    site.cloud.hosts[TWO].mute()
    site.skip(3)

    site._world.set_clock_back(3600)

    site.ends(site.detected(ONE))
    site.assert_moved(server)
    site.await_alarm("host silent", TWO)
    assert site.recoveries(TWO) == []


def test_the_brake_holds_the_fence_of_a_second_frozen_host(stepped):
    site = stepped.start(5)
    site.install_monitors()
    site.hang(ONE)
    site.ends(site.detected(ONE))

    site.hang(TWO)

    site.await_alarm("brake")
    assert site.is_on(TWO)


def test_a_host_that_beats_is_not_fenced_for_novas_silence_whoever_accuses_it(site):
    site.configure(fence_on_silence=True)
    site.cloud.hosts[ONE].mute()
    assert "Its monitor beats" in site.await_alarm("host silent", ONE)

    site.ends(site.report(ONE), "ignored")
    site.ends(site.ha.post(f"/v1/hosts/{ONE}/recover")["recovery"]["uuid"], "ignored")
    site.rack[ONE].misread_power()
    watch(site, 90)

    site.assert_nothing_was_done()


def test_an_unlinked_host_that_beats_is_not_evacuated_on_a_report(site):
    site.ha.delete(f"/v1/hosts/{ONE}/link")
    site.cloud.hosts[ONE].mute()
    watch(site, 70)

    site.ends(site.report(ONE), "ignored")
    site.assert_nothing_was_done()


def test_a_link_that_fails_for_ten_seconds_costs_no_host_though_a_heartbeat_was_just_due(site):
    host = site.cloud.hosts[ONE]
    site.skip(9 - (site.cloud.compute.now() - host.heard_at).seconds)
    host.mute()
    site.monitors[ONE].mischief = NO_LINK
    watch(site, 10, step=1)
    host.mend()
    site.monitors[ONE].mischief = Mischief()
    watch(site, 10, step=2)

    assert site.recoveries(ONE) == []


@pytest.mark.parametrize("how", ["killed", "stopped"])
def test_a_dead_monitor_is_only_an_alarm_and_no_witness_later(site, how):
    if how == "stopped":
        take_leave(site, State.STOPPED)
    site.monitors[ONE].runs = False
    site.await_alarm("monitor silent", ONE)
    assert site.ha.get(f"/v1/monitors/{ONE}")["monitor"]["state"] in ("silent", how)

    site.rack[ONE].misread_power()
    watch(site, 4, step=2)
    site.rack[ONE].read_truly()
    site.cloud.hosts[ONE].mute()
    site.await_alarm("host silent", ONE)
    site.cloud.hosts[ONE].mend()
    site.monitors[ONE].restart()

    site.until(lambda: site.alarms() == [])
    assert site.recoveries(ONE) == []


def test_a_monitor_that_dies_long_after_nova_compute_is_one_witness(site):
    site.cloud.hosts[ONE].mute()
    watch(site, 40)
    site.monitors[ONE].runs = False

    assert "no second witness" in site.await_alarm("confirmation needed", ONE)
    site.assert_nothing_was_done()


@pytest.mark.parametrize(("most", "asked"), [(3, 1), (2, 0)])
def test_a_missed_beat_has_the_bmc_read_unless_many_are_missed(site, monkeypatch, most, asked):
    def requests():
        return {fencing.readings_wanted for _, fencing in site._world.protected()}

    monkeypatch.setattr(monitor_checks, "_MOST_HURRIED", most)
    [before] = requests()
    for monitor in site.monitors.values():
        monitor.mischief = NO_LINK
    watch(site, 4, step=2)

    assert requests() == {before + asked}


def test_an_engine_that_hears_nobody_raises_one_alarm(site):
    for monitor in site.monitors.values():
        monitor.mischief = NO_LINK
    watch(site, 60)
    assert site.alarms() == [("monitors unheard", "")]

    for monitor in site.monitors.values():
        monitor.mischief = Mischief()
    site.until(lambda: site.alarms() == [])
    site.assert_nothing_was_done()


def test_a_host_that_only_another_engine_hears_is_not_fenced(site):
    other = SteppedEngine(site._world)

    def step():
        site.skip(2)
        other.step()

    for _ in range(3):
        step()
    site.monitors[ONE].mischief = Mischief(cut={0})
    site.cloud.hosts[ONE].mute()
    for _ in range(12):
        step()
    # Its word outlasts it.
    site._world.evict(other)
    watch(site, 40)

    site.assert_nothing_was_done()


def test_a_false_off_is_not_confirmed_by_a_monitor_whose_beats_have_been_getting_lost(site):
    for mischief, seconds in ((NO_LINK, 1), (Mischief(), 5), (NO_LINK, 1)):
        site.monitors[ONE].mischief = mischief
        site.skip(seconds)
    site.rack[ONE].misread_power()
    watch(site, 4, step=1)

    assert site.recoveries(ONE) == []


def test_a_false_off_that_is_read_as_the_hosts_link_returns_waits_for_the_next_beat(site):
    site.monitors[ONE].mischief = NO_LINK
    site.skip(3.5)
    site.monitors[ONE].mischief = Mischief()
    site.rack[ONE].misread_power()
    for _ in range(6):
        site.skip(0.125)

    assert site.recoveries(ONE) == []


def test_when_most_monitors_fall_silent_together_nothing_is_fenced(site):
    site.cut(ONE)
    site.hang(TWO)
    watch(site, 4, step=1)

    site.await_alarm("outage")
    site.assert_nothing_was_done()


def test_a_beat_from_a_fenced_host_stops_its_evacuation(site):
    site.cloud.hosts[ONE].mute()
    site.miswire(ONE)
    site.monitors[ONE].mischief = NO_LINK
    site.until(lambda: site.host(ONE)["held_by"])
    site.configure(paused=True)
    site.until(lambda: site.host(ONE)["fenced_at"])

    site.monitors[ONE].mischief = Mischief()
    site.skip(3)
    site.configure(paused=False)

    assert "monitor beats although it is off" in site.await_alarm("link suspended", ONE)
    assert site.evacuations(site.vm) == []


@pytest.mark.parametrize("away", [0, 120])
def test_a_clean_reboot_moves_nothing_and_its_servers_are_started_again(site, away):
    site.cloud.timing.boot = 5
    take_leave(site, State.REBOOTING)
    site.cut(ONE)
    site.ends(site.report(ONE), "ignored") if away else site.skip(1)
    watch(site, away)
    site.mend(ONE)

    site.until(lambda: site.requests_about(site.vm, "os-start"))
    site.await_running(ONE, site.vm)
    assert (site.power_offs(ONE), site.evacuations(site.vm)) == (0, [])


def test_a_reboot_that_outlasts_boot_wait_is_a_failure(site):
    take_leave(site, State.REBOOTING)
    site.hang(ONE)
    watch(site, 60)
    assert site.recoveries(ONE) == []

    site.skip(1800)

    site.ends(site.detected(ONE))
    site.assert_moved(site.vm)


def test_a_clean_shutdown_is_left_alone_with_an_alarm_but_excuses_no_later_failure(site):
    take_leave(site, State.SHUT_DOWN)
    site.cut(ONE)
    site.await_alarm("host down", ONE)
    site.skip(2000)
    watch(site, 30)
    site.assert_nothing_was_done()

    site.mend(ONE)
    site.monitors[ONE].runs = False
    site.await_running(ONE, site.vm)
    site.cut(ONE)

    site.until(lambda: site.evacuations(site.vm))


def test_the_monitors_prove_right_links_and_suspend_swapped_ones_with_no_power_action(stepped):
    stepped.swap_bmcs(ONE, TWO)
    site = stepped.start()
    site.install_monitors().identify_nodes()

    assert f"swap-links {ONE} {TWO}" in site.await_alarm("link suspended", ONE)
    assert [site.host(name)["link_proof"] for name in (ONE, TWO, THREE)] == [None, None, "monitor"]


def test_a_uuid_that_no_bmc_gives_neither_proves_nor_suspends_a_link(stepped):
    site = stepped.start(2)
    monitors = site.install_monitors()
    monitors[ONE].sender.tell_facts(system_uuid=str(uuid.uuid4()))
    site.skip(1)
    monitors.identify_nodes()

    site.until(lambda: site.host(TWO)["link_proof"])
    assert (site.host(ONE)["link_proof"], site.alarms()) == (None, [])


def test_a_proof_ends_when_a_second_host_turns_out_to_give_the_same_uuid(any_size, site):
    site.until(lambda: site.host(ONE)["link_proof"])
    site.monitors[TWO].sender.tell_facts(system_uuid=site.rack[ONE].uuid)

    site.until(lambda: site.host(ONE)["link_proof"] is None)
    assert (site.host(THREE)["link_proof"], site.alarms()) == ("monitor", [])


@pytest.mark.parametrize("shared", [True, False])
def test_a_host_is_powered_on_by_policy_only_if_its_servers_went_where_its_disks_are(site, shared):
    site.configure(auto_release=True)
    for name in () if shared else (TWO, THREE):
        site.monitors[name].sender.tell_facts(storage_id="another")
    site.skip(1)
    site.cut(ONE)
    recovery = site.detected(ONE)
    site.ends(recovery)
    site.wait(8)

    assert (site.is_on(ONE), site.said(recovery, "not known to be shared")) == (shared, not shared)


@pytest.mark.parametrize("how", ["stopped", "killed", "killed on the others"])
def test_what_a_dead_monitor_once_said_of_its_storage_powers_no_host_on(site, how):
    site.configure(auto_release=True)
    if how == "stopped":
        take_leave(site, State.STOPPED)
    for name in (TWO, THREE) if how == "killed on the others" else (ONE,):
        site.monitors[name].runs = False
    watch(site, 30)
    site.cut(ONE)
    recovery = site.detected(ONE)
    site.ends(recovery)
    site.wait(8)

    assert (site.is_on(ONE), site.said(recovery, "not known to be shared")) == (False, True)


def test_each_crash_of_a_guest_restarts_it_once_with_masakaris_monitor_running_too(site):
    sender = site.monitors[ONE].sender
    other = SteppedEngine(site._world)
    for count in (1, 2):
        sender.tell_event(site.vm, *CRASH.values(), site._clock.monotonic())
        site.skip(3)
        other.step()
        refused = site.send_report(ONE, "VM", CRASH | {"instance_uuid": site.vm})
        assert (refused.status_code, len(site.recoveries(ONE))) == (409, count)
        site.ends(site.detected(ONE, count))
        sender.tell_start(site.vm)

    assert len(site.requests_about(site.vm, "os-start")) == 2


def test_a_stopped_nova_compute_takes_its_host_out_of_service_until_it_runs_again(site):
    site.cloud.hosts[ONE].mute()
    site.monitors[ONE].sender.tell_facts(compute_runs=False)
    site.ends(site.detected(ONE))
    assert site.host(ONE)["on_maintenance"] and site.service(ONE)["status"] == "disabled"
    watch(site, 60)

    site.cloud.hosts[ONE].mend()
    site.monitors[ONE].sender.tell_facts(compute_runs=True)

    site.await_in_service(ONE)
    assert (site.rack[ONE].actions, len(site.recoveries(ONE))) == ([], 1)
