"""For each mutation, the one fault that it cannot survive. The whole product survives it."""

import math
import signal

from tests.faults.cluster import LEASE
from tests.faults.operators import QuickOperator
from tests.faults.runs import Run
from tests.harness.waiting import eventually


def _flash_under_ambush(cluster, moment, number):
    run = Run(cluster, seed=0, provisioners=1, allocators=0, operators=0)
    [client], flashes = run.clients, lambda: cluster.timeline.of("flashed")
    # The flash lasts until the struck conductor is back, and has had its chance to repeat it.
    cluster.world.rack[client.name].quirks.flash_seconds = math.inf
    client.round, client.last_round = client.flash, lambda: None
    with run.injector.trap(moment, number) as sprung:
        run.start()
        [struck] = sprung(patience=120)
        eventually(lambda: "taking over" in cluster.logs() and flashes(), timeout=120)
    if number == signal.SIGSTOP:
        eventually(lambda: "has rejoined" in cluster.services[struck].output)
    client.calm.wait(2 * LEASE)
    client.calm.set()
    cluster.world.rack.redfish[client.name].firmware.finish_flash()
    return run.finish()


def pause_before_a_flash(cluster):
    return _flash_under_ambush(cluster, "before a flash", signal.SIGSTOP)


def death_after_a_flash(cluster):
    return _flash_under_ambush(cluster, "after a flash", signal.SIGKILL)


def power_on_while_held(cluster):
    return (
        Run(cluster, seed=0, provisioners=0, allocators=0, operators=1, operator=QuickOperator)
        .start()
        .finish()
    )


# By mutation: the drill, and what the checker must then say.
DRILLS = {
    "epoch": (pause_before_a_flash, "was flashed 2 times"),
    "hold": (power_on_while_held, "a held node was powered on"),
    "intent": (death_after_a_flash, "was flashed 2 times"),
}
