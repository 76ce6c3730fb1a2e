"""From a monitor's report to the fence: is the host dead, and is it proved off?"""

import math
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from tests.harness.site import HOST_DOWN

UNPROVED = ("fence unproved", "compute-1")


@pytest.mark.parametrize("driver", ["redfish", "ipmi"])
def test_a_cut_host_is_fenced_and_its_servers_run_elsewhere(site, driver):
    site.start(driver=driver)
    servers = [site.add_server("compute-1") for _ in range(3)]

    site.cut("compute-1")
    recovery = site.report("compute-1")

    assert site.ends(recovery)["message"] == "3 of 3 servers have moved."
    site.assert_moved(*servers)
    assert {move["status"] for move in site.vmoves(recovery).values()} == {"succeeded"}
    service, host = site.service("compute-1"), site.host("compute-1")
    assert (service["status"], service["forced_down"]) == ("disabled", True)
    assert service["disabled_reason"] == "baremetal-ha: the host failed"
    assert (host["on_maintenance"], host["held_by"]) == (True, recovery)
    assert site.power_offs("compute-1") >= 1
    kinds = {entry["kind"] for entry in site.timeline(recovery)}
    assert kinds >= {"evidence", "decision", "action", "move"}
    assert site.send_report("compute-1").status_code == 409


def test_a_hung_host_is_powered_off_before_anything_moves(site):
    site.start()
    server = site.add_server("compute-1")

    site.hang("compute-1")
    recovery = site.report("compute-1", "COMPUTE_HOST", HOST_DOWN | {"host_status": "UNKNOWN"})

    site.ends(recovery)
    site.assert_moved(server)
    assert not site.is_on("compute-1")
    assert site.said(recovery, "missed two heartbeats")


def test_a_false_report_changes_nothing_and_blocks_no_later_one(site):
    site.start()
    server = site.add_server("compute-1")

    assert "alive" in site.ends(site.report("compute-1"), "ignored")["message"]

    assert site.server(server) == ("compute-1", "active", False)
    assert site.power_offs("compute-1") == 0
    assert not site.host("compute-1")["on_maintenance"]
    assert site.service("compute-1")["status"] == "enabled"
    assert site.send_report("compute-1").status_code == 202


def test_an_unlinked_host_waits_for_nova_and_is_never_forced_down(site):
    site.start(linked=False)
    server = site.add_server("compute-1")
    site.cut("compute-1")

    unchecked = site.report("compute-1", "COMPUTE_HOST", HOST_DOWN | {"host_status": "UNKNOWN"})
    recovery = site.report("compute-1")

    site.ends(unchecked, "ignored")
    site.ends(recovery)
    site.assert_moved(server)
    service = site.service("compute-1")
    assert (service["status"], service["forced_down"]) == ("disabled", False)
    assert site.said(recovery, "The fence is unverified")


def test_a_segment_can_demand_confirmation_for_an_unlinked_host(site):
    site.start(linked=False).configure(require_confirmation=True)
    server = site.add_server("compute-1")
    site.cut("compute-1")
    recovery = site.report("compute-1")

    site.awaits(recovery, "confirm the fence")
    assert site.alarms() == [("confirmation needed", "compute-1")]
    assert site.server(server)[0] == "compute-1"

    site.order(recovery, "confirm_fence")
    site.ends(recovery)
    site.assert_moved(server)
    assert site.alarms() == []


def test_a_slow_clock_on_the_monitor_does_not_expire_its_report(site):
    site.start()
    server = site.add_server("compute-1")
    site.hang("compute-1")

    site.ends(site.report("compute-1", at=datetime.now(UTC) - timedelta(days=3)))

    site.assert_moved(server)


def test_reports_that_call_for_nothing(site):
    site.start(1, linked=False)
    site.ends(site.report("compute-1", "COMPUTE_HOST", HOST_DOWN | {"event": "STARTED"}))
    site.ha.put(f"/v1/segments/{site.segment}", {"segment": {"enabled": False}})

    assert "disabled" in site.ends(site.report("compute-1"), "ignored")["message"]
    assert not site.host("compute-1")["on_maintenance"]


