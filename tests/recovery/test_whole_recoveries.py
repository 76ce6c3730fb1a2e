"""Random evidence, crashes and delays, fed to whole recoveries.

RECOVERY_SEEDS=200 makes it a soak test.
"""

import os

import pytest

from baremetal_ha.db.queries.recovery import NOTIFICATIONS
from baremetal_ha.model.errors import OwnershipLost
from baremetal_ha.recovery.run import Run
from tests.recovery.trial import Layout, Trial
from tests.recovery.world import SteppedEngine

LAYOUTS = [
    Layout(links="proved"),
    Layout(storage="local", links="proved"),
    Layout(links="crossed"),
    Layout(roomy_refuge=False),
    Layout(storage="local", roomy_refuge=False),
    Layout(links="proved", monitored=True),
    Layout(storage="local", monitored=True),
]
SEEDS = int(os.environ.get("RECOVERY_SEEDS", len(LAYOUTS)))


@pytest.mark.parametrize("seed", range(SEEDS))
def test_no_trouble_costs_a_disk_runs_a_server_twice_or_stops_a_living_host(world, seed):
    trial, compute = Trial(world, seed, LAYOUTS[seed % len(LAYOUTS)]), world.cloud.compute

    for step in range(30):
        if step == 3:
            trial.strike(
                "b", world.cloud.hosts["b"].hang if seed % 2 else world.rack["b"].cut_power
            )
            if not world.monitors:
                world.report("b")
        for _ in range(trial.dice.randint(0, 2)):
            trial.disturb()
        if world.monitors and step > 3 and trial.dice.random() < 0.4:
            trial.upset_beats()
        trial.step(delays=0.2)
    trial.end_the_trouble()
    trial.settle()

    assert trial.violations == []
    assert (compute.split_brains, compute.rebuilt, compute.lost_disks) == ([], [], [])
    for server in trial.servers:
        assert trial.found[server.id][0] != "stopped" or not compute.runs_on(server)


def test_an_engine_that_wakes_from_a_pause_changes_nothing(world):
    world.report("a")
    sleeper, successor = SteppedEngine(world), SteppedEngine(world)
    sleeper.step()
    [work] = world.db.read(NOTIFICATIONS.select)
    stale = Run(sleeper.runner._engine, work)

    successor.runner.advance(work, successor.session)
    assert world.db.read(NOTIFICATIONS.select)[0].owner == sleeper.session
    world.evict(sleeper)
    successor.step()

    with pytest.raises(OwnershipLost):
        stale.tell("I am back.")
