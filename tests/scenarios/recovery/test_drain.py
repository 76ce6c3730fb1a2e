"""A drain empties a running host by migration, and stops no server unless it is told to."""

import pytest

from baremetal_ha.recovery.detection.detector import Detector

HOST = "compute-1"


@pytest.fixture
def site(stepped):
    stepped.cloud.timing.live_migration = 6
    return stepped.start()


def migrations(site, server=None):
    found = site.cloud.compute.migrations
    return [each for each in found if each.kind != "evacuation" and server in (None, each.server)]


def await_copying(site, server):
    site.until(lambda: any(each.stage == "copying" for each in migrations(site, server)))
    return migrations(site, server)[-1]


def assert_drained(site):
    host = site.host(HOST)
    assert (host["on_maintenance"], host["maintenance_cause"]) == (True, "drain")
    assert [server.name for server in site.cloud.servers.values() if server.host == HOST] == []


@pytest.mark.parametrize("storage", ["shared", "local"])
def test_servers_leave_by_priority_in_their_states_and_come_back(site, run, storage):
    if storage == "local":
        site.use_local_disks()
    add = site.cloud.add_server
    plain, vital = add(HOST, "plain"), add(HOST, "vital", metadata={"HA_Priority": "9"})
    stopped, paused = add(HOST, vm_state="stopped"), add(HOST, vm_state="paused")

    planned = site.command(run, f"host drain {HOST} --dry-run --json")
    assert (planned.status, planned.json[0]["name"]) == (0, "vital")
    site.assert_nothing_was_done()
    drained = site.command(run, f"host drain {HOST} --parallel 1 --reason disks")

    assert (drained.status, "Servers moved: 4." in drained.out) == (0, True), drained.out
    assert_drained(site)
    assert site.service(HOST)["disabled_reason"] == "baremetal-ha: drain: disks"
    assert migrations(site)[0].server is vital
    assert [s.vm_state for s in (plain, stopped, paused)] == ["active", "stopped", "paused"]
    assert [each.kind for each in migrations(site, stopped)] == ["migration"]
    assert "live_migration" in site.command(run, f"job moves {HOST}").out

    released = site.command(run, f"host release {HOST} --bring-back")

    assert "4 of 4 servers are back" in released.out, released.out
    assert {server.host for server in (plain, vital, stopped, paused)} == {HOST}
    site.await_in_service(HOST)
    assert site.cloud.requests("os-stop|reboot|evacuate") == []


def test_bring_back_returns_what_a_recovery_took_and_nothing_from_before(site):
    earlier = site.add_server(HOST)
    site.job_ends(site.drain(HOST))
    site.job_ends(site.start_job(HOST, "release"))
    server = site.add_server(HOST)
    site.cut(HOST)
    site.ends(site.report(HOST))

    site.job_ends(site.start_job(HOST, "release?bring_back=true"))

    site.job_ends(site.ha.get("/v1/jobs", kind="bring back")["jobs"][0]["uuid"])
    assert (site.server(server)[0], site.server(earlier)[0] != HOST) == (HOST, True)


def test_bring_back_does_not_wait_for_detection_to_see_the_host_return(site, monkeypatch):
    server = site.add_server(HOST)
    site.cut(HOST)
    site.ends(site.detected(HOST))
    monkeypatch.setattr(Detector, "look", lambda _: False)

    site.job_ends(site.start_job(HOST, "release?bring_back=true"))

    assert site.host(HOST)["down_since"]
    site.job_ends(site.ha.get("/v1/jobs", kind="bring back")["jobs"][0]["uuid"])
    assert site.server(server)[0] == HOST


def test_bring_back_does_not_fetch_a_server_that_has_gone_home_to_another_host(site):
    server = site.cloud.add_server(HOST)

    def drain_and_bring_back(name):
        site.job_ends(site.drain(name))
        refuge = server.host
        site.job_ends(site.start_job(name, "release?bring_back=true"))
        site.job_ends(site.ha.get("/v1/jobs", kind="bring back", host_name=name)["jobs"][0]["uuid"])
        return refuge

    drain_and_bring_back(drain_and_bring_back(HOST))

    assert (server.host, len(migrations(site))) == (HOST, 2)


