"""What becomes of a server, its disk and Nova's records when a move goes wrong."""

import pytest
from novaclient import exceptions


def test_the_storage_check_refuses_a_local_disk_and_a_hard_reboot_brings_it_back(rig):
    rig.c1.storage = "local"
    server = rig.cloud.add_server("c1")
    rig.fail_c1()

    rig.evacuate_if_shared(server)

    fault = rig.nova().servers.get(server.id).fault["message"]
    assert fault == "Invalid state of instance files on shared storage"
    assert (server.host, server.status, rig.records(server)) == ("c1", "ERROR", [("failed", "c2")])
    rig.c1.mend()
    rig.act(server, "reboot", type="HARD")
    rig.wait(2)
    assert (server.status, server.disks) == ("ACTIVE", {"c1": "data"})


def test_a_plain_evacuation_rebuilds_a_local_disk_and_the_source_deletes_the_old_one(rig):
    rig.c1.storage = "local"
    server, compute = rig.cloud.add_server("c1"), rig.cloud.compute
    rig.fail_c1()
    rig.act(server, "evacuate")
    rig.wait(3)
    assert (compute.rebuilt, compute.lost_disks) == ([server.id], [])

    rig.c1.mend()
    rig.wait(1)

    assert (compute.lost_disks, server.disks) == ([server.id], {"c2": "blank"})


def test_a_shared_disk_and_a_volume_survive_the_move_and_the_return_of_the_source(rig):
    rig.cloud.add_host("c3", storage="local", memory_mb=512)
    shared, volume = rig.cloud.add_server("c1"), rig.cloud.add_server("c1", volume_backed=True)
    rig.fail_c1()
    rig.evacuate_if_shared(shared)
    rig.evacuate_if_shared(volume, host="c3")
    rig.act(volume, "evacuate", host="c3")
    rig.wait(3)
    rig.c1.mend()
    rig.wait(1)

    assert rig.records(shared) == [("completed", "c2")]
    assert rig.records(volume) == [("failed", "c3"), ("completed", "c3")]
    assert rig.cloud.compute.rebuilt == rig.cloud.compute.lost_disks == []


def test_a_stale_folder_passes_the_storage_check(rig):
    rig.c1.storage = "local"
    server = rig.cloud.add_server("c1")
    server.disks["c2"] = "stale"
    rig.fail_c1()
    rig.evacuate_if_shared(server)
    assert (server.host, rig.cloud.compute.rebuilt) == ("c2", [server.id])


@pytest.mark.parametrize(
    ("feature", "refusal"),
    [
        ({"extra_specs": {"hw:tpm_version": "2.0"}}, "vTPM.*HTTP 400"),
        ({"share": True}, "shares.*HTTP 409"),
        ({"accelerator_port": True}, "accelerators.*HTTP 400"),
    ],
)
def test_a_final_refusal_comes_before_the_check_of_the_state(rig, feature, refusal):
    server = rig.cloud.add_server("c1", vm_state="paused", **feature)
    with pytest.raises(exceptions.ClientException, match=refusal):
        rig.act(server, "evacuate")


def test_the_record_that_a_dead_destination_left_is_used_for_the_next_attempt(rig):
    rig.cloud.add_host("c3", memory_mb=512)
    server = rig.cloud.add_server("c1")
    rig.fail_c1()
    rig.c2.cut()
    rig.evacuate_if_shared(server)
    assert (server.status, rig.records(server)) == ("REBUILD", [("accepted", None)])

    rig.nova().services.force_down(rig.c2.service_id, True)
    rig.evacuate_if_shared(server)

    assert (server.host, rig.records(server)) == ("c3", [("done", "c3"), ("accepted", None)])
    rig.c1.mend()
    rig.wait(1)
    assert rig.records(server) == [("done", "c3"), ("completed", None)]
    rig.c2.mend()
    rig.wait(1)
    assert (server.status, rig.cloud.compute.runs_on(server)) == ("REBUILD", ["c3"])


def test_a_named_host_cannot_be_forced_on_a_server_with_allocations_on_two_hosts(rig):
    rig.cloud.add_host("c3")
    server = rig.cloud.add_server("c1")
    server.allocated_on.add("c2")
    rig.fail_c1()
    rig.evacuate_if_shared(server, host="c3")
    assert (server.status, rig.records(server)) == ("ACTIVE", [("error", "c3")])


def test_a_source_that_dies_after_the_switch_over_leaves_its_guest_running_elsewhere(rig):
    rig.cloud.add_host("c3")
    server = rig.cloud.add_server("c1")
    rig.cloud.live_migrate(server, "c2", hold_at="arrived")
    rig.wait(2)
    rig.fail_c1()
    assert (server.host, server.status) == ("c1", "MIGRATING")
    assert rig.records(server) == [("running", "c2")]

    rig.act(server, "evacuate", host="c3")
    rig.wait(3)

    assert rig.cloud.compute.split_brains == [server.id]


def test_a_live_migration_takes_a_local_disk_along(rig):
    rig.c1.storage = "local"
    server = rig.cloud.add_server("c1")
    rig.cloud.live_migrate(server, "c2")
    rig.wait(2)
    assert (server.host, server.status, server.disks) == ("c2", "ACTIVE", {"c2": "data"})


def test_a_rebuild_fails_if_the_callers_token_ends_under_it_or_while_rebuilds_are_blocked(rig):
    server = rig.cloud.add_server("c1")
    rig.fail_c1()
    rig.act(server, "evacuate")
    rig.cloud.keystone.expire_tokens()
    rig.wait(3)
    rig.cloud.block_rebuilds(3)
    rig.evacuate_if_shared(server)
    rig.evacuate_if_shared(server)
    assert [status for status, _ in rig.records(server)] == ["failed", "failed", "done"]
