"""Judges a run by what clients were told, and by what the hardware and the cloud saw."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from tests.faults.clients import ACCEPTED, REFUSED
from tests.harness.site import ENDED

GOALS = {
    "manage": "manageable",
    "clean": "manageable",
    "provide": "available",
    "deleted": "available",
    "active": "active",
}
# A process at rest has about 150 MiB and 30 threads.
MOST_MIB, MOST_THREADS = 500, 300


@dataclass(frozen=True)
class Violation:
    guarantee: int
    text: str

    def __str__(self):
        return f"guarantee {self.guarantee}: {self.text}"


def judge(timeline):
    checks = {
        1: (_requests_end, _accepted_verbs_take_effect, _recoveries_finish, _overload_is_contained),
        2: (_done_once, _erased_once, _allocated_once),
        3: (_moved_only_when_off, _holds_hold, _only_the_silent_are_fenced),
        4: (_disks_are_kept,),
        5: (_nothing_stays,),
    }
    return [
        Violation(guarantee, text)
        for guarantee, group in checks.items()
        for check in group
        for text in check(timeline)
    ]


def leftovers(client):
    """What should be gone, or back, once the faults have stopped and the clients are done."""
    cloud = client.world.cloud
    for node in client.get("nodes?detail=true")["nodes"]:
        for name in ("reservation", "target_power_state", "instance_uuid"):
            if node[name]:
                yield f"node {node['name']} has {name} {node[name]}"
    for allocation in client.get("allocations")["allocations"]:
        yield f"deleted allocation {allocation['uuid']} is {allocation['state']}"
    known = set()
    for path in ("recoveries", "jobs"):
        for work in client.listed(path):
            known.add(work["uuid"])
            if work["status"] not in ENDED:
                yield f"{work['uuid']} of {work['host_name']} is {work['status']}"
    for report in client.cluster.timeline.of("reported"):
        if report["uuid"] not in known:
            yield f"accepted notification {report['uuid']} is gone"
    for host in client.get("hosts")["hosts"]:
        in_nova = cloud.hosts[host["name"]]
        if host["held_by"] or host["on_maintenance"] or in_nova.disabled or in_nova.forced_down:
            yield f"host {host['name']} is not back in service"
    if client.cluster.has_webhook:
        announced = {event["alarm"]["uuid"] for event in list(client.world.webhook.taken)}
        for alarm in client.get("alarms")["alarms"]:
            if alarm["uuid"] not in announced:
                yield f"the webhook has not heard of the alarm {alarm['kind']}"
    for server in cloud.servers.values():
        places = [host.name for host in cloud.hosts.values() if server.id in host.guests]
        if server.locked or places != [server.host]:
            yield f"server {server.name} of {server.host} runs on {places}, locked {server.locked}"


def _requests_end(timeline):
    yield from map(str, timeline.of("stuck", "server error", "crashed"))
    yield from (str(event) for event in timeline.of("allocated") if event["state"] == "lost")


def _overload_is_contained(timeline):
    """A flood is told when to come back, uses up no other caller's rate, and costs little."""
    yield from map(str, timeline.of("throttled"))
    for event in timeline.of("flooded"):
        if event["answers"].keys() & {"500", "429 with no Retry-After"}:
            yield f"a flood got a wrong answer: {event}"
    for event in timeline.of("weighs"):
        if event["peak_mib"] > MOST_MIB or event["threads"] > MOST_THREADS:
            yield f"a process has swollen: {event}"


def _accepted_verbs_take_effect(timeline):
    """Each ends at its goal with the hardware to match, or as a failure that gives its reason."""
    asked, told, erased = {}, {}, {}
    for event in timeline.of("asks", "told", "erased", "sees"):
        node = event.subject
        if event.kind == "asks":
            asked[node], erased[node] = event, False
        elif event.kind == "told":
            told[node] = event["outcome"]
        elif event.kind == "erased":
            erased[node] = True
        elif told[node] == ACCEPTED and (lack := _lacking(asked[node], event, erased[node])):
            yield f"{lack}: {asked[node]}, then {event}"


def _lacking(request, seen, erased):
    if seen["state"] == "error" or seen["state"].endswith("failed"):
        return None if seen["error"] else "a failure with no reason"
    if seen["state"] != GOALS[request["verb"]]:
        return "an accepted request was lost"
    if request["erases"] and (seen["disk"] or not erased):
        return "the disk was not erased"
    if request["verb"] == "active" and not request["image"] == seen["image"] == seen["disk"]:
        return "the image is not the one that was acknowledged"
    if request["verb"] == "clean" and request["version"] != seen["version"]:
        return "the firmware was not flashed"
    return None


def _recoveries_finish(timeline):
    ends = timeline.of("recovered", "returned")
    return (str(event) for event in ends if event["status"] != "finished")


def _done_once(timeline):
    """No two requests name the same image."""
    deeds = Counter((e.subject, e.kind, e["image"]) for e in timeline.of("written", "flashed"))
    for (node, deed, image), times in deeds.items():
        if times > 1:
            yield f"{node} was {deed} {times} times with {image}"
    for event in timeline.of("evacuated"):
        if event["moving_already"]:
            yield f"a server was evacuated twice: {event}"


def _erased_once(timeline):
    """A request with an unknown outcome may still take effect, until a later one is accepted."""
    allowed, latest = defaultdict(list), {}
    for event in timeline.of("asks", "told", "erased"):
        node = event.subject
        if event.kind == "asks":
            latest[node] = event
            allowed[node] += [event] if event["erases"] else []
        elif event.kind == "told" and event["outcome"] in (ACCEPTED, REFUSED):
            keeps_latest = event["outcome"] == ACCEPTED
            allowed[node] = [e for e in allowed[node] if (e is latest[node]) == keeps_latest]
        elif event.kind == "erased" and allowed[node]:
            allowed[node].pop()
        elif event.kind == "erased":
            yield f"a disk was erased more often than was asked: {event}"


def _allocated_once(timeline):
    nodes = {}
    for event in timeline.of("allocated", "frees"):
        if event.kind == "frees":
            nodes.pop(event["uuid"])
            continue
        if event["node"] and event["node"] in nodes.values():
            yield f"a node went to two allocations: {event}"
        nodes[event["uuid"]] = event["node"]


def _moved_only_when_off(timeline):
    yield from map(str, timeline.of("ran twice"))
    for event in timeline.of("evacuated"):
        if event["source_has_power"]:
            yield f"a server left a host that has power: {event}"


def _holds_hold(timeline):
    held = set()
    for event in timeline.of("held", "released", "powered on"):
        if event.kind == "held":
            held.add(event.subject)
        elif event.kind == "released":
            held.discard(event.subject)
        elif event.subject in held:
            yield f"a held node was powered on: {event}"


def _only_the_silent_are_fenced(timeline):
    for event in timeline.of("powered off"):
        if event["reporting"] and not event["asked"]:
            yield f"a reporting host was fenced: {event}"


def _disks_are_kept(timeline):
    """No client asks for a rebuild."""
    return map(str, timeline.of("rebuilt", "lost its disk"))


def _nothing_stays(timeline):
    return (event["what"] for event in timeline.of("left over"))