def test_a_paused_server_that_cannot_be_live_migrated_is_named_and_left_paused(site):
    server = site.cloud.add_server(HOST, vm_state="paused", vtpm_from_image=True)

    assert "paused" in site.job_ends(site.drain(HOST, allow_stop=True), "failed")["message"]
    assert (server.host, server.vm_state) == (HOST, "paused")


def test_members_of_a_group_move_one_at_a_time_and_never_meet(stepped):
    site = stepped.start(4)
    members = [site.cloud.add_server(name) for name in (HOST, HOST, "compute-2")]
    site.cloud.add_server_group("anti-affinity", members)
    job = site.drain(HOST)

    def ended():
        assert sum(each.running for each in migrations(site)) <= 1
        return site.job(job)["status"] == "finished"

    site.until(ended)
    assert len({member.host for member in members}) == 3


def test_no_server_leaves_the_segment_and_a_refusal_is_tried_elsewhere(site):
    site.cloud.add_host("outsider", memory_mb=2**30)
    server = site.cloud.add_server(HOST, refused_by={"compute-2"})

    site.job_ends(site.drain(HOST))

    assert (server.host, len(migrations(site))) == ("compute-3", 2)


def test_nothing_is_done_unless_all_fit_or_the_operator_forces_it(stepped):
    stepped.plug_in("compute-2", memory_mb=4096)
    site = stepped.start(2)
    small, big = (site.cloud.add_server(HOST, f"{n} MB", memory_mb=n) for n in (1024, 8192))

    refused = site.job_ends(site.drain(HOST), "failed")["message"]
    assert "8192 MB" in refused and "1024 MB" not in refused
    site.assert_nothing_was_done()

    assert "8192 MB" in site.job_ends(site.drain(HOST, force=True), "failed")["message"]
    assert (small.host, big.host) == ("compute-2", HOST)


def test_a_stuck_server_is_named_runs_on_and_is_still_protected(site):
    add = site.cloud.add_server
    free, tied = add(HOST), add(HOST, "tied")
    site.cloud.add_server_group("affinity", [tied])
    sealed = add(HOST, "sealed", vtpm_from_image=True)
    picky = add(HOST, "picky", refused_by={"compute-2", "compute-3"})

    message = site.job_ends(site.drain(HOST), "failed")["message"]

    for cause in ("3 of 4 servers", "affinity group", "vTPM", "No valid host"):
        assert cause in message
    assert [site.runs_on(s.id) for s in (tied, sealed, picky)] == [[HOST]] * 3
    host = site.host(HOST)
    assert (free.host != HOST, host["standing"], host["draining"]) == (True, "protected", True)
    assert ("job failed", HOST) in site.alarms()

    site.job_ends(site.start_job(HOST, "release"))
    site.await_in_service(HOST)
    assert not site.host(HOST)["draining"]


@pytest.mark.parametrize(
    ("options", "status", "kinds"),
    [
        ({}, "failed", ["cancelled"]),
        ({"on_timeout": "force-complete"}, "finished", ["completed"]),
        ({"allow_stop": True}, "finished", ["cancelled", "confirmed"]),
    ],
)
def test_a_migration_that_does_not_converge_follows_the_policy(site, options, status, kinds):
    server = site.cloud.add_server(HOST, converges=False)

    site.job_ends(site.drain(HOST, migration_timeout=30, **options), status)

    assert [each.status for each in migrations(site)] == kinds
    assert (server.vm_state, site.runs_on(server.id)) == ("active", [server.host])
    assert (server.host == HOST) == (status == "failed")


