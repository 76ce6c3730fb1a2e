"""baremetal-ha recovery ... and baremetal-ha job ..."""

import argparse
import math
import sys
import time
from functools import partial
from typing import Final

from oslo_utils.uuidutils import is_uuid_like

from baremetal_ha.cli.exits import BAD_NEWS
from baremetal_ha.cli.operate.context import Context, Group
from baremetal_ha.cli.output import harmless
from baremetal_ha.model.errors import Invalid, NotFound, Unavailable
from baremetal_ha.model.explanation import duration
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.recovery import UNFINISHED, JobKind, Status

POLL: Final = 0.5
SINGULAR: Final = {"recoveries": "recovery", "jobs": "job"}
WORK: Final = "its UUID, or a host's name for that host's latest"


def declare_recoveries(group: Group) -> None:
    _declare_views(group, "recoveries")
    summary = "Vouch that the host is off, so that its servers are moved with no proof."
    confirm = group.add("confirm-fence", _confirm, summary, which=WORK)
    confirm.add_argument("--yes", action="store_true", help="do not ask again")
    summary = "Let a silent host be powered off in spite of the brake or an outage."
    group.add("approve-fence", partial(_order, "approve_fence"), summary, which=WORK)
    summary = "End a recovery, once its moves under way have ended. A fenced host stays off."
    group.add("cancel", partial(_order, "cancel"), summary, which=WORK)
    summary = (
        "Go on now with a host's recovery that has failed, was cancelled or waits for its host."
    )
    group.add("retry", partial(_order, "retry"), summary, which=WORK)
    summary = "Start elsewhere the servers that wait for their host. Disks on that host are lost."
    rebuild = group.add("rebuild", _rebuild, summary, which=WORK)
    rebuild.add_argument("--yes", action="store_true", help="do not ask again")


def declare_jobs(group: Group) -> None:
    _declare_views(group, "jobs")
    group.add("cancel", partial(order_job, "cancel"), "End a job.", which=WORK)
    group.add("retry", partial(order_job, "retry"), "Run a failed job again.", which=WORK)


def _declare_views(group: Group, kind: str) -> None:
    lister = group.add("list", partial(_list, kind), f"List {kind}, newest first.")
    lister.add_argument("--host", help="only this host's")
    lister.add_argument("--status", choices=[status.value for status in Status])
    lister.add_argument("--limit", type=int, default=50, metavar="N", help="default: 50")
    group.add("show", partial(_show, kind), f"Show a {SINGULAR[kind]}.", which=WORK)
    summary = "List the servers that it moves, with the project and the downtime of each."
    group.add("moves", partial(_moves, kind), summary, which=WORK)
    summary = "Show each piece of evidence, decision and action."
    timeline = group.add("timeline", partial(_timeline, kind), summary, which=WORK)
    timeline.add_argument("--follow", action="store_true", help="go on until it ends")
    add_timeout(timeline)


def add_timeout(parser: argparse.ArgumentParser) -> None:
    meaning = "stop waiting after this long; the work goes on"
    parser.add_argument("--timeout", type=float, default=math.inf, metavar="SECONDS", help=meaning)


def follow(run: Context, kind: str, uuid: str) -> int:
    """Print the timeline as it grows, until the work ends."""
    deadline, shown = time.monotonic() + run.args.timeout, 0
    while True:
        work = run.api.get(kind, uuid)[SINGULAR[kind]]
        timeline = run.api.get(kind, uuid, "timeline")["timeline"]
        for entry in timeline[shown:]:
            run.out.entry(entry)
        shown = len(timeline)
        if work["status"] not in UNFINISHED:
            break
        if time.monotonic() >= deadline:
            text = f"The {SINGULAR[kind]} {uuid} is still {work['status']}."
            raise Unavailable(f"{text} {work['awaiting']}" if work["awaiting"] else text)
        time.sleep(POLL)
    if run.out.as_json:
        run.out.json(work | {"timeline": timeline})
    else:
        print(f"The {SINGULAR[kind]} has ended: {work['outcome']}.")
    return BAD_NEWS if work["status"] == Status.FAILED else 0


