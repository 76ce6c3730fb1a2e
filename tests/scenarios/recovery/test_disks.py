"""No disk is lost: servers that cannot move restart in place, and a rebuild must be asked for."""

import pytest

REBUILD = {"HA_Enabled": "True", "HA_Rebuild": "True"}


def test_servers_on_local_disks_come_back_on_their_host_as_they_were(stepped):
    site = stepped.start()
    site.use_local_disks()
    running = site.add_server("compute-1")
    locked = site.add_server("compute-1", locked=True)
    stopped = site.add_server("compute-1", vm_state="stopped")
    with_scratch_disk = site.add_server("compute-1", volume_backed=True, ephemeral_gb=10)
    on_volumes = site.add_server("compute-1", volume_backed=True)

    site.cut("compute-1")
    recovery = site.detected("compute-1")
    site.ends(recovery)

    assert site.cloud.compute.rebuilt == []
    site.await_running("compute-1", running, locked, with_scratch_disk)
    assert [site.server(server)[2] for server in (running, locked)] == [False, True]
    assert site.server(stopped) == ("compute-1", "stopped", False)
    assert site.cloud.servers[stopped].ran_on == []
    site.assert_moved(on_volumes)
    move = site.vmoves(recovery)[running]
    assert (move["status"], move["dest_host"]) == ("succeeded", "compute-1")
    site.await_in_service("compute-1")
    assert site.host("compute-1")["storage_seen"] == "local"
    site.until(lambda: site.alarms() == [])


def test_the_local_disks_of_an_unlinked_host_wait_for_it(stepped):
    site = stepped.start(linked=False)
    site.use_local_disks()
    server = site.add_server("compute-1")
    site.cut("compute-1")
    recovery = site.report("compute-1")

    site.until(lambda: site.cloud.compute.migrations and not site.cloud.compute.evacuations())
    assert site.cloud.compute.rebuilt == []
    site.mend("compute-1")

    site.ends(recovery)
    site.await_running("compute-1", server)


@pytest.mark.parametrize("chosen_by", ["owner", "segment"])
def test_a_chosen_rebuild_goes_ahead_and_no_policy_deletes_the_old_disk(stepped, chosen_by):
    site = stepped.start()
    site.use_local_disks()
    site.configure(auto_release=True, **{"rebuild": True} if chosen_by == "segment" else {})
    server = site.add_server("compute-1", REBUILD if chosen_by == "owner" else None)
    site.disposable.add(server)

    site.cut("compute-1")
    site.ends(site.detected("compute-1"))

    site.assert_moved(server)
    site.wait(24)
    assert (site.is_on("compute-1"), site.cloud.compute.lost_disks) == (False, [])


def test_a_host_that_does_not_come_back_names_the_command_that_rebuilds(stepped, run):
    site = stepped.start()
    site.use_local_disks()
    server = site.add_server("compute-1", name="ledger")
    site.cloud.timing.boot = 10**6
    site.cut("compute-1")
    recovery = site.detected("compute-1")
    site.until(lambda: site.is_on("compute-1"))

    site.skip_until(lambda: ("restart blocked", "compute-1") in site.alarms(), step=100)
    assert "recovery rebuild" in site.await_alarm("restart blocked", "compute-1")
    unconfirmed = run("recovery rebuild compute-1 --url", site.ha.url)
    assert unconfirmed.status != 0
    assert "ledger" in unconfirmed.out + unconfirmed.err
    assert site.cloud.compute.rebuilt == []

    site.disposable.add(server)
    assert run("recovery rebuild compute-1 --yes --url", site.ha.url).status == 0
    site.ends(recovery)
    site.assert_moved(server)
    assert not site.is_on("compute-1")


def test_a_check_that_passes_wrongly_does_not_cost_the_old_disk(stepped):
    site = stepped.start(2)
    site.use_local_disks()
    site.configure(auto_release=True)
    server = site.cloud.add_server("compute-1")
    server.disks["compute-2"] = "stale"
    site.disposable.add(server.id)

    site.cut("compute-1")
    site.outcome(site.detected("compute-1"))
    site.wait(24)

    assert server.disks.get("compute-1") == "data"
    assert not site.is_on("compute-1")


def test_a_host_that_servers_have_left_is_powered_on_once_its_storage_is_known_shared(stepped):
    site = stepped.start()
    free = site.add_server("compute-1")
    tied = site.add_group("affinity", "compute-1", 2)
    too_big = site.add_server("compute-1", vcpus=5000)
    site.cut("compute-1")
    recovery = site.detected("compute-1")

    site.skip_until(lambda: ("restart blocked", "compute-1") in site.alarms(), step=100)
    site.assert_moved(free)
    assert not site.is_on("compute-1")

    site.set_storage("compute-1", "shared")
    site.ends(recovery)
    site.await_running("compute-1", *tied, too_big)
    assert site.host("compute-1")["storage"] == "shared"


def test_a_host_is_restarted_in_place_only_within_the_flap_limit(stepped):
    site = stepped.start()
    site.use_local_disks()
    site.configure(flap_limit=1)
    server = site.add_server("compute-1")
    site.cut("compute-1")
    site.ends(site.detected("compute-1"))
    site.await_in_service("compute-1")

    site.cut("compute-1")
    recovery = site.detected("compute-1", count=2)
    site.skip_until(lambda: ("restart blocked", "compute-1") in site.alarms(), step=100)
    assert not site.is_on("compute-1")

    site.start_job("compute-1", "release")
    site.ends(recovery)
    site.await_running("compute-1", server)


def test_a_source_stays_off_while_its_start_would_delete_a_disk_that_never_left(stepped):
    site = stepped.start(4)
    site.use_local_disks()
    server = site.add_server("compute-1")
    site.cloud.timing.missed_reports = 10**6
    site.before_first_evacuation(lambda: site.cut("compute-2"))
    site.cut("compute-1")
    site.until(lambda: site.cloud.compute.migrations)

    site.skip_until(lambda: ("restart blocked", "compute-1") in site.alarms(), step=100)

    assert "accepted" in site.evacuations(server)
    assert not site.is_on("compute-1")
