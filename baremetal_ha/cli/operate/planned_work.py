"""baremetal-ha host drain, segment roll, and the job commands that steer a roll."""

import argparse
import json
from functools import partial
from pathlib import Path
from typing import Final

from baremetal_ha.cli.exits import BAD_NEWS
from baremetal_ha.cli.operate import work
from baremetal_ha.cli.operate.context import Context, Group, ident
from baremetal_ha.cli.operate.hosts import HOST, add_waiting, show_work
from baremetal_ha.cli.operate.segments import SEGMENT
from baremetal_ha.inspection.yaml_file import read_documents
from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.json import JsonObject

_DRAINING: Final = ("reason", "migration_timeout", "on_timeout", "allow_stop", "force")
_ROLLING: Final = (
    "hosts",
    "wait_for_tool",
    "reboot",
    "runbook",
    "trust_links",
    "parallel",
    "window",
    "time_zone",
)


def declare_drain(group: Group) -> None:
    summary = "Migrate all servers off a running host, and put it on maintenance."
    parser = group.add("drain", _drain, summary, host=HOST)
    _add_draining(parser, "--parallel")
    meaning = "go on although not all servers fit, or a recovery is under way"
    parser.add_argument("--force", action="store_true", help=meaning)


def declare_roll(group: Group) -> None:
    summary = "Drain each host in turn, act on it, check it, and return it to service."
    parser = group.add("roll", _roll, summary, segment=SEGMENT)
    add = parser.add_argument
    meaning = "raise the alarm `host ready` for each empty host, and wait for `job continue`"
    add("--wait-for-tool", action="store_true", help=meaning)
    add("--reboot", action="store_true", help="shut each host down, and power it on again")
    meaning = "service each node with these firmware and BIOS steps: a JSON or YAML list"
    add("--steps", metavar="FILE", type=Path, help=meaning)
    add("--runbook", help="service each node with this runbook")
    meaning = "go on although links are unverified; a wrong one shuts down another host"
    add("--trust-links", action="store_true", help=meaning)
    meaning = "roll only this host; give it once for each"
    add("--host", dest="hosts", metavar="HOST", action="append", type=ident, help=meaning)
    meaning = "most hosts that are out at once, while there is room (default: 1)"
    add("--parallel", type=int, metavar="N", help=meaning)
    add("--window", metavar="HH:MM-HH:MM", help="begin hosts only between these times of day")
    add("--time-zone", metavar="ZONE", help="of the window, such as Europe/Berlin (default: UTC)")
    _add_draining(parser, "--parallel-migrations")
    add("--force", action="store_true", help="go on although no room is left for a failure")


def declare_orders(group: Group) -> None:
    roll = "the roll's UUID, or its segment's name"
    summary = "Let a roll begin no further host. Those under way go on to their end."
    group.add("pause", partial(work.order_job, "pause"), summary, which=roll)
    group.add("resume", partial(work.order_job, "resume"), "Let a paused roll go on.", which=roll)
    summary = "Tell a roll that your own tool has finished with a host."
    answer = group.add("continue", _continue, summary, which=work.WORK)
    answer.add_argument("--failed", action="store_true", help="the work failed, so stop the roll")
    answer.add_argument("--message", help="a note for the timeline")


def _add_draining(parser: argparse.ArgumentParser, parallel: str) -> None:
    add = parser.add_argument
    meaning = "most servers of a host that migrate at once (default: [drain] parallel)"
    add(parallel, dest="parallel_migrations", type=int, metavar="N", help=meaning)
    meaning = "how long a live migration may take (default: [drain] migration_timeout)"
    add("--migration-timeout", type=int, metavar="SECONDS", help=meaning)
    meaning = "what is done to one that takes longer (default: [drain] on_timeout)"
    add("--on-timeout", choices=["abort", "force-complete"], help=meaning)
    meaning = "stop a running server that cannot be live-migrated, move it, and start it again"
    add("--allow-stop", action="store_true", help=meaning)
    add("--dry-run", action="store_true", help="show what would be done, and do nothing")
    add_waiting(parser)


def _given(run: Context, *names: str) -> JsonObject:
    values = {name: getattr(run.args, name) for name in (*names, "parallel_migrations", *_DRAINING)}
    return {name: value for name, value in values.items() if value is not None}


def _drain(run: Context) -> int:
    path = "hosts", run.args.host, "drain"
    if not run.args.dry_run:
        return show_work(
            run, "jobs", run.api.call("POST", *path, body={"drain": _given(run)})["job"]
        )
    servers = run.api.get(*path, "plan")["servers"]
    if servers or run.out.as_json:
        columns = {"name": "Server", "id": "ID", "destination": "Would go to", "reason": "Why not"}
        run.out.records(servers, columns)
    else:
        print("The host has no servers.")
    return 0 if all(server["destination"] for server in servers) else BAD_NEWS


def _roll(run: Context) -> int:
    path, roll = ("segments", run.args.segment, "roll"), _given(run, *_ROLLING)
    if run.args.steps:
        roll["service_steps"] = _read_steps(run.args.steps)
    if not run.args.dry_run:
        return show_work(run, "jobs", run.api.call("POST", *path, body={"roll": roll})["job"])
    hosts = run.api.call("POST", *path, "plan", body={"roll": roll})["hosts"]
    columns = {"position": "Order", "name": "Host", "servers": "Servers"}
    run.out.records(hosts, columns | {"link_proved": "Link proved", "obstacle": "Note"})
    return BAD_NEWS if any(host["position"] and host["obstacle"] for host in hosts) else 0


def _read_steps(path: Path) -> object:
    if path.suffix.lower() == ".json":
        try:
            documents = [json.loads(path.read_bytes())]
        except OSError as error:
            raise Invalid(f"Cannot read {path}: {error.strerror}.") from None
        except json.JSONDecodeError as error:
            raise Invalid(f"{path}, line {error.lineno}: {error.msg}.") from None
        except (ValueError, RecursionError):
            raise Invalid(f"{path} is not JSON in UTF-8 or UTF-16.") from None
    else:
        documents = read_documents(str(path), on_off_as_text=True)
    if not (len(documents) == 1 and isinstance(documents[0], list) and documents[0]):
        raise Invalid(f"{path} must hold one list, with at least one step.")
    return documents[0]


def _continue(run: Context) -> None:
    answer = {"succeeded": not run.args.failed, "message": run.args.message}
    work.order_job("continue", run, {"continue": answer})
