"""`conductor-drill` against two API processes and two conductors, on MariaDB and RabbitMQ."""

from benchmarks.row import Figure, Row
from benchmarks.stage import drill, mariadb_and_rabbitmq


def _metered(stage, site, *words):
    """The drill's figures, with the CPU seconds that it cost the service and its two servers."""
    meters = {
        "conductors_cpu_s": lambda: site.cpu_seconds("conductor-1", "conductor-2"),
        "service_cpu_s": site.cpu_seconds,
        "servers_cpu_s": stage.servers.cpu_seconds,
    }
    before = {name: meter() for name, meter in meters.items()}
    figures = drill("conductor-drill", *words)
    spent = {name: round(meter() - before[name], 2) for name, meter in meters.items()}
    return figures | spent | {"peak_mib": round(site.peak_mib())}


def deploy(stage, case):
    with stage.cluster(case.subject) as site:
        figures = _metered(stage, site, "deploy", site.url, "--nodes", case.size)
    cpu = figures["service_cpu_s"] + figures["servers_cpu_s"]
    return figures | {"cpu_ms_per_node": round(1000 * cpu / case.size)}


def list_nodes(stage, case):
    with stage.cluster(case.subject) as site:
        return _metered(stage, site, "list", site.url, "--nodes", case.size)


def failover(stage, case):
    with stage.cluster(case.subject, "fake.deploy_delay=5") as site:
        group = min(site.pids("conductor-1"))
        figures = drill(
            "conductor-drill", "failover", site.url, f"--kill=-{group}", "--nodes", case.size
        )
    return figures | {"active": figures["then"].get("active", 0)}


ROWS = (
    Row(
        "deploy",
        "Enroll and deploy nodes",
        deploy,
        (
            Figure("nodes_per_second", "rate", "nodes/s", higher_is_better=True, times_peer=6),
            Figure("cpu_ms_per_node", "CPU a node, with MariaDB and RabbitMQ", "ms"),
            Figure("peak_mib", "memory of the service", "MiB"),
        ),
        sizes=(300, 30),
        peer="Ironic",
        peer_sizes=(300, 30),
        needs=mariadb_and_rabbitmq,
        order=10,
    ),
    Row(
        "list",
        "Read nodes",
        list_nodes,
        (
            Figure("page_ms", "one detailed page of them all", "ms", times_peer=5),
            Figure("gets_per_second", "single reads", "/s", higher_is_better=True, times_peer=3),
        ),
        sizes=(1000, 100),
        peer="Ironic",
        peer_sizes=(1000, 100),
        needs=mariadb_and_rabbitmq,
        order=20,
    ),
    Row(
        "failover",
        "Kill one of two conductors during deployments",
        failover,
        (
            Figure("active", "nodes that end active", higher_is_better=True, limit=40),
            Figure("settled_s", "time until all have settled", "s", times_peer=5),
        ),
        sizes=(40, 4),
        peer="Ironic",
        peer_sizes=(40, 4),
        needs=mariadb_and_rabbitmq,
        order=25,
    ),
)
