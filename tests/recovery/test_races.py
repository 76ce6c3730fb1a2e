"""Events in an order that real threads would seldom hit, stepped by hand on virtual time."""

import pytest

from baremetal_ha.db.queries.recovery import ALARMS, HOSTS, JOBS, NOTIFICATIONS, SEGMENTS, VMOVES
from baremetal_ha.model.errors import Conflict
from baremetal_ha.model.recovery import NotificationType
from baremetal_ha.recovery.engine import intake
from baremetal_ha.recovery.engine.orders import cancel
from baremetal_ha.recovery.flows.fence_test import FenceTest
from baremetal_ha.recovery.flows.host_failure import orders
from baremetal_ha.recovery.flows.power_cycle import Finding
from baremetal_ha.recovery.flows.release import Release
from tests.harness.site import HOST_DOWN
from tests.recovery.world import SteppedEngine


class Story:
    def __init__(self, world):
        self.world, self.db, self.engine = world, world.db, SteppedEngine(world)
        self.step()

    def step(self, seconds=3):
        self.world.let_pass(seconds)
        self.world.conduct()
        self.engine.step()

    def until(self, condition, seconds=3):
        for _ in range(60):
            if condition():
                return
            self.step(seconds)
        pytest.fail(f"never came true: {self.db.read(NOTIFICATIONS.select)}")

    def recovery(self, host="a", kind="COMPUTE_HOST"):
        return self.db.read(lambda tx: NOTIFICATIONS.find(tx, host_name=host, type=kind))

    def awaits(self, text):
        self.until(lambda: self.recovery() and text in (self.recovery().awaiting or ""))

    def ends(self, status, host="a"):
        self.until(lambda: self.recovery(host) and self.recovery(host).due_at is None)
        assert self.recovery(host).status == status, self.recovery(host).message

    def order(self, verb):
        self.db.write(lambda tx: verb(tx, NOTIFICATIONS.find(tx, host_name="a"), "operator"))

    def configure(self, **settings):
        self.db.write(lambda tx: SEGMENTS.update(tx, SEGMENTS.get(tx, "rack"), **settings))

    def job(self, verb):
        uuid = self.db.write(lambda tx: verb(tx, HOSTS.get(tx, "a"), "operator")).uuid
        return lambda: self.db.read(lambda tx: JOBS.get(tx, uuid))

    def alarms(self, kind):
        return self.db.read(lambda tx: ALARMS.select(tx, kind=kind, cleared_at=None))


@pytest.fixture
def story(world):
    yield Story(world)
    assert world.cloud.compute.split_brains == []


def test_a_refuted_confirmation_is_no_proof_when_the_bmc_fails_later(world, story):
    world.cloud.add_server("a")
    world.rack["a"].quirks.ignores_power_off = True
    world.cloud.hosts["a"].hang()
    world.report("a")
    story.awaits("no proof")

    story.order(orders.confirm_fence)
    story.step()
    world.rack["a"].quirks.failing_reads = 10**6
    story.step()

    assert story.recovery().confirmed_by is None
    assert world.cloud.requests("PUT|evacuate") == []


@pytest.mark.parametrize("failing_reads", [0, 10**6])
def test_silence_is_not_fenced_after_a_process_report_that_a_pause_held_up(
    world, story, failing_reads
):
    story.configure(paused=True, fence_on_silence=True)
    world.cloud.hosts["a"].mute()
    story.awaits("paused")
    world.rack["a"].quirks.failing_reads = failing_reads

    world.report("a", NotificationType.PROCESS, {"event": "STOPPED", "process_name": "libvirtd"})
    story.configure(paused=False)

    if failing_reads:
        story.awaits("Neither the host nor its BMC answers")
    else:
        story.ends("ignored")
    assert world.rack["a"].actions == []


def test_a_report_that_is_refused_during_a_detected_recovery_still_counts(world, story):
    server = world.cloud.add_server("a")
    story.configure(paused=True, fence_on_silence=True)
    world.cloud.hosts["a"].hang()
    story.awaits("paused")

    refusal = world.db.write(
        lambda tx: intake.corroborate(
            tx, HOSTS.get(tx, "a"), NotificationType.COMPUTE_HOST, HOST_DOWN
        )
    )
    story.configure(paused=False, fence_on_silence=False)

    assert story.recovery().uuid in str(refusal)
    story.ends("finished")
    assert server.host == "refuge"


def test_a_cancel_that_lands_in_the_middle_of_a_turn_stops_the_fence(world, story):
    story.configure(paused=True)
    world.cloud.hosts["a"].hang()
    world.report("a")
    story.awaits("paused")
    story.configure(paused=False)
    world.let_pass(1)
    world.cloud.spoil("os-services", times=1, then=lambda _: story.order(cancel))

    story.engine.runner.advance(story.recovery(), story.engine.session)

    story.ends("failed")
    assert not any(fencing.held_by for _, fencing in world.protected())


def test_a_pause_stops_the_rest_of_a_round(world, story, monkeypatch):
    monkeypatch.setattr("baremetal_ha.recovery.flows.host_failure.evacuation.PARALLEL_REQUESTS", 1)
    for _ in range(3):
        world.cloud.add_server("a")
    world.cloud.spoil("evacuate", times=1, then=lambda _: story.configure(paused=True))
    world.rack["a"].cut_power()

    story.awaits("paused")

    assert len(world.cloud.requests("evacuate")) == 1


