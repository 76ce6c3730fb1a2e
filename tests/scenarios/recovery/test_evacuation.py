"""What becomes of a fenced host's servers."""

import threading

import pytest

from baremetal_ha.cli.operate import command
from baremetal_ha.cluster import clock_steps


def recover(site, status="finished"):
    site.cut("compute-1")
    recovery = site.report("compute-1")
    site.ends(recovery, status)
    return recovery


def evacuated(site):
    return [request.path.split("/")[-2] for request in site.cloud.requests("evacuate")]


def test_each_server_ends_in_the_state_that_it_should_have(site):
    site.start()
    wanted = {"active": "active", "stopped": "stopped", "error": "error", "paused": "stopped"}
    servers = {state: site.add_server("compute-1", vm_state=state) for state in wanted}
    locked = site.add_server("compute-1", locked=True)

    recover(site)

    for state, server in servers.items():
        host, now, is_locked = site.server(server)
        assert (host != "compute-1", now, is_locked) == (True, wanted[state], False), state
    assert site.server(locked)[1:] == ("active", True)


def test_odd_states_are_reset_and_one_refusal_does_not_stop_the_rest(simulated):
    site = simulated.start()
    site.configure(shared_storage=True)
    rescued = site.add_server("compute-1", vm_state="rescued")
    stopping = site.add_server("compute-1", task_state="powering-off")
    deleted = site.add_server("compute-1", vm_state="soft-delete")
    refused = site.add_server("compute-1")
    site.cloud.spoil(f"{refused}.*evacuate", status=403)

    recovery = recover(site)

    for server in (rescued, stopping):
        assert site.server(server)[0] != "compute-1"
        assert site.server(server)[1:] == ("stopped", False)
    assert site.server(deleted) == ("compute-1", "soft-delete", False)
    assert site.server(refused) == ("compute-1", "active", False)
    moves = site.vmoves(recovery)
    statuses = [moves[server]["status"] for server in (rescued, stopping, deleted, refused)]
    assert statuses == ["succeeded", "succeeded", "ignored", "succeeded"]
    assert site.said(recovery, "HTTP 403") and moves[refused]["dest_host"] == "compute-1"


def test_options_choose_which_servers_move(site):
    options = {"evacuate_all_instances": False, "ignore_instances_in_error_state": True}
    site.start(host_failure=options)
    wanted = site.add_server("compute-1", {"HA_Enabled": "yes"})
    plain = site.add_server("compute-1", {})
    broken = site.add_server("compute-1", vm_state="error")

    recovery = recover(site)

    assert list(site.vmoves(recovery)) == [wanted]
    assert [site.server(server)[0] for server in (plain, broken)] == ["compute-1"] * 2


def test_servers_of_higher_priority_arrive_before_the_others_start(site):
    site.start()
    priorities = ["-1", "nonsense", "50", "7"]
    servers = [site.add_server("compute-1", {"HA_Priority": value}) for value in priorities]

    recovery = recover(site)

    moves = [entry["message"] for entry in site.timeline(recovery) if entry["kind"] == "move"]
    order = [next(n for n, server in enumerate(servers) if server in text) for text in moves]
    assert order == [2, 2, 3, 3, 1, 1, 0, 0]


def test_members_of_a_group_move_one_at_a_time(simulated):
    site = simulated.start(4)
    members = site.add_group("anti-affinity", "compute-1", 3)

    recover(site)

    assert len({site.server(member)[0] for member in members} - {"compute-1"}) == 3
    assert site.cloud.compute.peak_evacuations == 1


def test_the_loser_of_a_late_check_is_tried_again_in_the_same_vmove(simulated):
    site = simulated.start()
    server = site.add_server("compute-1", vm_state="stopped", rebuild_failures=1)

    recovery = recover(site)

    assert site.server(server)[1:] == ("stopped", False)
    assert evacuated(site) == [server, server]
    assert site.vmoves(recovery)[server]["status"] == "succeeded"


