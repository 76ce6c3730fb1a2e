"""A failing part raises an alarm that names it, and the segment's policy follows."""

import pytest

HOST = "compute-1"
WATCHING = {"poll_interval": 0.3, "act_after": 0}


def watching(simulated, hosts, **options):
    site = simulated.start(hosts, hardware_health=WATCHING | options, monitoring={"cache_time": 0})
    site.until(lambda: all(each["hardware"] == "ok" for each in site.ha.get("/v1/hosts")["hosts"]))
    return site


def raised(site):
    return [a for a in site.ha.get("/v1/alarms")["alarms"] if a["kind"] == "hardware fault"]


def test_by_default_a_failing_part_is_only_an_alarm_that_names_it(simulated, run):
    site = watching(simulated, 1)
    parts = site.rack[HOST].parts
    parts.rolls_up = False

    parts.fail("PSU 1")

    told = "The BMC of host compute-1 reports: power supply PSU 1 is critical."
    assert site.await_alarm("hardware fault", HOST) == told
    status = run("status --url", site.ha.url, "--baremetal-url", site.api.url)
    assert (status.status, "PSU 1" in status.out) == (3, True)
    gauge = 'failing_parts{kind="power supply",severity="critical"} 1.0'
    assert gauge in site.api.send("GET", "/metrics").text

    [first] = raised(site)
    parts.fail("Fan 1", "Warning")
    site.until(lambda: "Fan 1 has a warning" in site.await_alarm("hardware fault", HOST))
    # The webhook tells only of a new alarm.
    assert [alarm["uuid"] == first["uuid"] for alarm in raised(site)] == [False]

    site.rack[HOST].quirks.failing_reads = 10**6
    site.until(lambda: site.host(HOST)["hardware_error"])
    assert len(site.host(HOST)["failing_parts"]) == 2
    parts.faults.clear()
    site.rack[HOST].quirks.failing_reads = 0
    site.until(lambda: not raised(site))
    site.assert_nothing_was_done()


def test_an_event_brings_a_fault_that_no_poll_would_see(simulated):
    site = watching(simulated, 1, poll_interval=3600, full_read_interval=3600)
    parts = site.rack[HOST].parts
    parts.rolls_up = False
    site.until(lambda: parts.listeners)

    parts.fail("DIMM B1")

    assert "memory DIMM B1 is critical" in site.await_alarm("hardware fault", HOST)


def test_a_machine_that_is_no_host_has_an_alarm_until_its_node_is_deleted(simulated):
    site = watching(simulated, 0)
    machine = site.rack.add("spare", on=True)
    machine.parts.fail("Drive 3")
    site.api.move(
        site.api.enroll("redfish", name="spare", driver_info=machine.driver_info()), "manage"
    )
    assert "node spare reports: Drive 3 is critical" in site.await_alarm("hardware fault")
    site.api.delete("/v1/nodes/spare")
    site.until(lambda: not raised(site))


def test_a_warning_keeps_new_servers_away_and_one_bad_sensor_everywhere_drains_one_host(simulated):
    site = watching(simulated, 3)
    server = site.add_server(HOST)
    site.configure(on_hardware_warning="no-new-servers", on_hardware_critical="drain")
    parts = site.rack[HOST].parts

    parts.fail("Inlet", "Warning")
    site.until(lambda: site.cloud.hosts[HOST].disabled)
    parts.mend("Inlet")
    site.until(lambda: not site.cloud.hosts[HOST].disabled)

    parts.fail("PSU 1")
    site.until(lambda: site.host(HOST)["on_maintenance"])
    site.assert_moved(server)

    for machine in site.rack:
        machine.parts.fail("PSU 1")
    site.until(lambda: "compute-2, compute-3" in site.await_alarm("hardware brake"))
    assert [job["host_name"] for job in site.ha.get("/v1/jobs")["jobs"]] == [HOST]
    assert [host.name for host in site.cloud.hosts.values() if host.disabled] == [HOST]
    for machine in site.rack:
        machine.parts.mend("PSU 1")
    site.until(lambda: site.alarms() == [])


def test_a_roll_stops_at_a_host_that_comes_back_with_a_critical_part(simulated):
    site = watching(simulated, 1)
    site.configure(survive_failures=0)
    site.rack[HOST].parts.fail("PSU 1")
    site.await_alarm("hardware fault", HOST)
    site.rack[HOST].on_power_on(lambda: site.rack[HOST].parts.fail("DIMM A1"))
    roll = site.roll(reboot=True)
    assert "memory DIMM A1 is critical" in site.job_ends(roll, "failed")["message"]


@pytest.mark.parametrize("response", ["drain", "no-new-servers"])
def test_a_roll_does_not_undo_the_response_to_a_fault_that_lasts(simulated, response):
    site = watching(simulated, 1)
    site.configure(survive_failures=0, on_hardware_critical=response)
    site.rack[HOST].parts.fail("PSU 1")
    drained = response == "drain"
    site.until(lambda: site.cloud.hosts[HOST].disabled)
    site.until(lambda: site.host(HOST)["on_maintenance"] == drained)
    site.until(lambda: all(j["status"] == "finished" for j in site.ha.get("/v1/jobs")["jobs"]))

    site.job_ends(site.roll(reboot=True, hosts=[HOST]), "finished")

    assert site.cloud.hosts[HOST].disabled_reason == "baremetal-ha: failing hardware"
    assert (site.power_offs(HOST), site.host(HOST)["on_maintenance"]) == (1, drained)
