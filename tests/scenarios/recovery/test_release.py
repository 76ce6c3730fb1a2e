"""Return to service, and the fence test."""

from datetime import timedelta


def fail(site):
    count = len(site.recoveries("compute-1")) + 1
    site.cut("compute-1")
    recovery = site.detected("compute-1", count)
    site.ends(recovery)
    return recovery


def assert_in_service(site):
    service, host = site.service("compute-1"), site.host("compute-1")
    assert (service["status"], service["state"], service["forced_down"]) == ("enabled", "up", False)
    assert (host["on_maintenance"], host["held_by"]) == (False, None)
    assert site.is_on("compute-1")


def test_one_command_returns_a_host_to_service(site):
    site.start()
    site.add_server("compute-1")
    fail(site)

    site.job_ends(site.start_job("compute-1", "release"))

    assert_in_service(site)
    assert len(site.recoveries("compute-1")) == 1
    # The scheduler takes it again.
    site.add_server("compute-1")


def test_a_release_shows_what_it_waits_for_and_keeps_its_order(simulated):
    site = simulated.start()
    site.add_server("compute-1")
    fail(site)
    [migration] = site.cloud.compute.migrations
    migration.source = "elsewhere"
    site.cloud.hosts["compute-1"].mute()
    job = site.start_job("compute-1", "release")

    site.until(lambda: "does not report" in (site.job(job)["awaiting"] or ""))
    site.cloud.spoil("os-migrations", status=503)
    assert site.is_on("compute-1")
    site.mend("compute-1")
    site.until(lambda: site.cloud.hosts["compute-1"].started)
    migration.source = "compute-1"
    site.cloud.faults.clear()
    site.until(lambda: "still `done`" in (site.job(job)["awaiting"] or ""))
    assert site.host("compute-1")["on_maintenance"]
    migration.status = "completed"

    site.job_ends(job)
    writes = [request.body for request in site.cloud.requests("PUT .*os-services")]
    assert writes[1:] == [{"forced_down": False}, {"status": "enabled"}]


def test_a_host_that_does_not_come_back_fails_its_release(simulated):
    site = simulated.start(host_failure={"boot_wait": 0.3})
    fail(site)
    site.cloud.timing.boot = 3600

    site.job_ends(site.start_job("compute-1", "release"), "failed")

    assert site.host("compute-1")["on_maintenance"]
    assert site.alarms() == [("job failed", "compute-1")]


def test_a_host_that_dies_during_its_release_is_recovered_instead(site):
    site.start(2)
    server = site.add_server("compute-1")
    site.hang("compute-1")
    stopped = {"event": "STOPPED", "process_name": "libvirtd"}
    site.ends(site.report("compute-1", "PROCESS", stopped))
    job = site.start_job("compute-1", "release")
    site.until(lambda: site.job(job)["awaiting"])

    recovery = fail(site)

    assert recovery in site.job_ends(job, "failed")["message"]
    site.assert_moved(server)


def test_the_policy_releases_a_host_until_it_flaps(site):
    site.start().configure(auto_release=True, flap_limit=1)

    fail(site)
    site.job_ends(site.ha.get("/v1/jobs")["jobs"][0]["uuid"])
    assert_in_service(site)

    recovery = fail(site)
    assert site.alarms() == [("flapping", "compute-1")]
    assert site.host("compute-1")["held_by"] == recovery
    assert len(site.ha.get("/v1/jobs")["jobs"]) == 1


def test_the_policy_does_not_enable_what_an_operator_disabled(site):
    site.start().configure(auto_release=True, shared_storage=True)
    site.add_server("compute-1")
    site.set_service("compute-1", status="disabled", disabled_reason="to be retired")

    fail(site)
    site.job_ends(site.ha.get("/v1/jobs")["jobs"][0]["uuid"])

    service = site.service("compute-1")
    assert (service["disabled_reason"], service["forced_down"]) == ("to be retired", False)


def test_a_fence_test_proves_an_empty_host_and_refuses_another(site):
    site.start()
    site.add_server("compute-2")

    refused, passed = (site.start_job(name, "fence_test") for name in ("compute-2", "compute-1"))

    assert "1 servers" in site.job_ends(refused, "failed")["message"]
    assert (site.power_offs("compute-2"), site.service("compute-2")["status"]) == (0, "enabled")
    site.job_ends(passed)
    assert_in_service(site)
    assert site.power_offs("compute-1") and site.host("compute-1")["fence_tested_at"]
    assert site.recoveries("compute-1") == []


def test_a_fence_test_finds_a_wrong_link_and_puts_everything_back(rigged):
    site = rigged.start(2)
    site.miswire("compute-1")

    job = site.job_ends(site.start_job("compute-1", "fence_test"), "failed")

    assert "the link is wrong" in job["message"]
    assert_in_service(site)
    assert site.host("compute-1")["link_suspended"]


def test_a_host_that_freezes_after_its_first_heartbeat_is_not_taken_for_booting(simulated):
    # A boot that took longer than the silence would be told from Nova's dates.
    site = simulated.start(host_failure={"silence_margin": 5})
    fail(site)
    site.cloud.timing.boot, host = 3600, site.cloud.hosts["compute-1"]
    job = site.start_job("compute-1", "release")
    site.until(lambda: "does not report" in (site.job(job)["awaiting"] or ""))
    readings = len(site.cloud.requests("GET .*os-services"))
    site.until(lambda: len(site.cloud.requests("GET .*os-services")) > readings + 1)
    host.updated_at += timedelta(seconds=0.1)
    site.job_ends(job)

    site.ends(site.report("compute-1"))

    assert not site.is_on("compute-1")