def test_a_host_with_more_servers_than_a_page(simulated):
    site = simulated.start()
    for _ in range(1001):
        site.add_server("compute-1")
    site.cloud.spoil("evacuate", status=503)
    site.cut("compute-1")
    recovery = site.report("compute-1")

    site.until(lambda: site.said(recovery, "1001 of 1001 servers are to move"))

    assert set(site.vmoves(recovery)) == set(site.cloud.servers)


def test_a_server_that_the_first_list_left_out_moves_too(simulated):
    site = simulated.start(2)
    first, late = site.add_server("compute-1"), []
    site.cloud.spoil("evacuate", times=1, then=lambda _: late.append(site.add_server("compute-1")))

    recovery = recover(site)

    site.assert_moved(first, *late)
    assert list(site.vmoves(recovery)) == [*late, first]


def test_moves_are_parallel_on_one_token_and_polled_by_lists(simulated):
    site = simulated.start()
    site.cloud.nova.page_size = 7
    site.cloud.timing.rebuild = 3600
    servers = [site.add_server("compute-1") for _ in range(20)]
    tokens = site.cloud.keystone.tokens_issued("recovery")
    site.cut("compute-1")
    recovery = site.report("compute-1")

    site.until(lambda: [m.status for m in site.cloud.compute.migrations] == ["pre-migrating"] * 20)
    site.cloud.timing.host_change = 0
    with site.cloud._lock:
        for migration in site.cloud.compute.migrations:
            migration.due_at = migration.created_at
    site.ends(recovery)

    assert site.cloud.requests("GET .*/servers/[0-9a-f]{8}") == []
    assert site.cloud.keystone.tokens_issued("recovery") - tokens <= 1
    assert len(site.cloud.requests("PUT .*os-services")) == 1
    assert site.cloud.requests("lock") == []
    site.assert_moved(*servers)


def test_an_expired_token_is_renewed_and_an_outage_uses_up_no_retry(rigged):
    site = rigged.start(DEFAULT={"notification_retries": 0})
    server = site.add_server("compute-1")
    site.cloud.spoil("PUT .*os-services", times=1, then=lambda _: site.expire_tokens())
    site.cloud.spoil("os-migrations", status=500, times=3)
    site.cloud.spoil("servers/detail", status=0, times=2)

    recover(site)

    site.assert_moved(server)


def test_a_cell_that_is_down_uses_up_no_retry_and_hides_no_server(simulated):
    site = simulated.start(DEFAULT={"notification_retries": 0})
    servers = [site.add_server("compute-1") for _ in range(2)]
    down = site.cloud.nova.down_cell
    site.cloud.spoil("PUT .*os-services", times=1, then=lambda _: down.add("compute-1"))
    # The servers of a host that is off already could be listed before the cell goes down.
    site.hang("compute-1")
    recovery = site.report("compute-1")
    site.until(lambda: site.said(recovery, "cannot reach the cell of host compute-1"))
    down.clear()

    site.ends(recovery, "finished")
    site.assert_moved(*servers)


def test_the_engine_backs_off_while_nova_is_overloaded(rigged):
    site = rigged.start(host_failure={"evacuation_attempts": 1})
    servers = [site.add_server("compute-1") for _ in range(8)]
    site.cloud.spoil("evacuate", status=503, times=12)

    recovery = recover(site)

    site.assert_moved(*servers)
    assert site.said(recovery, "at most 16 servers") and site.said(recovery, "at most 8 servers")


@pytest.mark.parametrize(("acted", "requests"), [(True, 1), (False, 2)])
def test_a_lost_answer_never_moves_a_server_twice(rigged, acted, requests):
    site = rigged.start(host_failure={"lost_request_wait": 0.2})
    server = site.add_server("compute-1")
    site.cloud.spoil("evacuate", status=504, after_acting=acted, times=1)

    recover(site)

    site.assert_moved(server)
    assert (len(evacuated(site)), site.evacuations(server)) == (requests, ["done"])


