"""Runs one kind of job on many hosts, a few at a time."""

import argparse
import sys
import time
from collections.abc import Mapping, Sequence

from baremetal_ha.cli.client import Refused
from baremetal_ha.cli.exits import BAD_NEWS
from baremetal_ha.cli.operate.context import Context
from baremetal_ha.cli.operate.work import POLL, add_timeout
from baremetal_ha.cli.output import harmless
from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.recovery import UNFINISHED, Status


def add_arguments(parser: argparse.ArgumentParser) -> None:
    meaning = "most hosts that boot at once, which spares the power supply (default: 4)"
    parser.add_argument("--parallel", type=int, default=4, metavar="N", help=meaning)
    parser.add_argument("--no-wait", action="store_true", help="start all jobs at once and return")
    add_timeout(parser)


def run_on(
    run: Context, hosts: Sequence[str], route: str, left_out: Mapping[str, str], query: JsonObject
) -> int:
    """One host's refusal or failure does not stop the rest. `left_out` has a reason by host."""
    if run.args.parallel < 1:
        raise Invalid("--parallel must be at least 1.")
    rows = {
        host: _row(host, "left out" if host in left_out else "not started", left_out.get(host))
        for host in hosts
    }
    queue = [host for host in hosts if host not in left_out]
    deadline = time.monotonic() + run.args.timeout

    def under_way() -> list[str]:
        return [host for host, row in rows.items() if row["status"] in UNFINISHED]

    while True:
        while queue and (run.args.no_wait or len(under_way()) < run.args.parallel):
            host = queue.pop(0)
            rows[host] = _start(run, host, route, query)
        if run.args.no_wait or not under_way() or time.monotonic() >= deadline:
            break
        time.sleep(POLL)
        for host in under_way():
            rows[host] = _of_job(run.api.get("jobs", rows[host]["uuid"])["job"])
            if rows[host]["status"] not in UNFINISHED and not run.out.as_json:
                print(f"{harmless(host)}: {rows[host]['status']}", file=sys.stderr)
    if rows or run.out.as_json:
        run.out.records(
            list(rows.values()), {"host_name": "Host", "status": "Status", "message": "Note"}
        )
    else:
        print("No host needs it.")
    good = (Status.FINISHED, "left out", *(UNFINISHED if run.args.no_wait else ()))
    return 0 if all(row["status"] in good for row in rows.values()) else BAD_NEWS


def _start(run: Context, host: str, route: str, query: JsonObject) -> JsonObject:
    try:
        answer = run.api.call("POST", "hosts", host, route, query=query)
    except Refused as refusal:
        if refusal.status not in (404, 409):
            raise
        return _row(host, "refused", str(refusal))
    return _of_job(answer["job"])


def _of_job(job: JsonObject) -> JsonObject:
    return _row(job["host_name"], job["status"], job["awaiting"] or job["message"], job["uuid"])


def _row(host: str, status: str, message: str | None, uuid: str | None = None) -> JsonObject:
    return {"host_name": host, "uuid": uuid, "status": status, "message": message}
