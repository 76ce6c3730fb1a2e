"""Whatever work rests in, an alarm says so and one command leads out."""

from datetime import timedelta

import pytest


def warned_of(site):
    return any(host == "compute-1" for _, host in site.alarms())


@pytest.mark.parametrize("held_back_by", ["pause", "brake"])
def test_a_cancelled_recovery_leaves_an_alarm_and_can_be_retried(stepped, held_back_by):
    site = stepped.start(4)
    server = site.add_server("compute-1")
    if held_back_by == "pause":
        site.configure(paused=True)
    else:
        site.cut("compute-2")
        site.ends(site.detected("compute-2"))
    site.hang("compute-1")
    recovery = site.report("compute-1")
    site.awaits(recovery, held_back_by)

    site.order(recovery, "cancel")
    site.outcome(recovery)

    assert site.host("compute-1")["standing"] != "protected"
    site.until(lambda: warned_of(site))
    for alarm in site.ha.get("/v1/alarms")["alarms"]:
        site.ha.send("DELETE", f"/v1/alarms/{alarm['uuid']}")
    site.until(lambda: warned_of(site))

    site.configure(paused=False, max_down_percent=100)
    site.order(recovery, "retry")
    site.ends(recovery)
    site.assert_moved(server)
    site.until(lambda: not warned_of(site))


def test_a_silent_host_is_not_called_protected_and_an_operator_can_have_it_recovered(stepped):
    site = stepped.start()
    server = site.add_server("compute-1")

    site.hang("compute-1")
    site.until(lambda: site.host("compute-1")["standing"] == "down" and site.alarms())
    site.assert_nothing_was_done()

    site.ends(site.ha.post("/v1/hosts/compute-1/recover")["recovery"]["uuid"])
    site.assert_moved(server)


def test_a_cancel_follows_the_move_under_way_to_its_end_and_starts_no_other(stepped):
    site = stepped.start(DEFAULT={"host_failure_recovery_threads": 1})
    servers = {site.add_server("compute-1") for _ in range(2)}
    site.cloud.timing.rebuild = 30
    site.cut("compute-1")
    recovery = site.detected("compute-1")
    [moving] = site.until(site.cloud.compute.evacuations)
    [waiting] = servers - {moving.server.id}

    site.order(recovery, "cancel")

    site.until(lambda: moving.status == "done")
    site.outcome(recovery)
    move = site.vmoves(recovery)[moving.server.id]
    assert (move["status"], move["dest_host"]) == ("succeeded", moving.dest)
    site.assert_moved(moving.server.id)
    assert site.server(waiting) == ("compute-1", "active", False)

    site.cloud.timing.rebuild = 0
    site.order(recovery, "retry")
    site.ends(recovery)
    site.assert_moved(waiting)


@pytest.mark.parametrize("kind", ["release", "fence_test"])
def test_a_job_that_waits_can_be_cancelled_and_retried(stepped, kind):
    site = stepped.start()
    if kind == "release":
        site.cut("compute-1")
        site.ends(site.detected("compute-1"))
    job = site.start_job("compute-1", kind)
    site.until(lambda: site.rack["compute-1"].boots)

    site.ha.post(f"/v1/jobs/{job}/cancel")
    site.job_ends(job, "failed")
    site.until(lambda: site.cloud.hosts["compute-1"].working)
    site.wait(24)

    site.job_ends(site.ha.post(f"/v1/jobs/{job}/retry")["job"]["uuid"])
    site.await_in_service("compute-1")


def test_a_report_that_comes_as_a_recovery_is_being_dismissed_is_judged(stepped):
    site = stepped.start()
    site.configure(paused=True)
    server, host = site.add_server("compute-1"), site.cloud.hosts["compute-1"]
    site.hang("compute-1")
    site.awaits(site.report("compute-1"), "paused")

    host.updated_at += timedelta(seconds=1)
    # The second report comes while the answer that shows that heartbeat is on its way.
    site.cloud.spoil("GET .*os-services", times=1, then=lambda _: site.send_report("compute-1"))
    site.wait(8)
    site.configure(paused=False)

    site.until(lambda: site.runs_on(server) not in ([], ["compute-1"]))