@pytest.mark.parametrize("point", ["PUT .*os-services", " lock", "evacuate", "os-stop", "unlock"])
def test_another_engine_resumes_wherever_one_dies(simulated, point):
    site = simulated.start(host_failure={"lost_request_wait": 1})
    site.cloud.timing.rebuild, site.cloud.timing.host_change = 0.3, 0.3
    running = [site.add_server("compute-1") for _ in range(3)]
    paused = site.add_server("compute-1", vm_state="paused")
    replace_engine = site.kill_engine_at(point)
    site.cut("compute-1")
    recovery = site.report("compute-1")

    replace_engine()

    site.ends(recovery)
    site.assert_moved(*running)
    assert site.server(paused)[1:] == ("stopped", False)
    assert [m.status for m in site.cloud.compute.migrations] == ["done"] * 4
    assert all(paused in reset.path for reset in site.cloud.requests("resetState"))
    assert site.said(recovery, "another takes over")


def test_a_slow_move_is_never_reset_and_the_retry_follows_it(simulated):
    site = simulated.start(2)
    site.cloud.timing.rebuild = 3600
    server = site.add_server("compute-1")
    site.cut("compute-1")
    recovery = site.report("compute-1")
    site.awaits(recovery, "Nova is moving")
    [migration] = site.cloud.compute.migrations
    site.until(lambda: migration.status == "pre-migrating")

    site.deployment.clock.advance(300)
    assert "has not ended the evacuation" in site.ends(recovery, "error")["message"]
    migration.due_at = migration.created_at
    site.deployment.clock.advance(120)

    assert site.outcome(recovery)["status"] == "finished"
    site.assert_moved(server)
    assert len(site.cloud.requests("evacuate|resetState")) == 1


def test_a_pause_holds_further_moves_and_what_others_do_meanwhile_is_respected(simulated):
    site = simulated.start(2, DEFAULT={"host_failure_recovery_threads": 1})
    for _ in range(4):
        site.add_server("compute-1")
    paused = threading.Event()
    site.cloud.spoil("evacuate", times=1, then=lambda _: paused.wait(site.patience))
    site.cut("compute-1")
    recovery = site.report("compute-1")
    [first] = site.until(lambda: evacuated(site))
    site.configure(paused=True)
    paused.set()
    site.awaits(recovery, "paused")

    deleted, by_hand, last = (s for s in list(site.cloud.servers.values()) if s.id != first)
    site.cloud.delete_server(deleted)
    site.nova.post(f"/servers/{by_hand.id}/action", json={"evacuate": {}})
    site.until(lambda: site.vmoves(recovery)[first]["status"] == "succeeded")
    assert last.host == "compute-1"
    site.configure(paused=False)

    site.ends(recovery)
    site.assert_moved(first, by_hand.id, last.id)
    assert evacuated(site) == [first, by_hand.id, last.id]
    assert site.vmoves(recovery)[deleted.id]["status"] == "ignored"


def test_no_move_starts_while_a_fenced_machine_has_power_again(simulated):
    site = simulated.start(2)
    server = site.add_server("compute-1")
    machine, refusal = site.rack["compute-1"], site.cloud.spoil("servers/detail", status=503)
    site.cut("compute-1")
    recovery = site.report("compute-1")
    site.until(lambda: refusal.fired)

    site.cloud.timing.boot, machine.quirks.ignores_power_off = 3600, True
    machine.power_on()
    site.until(lambda: not site.host("compute-1")["fenced_at"])
    site.cloud.faults.clear()
    site.awaits(recovery, "no proof")
    assert evacuated(site) == []

    machine.quirks.ignores_power_off = False
    site.ends(recovery)
    site.assert_moved(server)


