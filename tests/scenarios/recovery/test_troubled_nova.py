"""Moves in a Nova that is half way through something, partly down, or says no."""

import time
from datetime import UTC, datetime, timedelta

import pytest


def recover(site, host="compute-1"):
    site.cut(host)
    return site.ends(site.detected(host))


def switch_over(site):
    """Return a server whose guest runs on compute-2, while Nova still names compute-1."""
    server = site.cloud.add_server("compute-1")
    migration = site.cloud.live_migrate(server, "compute-2", hold_at="arrived")
    site.until(lambda: migration.stage == "arrived")
    return server.id


def test_a_server_whose_live_migration_may_have_switched_over_is_left_alone(stepped):
    site = stepped.start(4)
    # The emptiest host would be the one that runs the guest already, and would refuse it.
    site.add_server("compute-2", memory_mb=4096)
    other = site.add_server("compute-1")
    migrating = switch_over(site)

    site.cut("compute-1")

    site.until(lambda: site.server(other)[0] != "compute-1")
    assert site.requests_about(migrating, "(evacuate|os-resetState)") == []
    site.await_alarm("server left", "compute-1")
    assert site.runs_on(migrating) == ["compute-2"]


def test_an_old_alarm_about_a_server_does_not_hide_a_new_one_on_another_host(stepped):
    site = stepped.start(5)
    server = switch_over(site)
    site.cut("compute-1")
    site.await_alarm("server left", "compute-1")
    site.cloud.mend_live_migration(site.cloud.compute.migrations[-1])

    site.cut("compute-2")

    assert server in site.await_alarm("server left", "compute-2")
    assert ("server left", "compute-1") not in site.alarms()


def test_a_migrating_server_moves_once_its_destination_is_proved_off(stepped):
    site = stepped.start(4)
    server = switch_over(site)
    recover(site, "compute-2")

    recover(site)

    site.assert_moved(server)


def test_no_server_is_sent_to_a_silent_host_that_nova_still_thinks_up(stepped):
    site = stepped.start(4)
    site.cloud.timing.missed_reports = 10**6
    for name in ("compute-3", "compute-4"):
        site.add_server(name, memory_mb=8192)
    servers = [site.add_server("compute-1") for _ in range(5)]
    site.hang("compute-2")
    site.until(site.alarms)

    site.cut("compute-1")
    site.until(lambda: any(move.sent_to for move in site.cloud.compute.migrations))

    assert "compute-2" not in {move.sent_to for move in site.cloud.compute.migrations}
    site.ends(site.detected("compute-1"))
    site.assert_moved(*servers)


@pytest.mark.parametrize("method", ["auto", "reserved_host"])
def test_a_server_that_was_sent_to_a_dead_host_moves_on(stepped, method):
    spares = ("compute-2", "compute-3") if method == "reserved_host" else ()
    site = stepped.start(5, method=method, spares=spares)
    site.cloud.timing.missed_reports = 10**6
    server = site.add_server("compute-1")
    site.before_first_evacuation(lambda: site.cut("compute-2"))

    recovery = recover(site)

    site.assert_moved(server)
    assert sorted(site.evacuations(server)) == ["accepted", "done"]
    assert site.vmoves(recovery["uuid"])[server]["dest_host"] == site.server(server)[0]


def test_a_retry_keeps_the_spare_that_the_recovery_took(stepped):
    site = stepped.start(3, method="reserved_host", spares=("compute-2", "compute-3"))
    server = site.add_server("compute-1")
    outage = site.cloud.spoil("evacuate", status=503)
    site.cut("compute-1")
    recovery = site.detected("compute-1")
    site.until(lambda: outage.fired)
    site.order(recovery, "cancel")
    site.skip_until(lambda: site.recovery(recovery)["status"] == "failed", step=10)
    site.cloud.faults.clear()

    site.order(recovery, "retry")

    site.ends(recovery)
    site.await_running("compute-2", server)
    assert site.host("compute-3")["reserved"]


def test_a_cell_that_is_down_holds_up_no_server_of_another(stepped):
    site = stepped.start()
    site.cloud.add_host("far-away")
    site.add_group("anti-affinity", "far-away", 1)
    servers = [site.add_server("compute-1"), *site.add_group("anti-affinity", "compute-1", 1)]
    site.cloud.nova.down_cell.add("far-away")

    recover(site)

    site.assert_moved(*servers)


