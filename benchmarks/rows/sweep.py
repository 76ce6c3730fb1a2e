"""Power sync in one embedded service. The BMCs take 0.3 s, and 2% of them are silent."""

import json
import random
import re
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from baremetal_ha.sim.cloud import Timing
from benchmarks import bmc_fleet, simulated
from benchmarks.row import OURS, Figure, Row
from benchmarks.stage import TESTBEDS
from tests.harness.clients import BareMetalClient
from tests.peers.testbeds import rig

EACH_SECOND = "conductor.sync_power_state_interval=1"
FENCES = 5
READS_A_SECOND = 25


@contextmanager
def _watching(site, case, seconds, copy):
    """Yields once the drill watches. Afterwards, the dict holds its figures."""
    words = ["sweep", site.url, f"--nodes={case.size}", f"--seconds={seconds}"]
    command = [sys.executable, TESTBEDS / "conductor-drill", *words, *(["--enroll=1"] * copy)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as drill:
        try:
            if copy:
                _copy_first_node(site, case.size)
            assert drill.stdout.readline() == "watching\n", "the drill did not start"
            figures, cpu = {}, site.cpu_seconds()
            yield figures
            figures |= json.loads(drill.stdout.read())
        finally:
            drill.kill()
    _add_costs(figures, site, cpu, seconds)


@contextmanager
def _watching_fleet(kind, port, site, case, seconds):
    """The same, for BMCs that the drill cannot serve."""
    with bmc_fleet.running(kind, case.size, port, site.home, seconds) as hear:
        infos = {f"sweep-{n}": kind.driver_info(n, port, site.home) for n in range(case.size)}
        api = BareMetalClient(site.url)
        api.enroll(kind.driver, name="sweep-0", driver_info=infos.pop("sweep-0"))
        api.move("sweep-0", "manage")
        simulated.copy_node(site, "sweep-0", infos)
        hear()
        figures, cpu = {}, site.cpu_seconds()
        yield figures
        figures |= hear()
        _add_costs(figures, site, cpu, seconds)


def _add_costs(figures, site, cpu, seconds):
    reads = figures["reads_per_second"] * seconds
    figures["cpu_ms_per_read"] = round(1000 * (site.cpu_seconds() - cpu) / max(reads, 1), 2)
    figures |= {"peak_mib": round(_memory_mib(site)), "threads": site.threads()}


def _memory_mib(site):
    """The service's peak, and what its IPMI processes have now. They share most of their pages."""
    service = int((site.home / "serve.pid").read_text().split()[0])
    kib = 0
    for pid in site.pids():
        file, key = ("status", "VmHWM") if pid == service else ("smaps_rollup", "Pss")
        with suppress(OSError):
            found = re.findall(rf"^{key}:\s+(\d+)", Path(f"/proc/{pid}/{file}").read_text(), re.M)
            kib += sum(map(int, found))
    return kib / 1024


def _copy_first_node(site, count):
    api = BareMetalClient(site.url)
    rig.wait_for("the first node", lambda: api.send("GET", "/v1/nodes/sweep-0").ok)
    first = api.wait_for("sweep-0", provision_state="manageable")
    port = first["driver_info"]["redfish_address"].rpartition(":")[2]
    addresses = {f"sweep-{n}": f"127.1.{n // 250}.{n % 250 + 1}" for n in range(1, count)}
    infos = {name: {"redfish_address": f"http://{ip}:{port}"} for name, ip in addresses.items()}
    simulated.copy_node(site, "sweep-0", infos)


def sweep(stage, case):
    # Ironic's rate needs longer to show: it waits a minute for each silent BMC.
    seconds = 20 if case.subject == OURS else 120
    with (
        stage.embedded(case.subject, EACH_SECOND) as site,
        _watching(site, case, seconds, copy=case.size > 100) as figures,
    ):
        pass
    return figures


def sweep_while_serving(stage, case, seconds=45, fleet=None):
    timing = Timing(report_interval=10)
    watching = partial(_watching, copy=True)
    if fleet:
        watching = partial(_watching_fleet, fleet, stage.ports())
    with (
        simulated.protected(stage, 2 * FENCES, timing, EACH_SECOND) as hosts,
        watching(hosts.site, case, seconds) as figures,
        ThreadPoolExecutor(1) as pool,
    ):
        fences = pool.submit(_time_fences, hosts, seconds / (FENCES + 1))
        reads = _time_reads(hosts.site, case.size, seconds)
    return figures | {
        "api_median_ms": round(1000 * statistics.median(reads), 1),
        "api_p99_ms": round(1000 * statistics.quantiles(reads, n=100)[-1], 1),
        "api_worst_ms": round(1000 * max(reads), 1),
        "fence_start_s": round(max(fences.result()), 2),
    }


def _time_reads(site, count, seconds):
    """Each read counts from when it was due, so a stall counts for all that it delays."""
    api, started, times = BareMetalClient(site.url), time.monotonic(), []
    for number in range(seconds * READS_A_SECOND):
        due = started + number / READS_A_SECOND
        time.sleep(max(0, due - time.monotonic()))
        api.node(f"sweep-{random.randrange(count)}")
        times.append(time.monotonic() - due)
    return times


def _time_fences(hosts, pause):
    """From a host's death and its report until its BMC is told to power off."""
    times = []
    for name in hosts.hosts[:FENCES]:
        time.sleep(pause)
        machine, started = hosts.rack[name], time.monotonic()
        machine.cut_power()
        hosts.report(name)
        rig.wait_for("the fence", lambda machine=machine: machine.actions, 60, every=0.01)
        times.append(time.monotonic() - started)
    return times


CPU = Figure("cpu_ms_per_read", "CPU a reading", "ms")
WHILE_SERVING = (
    Figure("worst_gap_s", "longest gap of any healthy BMC", "s", limit=15),
    Figure("peak_mib", "memory", "MiB", limit=1024),
    Figure("api_p99_ms", "a node through the API, 99th percentile", "ms", limit=100),
    Figure("fence_start_s", "from a report to the power-off, worst of 5", "s", limit=1),
    CPU,
)
ROWS = (
    Row(
        "sweep",
        "Read the power of a few BMCs",
        sweep,
        (Figure("reads_per_second", "rate", "/s", higher_is_better=True, times_peer=50),),
        sizes=(100, 10),
        peer="Ironic",
        peer_sizes=(100,),
        order=30,
    ),
    Row(
        "sweep-1000",
        "Read the power of many BMCs",
        sweep,
        (Figure("median_gap_s", "longest gap of the median BMC", "s", limit=2), CPU),
        sizes=(1000, 100),
        order=32,
    ),
    Row(
        "sweep-10000",
        "Read a site's BMCs, while serving and fencing",
        sweep_while_serving,
        WHILE_SERVING,
        sizes=(10000, 1000),
        order=34,
    ),
    Row(
        "sweep-tls",
        "The same, with Redfish over TLS",
        partial(sweep_while_serving, fleet=bmc_fleet.RedfishOverTls),
        WHILE_SERVING,
        sizes=(10000, 1000),
        order=35,
    ),
    Row(
        "sweep-ipmi",
        "The same, over IPMI",
        partial(sweep_while_serving, fleet=bmc_fleet.Ipmi),
        WHILE_SERVING,
        sizes=(3000, 300),
        order=36,
    ),
)