def test_an_error_is_tried_again_and_then_fails_with_the_host_still_held(simulated):
    site = simulated.start(2, DEFAULT={"notification_retries": 1})
    site.configure(auto_release=True, shared_storage=True)
    site.cloud.timing.rebuild = 3600
    server = site.add_server("compute-1")
    site.cut("compute-1")
    recovery = site.report("compute-1")

    for status in ("error", "failed"):
        site.awaits(recovery, "Nova is moving")
        site.deployment.clock.advance(300)
        site.ends(recovery, status)
        site.deployment.clock.advance(120)

    assert site.host("compute-1")["held_by"] == recovery
    assert ("recovery failed", "compute-1") in site.alarms()
    [migration] = site.cloud.compute.migrations
    migration.due_at = migration.created_at
    assert command.main(["recovery", "retry", "compute-1", "--json", "--url", site.ha.url]) == 0
    site.ends(recovery)
    site.assert_moved(server)


def test_a_retry_that_works_restores_the_state_from_before_the_first_try(site):
    site.start(2, host_failure={"evacuation_backoff": 0}).configure(flap_limit=0)
    server = site.add_server("compute-1")
    site.set_service("compute-2", status="disabled")
    site.cut("compute-1")
    recovery = site.report("compute-1")
    site.awaits(recovery, "No valid host")
    site.until(lambda: ("restart blocked", "compute-1") in site.alarms())
    assert site.server(server)[:2] == ("compute-1", "error")

    site.set_service("compute-2", status="enabled")
    site.order(recovery, "retry")

    assert site.outcome(recovery)["status"] == "finished"
    site.assert_moved(server)
    assert site.vmoves(recovery)[server]["status"] == "succeeded"


def test_an_expired_recovery_removes_its_locks_even_if_nova_is_down_just_then(simulated):
    site = simulated.start(DEFAULT={"wait_period_after_evacuation": 10**6})
    site.cloud.timing.rebuild = 3600
    server = site.add_server("compute-1", vm_state="stopped")
    site.cut("compute-1")
    recovery = site.report("compute-1")
    site.until(site.cloud.compute.evacuations)
    assert site.server(server)[2]
    site.cloud.spoil("unlock", status=500, times=1)

    site.deployment.clock.advance(86400)

    assert "expired" in site.ends(recovery, "failed")["message"]
    site.until(lambda: not site.server(server)[2])
    assert site.vmoves(recovery)[server]["status"] == "failed"
    assert site.host("compute-1")["held_by"] == recovery


def test_a_lost_cast_is_picked_up(site):
    site.start()
    site.deployment.bus.cast = lambda *_, **__: None
    server = site.add_server("compute-1")
    site.hang("compute-1")

    site.ends(site.report("compute-1"))

    site.assert_moved(server)


def test_a_recovery_goes_on_after_the_clock_is_set_back(simulated, monkeypatch):
    monkeypatch.setattr(clock_steps, "SAMPLE_SECONDS", 0)
    site = simulated.start()
    site.cloud.timing.rebuild = 3600
    server = site.add_server("compute-1", vm_state="paused")
    site.cut("compute-1")
    recovery = site.report("compute-1")
    site.until(lambda: site.evacuations(server) == ["pre-migrating"])
    site.awaits(recovery, "Nova is moving")

    site.deployment.clock.advance(-3600)
    [migration] = site.cloud.compute.migrations
    migration.due_at = migration.created_at

    site.ends(recovery)
    assert site.server(server)[1:] == ("stopped", False)


def test_a_host_is_fenced_while_crashed_servers_keep_every_thread_of_theirs_busy(simulated):
    site = simulated.start(DEFAULT={"engine_workers": 2})
    crashed, release = [site.add_server("compute-2") for _ in range(12)], threading.Event()
    site.cloud.spoil(f"GET .*/servers/({'|'.join(crashed)})", then=lambda _: release.wait(60))
    crash = {"event": "LIFECYCLE", "vir_domain_event": "STOPPED_FAILED"}
    reports = [site.report("compute-2", "VM", crash | {"instance_uuid": each}) for each in crashed]
    server = site.add_server("compute-1")

    try:
        recover(site)
        site.assert_moved(server)
        assert {site.recovery(each)["status"] for each in reports} <= {"new", "running"}
    finally:
        release.set()
