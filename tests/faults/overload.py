"""Floods of an API, and peers that answer slowly or without end."""

import json
import os
import subprocess
import sys
import time

from tests.faults.cluster import APIS, PROCESSES
from tests.faults.faults import ANY, kind
from tests.faults.services import ROOT
from tests.harness.rude_peer import ENDLESS, SLOW, RudePeer
from tests.harness.waiting import eventually

FLOODED = "flooded"
# Seconds in which a call must end. Each deadline is far shorter, but the caller may be paused.
HANG_UP_WITHIN = 90
# Nova's answer to a redirect that nobody meant would be a 404, which says that a server is gone.
_NO_REDIRECT = tuple(manner for manner in SLOW | ENDLESS if "redirect" not in manner)


def prepare(client):
    """The reports name a host of their own, and come from a user of their own."""
    client.world.cloud.add_host(FLOODED)
    client.world.cloud.keystone.add_user(FLOODED, roles=["admin"])
    client.add_to_segment(client.add_segment(FLOODED), FLOODED)


def flood(injector, seconds, process, what):
    cluster = injector.cluster
    ports = map(str, cluster.ports[process])
    command = [sys.executable, "-m", "benchmarks.flood", *ports, FLOODED, what]
    login = os.environ | {"FLOOD_TOKEN": cluster.world.cloud.keystone.issue(FLOODED)}
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    with subprocess.Popen(command, cwd=ROOT, env=login, **pipes) as flooder:
        assert flooder.stdout.readline()
        time.sleep(seconds)
        _weigh(cluster, [process])
        answers = json.loads(flooder.communicate()[0])
    cluster.timeline.add(process, "flooded", answers=answers)
    return bool(answers)


def answer_rudely(injector, seconds, service, manner):
    cluster = injector.cluster
    with injector.turn(service, "manner"), RudePeer(manner) as peer:
        with cluster.network.diverted(service, peer.server_address[1]):
            time.sleep(seconds)
        # The peer never ends a call, so only the caller can.
        eventually(
            lambda: not cluster.network.callers_of(peer.server_address[1]),
            HANG_UP_WITHIN,
            lambda: f"{cluster.network.callers_of(peer.server_address[1])} hang up on {service}",
        )
    _weigh(cluster, PROCESSES)
    return peer.asked > 0


def _weigh(cluster, processes):
    for name in processes:
        # A process that has just been killed has none.
        if "VmHWM" in (status := cluster.services[name].status()):
            mib = status["VmHWM"] // 1024
            cluster.timeline.add(name, "weighs", peak_mib=mib, threads=status["Threads"])


def _flood(name, what):
    return kind(name, flood, 2, (5, 10), {"what": what}, process=APIS)


def _rude(name, service, share, seconds, manners):
    return kind(name, answer_rudely, share, seconds, {"service": service}, manner=tuple(manners))


KINDS = (
    _flood("flood of crash reports", "reports"),
    _flood("flood of lists", "lists"),
    _flood("flood of huge bodies", "bodies"),
    _flood("flood of idle connections", "idle"),
    _rude("BMCs drip", "bmc", 2, ANY, SLOW),
    _rude("BMCs never end", "bmc", 2, ANY, ENDLESS),
    _rude("Nova drips or never ends", "nova", 2, ANY, _NO_REDIRECT),
    # These two are called only now and then.
    _rude("image server drips or never ends", "images", 3, (8, 12), SLOW | ENDLESS),
    _rude("webhook drips or never ends", "webhook", 3, (8, 12), SLOW | ENDLESS),
)
