"""What one embedded service, at its defaults, spends on protected hosts while nothing fails."""

import time

from baremetal_ha.sim.cloud import Timing
from baremetal_ha.sim.rack.redfish.http import CHASSIS
from benchmarks import simulated
from benchmarks.row import Figure, Row
from benchmarks.sockets import allow_many_sockets
from tests.peers.testbeds import rig

# Each host's parts are looked at once in this time, so a shorter one could miss all those looks.
SECONDS = 45


def watch_hosts(stage, case):
    allow_many_sockets()
    with simulated.protected(stage, case.size, Timing(report_interval=10)) as hosts:
        site, bmcs = hosts.site, hosts.rack.redfish.values()

        def settled():
            counted = sum(each.path.endswith("/allocations") for each in hosts.cloud.requests())
            read = all(bmc.requests["GET", f"{CHASSIS}/Power"] for bmc in bmcs)
            return read and counted >= case.size

        def meters():
            return site.cpu_seconds(), sum(bmc.requests.total() for bmc in bmcs)

        rig.wait_for("the first reading of parts and of room", settled, seconds=600, every=1)
        time.sleep(3)
        before = meters()
        time.sleep(SECONDS)
        cpu, requests = (now - then for now, then in zip(meters(), before, strict=True))
        return {
            "core_percent": round(100 * cpu / SECONDS, 1),
            "requests_per_second": round(requests / SECONDS),
            "start_cpu_s": round(before[0]),
            "peak_mib": round(site.peak_mib()),
        }


ROWS = (
    Row(
        "hosts-watched",
        "Watch protected hosts",
        watch_hosts,
        (
            Figure("core_percent", "CPU of the whole service", "% of a core", limit=15),
            Figure("requests_per_second", "requests to their BMCs", "/s"),
            Figure("start_cpu_s", "CPU to start, log in, and read all parts and room", "s"),
            Figure("peak_mib", "memory", "MiB"),
        ),
        sizes=(1000, 100),
        order=69,
    ),
)
