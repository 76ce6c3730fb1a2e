"""Sequences of events in which a recovery must do no harm, and must leave a way out."""

import pytest

from baremetal_ha.db.queries import fence_states
from baremetal_ha.db.queries.recovery import HOSTS
from baremetal_ha.model.recovery import NotificationType
from baremetal_ha.recovery.engine.orders import cancel
from baremetal_ha.recovery.flows.host_failure import orders
from baremetal_ha.recovery.flows.release import Release
from baremetal_ha.recovery.segments import links
from tests.recovery.test_races import Story


@pytest.fixture
def story(world):
    story = Story(world)
    run_for(story, 30)
    return story


def run_for(story, seconds, step=10):
    for _ in range(seconds // step):
        story.step(step)


def host(world, name="a"):
    return world.db.read(lambda tx: HOSTS.get(tx, name))


def recover(world, name="a"):
    return world.db.write(lambda tx: orders.recover(tx, world.conf, HOSTS.get(tx, name), "op"))


def use_local_disks(world):
    for each in world.cloud.hosts.values():
        each.storage = "local"


def test_a_host_that_was_switched_off_on_request_may_be_switched_on_by_its_button(world, story):
    def ask_for_power_off(tx):
        fencing = links.fence_state_of(tx, HOSTS.get(tx, "a"))
        fence_states.FENCE_STATES.update(tx, fencing, off_on_request=True, commanded_at=tx.now)

    world.rack["a"].power_off()
    world.db.write(ask_for_power_off)
    run_for(story, 30)
    story.step(3600)
    run_for(story, 30)

    world.rack["a"].power_on()
    run_for(story, 60)

    assert (world.rack["a"].actions, world.rack["a"].is_on) == ([], True)


def test_the_hold_of_a_cancelled_recovery_spares_a_host_that_reports_again(world, story):
    server = world.cloud.add_server("a")
    world.rack["a"].quirks.failing_reads = 10**6
    world.cloud.hosts["a"].mute()
    story.until(lambda: story.alarms("fence unproved"))
    story.order(cancel)
    story.ends("failed")
    world.rack["a"].quirks.failing_reads = 0
    world.cloud.hosts["a"].mend()
    run_for(story, 60)

    world.rack["a"].quirks.reads_off = True
    story.step()

    assert world.cloud.compute.runs_on(server) == ["a"]


def test_an_unproved_fence_that_was_cancelled_does_not_land_later(world, story):
    server = world.cloud.add_server("a")
    world.rack["a"].quirks.ignores_power_off = True
    world.cloud.hosts["a"].mute()
    world.report("a")
    story.until(lambda: story.alarms("fence unproved"))
    story.order(cancel)
    story.ends("failed")
    world.cloud.hosts["a"].mend()
    run_for(story, 60)

    world.rack["a"].quirks.ignores_power_off = False
    story.step()

    assert world.cloud.compute.runs_on(server) == ["a"]


def test_nobody_is_told_to_power_on_an_unlinked_host_that_would_delete_a_disk(world, story):
    use_local_disks(world)
    world.db.write(lambda tx: links.unlink(tx, HOSTS.get(tx, "a")))
    moved, _ = world.cloud.add_server("a"), world.cloud.add_server("a")
    moved.disks |= dict.fromkeys(("b", "c", "refuge"), "stale")
    world.rack["a"].cut_power()
    world.report("a")
    story.awaits("wait for")

    assert "power it on yourself" not in story.recovery().awaiting


def test_a_release_does_not_reboot_a_server_that_a_live_migration_has_started_elsewhere(
    world, story
):
    # With fewer hosts, two failures would be an outage.
    world._add_host("d")
    run_for(story, 20)
    server = world.cloud.add_server("a")
    world.cloud.live_migrate(server, "b", hold_at="arrived")
    story.step()
    world.rack["a"].cut_power()
    world.cloud.hosts["b"].mute()
    story.awaits("the destination of a live migration")
    story.order(cancel)
    story.ends("failed")
    world.cloud.hosts["b"].mend()

    job = story.job(Release().open)
    story.until(lambda: job().due_at is None)

    assert world.cloud.compute.split_brains == []


def test_a_second_failure_does_not_evacuate_a_server_that_runs_on_its_old_destination(world, story):
    world.cloud.hosts["b"].disabled = True
    server = world.cloud.add_server("a")
    world.cloud.live_migrate(server, "b", hold_at="arrived")
    story.step()
    world.rack["a"].cut_power()
    story.ends("finished")
    job = story.job(Release().open)
    story.until(lambda: job().due_at is None)
    run_for(story, 30)

    world.rack["a"].cut_power()
    run_for(story, 60)

    assert world.cloud.compute.split_brains == []


def test_an_operator_can_recover_a_host_that_hangs_after_a_process_report(world, story):
    server = world.cloud.add_server("a")
    world.cloud.hosts["a"].mute()
    stopped = {"event": "STOPPED", "process_name": "nova-compute"}
    world.cloud.hosts["a"].disabled = True
    world.report("a", NotificationType.PROCESS, stopped)
    run_for(story, 30)
    world.cloud.hosts["a"].hang()
    world.report("a")
    run_for(story, 60)

    recover(world)
    run_for(story, 90)

    assert server.host != "a"


def test_servers_restart_after_a_loss_of_mains_although_another_has_just_arrived(world, story):
    world.cloud.compute.timing.power_sync = 50
    server, other = world.cloud.add_server("a"), world.cloud.add_server("refuge")
    for name in "abc":
        world.rack[name].quirks.failing_reads = 10**6
        world.rack[name].cut_power()
    run_for(story, 60)
    for name in "abc":
        world.rack[name].power_on()
        world.rack[name].quirks.failing_reads = 0
    story.until(lambda: host(world).back_since)

    world.cloud.live_migrate(other, "a")
    run_for(story, 120, step=10)

    assert server.vm_state == "active"


def test_one_server_that_nova_fails_on_does_not_keep_the_site_down_after_an_outage(world, story):
    broken, server = world.cloud.add_server("a"), world.cloud.add_server("b")
    world.cloud.spoil(f"GET .*/servers/{broken.id}/os-instance-actions", status=500)
    for name in "abc":
        world.rack[name].cut_power()
    run_for(story, 40)
    for name in "abc":
        world.rack[name].power_on()

    run_for(story, 120, step=10)

    assert server.vm_state == "active"


def test_a_rebuild_that_finds_the_host_alive_leaves_its_servers_to_a_release(world, story):
    use_local_disks(world)
    server = world.cloud.add_server("a")
    world.rack["a"].cut_power()
    story.until(lambda: world.rack["a"].is_on)
    story.until(lambda: (world.cloud.hosts["a"].starts_at or world.clock.now()) > world.clock.now())
    while (world.cloud.hosts["a"].starts_at - world.clock.now()).total_seconds() > 3:
        story.step()

    story.order(orders.rebuild)
    run_for(story, 120)

    assert server.vm_state == "active"


def test_a_retry_sends_no_second_request_for_a_disk_whose_check_went_to_a_dead_host(world, story):
    use_local_disks(world)
    world.db.write(lambda tx: HOSTS.update(tx, HOSTS.get(tx, "a"), storage_seen="local"))
    server = world.cloud.add_server("a")
    for name in "de":
        world._add_host(name)
        world.cloud.hosts[name].storage = "local"
    run_for(story, 30)
    world.cloud.hosts["refuge"].disabled = True
    world.cloud.compute.timing.scheduling = 0
    for name in "cde":
        world.cloud.hosts[name].disabled = True
    story.configure(paused=True)
    world.rack["a"].cut_power()
    story.awaits("paused")
    story.configure(paused=False)
    world.cloud.hosts["b"].hang()
    story.until(lambda: world.cloud.compute.migrations, seconds=1)
    world.cloud.hosts["c"].disabled = False
    world.rack["b"].cut_power()
    story.until(lambda: story.alarms("restart blocked"))

    story.order(orders.retry)
    run_for(story, 30)

    assert len([m for m in world.cloud.compute.migrations if m.server is server]) == 1


def test_a_failed_restart_in_place_names_no_command_that_would_be_refused(world, story):
    world.cloud.resize(world.cloud.add_server("b"), "a")
    world.rack["a"].cut_power()
    story.ends("failed")
    [alarm] = story.alarms("recovery failed")

    assert "Confirm or revert" in alarm.message
    assert "recovery retry" not in alarm.message


def test_a_host_that_is_mended_only_after_days_gets_its_servers_back(world, story):
    use_local_disks(world)
    server = world.cloud.add_server("a")
    world.cloud.hosts["a"].boot_time = 2 * 86400
    world.rack["a"].cut_power()
    story.until(lambda: world.rack["a"].is_on)
    for seconds in (3, 3, 1800, 10, 86400, 10, 86400):
        story.step(seconds)
    run_for(story, 60)

    assert (server.host, server.vm_state) == ("a", "active")


def test_the_outage_alarms_command_works_for_a_host_that_is_half_emptied(world, story):
    world.cloud.add_server("a", metadata={"HA_Priority": "1"})
    world.cloud.add_server("a")
    world.cloud.spoil("evacuate", times=1, then=lambda _: world.rack["b"].cut_power())
    for name in "bc":
        world.cloud.hosts[name].disabled_trait = True
    world.rack["a"].cut_power()
    story.until(lambda: story.alarms("outage"))
    run_for(story, 30)

    assert recover(world).approved_by == "op"


def test_a_release_that_has_given_up_does_not_power_the_host_on_later(world, story):
    use_local_disks(world)
    world.cloud.add_server("a")
    world.rack["a"].quirks.failing_reads = 10**6
    world.rack["a"].cut_power()
    story.until(lambda: story.alarms("fence unproved"), seconds=10)
    story.order(orders.confirm_fence)
    story.awaits("brought back")
    run_for(story, 20)
    story.step(1800)
    story.until(lambda: story.alarms("job failed"))

    world.rack["a"].quirks.failing_reads = 0
    run_for(story, 20)

    assert not world.rack["a"].is_on
