"""baremetal-ha host ..."""

import argparse
from typing import Final

from baremetal_ha.cli.exits import BAD_NEWS
from baremetal_ha.cli.operate import job_batches
from baremetal_ha.cli.operate.context import Context, Group, ident
from baremetal_ha.cli.operate.work import add_timeout, follow
from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.recovery import JobKind
from baremetal_ha.model.segment import Maintenance, ProtectionState, Storage

HOST: Final = "the host's name or UUID"
COLUMNS: Final = {
    "name": "Host",
    "segment_name": "Segment",
    "reserved": "Spare",
    "node": "Node",
    "link": "Link",
    "disks": "Storage",
    "power": "Power",
    "state": "State",
}


def declare(group: Group) -> None:
    lister = group.add("list", _list, "List hosts, with their links and fences.")
    lister.add_argument("--segment", help="only this segment's")
    group.add("show", _show, "Show a host's link and fence.", host=HOST)
    group.add(
        "link",
        _link,
        "Link a host to the node that fences it, or trust a suspended link again.",
        host=HOST,
        node="the node's name or UUID",
    )
    group.add("unlink", _unlink, "Remove a host's link.", host=HOST)
    summary = "Give each of two hosts the other's node, as when their BMCs were mixed up."
    group.add("swap-links", _swap_links, summary, host=HOST, other=HOST)
    setter = group.add("set", _set, "Say what only you know of a host.", host=HOST)
    meaning = "where its servers' disks are: on storage that other hosts see, or on its own"
    setter.add_argument("--storage", choices=[*map(str, Storage), "unknown"], help=meaning)
    meaning = "an address from which it sends kdump notices, or '' for none"
    setter.add_argument("--address", help=meaning)
    summary = "Recover a host that is down and left alone. It is fenced once it is silent."
    add_waiting(group.add("recover", _recover, summary, host=HOST))
    summary = "Power an empty host off and on, to prove its link."
    add_waiting(group.add("fence-test", _test_fence, summary, host=HOST))

    release = group.add("release", _release, "Return hosts to service.")
    release.add_argument("hosts", metavar="HOST", nargs="*", type=ident, help=HOST)
    release.add_argument("--segment", help="all of this segment's hosts that have failed")
    meaning = "power on even if that deletes the disk of a server that has not arrived elsewhere"
    release.add_argument("--force", action="store_true", help=meaning)
    meaning = "then migrate back the servers that a drain or a recovery took from each host"
    release.add_argument("--bring-back", action="store_true", help=meaning)
    job_batches.add_arguments(release)


def add_waiting(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--no-wait", action="store_true", help="start it and return")
    add_timeout(parser)


def _list(run: Context) -> None:
    hosts = run.api.every("hosts", segment=run.args.segment, sort_key="name", sort_dir="asc")
    run.out.records(hosts if run.out.as_json else list(map(_row, hosts)), COLUMNS)


def _row(host: JsonObject) -> JsonObject:
    seen = host["storage_seen"] and f"seems {host['storage_seen']}"
    return host | {
        "node": host["node_name"] or host["node_uuid"],
        "link": host["node_uuid"] and ("proved" if host["link_proof"] else "unverified"),
        "disks": host["storage"] or seen or "unknown",
        "state": _state(host),
    }


def _state(host: JsonObject) -> str:
    standing = host["standing"]
    if standing == ProtectionState.MAINTENANCE:
        return f"maintenance ({host['maintenance_cause'] or 'operator'})"
    if host["draining"] and standing == ProtectionState.PROTECTED:
        return f"{standing}, and takes no new servers (drain)"
    unfenceable = (
        ProtectionState.DOWN,
        ProtectionState.LINK_SUSPENDED,
        ProtectionState.BMC_UNREACHABLE,
        ProtectionState.NOT_LINKED,
    )
    return f"{standing}: {host['standing_reason']}" if standing in unfenceable else str(standing)


def _show(run: Context) -> None:
    run.out.record(run.api.get("hosts", run.args.host)["host"])


def _link(run: Context) -> None:
    body = {"link": {"node": run.args.node}}
    run.out.record(run.api.call("PUT", "hosts", run.args.host, "link", body=body)["host"])


def _unlink(run: Context) -> None:
    run.api.call("DELETE", "hosts", run.args.host, "link")
    _show(run)


def _swap_links(run: Context) -> None:
    names = run.args.host, run.args.other
    run.api.call("POST", "hosts", names[0], "swap_link", body={"swap_link": {"host": names[1]}})
    hosts = [run.api.get("hosts", name)["host"] for name in names]
    run.out.records(hosts if run.out.as_json else list(map(_row, hosts)), COLUMNS)


def _set(run: Context) -> None:
    given = {"storage": run.args.storage, "address": run.args.address}
    settings = {
        name: None if value in ("", "unknown") else value
        for name, value in given.items()
        if value is not None
    }
    if not settings:
        raise Invalid("Name a setting to change: --storage or --address.")
    answer = run.api.call("PUT", "hosts", run.args.host, "settings", body={"settings": settings})
    run.out.record(answer["host"])


def _recover(run: Context) -> int:
    return show_work(
        run, "recoveries", run.api.call("POST", "hosts", run.args.host, "recover")["recovery"]
    )


def _test_fence(run: Context) -> int:
    return show_work(run, "jobs", run.api.call("POST", "hosts", run.args.host, "fence_test")["job"])


def _release(run: Context) -> int:
    names = list(dict.fromkeys(run.args.hosts))
    if bool(names) == bool(run.args.segment):
        raise Invalid("Name the hosts to release, or give --segment, but not both.")
    if run.args.force and len(names) != 1:
        raise Invalid("--force may delete a disk, so it takes exactly one host.")
    query = {"force": run.args.force, "bring_back": run.args.bring_back}
    if len(names) == 1:
        release = run.api.call("POST", "hosts", names[0], "release", query=query)["job"]
        status = show_work(run, "jobs", release)
        return _follow_bring_back(run, release) if run.args.bring_back and not status else status
    if run.args.segment:
        hosts = run.api.every("hosts", segment=run.args.segment, sort_key="name", sort_dir="asc")
        # A host that a person has put on maintenance is theirs to release, by its name.
        names = [host["name"] for host in hosts if host["maintenance_cause"] == Maintenance.FAILURE]
    return job_batches.run_on(run, names, "release", {}, query)


def _follow_bring_back(run: Context, release: JsonObject) -> int:
    if run.args.no_wait:
        return 0
    jobs = run.api.get("jobs", host_name=release["host_name"], kind=JobKind.BRING_BACK)["jobs"]
    if not jobs or jobs[0]["created_at"] < release["created_at"]:
        return BAD_NEWS
    return follow(run, "jobs", jobs[0]["uuid"])


def show_work(run: Context, kind: str, work: JsonObject) -> int:
    if run.args.no_wait:
        run.out.record(work)
        return 0
    return follow(run, kind, work["uuid"])
