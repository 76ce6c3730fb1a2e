"""RabbitMQ nodes that can be killed and stalled: one, or three with quorum queues."""

import secrets
from concurrent.futures import ThreadPoolExecutor

from tests.harness.servers import PortMapper, RabbitMQ

QUORUM_QUEUES = {
    # What doc/how-to/cluster.md asks for.
    "oslo_messaging_rabbit": {"rabbit_quorum_queue": True, "rabbit_transient_quorum_queue": True},
    # A process's first call makes its reply queue, on three nodes that then hold an election.
    "cluster": {"call_timeout": 10},
}


def single(stack, home):
    (home / "rabbitmq").mkdir()
    stack.callback((node := RabbitMQ(home / "rabbitmq")).stop)
    return [node]


def three_nodes(stack, home):
    stack.callback((mapper := PortMapper(home)).kill)
    names, cookie = [f"rabbitmq-{number}" for number in (1, 2, 3)], secrets.token_hex()
    settings = [
        "cluster_partition_handling = pause_minority",
        "cluster_formation.peer_discovery_backend = classic_config",
        *(f"cluster_formation.classic_config.nodes.{name} = {name}@localhost" for name in names),
    ]

    def start(name):
        (home / name).mkdir()
        (home / name / ".erlang.cookie").touch(0o600)
        (home / name / ".erlang.cookie").write_text(cookie)
        stack.callback((node := RabbitMQ(home / name, name, mapper, settings)).stop)
        return node

    # The first forms the cluster, and the others join it.
    first = start(names[0])
    with ThreadPoolExecutor() as together:
        nodes = [first, *together.map(start, names[1:])]
    running = first.control("eval", "length(rabbit_nodes:all_running()).")
    assert running.strip() == "3", running
    return nodes
