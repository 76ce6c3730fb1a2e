"""A fence in the embedded service, without and with floods and slow peers."""

import statistics
import subprocess
import sys
import time
from contextlib import contextmanager
from datetime import UTC, datetime
from urllib.parse import urlsplit

from baremetal_ha.sim.cloud import Timing
from benchmarks.row import Figure, Row
from benchmarks.simulated import protected
from tests.harness.clients import BareMetalClient
from tests.harness.rude_peer import RudePeer
from tests.peers.testbeds import rig

TRIES = 3
RUDE_BMCS = 10
WARM_UP_S = 5


def _fence_seconds(site, name):
    machine, began = site.rack.machines[name], datetime.now(UTC)
    machine.power_off()
    site.report(name)

    def fenced_at():
        return site.ha.get(f"/v1/hosts/{name}")["host"]["fenced_at"]

    rig.wait_for(f"the fence of {name}", fenced_at, every=0.25)
    return (datetime.fromisoformat(fenced_at()) - began).total_seconds()


@contextmanager
def _flooded(site, *peers):
    api = BareMetalClient(site.site.url)
    for number in range(RUDE_BMCS):
        info = {"redfish_address": peers[number % len(peers)].url}
        info["redfish_system_id"] = f"/redfish/v1/Systems/{number}"
        api.ask(api.enroll("redfish", driver_info=info), "manage")
    ports = (str(urlsplit(client.url).port) for client in (api, site.ha))
    command = [sys.executable, "-m", "benchmarks.flood", *ports, site.hosts[-1]]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as flood:
        assert flood.stdout.readline()
        time.sleep(WARM_UP_S)
        yield


def fence_under_floods(stage, case):
    with RudePeer("drips a header") as slow, RudePeer("redirects with a body") as endless:
        # The other rows lift the rate limit.
        settings = "api.rate_limit=200", f"alarm_webhook.url={slow.url}"
        with protected(stage, case.size, Timing(report_interval=10), *settings) as site:
            quiet = [_fence_seconds(site, name) for name in site.hosts[:TRIES]]
            with _flooded(site, slow, endless):
                loud = [_fence_seconds(site, name) for name in site.hosts[TRIES : 2 * TRIES]]
                used = {"peak_mib": round(site.site.peak_mib()), "threads": site.site.threads()}
    without, under = statistics.median(quiet), statistics.median(loud)
    seconds = {"quiet_s": without, "flooded_s": under, "delay_s": under - without}
    return (
        {key: round(value, 2) for key, value in seconds.items()} | used | {"each_s": quiet + loud}
    )


ROWS = (
    Row(
        "floods",
        "Fence one of so many hosts under floods and slow peers",
        fence_under_floods,
        (
            Figure("quiet_s", "from the power loss to the proof, without them", "s"),
            Figure("delay_s", "longer with them", "s", limit=1),
            Figure("peak_mib", "most memory", "MiB"),
            Figure("threads", "threads"),
        ),
        sizes=(16,),
        order=72,
    ),
)