def test_a_server_that_nova_cannot_show_holds_up_no_other(stepped):
    site = stepped.start(DEFAULT={"host_failure_recovery_threads": 1})
    before, broken, after = (site.add_server("compute-1") for _ in range(3))
    site.cloud.spoil(f"/servers/{broken}", status=500)

    site.cut("compute-1")

    site.skip_until(lambda: site.runs_on(before) and site.runs_on(after), step=5)
    site.skip_until(lambda: {kind for kind, _ in site.alarms()} - {"host down"}, step=60)


def test_a_long_wait_for_nova_raises_an_alarm_that_ends_with_it(stepped):
    site = stepped.start()
    server = site.add_server("compute-1")
    outage = site.cloud.spoil("servers/detail", status=500)
    site.cut("compute-1")
    recovery = site.detected("compute-1")
    site.until(lambda: outage.fired)

    site.skip_until(lambda: "nova slow" in dict(site.alarms()), step=60)

    site.cloud.faults.clear()
    site.skip_until(lambda: site.runs_on(server), step=10)
    site.ends(recovery)
    site.until(lambda: site.alarms() == [])


def test_attempts_back_off_until_rebuilds_work_again(stepped):
    site = stepped.start()
    server = site.add_server("compute-1")
    site.cloud.block_rebuilds(400)
    site.cut("compute-1")
    recovery = site.detected("compute-1")
    site.until(lambda: "failed" in site.evacuations(server))

    site.skip_until(lambda: site.recovery(recovery)["status"] in ("finished", "failed"), step=40)

    site.ends(recovery)
    site.assert_moved(server)
    assert len(site.evacuations(server)) <= 12


def test_servers_that_nova_will_never_move_wait_for_their_host_and_take_no_spare(stepped):
    site = stepped.start(4, method="reserved_host", spares=("compute-3", "compute-4"))
    refused = [
        site.add_server("compute-1", extra_specs={"hw:tpm_version": "2.0"}),
        site.add_server("compute-1", vtpm_from_image=True),
        site.add_server("compute-1", share=True),
        site.add_server("compute-1", accelerator_port=True),
    ]
    suspended = site.add_server("compute-1", vm_state="suspended", share=True)
    resized = site.cloud.add_server("compute-2")
    site.cloud.resize(resized, "compute-1")

    site.cut("compute-1")
    site.outcome(site.detected("compute-1"))

    assert site.cloud.requests("os-resetState") == []
    assert max(len(site.requests_about(server, "evacuate")) for server in refused) <= 1
    assert site.host("compute-4")["reserved"]
    site.await_running("compute-1", *refused)
    assert site.server(suspended) == ("compute-1", "suspended", False)
    assert site.server(resized.id) == ("compute-1", "resized", False)


def test_the_forecast_shows_a_server_that_nova_will_never_move(simulated):
    site = simulated.start(2, linked=False)
    site.add_server("compute-1", name="sealed", extra_specs={"hw:tpm_version": "2.0"})

    capacity = site.ha.get("/v1/segments/rack/capacity")["capacity"]

    assert capacity["hosts"][0]["destinations"] == {}
    assert "sealed" in str(capacity["hosts"][0])


def test_members_of_an_anti_affinity_group_move_one_at_a_time_across_recoveries(simulated):
    site = simulated.start(4)
    site.deployment.start("engine")
    failing = ("compute-1", "compute-2")
    members = [site.cloud.add_server(name) for name in failing]
    site.cloud.add_server_group("anti-affinity", members)
    site.cloud.timing.rebuild = 0.5
    # Both recoveries come to their moves together, and are slow to store what they decide.
    planning = site.gather("GET .*os-server-groups", parties=2)

    def dawdle():
        if planning.fired == 2 and not site.cloud.compute.migrations:
            time.sleep(0.2)

    for engine in site.deployment.running("engine"):
        engine.before_write = dawdle

    for name in failing:
        site.cut(name)
    for name in failing:
        site.ends(site.detected(name))

    assert site.cloud.compute.peak_evacuations == 1
    assert {member.host for member in members} == {"compute-3", "compute-4"}


def test_a_move_gets_a_token_that_outlives_it(simulated):
    keystone = simulated.cloud.keystone
    keystone.token_lifetime = 240
    site = simulated.start()
    server = site.add_server("compute-1")
    site.await_first_readings()
    keystone.token_lifetime = 3600

    def end_short_lived_tokens():
        for token in list(keystone.tokens.values()):
            if token.expires_at < datetime.now(UTC) + timedelta(seconds=240):
                token.expires_at = token.issued_at

    site.before_first_evacuation(end_short_lived_tokens)
    recover(site)

    assert site.evacuations(server) == ["done"]
