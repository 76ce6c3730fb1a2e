"""Times, with default leases, from a signal until another process goes on with the work."""

import random
import signal
import time

from tests.faults.operators import QuickOperator
from tests.faults.runs import Run
from tests.harness.waiting import eventually

# The work is looked at so often that the pause between two looks adds little to the figure.
KEEN = {"conductor": {"power_poll_interval": 0.1}, "DEFAULT": {"verify_interval": 0.1}}
RENEW_INTERVAL = 2


def measure(cluster, rounds):
    """Yield (kind of service, signal, seconds)."""
    run = Run(cluster, seed=0, provisioners=1, allocators=0, operators=1, operator=QuickOperator)
    (provisioner, operator), world = run.clients, cluster.world
    # Neither a power-off nor an evacuation that ever ends.
    machine = world.rack[provisioner.name]
    machine.power_on()
    machine.quirks.powering_off_seconds = world.cloud.timing.rebuild = 86400
    body = {"target": "power off", "timeout": 3600}
    provisioner.insist("PUT", f"nodes/{provisioner.name}/states/power", body)
    world.rack[operator.hosts[0]].cut_power()

    bmc = world.driver_infos[provisioner.name]["redfish_address"].rpartition(":")[2]
    for service, sign in (("bmc", f":{bmc}\r\n".encode()), ("nova", b"/os-migrations")):
        looks = []

        def tap(process, data, sign=sign, looks=looks):
            if sign in data:
                looks.append((process, time.monotonic()))

        cluster.network.taps[service] = tap
        for number in (signal.SIGKILL, signal.SIGTERM) * rounds:
            yield _once(cluster, looks, number)


def _once(cluster, looks, number):
    time.sleep(1 + random.uniform(0, RENEW_INTERVAL))
    looks.clear()
    owner = cluster.services[eventually(lambda: looks)[-1][0]]
    looks.clear()
    struck = time.monotonic()
    owner.end(number)
    resumed = eventually(lambda: [at for process, at in looks if process != owner.name])[0]
    owner.start()
    cluster.await_services()
    return owner.kind, number.name, resumed - struck