def _find(run: Context, kind: str, **filters: str) -> JsonObject:
    which = run.args.which
    if is_uuid_like(which):
        work: JsonObject = run.api.get(kind, which)[SINGULAR[kind]]
        return work
    found: list[JsonObject] = run.api.get(kind, host_name=which, **filters)[kind]
    if not found and kind == "jobs":
        segments = [s["uuid"] for s in run.api.get("protection")["segments"] if s["name"] == which]
        for uuid in segments:
            found = run.api.get(kind, segment_uuid=uuid, kind=JobKind.ROLL)[kind]
    if not found:
        raise NotFound(f"No {SINGULAR[kind]} is known for a host named {which}.")
    # A report that came later and was ignored must not hide the recovery that is under way.
    return next((work for work in found if work["status"] in UNFINISHED), found[0])


def _list(kind: str, run: Context) -> None:
    args = run.args
    found = run.api.get(kind, host_name=args.host, status=args.status, limit=args.limit)[kind]
    if not run.out.as_json:
        found = [work | {"note": work["awaiting"] or work["message"]} for work in found]
    what = {"type": "Type"} if kind == "recoveries" else {"kind": "Kind"}
    columns = {"uuid": "UUID", "created_at": "Opened (UTC)", "host_name": "Host", **what}
    run.out.records(found, columns | {"outcome": "Status", "note": "Note"})


def _show(kind: str, run: Context) -> None:
    run.out.record(_find(run, kind))


def _timeline(kind: str, run: Context) -> int:
    uuid = _find(run, kind)["uuid"]
    if run.args.follow:
        return follow(run, kind, uuid)
    timeline = run.api.get(kind, uuid, "timeline")["timeline"]
    if run.out.as_json:
        run.out.json(timeline)
    for entry in timeline:
        run.out.entry(entry)
    return 0


def _order(name: str, run: Context) -> None:
    recovery = _find(run, "recoveries", type="COMPUTE_HOST")
    recovery = run.api.call("POST", "recoveries", recovery["uuid"], name)["recovery"]
    if run.out.as_json:
        run.out.json(recovery)
    else:
        # Its record still tells of what it waited for before the order.
        line = f"baremetal-ha recovery timeline --follow {recovery['uuid']}"
        print(f"Accepted. To watch the recovery of {harmless(recovery['host_name'])}, run: {line}")


def order_job(name: str, run: Context, body: JsonObject | None = None) -> None:
    job = run.api.call("POST", "jobs", _find(run, "jobs")["uuid"], name, body=body)["job"]
    if run.out.as_json:
        run.out.json(job)
    else:
        line = f"baremetal-ha job timeline --follow {job['uuid']}"
        print(f"The {job['kind']} job has the order. To watch: {line}")


def _moves(kind: str, run: Context) -> None:
    only = {"type": "COMPUTE_HOST"} if kind == "recoveries" else {}
    moves = run.api.get(kind, _find(run, kind, **only)["uuid"], "moves")["moves"]
    for move in () if run.out.as_json else moves:
        if move["downtime"] is not None:
            move["downtime"] = duration(move["downtime"]) + " so far" * move["still_down"]
    columns = {"instance_name": "Server", "project_id": "Project", "type": "Type"}
    columns |= {"dest_host": "To", "status": "Status", "downtime": "Downtime"}
    run.out.records(moves, columns | {"message": "Note"})


def _confirm(run: Context) -> None:
    recovery = _find(run, "recoveries", type="COMPUTE_HOST")
    host = harmless(recovery["host_name"])
    risk = f"If {host} still runs, two copies of each server will write to the same disks."
    _ask_first(run, host, risk, "confirm that it is off")
    run.args.which = recovery["uuid"]
    _order("confirm_fence", run)


def _rebuild(run: Context) -> None:
    recovery = _find(run, "recoveries", type="COMPUTE_HOST")
    host = harmless(recovery["host_name"])
    servers = run.api.get("recoveries", recovery["uuid"], "waiting_servers")["servers"]
    if servers:
        names = ", ".join(f"{each['instance_name']} ({each['instance_uuid']})" for each in servers)
        risk = (
            f"These servers will be made anew from their images: {harmless(names)}. All data on "
            f"their root and ephemeral disks on {host} is lost, and is deleted when the host "
            "starts again. Their volumes are kept."
        )
        _ask_first(run, host, risk, "rebuild them")
    run.args.which = recovery["uuid"]
    _order("rebuild", run)


def _ask_first(run: Context, host: str, risk: str, purpose: str) -> None:
    if run.args.yes:
        return
    if not sys.stdin.isatty():
        raise Invalid(f"{risk} Add --yes to {purpose}.")
    print(risk, f"Type the host's name to {purpose}: ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip() != host:
        raise Invalid("That is not the host's name. Nothing was done.")
