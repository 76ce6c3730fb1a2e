"""One engine, and thousands of simulated monitors that beat over UDP."""

import socket
import time
from contextlib import ExitStack

from baremetal_ha.sim.cloud import SimCloud
from baremetal_ha.sim.monitors import SimMonitors
from benchmarks.row import Figure, Row
from tests.harness.clients import InstanceHaClient
from tests.harness.servers import free_port
from tests.peers.testbeds import rig

WATCHED_S = 30


def hear_monitors(stage, case):
    """The hosts are in no segment, so that watching their BMCs and Nova is not counted."""
    port = free_port(socket.SOCK_DGRAM)
    with ExitStack() as cloudy, SimMonitors([("127.0.0.1", port)]) as fleet:
        cloud = cloudy.enter_context(SimCloud())
        for number in range(case.size):
            cloud.add_host(f"compute-{number + 1}")
        nova = (f"nova.{name}={value}" for name, value in cloud.nova_options.items())
        with stage.embedded(case.subject, *nova, f"monitor.listen=127.0.0.1:{port}") as site:
            address, _, api_port = site.url.rpartition(":")
            ha = InstanceHaClient(f"{address}:{int(api_port) + 1}")
            keys = ha.post("/v1/monitor_keys", {"monitor_keys": {}})["monitor_keys"]
            # Nova's clockwork would take the simulated monitors' time.
            cloudy.close()
            monitors = [fleet.add(each["host"], each["key"]) for each in keys]
            started = time.monotonic()
            rig.wait_for("the news", lambda: all(each.sender.is_stored for each in monitors))
            figures = {"first_news_s": round(time.monotonic() - started, 1)}
            cpu, beats = site.cpu_seconds(), _beats(monitors)
            time.sleep(WATCHED_S)
            figures["core_percent"] = round(100 * (site.cpu_seconds() - cpu) / WATCHED_S, 1)
            figures["beats_per_second"] = round((_beats(monitors) - beats) / WATCHED_S)
            return figures | {"unheard": _unheard(ha)}


def _beats(monitors):
    return sum(monitor.sender.number for monitor in monitors)


def _unheard(ha):
    unheard, query = 0, {}
    while page := ha.get("/v1/monitors", **query)["monitors"]:
        unheard += sum(monitor["state"] != "beating" for monitor in page)
        query = {"marker": page[-1]["uuid"]}
    return unheard


ROWS = (
    Row(
        "monitors",
        "One engine hears so many simulated monitors",
        hear_monitors,
        (
            Figure("core_percent", "CPU of the whole service", "% of a core", limit=25),
            Figure("beats_per_second", "beats sent", "/s", higher_is_better=True),
            Figure("unheard", "monitors that are not heard at the end", limit=0),
            Figure("first_news_s", "until it has stored the first news of all", "s"),
        ),
        sizes=(5000, 500),
        order=71,
    ),
)
