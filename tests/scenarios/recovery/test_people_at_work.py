"""A shutdown or a reboot that a person asked for is no failure."""


def test_a_host_that_an_operator_disabled_emptied_and_shut_down_is_left_alone(stepped):
    site = stepped.start()
    server = site.add_server("compute-1", vm_state="stopped")
    site.set_service("compute-1", status="disabled", disabled_reason="new DIMMs")

    site.cut("compute-1")
    site.until(lambda: site.host("compute-1")["power"] == "power off")
    site.send_report("compute-1")
    site.wait(48)
    assert site.server(server) == ("compute-1", "stopped", False)
    site.mend("compute-1")
    site.until(lambda: site.host("compute-1")["power"] == "power on")
    site.wait(24)

    assert site.rack["compute-1"].actions == []
    assert len(site.cloud.requests("(PUT|POST) /compute")) == 1
    assert site.alarms() == []


def test_a_release_puts_back_the_state_and_the_reason_that_the_recovery_found(stepped):
    site = stepped.start()
    server = site.add_server("compute-1")
    site.set_service("compute-1", status="disabled", disabled_reason="to be retired")
    site.cut("compute-1")
    site.ends(site.detected("compute-1"))
    site.assert_moved(server)

    site.job_ends(site.start_job("compute-1", "release"))

    service = site.service("compute-1")
    assert (service["status"], service["disabled_reason"]) == ("disabled", "to be retired")
    assert not service["forced_down"]


def test_servers_that_went_down_with_planned_work_run_again_when_their_host_does(simulated):
    site = simulated.start()
    running = site.add_server("compute-1")
    stopped = site.add_server("compute-1", vm_state="stopped")
    site.await_first_readings()
    refusal = site.api.send("PUT", "/v1/nodes/compute-1/states/power", {"target": "power off"})
    assert (refusal.status_code, site.is_on("compute-1")) == (409, True)
    assert "maintenance" in refusal.text

    site.edit_host("compute-1", on_maintenance=True)
    site.api.power("compute-1", "power off")
    site.await_alarm("host down", "compute-1")
    site.api.power("compute-1", "power on")

    site.await_running("compute-1", running)
    assert site.server(stopped) == ("compute-1", "stopped", False)
    assert site.cloud.requests("evacuate") == []
    site.until(lambda: site.alarms() == [])


def test_a_reboot_that_outlasts_the_boot_wait_is_a_failure(simulated):
    site = simulated.start()
    server = site.add_server("compute-1", vm_state="stopped")
    site.await_first_readings()
    site.cloud.timing.boot = 10**6

    site.api.power("compute-1", "rebooting")
    site.let_pass(1)
    site.skip(1500)
    site.await_readings(4)
    assert site.cloud.requests("evacuate") == []

    site.skip(400)
    site.ends(site.detected("compute-1"))
    assert site.server(server)[0] != "compute-1"
    assert not site.is_on("compute-1")