def test_a_cancel_aborts_and_puts_the_service_back_and_a_retry_finishes(site):
    server = site.cloud.add_server(HOST, converges=False)
    job = site.drain(HOST)
    await_copying(site, server)

    site.ha.post(f"/v1/jobs/{job}/cancel")
    site.job_ends(job, "failed")

    assert (site.server(server.id)[:2], server.task_state) == ((HOST, "active"), None)
    assert (site.service(HOST)["status"], site.host(HOST)["draining"]) == ("enabled", False)
    server.converges = True
    site.job_ends(site.ha.post(f"/v1/jobs/{job}/retry")["job"]["uuid"])
    assert_drained(site)


def test_a_reason_that_a_person_gave_in_nova_outlasts_drain_and_release(site):
    site.set_service(HOST, status="disabled", disabled_reason="bad DIMM")

    site.job_ends(site.drain(HOST))
    site.job_ends(site.start_job(HOST, "release"))

    assert site.service(HOST)["disabled_reason"] == "bad DIMM"


def test_a_server_that_arrives_during_the_drain_is_moved_too(site):
    server = site.cloud.add_server("compute-2")
    incoming = site.cloud.live_migrate(server, HOST, hold_at="copying")
    job = site.drain(HOST)
    site.job_awaits(job, "on its way")

    incoming.hold_at = None

    site.job_ends(job)
    assert_drained(site)


def test_when_the_destination_dies_the_server_goes_elsewhere_and_never_stops(stepped):
    site = stepped.start(4)
    server = site.cloud.add_server(HOST, converges=False)
    job = site.drain(HOST)
    dead = await_copying(site, server).dest
    its_own = site.add_server(dead)

    server.converges = True
    site.cut(dead)

    site.job_ends(job)
    site.assert_moved(its_own, source=dead)
    assert server.host not in (HOST, dead) and server.ran_on[-1:] == [server.host]
    assert site.requests_about(server.id, "evacuate") == []


def test_when_the_source_dies_its_recovery_takes_over(site):
    moving = site.cloud.add_server(HOST, converges=False, metadata={"HA_Priority": "1"})
    waiting = site.add_server(HOST)
    job = site.drain(HOST, parallel_migrations=1)
    await_copying(site, moving)

    site.cut(HOST)
    site.ends(site.detected(HOST))

    assert "has taken it" in site.job(job)["message"]
    site.assert_moved(waiting)
    # Nova cannot tell whether its guest has started on the destination.
    assert "may run there" in site.await_alarm("server left", HOST)


def test_the_empty_disk_that_a_migration_has_prepared_is_never_started(site):
    site.use_local_disks()
    server = site.cloud.add_server(HOST)
    site.cloud.live_migrate(server, "compute-2", hold_at="copying").status = "preparing"
    server.disks["compute-2"] = "blank"

    site.cut(HOST)
    site.ends(site.report(HOST))

    assert site.requests_about(server.id, "evacuate") == []
    site.await_running(HOST, server.id)


@pytest.mark.parametrize("stride", [2, 3, 5])
def test_no_server_moves_twice_however_often_the_engine_dies(site, stride):
    servers = [site.cloud.add_server(HOST, vm_state=state) for state in ("active", "stopped")]
    site.most_steps, job = 200, site.drain(HOST)
    lives = iter(range(stride, 1000, stride))
    site.kill_engine_after(next(lives))

    def ended(deaths=[0]):  # noqa: B006
        if site.deaths > deaths[0]:
            deaths[0] = site.deaths
            site.kill_engine_after(next(lives))
        return site.job(job)["status"] not in ("new", "running")

    site.until(ended)

    assert (site.job(job)["status"], site.deaths > 2) == ("finished", True)
    assert [len(migrations(site, server)) for server in servers] == [1, 1]
    assert_drained(site)


def test_a_host_that_is_down_or_busy_is_not_drained(site):
    site.add_server(HOST)
    site.drain(HOST)
    busy = site.ha.send("POST", f"/v1/hosts/{HOST}/drain", {"drain": {}})
    assert (busy.status_code, "is busy" in busy.text) == (409, True)

    site.cut("compute-2")
    site.until(lambda: site.host("compute-2")["down_since"])
    down = site.ha.send("POST", "/v1/hosts/compute-2/drain", {"drain": {}})
    assert (down.status_code, "only a running host" in down.text) == (409, True)
