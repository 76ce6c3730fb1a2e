"""One embedded service under much work at once. Machines, agents and the cloud are simulated."""

import threading
import time
from collections import Counter
from contextlib import ExitStack

from baremetal_ha.sim.agent import Behaviour, SimulatedServer
from baremetal_ha.sim.cloud import Timing
from baremetal_ha.sim.rack import Rack
from benchmarks import simulated
from benchmarks.row import Figure, Row
from benchmarks.sockets import allow_many_sockets
from tests.harness.clients import BareMetalClient
from tests.harness.provisioning import IMAGE, IMAGE_SHA256, ImageServer
from tests.peers.testbeds import rig

SERVERS_A_HOST = 50
QUICK_REBUILD, SLOW_REBUILD = 3, 30


def agent_deploys(stage, case):
    """No agent ends its write before all have begun theirs, so all are under way at once."""
    allow_many_sockets()
    with ExitStack() as running:
        rack, images = running.enter_context(Rack()), ImageServer()
        running.callback(images.stop)
        ramdisk = (
            f"conductor.deploy_{x}={images.put(x, x.encode())}" for x in ("kernel", "ramdisk")
        )
        # That many operations may be queued, too.
        lifted = "conductor.workers_pool_size=10000"
        site = running.enter_context(stage.embedded(case.subject, lifted, *ramdisk))
        api, all_writing = BareMetalClient(site.url), threading.Event()
        behaviour = Behaviour(gates={"write_image": all_writing})
        servers = [SimulatedServer(rack.add(), site.url, behaviour) for _ in range(case.size)]
        for server in servers:
            running.callback(server.stop)
        _enroll(site, rack, images.put("disk.img", IMAGE))

        started, cpu, threads = time.monotonic(), site.cpu_seconds(), []

        def settled():
            threads.append(site.threads())
            nodes = api.get("/v1/nodes", fields="provision_state")["nodes"]
            states = Counter(node["provision_state"] for node in nodes)
            writing = sum("write_image" in server.step_names for server in servers)
            if writing + states["deploy failed"] >= case.size:
                all_writing.set()
            return states if states["active"] + states["deploy failed"] == case.size else None

        simulated.each(lambda name: api.ask(name, "active"), list(rack.machines))
        states = rig.wait_for("the deployments", settled, seconds=3600, every=2)
        written = [s.running == IMAGE_SHA256 and s.disk_writes == [IMAGE_SHA256] for s in servers]
        return {
            "failed": case.size - min(states["active"], sum(written)),
            "seconds": round(time.monotonic() - started),
            "threads": max(threads),
            "cpu_ms_per_node": round(1000 * (site.cpu_seconds() - cpu) / case.size),
            "peak_mib": round(site.peak_mib()),
        }


def _enroll(site, rack, image):
    api = BareMetalClient(site.url)
    instance = {"image_source": image, "image_checksum": IMAGE_SHA256}
    simulated.manage_machines(site, list(rack), "provide", instance_info=instance)

    def add_port(node):
        api.post("/v1/ports", {"node_uuid": node["uuid"], "address": rack[node["name"]].macs[0]})

    simulated.each(add_port, api.get("/v1/nodes")["nodes"])


def hosts_fail_together(stage, case):
    """One host in a hundred fails. Then as many again, with a Nova that is ten times as slow."""
    allow_many_sockets()
    timing, count = Timing(report_interval=10, rebuild=QUICK_REBUILD), case.size // 100
    with simulated.protected(stage, case.size, timing) as hosts:
        quick_ones, slow_ones = hosts.hosts[-count:], hosts.hosts[-2 * count : -count]
        # Or they would be given some of the first servers.
        for name in slow_ones:
            hosts.cloud.hosts[name].disabled_trait = True
        quick = _fail(hosts, quick_ones)
        timing.rebuild = SLOW_REBUILD
        slow = _fail(hosts, slow_ones)
        return quick | {
            **{f"slow_{name}": value for name, value in slow.items()},
            "peak_mib": round(hosts.site.peak_mib()),
        }


def _fail(hosts, names):
    cloud = hosts.cloud
    servers = [cloud.add_server(name) for name in names for _ in range(SERVERS_A_HOST)]
    started, earlier, parallel = time.monotonic(), len(cloud.requests()), []
    for name in names:
        hosts.rack[name].cut_power()
    simulated.each(hosts.report, names)

    def ended():
        parallel.append(len({move.source for move in cloud.compute.evacuations()}))
        reports = hosts.ha.get("/v1/notifications")["notifications"]
        return all(report["status"] in ("finished", "failed", "ignored") for report in reports)

    rig.wait_for("the recoveries", ended, seconds=900, every=0.5)
    seconds, requests = time.monotonic() - started, cloud.requests()[earlier:]
    assert not cloud.compute.split_brains
    assert all(server.host not in names and not server.locked for server in servers)
    watch = sum(request.path.endswith("/os-services") for request in requests)
    return {
        "seconds": round(seconds, 1),
        "in_parallel": max(parallel),
        "requests_per_server": round((len(requests) - watch) / len(servers), 2),
        "service_lists_per_second": round(watch / seconds, 2),
    }


ROWS = (
    Row(
        "agents",
        "Deploy through simulated agents, all at once",
        agent_deploys,
        (
            Figure("failed", "nodes that fail", limit=0),
            Figure("threads", "most threads", limit=199),
            Figure("seconds", "until all are active", "s", times_tenth=10),
            Figure("cpu_ms_per_node", "CPU a node", "ms"),
            Figure("peak_mib", "memory", "MiB"),
        ),
        sizes=(1000, 100),
        order=72,
    ),
    Row(
        "hosts-together",
        "Of so many simulated hosts, 1% fail together, with 50 servers each",
        hosts_fail_together,
        (
            Figure("in_parallel", "recoveries under way at once", higher_is_better=True, limit=10),
            Figure(
                "requests_per_server", f"Nova requests a server, if a move takes {QUICK_REBUILD} s"
            ),
            Figure("slow_requests_per_server", f"the same, if it takes {SLOW_REBUILD} s"),
            Figure("slow_service_lists_per_second", "besides, the watch on heartbeats", "/s"),
        ),
        sizes=(1000, 100),
        order=70,
    ),
)
