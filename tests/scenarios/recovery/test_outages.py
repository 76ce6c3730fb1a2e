"""When most hosts fail at once, the service stands back, and finishes the job afterwards."""

import pytest

HOSTS = ["compute-1", "compute-2", "compute-3"]
OUTAGE = [("outage", "")]


def black_out(site):
    for name in HOSTS:
        site.cut(name)


def test_after_a_power_cut_the_servers_that_ran_run_again_by_priority(stepped):
    site = stepped.start()
    # Nova shows the servers active until each host has found them off.
    site.cloud.timing.power_sync = 45
    last, first = (
        site.add_server("compute-1", {"HA_Enabled": "True", "HA_Priority": priority})
        for priority in ("-5", "5")
    )
    other = site.add_server("compute-2")
    stopped = site.add_server("compute-2", vm_state="stopped")
    crashed_long_ago = site.add_server("compute-3", vm_state="stopped", stopped_by_nova=True)
    site.wait(12)

    black_out(site)
    site.until(lambda: OUTAGE[0] in site.alarms() or any(map(site.power_offs, HOSTS)))
    site.wait(24)
    site.assert_nothing_was_done()
    assert site.alarms() == OUTAGE
    for name in HOSTS:
        site.mend(name)

    site.await_running("compute-1", first, last)
    site.await_running("compute-2", other)
    started = [request.path.split("/")[-2] for request in site.cloud.requests("os-start|reboot")]
    assert [server for server in started if server != other] == [first, last]
    assert site.runs_on(stopped) == site.runs_on(crashed_long_ago) == []
    assert sum(map(site.power_offs, HOSTS)) == 0
    site.until(lambda: site.alarms() == [])


@pytest.mark.parametrize("nova_clock", [-3600, 3600])
def test_servers_run_again_after_a_power_cut_that_took_the_service_too(stepped, nova_clock):
    stepped.cloud.shift_nova_clock(nova_clock)
    site = stepped.start()
    servers = {name: site.add_server(name) for name in HOSTS}
    stopped = site.add_server("compute-1", vm_state="stopped")
    site.kill_engine()

    for name in HOSTS:
        site.cut(name)
    site.skip(600)
    for name in HOSTS:
        site.mend(name)
    site.until(lambda: {site.server(server)[1] for server in servers.values()} == {"stopped"})
    site.start_engine()

    for name, server in servers.items():
        site.await_running(name, server)
    assert site.runs_on(stopped) == []


def test_a_dead_broker_restarts_no_server(stepped):
    site = stepped.start(host_failure={"fence_on_silence": True})
    for name in HOSTS:
        site.add_server(name)

    for name in HOSTS:
        site.cloud.hosts[name].mute()
    site.until(lambda: site.alarms() == OUTAGE)
    # The hosts find the broker again one by one.
    for name in HOSTS:
        site.mend(name)
        site.wait(24)

    site.until(lambda: site.alarms() == [])
    site.assert_nothing_was_done()


def test_a_host_that_stays_off_after_an_outage_is_recovered_after_the_boot_wait(stepped):
    site = stepped.start()
    server = site.add_server("compute-1")
    black_out(site)
    site.await_alarm("outage")

    for name in HOSTS[1:]:
        site.mend(name)
    site.wait(60)
    site.skip(1500)
    site.wait(16)
    site.assert_nothing_was_done()
    assert site.alarms() != []

    site.skip_until(lambda: site.runs_on(server), step=200)


def test_an_operator_can_approve_a_recovery_during_an_outage(stepped):
    site = stepped.start()
    approved, waiting = site.add_server("compute-1"), site.add_server("compute-2")
    for name in HOSTS[:2]:
        site.cut(name)
    site.await_alarm("outage")

    recovery = site.detected("compute-1")
    site.order(recovery, "approve_fence")

    site.ends(recovery)
    site.await_running("compute-3", approved)
    assert site.server(waiting)[0] == "compute-2"


def test_one_command_starts_the_hosts_that_stayed_off_a_few_at_a_time(stepped, run):
    site = stepped.start()
    servers = {name: site.add_server(name) for name in HOSTS}
    hosts, booting = site.cloud.hosts.values(), []
    for machine in site.rack:
        machine.on_power_on(lambda: booting.append(sum(h.powered and not h.started for h in hosts)))
    black_out(site)
    site.await_alarm("outage")
    site.until(lambda: {site.host(name)["power"] for name in HOSTS} == {"power off"})

    assert site.command(run, "segment start rack --parallel 1").status == 0

    for name, server in servers.items():
        site.await_running(name, server)
    assert booting == [1, 1, 1]


def test_one_command_releases_several_hosts_or_a_segment(stepped, run):
    site = stepped.start(4)
    for name in HOSTS:
        site.cut(name)
        site.ends(site.detected(name))

    assert site.command(run, "host release compute-1 compute-2").status == 0
    site.await_in_service("compute-1")
    site.await_in_service("compute-2")
    assert not site.is_on("compute-3")

    assert site.command(run, "host release --segment rack").status == 0
    site.await_in_service("compute-3")
    assert site.rack["compute-4"].actions == []
