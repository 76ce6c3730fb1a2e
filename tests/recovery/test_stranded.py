"""The alarm for a host that is down with servers on it."""

from baremetal_ha.db.queries.recovery import ALARMS, NOTIFICATIONS, SEGMENTS
from baremetal_ha.model.alarm import AlarmKind
from baremetal_ha.model.recovery import Status
from tests.recovery.world import SteppedEngine


def test_host_down_clears_as_soon_as_a_late_recovery_has_moved_the_servers(world):
    engine = SteppedEngine(world)
    world.cloud.add_server("a", "db")

    def step(seconds):
        world.let_pass(seconds)
        world.conduct()
        engine.step()

    def pause(paused):
        segment = world.segment.uuid
        world.db.write(lambda tx: SEGMENTS.update(tx, SEGMENTS.get(tx, segment), paused=paused))

    def raised():
        return world.db.read(lambda tx: ALARMS.select(tx, kind=AlarmKind.DOWN, cleared_at=None))

    def finished():
        return world.db.read(lambda tx: NOTIFICATIONS.select(tx, status=Status.FINISHED))

    def step_until(condition, seconds):
        for _ in range(60):
            if condition():
                return
            step(seconds)
        raise AssertionError(f"Never {condition.__name__}")

    step(1)
    pause(True)
    world.rack["a"].cut_power()
    step_until(raised, 5)
    for _ in range(4):
        step(world.conf.host_failure.nova_alarm_after / 4)

    pause(False)
    step_until(finished, 1)
    step(0.1)
    step(0.1)
    assert not raised()