def test_a_server_whose_destination_dies_under_it_moves_on(world, story):
    server = world.cloud.add_server("a")
    # With fewer hosts, two failures would be an outage.
    world._add_host("d")
    for name in ("refuge", "d"):
        world.cloud.hosts[name].disabled = True
    story.step()
    world.rack["a"].cut_power()
    story.until(lambda: [m for m in world.cloud.compute.migrations if m.dest], seconds=1)
    [stuck] = world.cloud.compute.migrations

    world.rack[stuck.dest].cut_power()

    story.ends("finished")
    assert {server.host, stuck.dest} == {"b", "c"}
    world.cloud.hosts[stuck.dest].alive = lambda: True
    story.until(lambda: not stuck.running)
    assert (server.vm_state, server.locked) == ("active", False)


def test_the_error_that_a_returning_destination_puts_on_a_running_server_is_reset(world, story):
    server = world.cloud.add_server("a")
    world._add_host("d")
    story.until(lambda: len(story.engine.runner._engine.heartbeats.latest) == 5)
    for name in ("refuge", "c", "d"):
        world.cloud.hosts[name].disabled = True
    world.cloud.spoil("evacuate", times=1, then=lambda _: world.rack["b"].cut_power())
    world.rack["a"].cut_power()
    story.until(lambda: world.cloud.compute.migrations and story.recovery("b"), seconds=1)
    world.cloud.hosts["c"].disabled = False
    story.ends("finished")

    story.db.write(lambda tx: Release().open(tx, HOSTS.get(tx, "b"), "operator"))
    story.until(lambda: server.vm_state == "error", seconds=1)
    story.until(lambda: server.vm_state == "active")

    assert world.cloud.compute.runs_on(server) == ["c"]
    assert story.alarms("server left") == []


@pytest.mark.parametrize("request_sent", ["os-stop", "os-start"])
def test_a_server_whose_host_dies_during_its_restart_ends_up_running(world, story, request_sent):
    server = world.cloud.add_server("a")
    world.cloud.spoil(request_sent, times=1, then=lambda _: world.cloud.hosts["a"].hang())
    crash = {"instance_uuid": server.id, "event": "IO_ERROR", "vir_domain_event": "IO_ERROR_REPORT"}
    world.report("a", NotificationType.VM, crash)
    story.until(lambda: world.cloud.requests(request_sent))

    world.rack["a"].cut_power()

    story.ends("finished")
    assert (server.host, server.vm_state, server.locked) == ("refuge", "active", False)
    assert story.recovery(kind="VM").status == "ignored"


def test_locks_that_time_out_cost_no_attempt(world, story):
    server = world.cloud.add_server("a", vm_state="stopped")
    world.cloud.spoil(" lock", status=504, times=4)
    world.rack["a"].cut_power()

    story.ends("finished")

    assert (server.host, story.recovery().retries) == ("refuge", 0)


def test_a_failed_recovery_can_be_retried_until_its_host_is_released(world, story):
    server = world.cloud.add_server("a")
    world.cloud.spoil("evacuate", status=400)
    world.rack["a"].cut_power()
    story.awaits("tried again")
    story.order(cancel)
    story.ends("failed")
    world.cloud.faults.clear()

    story.order(orders.retry)
    story.step(2 * 3600)
    story.ends("finished")

    assert (server.host, server.vm_state, server.locked) == ("refuge", "active", False)
    assert [move.status for move in world.db.read(VMOVES.select)] == ["succeeded"]
    assert story.alarms("recovery failed") == []
    with pytest.raises(Conflict, match="needs no retry"):
        story.order(orders.retry)


def test_a_retry_after_a_release_has_begun_does_not_fence_a_host_that_is_back(world, story):
    server = world.cloud.add_server("a")
    world.cloud.spoil("servers/detail", status=503)
    world.rack["a"].cut_power()
    story.awaits("503")
    story.order(cancel)
    story.ends("failed")
    world.cloud.faults.clear()
    story.job(Release().open)
    story.until(lambda: story.db.read(lambda tx: HOSTS.get(tx, "a")).back_since)

    with pytest.raises(Conflict, match=r"is back|has been released"):
        story.order(orders.retry)

    assert (world.rack["a"].is_on, server.host) == (True, "a")


def test_a_later_failure_does_not_hide_behind_an_earlier_alarm(world, story):
    world.conf.set_override("notifications_expired_interval", 0)
    world.report("a", NotificationType.PROCESS, {"event": "STOPPED", "process_name": "libvirtd"})
    story.step()
    [earlier] = story.alarms("recovery failed")

    world.report("a")
    story.ends("failed")

    [later] = story.alarms("recovery failed")
    assert later.work_uuid == story.recovery().uuid != earlier.work_uuid


def test_a_host_that_reports_while_its_bmc_is_silent_loses_its_proof(world, story):
    world.rack["a"].cut_power()
    story.ends("finished")

    world.rack["a"].quirks.failing_reads = 10**6
    world.rack["a"].power_on()

    story.until(lambda: story.alarms("link suspended"), seconds=10)


def test_a_fence_test_proves_nothing_while_no_host_reports(world, story):
    job = story.job(FenceTest().open)
    story.until(lambda: not world.rack["a"].is_on)
    for host in world.cloud.hosts.values():
        host.mute()
    story.until(lambda: job().get(Finding).failure, seconds=10)
    for host in world.cloud.hosts.values():
        host.mend()

    story.until(lambda: job().status == "failed", seconds=10)

    assert "proves nothing" in job().message
    assert world.rack["a"].is_on
