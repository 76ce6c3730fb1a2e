"""baremetal-ha report"""

import argparse
import sys
from typing import Any, Final

from baremetal_ha.cli.client import Refused
from baremetal_ha.cli.operate.context import Context
from baremetal_ha.cli.operate.periods import add_period, moment
from baremetal_ha.cli.output import cell, table, write_csv
from baremetal_ha.model.errors import Error, Invalid
from baremetal_ha.model.explanation import duration
from baremetal_ha.model.json import JsonObject

_TOTALS: Final = {
    "failures": "Failures",
    "servers": "Servers",
    "still_down": "Still down",
    "downtime": "Downtime",
    "planned_downtime": "Of it planned",
    "longest": "Longest",
    "causes": "Causes",
}
_OUTAGES: Final = {
    "began_at": "Down since (UTC)",
    "instance_name": "Server",
    "project_id": "Project",
    "host_name": "Host",
    "cause": "Cause",
    "downtime": "Downtime",
    "ending": "Ending",
}
_TIMES: Final = ("downtime", "planned_downtime", "longest")
_FILTERS: Final = {"project": "project_id", "host": "host_name", "segment": "segment_name"}


def declare(parser: argparse.ArgumentParser) -> None:
    parser.description = "Show the failures of a period, their causes, and the servers' downtime."
    what = parser.add_mutually_exclusive_group()
    what.add_argument("--by", choices=sorted(_FILTERS), help="a row for each (default: segment)")
    what.add_argument(
        "--outages",
        action="store_true",
        help="a row for each outage of a server; a project's members may list their own",
    )
    add_period(parser, "30 days before the end")
    parser.add_argument("--project", metavar="ID", help="with --outages: only this project's")
    for name in ("host", "segment"):
        parser.add_argument(f"--{name}", metavar="NAME", help=f"with --outages: only this {name}'s")
    parser.add_argument("--csv", action="store_true", help="print CSV, with times in seconds")
    parser.set_defaults(run=_report)


def _report(run: Context) -> None:
    args = run.args
    only = {key: value for flag, key in _FILTERS.items() if (value := vars(args)[flag])}
    if args.csv and args.json:
        raise Invalid("Give --csv or --json, not both.")
    if only and not args.outages:
        raise Invalid("--project, --host and --segment need --outages. To sum up, use --by.")
    if args.outages:
        _outages(run, only)
    else:
        _totals(run, args.by or "segment")


def _totals(run: Context, by: str) -> None:
    try:
        report = run.api.get("report", by=by, since=run.args.since, until=run.args.until)["report"]
    except Refused as refusal:
        if refusal.status != 403:
            raise
        raise Error(f"{refusal} For your own project's servers, add --outages.") from None
    if run.out.as_json:
        run.out.json(report)
    elif run.args.csv:
        period = {name: cell("_at", report[name]) for name in ("since", "until")}
        rows = [row | {by: row["name"], "causes": _causes(row)} | period for row in report["rows"]]
        _csv([by, *_TOTALS, "outages", *period], rows)
    else:
        print(f"From {cell('_at', report['since'])} to {cell('_at', report['until'])} UTC")
        rows = [*report["rows"], report["total"] | {"name": "(all)"}]
        rows = [row | {"causes": _causes(row)} for row in rows]
        _table({"name": by.capitalize()} | _TOTALS, rows, "No host failed, and no server was down.")


def _outages(run: Context, only: dict[str, str]) -> None:
    since = run.args.since or moment("30d", run.args.until)
    found = run.api.every("outages", since=since, until=run.args.until, **only)
    found.sort(key=lambda outage: (outage["began_at"], outage["instance_name"]))
    if run.out.as_json:
        run.out.json(found)
        return
    rows = [outage | {"ending": outage["ending"] or "still down"} for outage in found]
    # A project's members are told of no host.
    hosts = ["host_name", "segment_name"] if any("host_name" in row for row in rows) else []
    if run.args.csv:
        times = [{name: cell(name, row[name]) for name in ("began_at", "ended_at")} for row in rows]
        names = ["instance_uuid", "instance_name", "project_id", *hosts, "cause", "began_at"]
        _csv([*names, "ended_at", "downtime", "ending"], list(map(dict.__or__, rows, times)))
    else:
        shown = {k: v for k, v in _OUTAGES.items() if hosts or k not in ("host_name", "project_id")}
        _table(shown, rows, "No server was down.")


def _causes(row: JsonObject) -> str:
    return ", ".join(f"{cause}: {count}" for cause, count in row["causes"].items())


def _csv(names: list[str], rows: list[JsonObject]) -> None:
    titles = {name: f"{name}_seconds" if name in _TIMES else name for name in names}
    records = [{title: row[name] for name, title in titles.items()} for row in rows]
    write_csv(sys.stdout, list(titles.values()), records)


def _table(columns: dict[str, str], rows: list[JsonObject], if_none: str) -> None:
    def shown(name: str, value: Any) -> str:
        return duration(value) if name in _TIMES else cell(name, value)

    if not any(row.get("failures") or row.get("outages", 1) for row in rows):
        print(if_none)
        return
    print(table(list(columns.values()), ([shown(n, row[n]) for n in columns] for row in rows)))