def test_nothing_is_forced_down_while_the_machine_is_powering_off(rigged):
    site = rigged.start(host_failure={"fence_alarm_after": 0})
    server = site.add_server("compute-1")
    site.rack["compute-1"].quirks.powering_off_seconds = math.inf
    site.hang("compute-1")
    recovery = site.report("compute-1")

    site.until(lambda: site.power_offs("compute-1") and site.alarms().count(UNPROVED))
    assert site.cloud.requests("PUT|evacuate") == []

    site.rack["compute-1"].power_off()
    site.ends(recovery)
    site.assert_moved(server)
    assert UNPROVED not in site.alarms()


def test_racing_reports_and_two_engines_make_one_recovery(rigged, either_database):
    site = rigged.start(**either_database)
    site.deployment.start("engine")
    servers = [site.add_server("compute-1") for _ in range(4)]
    site.hang("compute-1")
    payloads = [HOST_DOWN, HOST_DOWN, HOST_DOWN | {"host_status": "UNKNOWN"}]

    with ThreadPoolExecutor(3) as monitors:
        answers = monitors.map(lambda p: site.send_report("compute-1", payload=p), payloads)

    assert sorted(answer.status_code for answer in answers) == [202, 409, 409]
    site.ends(site.detected("compute-1"))
    site.assert_moved(*servers)
    assert len(site.cloud.requests("evacuate")) == 4


def test_a_silent_bmc_is_no_proof_and_a_confirmation_resumes(rigged):
    site = rigged.start(host_failure={"fence_alarm_after": 0})
    server = site.add_server("compute-1")
    site.rack["compute-1"].lose_mains()
    site.rack["compute-1"].quirks.failing_reads = 10**6
    recovery = site.report("compute-1")

    site.awaits(recovery, "confirm the fence")
    assert UNPROVED in site.alarms()
    assert site.cloud.requests("PUT|evacuate") == []

    site.until(lambda: site.host("compute-1")["bmc_error"])
    site.order(recovery, "confirm_fence")
    site.ends(recovery)
    site.assert_moved(server)
    assert site.host("compute-1")["held_by"] == recovery


def test_both_pdu_outlets_fence_a_host_whose_bmc_fails(rigged):
    rigged.plug_in("compute-1")
    machine = rigged.rack["compute-1"]
    outlets = [rigged.rack.add_pdu().plug(machine) for _ in range(2)]
    site = rigged.start()
    server = site.add_server("compute-1")
    machine.quirks.failing_reads = 10**6
    machine.quirks.ignores_power_off = True
    site.hang("compute-1")

    site.ends(site.report("compute-1"))

    site.assert_moved(server)
    assert [outlet.on for outlet in outlets] == [False, False]


def test_a_confirmation_does_not_overrule_a_bmc_that_says_on(rigged):
    site = rigged.start(host_failure={"fence_alarm_after": 0})
    site.add_server("compute-1")
    site.rack["compute-1"].quirks.ignores_power_off = True
    site.hang("compute-1")
    recovery = site.report("compute-1")
    site.awaits(recovery, "confirm the fence")

    site.order(recovery, "confirm_fence")
    site.let_pass(1)

    assert site.recovery(recovery)["status"] == "running"
    assert site.cloud.requests("PUT|evacuate") == []


def test_a_fence_without_proof_is_withdrawn_when_the_host_reports_again(rigged):
    site = rigged.start()
    site.rack["compute-1"].quirks.ignores_power_off = True
    site.hang("compute-1")
    recovery = site.report("compute-1")
    site.until(lambda: site.host("compute-1")["held_by"])

    site.mend("compute-1")

    assert "withdrawn" in site.ends(recovery, "ignored")["message"]
    host = site.host("compute-1")
    assert (host["held_by"], host["on_maintenance"]) == (None, False)


def test_only_the_stored_link_is_fenced(simulated):
    names = ["c1.dc.example", "c1", "c10", "c1.lab.example"]
    site = simulated.start(names)
    servers = {name: site.add_server(name) for name in names}

    site.hang("c1")
    recovery = site.report("c1")

    site.ends(recovery)
    assert [name for name in names if site.power_offs(name)] == ["c1"]
    assert list(site.vmoves(recovery)) == [servers["c1"]]


def test_maintenance_for_a_process_does_not_block_a_host_recovery(site):
    site.start()
    server = site.add_server("compute-1")
    stopped = {"event": "STOPPED", "process_name": "libvirtd"}
    site.ends(site.report("compute-1", "PROCESS", stopped))
    assert site.host("compute-1")["on_maintenance"]

    site.hang("compute-1")
    site.ends(site.report("compute-1"))

    site.assert_moved(server)
