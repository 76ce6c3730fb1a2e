"""Failures that no monitor reports, and links that go wrong."""

from baremetal_ha.db.queries.fence_states import FENCE_STATES

SILENT = ("host silent", "compute-1")
SUSPENDED = ("link suspended", "compute-1")


def test_a_power_loss_opens_the_recovery_and_a_later_report_adds_nothing(site):
    site.start().configure(paused=True)
    server = site.add_server("compute-1")

    site.cut("compute-1")

    recovery = site.detected("compute-1")
    assert site.send_report("compute-1").status_code == 409
    site.configure(paused=False)
    assert site.ends(recovery)["detected"]
    assert site.said(recovery, "A monitor reports")
    site.assert_moved(server)
    assert len(site.recoveries("compute-1")) == 1


def test_silence_only_raises_an_alarm_until_the_segment_opts_in(site):
    site.start()
    server = site.add_server("compute-1")

    site.hang("compute-1")
    site.until(lambda: site.alarms() == [SILENT] and site.service("compute-1")["state"] == "down")
    assert (site.recoveries("compute-1"), site.power_offs("compute-1")) == ([], 0)
    site.mend("compute-1")
    site.until(lambda: site.alarms() == [])

    site.configure(fence_on_silence=True)
    site.hang("compute-1")
    site.ends(site.detected("compute-1"))
    site.assert_moved(server)


def test_planned_silence_is_no_failure(simulated):
    site = simulated.start(6, host_failure={"fence_on_silence": True, "max_down_percent": 100})
    site.cloud.timing.boot = 3600

    site.api.power("compute-1", "power off")
    site.api.power("compute-2", "rebooting")
    site.edit_host("compute-3", on_maintenance=True)
    site.cut("compute-3")
    stopped = {"event": "STOPPED", "process_name": "libvirtd"}
    site.ends(site.report("compute-4", "PROCESS", stopped))
    site.cloud.hosts["compute-4"].mute()
    # The one real failure comes last, so the others have had at least as long.
    site.hang("compute-5")

    site.ends(site.detected("compute-5"))
    site.let_pass(1)
    assert [len(site.recoveries(f"compute-{n}")) for n in range(1, 5)] == [0, 0, 0, 1]
    assert site.is_on("compute-2") and site.is_on("compute-4")


def test_a_node_that_appears_later_is_linked(site):
    site.start(2, linked=False)
    info = site.plug_in("compute-1")

    node = site.api.enroll("redfish", name="compute-1", driver_info=info)
    site.api.move(node, "manage")

    site.until(lambda: site.host("compute-1")["node_uuid"] == node)


def test_a_bmc_that_reads_off_while_the_host_reports_suspends_the_link(rigged):
    site = rigged.start()
    server = site.add_server("compute-1")
    site.miswire("compute-1")

    site.api.put("/v1/nodes/compute-1/forced/states/power", {"target": "power off"})
    site.until(lambda: SUSPENDED in site.alarms())

    site.hang("compute-1")
    recovery = site.report("compute-1")
    site.awaits(recovery, "The link is suspended")
    assert site.server(server)[0] == "compute-1"

    site.unplug("compute-1")
    site.order(recovery, "confirm_fence")
    site.ends(recovery)
    site.assert_moved(server)
    assert site.host("compute-1")["held_by"] is None


def test_another_machine_behind_the_node_suspends_the_link_until_it_is_made_again(rigged):
    site = rigged.start()
    stranger = site.rack.add("stranger", on=True)
    site.until(lambda: site.deployment.db.read(pinned))

    site.api.edit("compute-1", driver_info=stranger.driver_info())

    site.until(lambda: SUSPENDED in site.alarms())
    site.hang("compute-1")
    recovery = site.report("compute-1")
    site.awaits(recovery, "The link is suspended")
    assert stranger.actions == []

    site.order(recovery, "cancel")
    site.ends(recovery, "failed")
    site.mend("compute-1")
    site.api.edit("compute-1", driver_info=site.plug_in("compute-1"))
    site.until(lambda: site.service("compute-1")["state"] == "up")
    # The link is refused until the machine at the address has been identified.
    link = {"link": {"node": "compute-1"}}
    site.until(lambda: site.ha.send("PUT", "/v1/hosts/compute-1/link", link).status_code == 200)
    site.let_pass(1)
    assert SUSPENDED not in site.alarms()


def pinned(tx):
    return all(fencing.linked_identity for fencing in FENCE_STATES.select(tx))


def test_heartbeats_from_a_fenced_host_stop_the_evacuation(simulated):
    site = simulated.start(DEFAULT={"host_failure_recovery_threads": 1})
    for _ in range(3):
        site.add_server("compute-1")
    # The first move lasts until the heartbeats have been noticed.
    site.cloud.timing.rebuild = 3600
    site.cut("compute-1")
    recovery = site.report("compute-1")
    [first] = site.until(site.cloud.compute.evacuations)

    site.miswire("compute-1")
    site.until(lambda: SUSPENDED in site.alarms())
    # The host's start completes Nova's record, so another move may begin before any heartbeat.
    begun = len(site.cloud.requests("evacuate"))
    for move in site.cloud.compute.migrations:
        move.due_at = move.created_at

    site.until(lambda: site.vmoves(recovery)[first.server.id]["status"] == "succeeded")
    site.awaits(recovery, "The link is suspended")
    assert len(site.cloud.requests("evacuate")) == begun < 3
    site.until(lambda: not any(server.locked for server in site.cloud.servers.values()))


def test_a_failing_bmc_warns_that_the_host_cannot_be_fenced(rigged):
    site = rigged.start(2, host_failure={"fence_alarm_after": 0})
    quirks = site.rack["compute-1"].quirks

    quirks.failing_reads = 10**6
    site.until(lambda: site.alarms() == [("bmc unreachable", "compute-1")])
    quirks.failing_reads = 0

    site.until(lambda: site.alarms() == [])


def test_old_heartbeats_do_not_speak_for_a_dead_host_once_the_clock_is_set_back(simulated):
    site = simulated.start()
    server = site.add_server("compute-1")
    beats = set()
    site.until(lambda: beats.add(site.service("compute-1")["updated_at"]) or len(beats) > 4)

    site.deployment.clock.advance(-3600)
    site.cut("compute-1")

    site.ends(site.detected("compute-1"))
    site.assert_moved(server)
