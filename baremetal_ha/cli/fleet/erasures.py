"""baremetal-ha erasure list and show."""

import argparse
import sys
from collections.abc import Iterator
from typing import Any, Final

from baremetal_ha.cli.fleet.selection import add_command, connect
from baremetal_ha.cli.operate.context import ident
from baremetal_ha.cli.output import Output, cell, labelled, table, write_csv
from baremetal_ha.model.erasure import Outcome
from baremetal_ha.model.errors import NotFound
from baremetal_ha.model.json import JsonObject

_COLUMNS: Final = {
    "uuid": "Record",
    "started_at": "Started (UTC)",
    "node": "Node",
    "step": "Step",
    "outcome": "Outcome",
    "user": "Asked by",
    "serials": "Disks",
}
_CSV: Final = (
    *("uuid", "node_name", "node_uuid", "system_serial", "instance_uuid", "step", "outcome"),
    *("started_at", "ended_at", "user", "project", "error", "disks_error"),
    *(f"disk_{key}" for key in ("name", "serial", "wwn", "model", "size", "in_result")),
)
_OUTCOMES: Final = {
    Outcome.RUNNING: "The agent is at work.",
    Outcome.SUCCEEDED: "The agent reported success.",
    Outcome.FAILED: "The agent reported a failure:",
    Outcome.UNCONFIRMED: "The agent never reported a result, so any disk may still hold data.",
}
# What each of the stock agent's steps does, and so the most that its success can mean.
_MEANINGS: Final = {
    "deploy.erase_devices": "It erases whole disks, by their own erase command or by overwriting. "
    "The agent does not say which, and passes over members of a software RAID without a word.",
    "deploy.erase_devices_metadata": "It removes partition tables and signatures only. The data "
    "stays readable.",
    "deploy.erase_devices_express": "It erases NVMe disks where it can, and else removes partition "
    "tables and signatures only. The agent does not say which.",
}
_IN_RESULT: Final = {True: "yes", False: "NO: it was passed over", None: "it names no disks"}


def declare(commands: Any) -> None:
    listing = add_command(commands, "list", _list, "List erasures, also those of deleted nodes.")
    listing.add_argument("nodes", nargs="*", metavar="NODE", help="a name, then or now, or a UUID")
    listing.add_argument("--serial", help="only those of this disk or machine")
    listing.add_argument("--csv", action="store_true", help="print CSV, with a row for each disk")
    show = add_command(commands, "show", _show, "Show one record, and what it does not prove.")
    show.add_argument("record", type=ident, metavar="RECORD", help="its UUID")


def _list(args: argparse.Namespace) -> int:
    api, found = connect(args).baremetal, dict[str, JsonObject]()
    for node in args.nodes or [None]:
        records = api.every("erasures", node=node, serial=args.serial)
        if not records and (node or args.serial):
            wanted = (node and f"node {node}", args.serial and f"serial {args.serial}")
            raise NotFound(f"No erasure is recorded for {' and '.join(filter(None, wanted))}.")
        found |= {record["uuid"]: record for record in records}
    records = sorted(found.values(), key=lambda record: record["started_at"])
    if args.json:
        Output(as_json=True).json(records)
    elif args.csv:
        write_csv(sys.stdout, _CSV, (row for record in records for row in _by_disk(record)))
    else:
        Output(as_json=False).records([_brief(record) for record in records], _COLUMNS)
    return 0


def _brief(record: JsonObject) -> JsonObject:
    serials = [
        (disk["serial"] or f"{disk['name']} (no serial)")
        + " (passed over)" * (disk["in_result"] is False)
        for disk in record["disks"]
    ]
    node = record["node_name"] or record["node_uuid"]
    return record | {"node": node, "serials": ", ".join(serials) or "none listed"}


def _by_disk(record: JsonObject) -> Iterator[JsonObject]:
    for disk in record["disks"] or [{}]:
        yield record | {f"disk_{key}": value for key, value in disk.items()}


def _show(args: argparse.Namespace) -> int:
    record = connect(args).baremetal.get("erasures", args.record)
    if args.json:
        Output(as_json=True).json(record)
        return 0
    shown = {name: cell(name, value) for name, value in record.items()}
    for title, text in {
        "Node": f"{shown['node_name']} ({shown['node_uuid']})".strip(),
        "Serial": shown["system_serial"],
        "Instance": shown["instance_uuid"],
        "Asked by": " of project ".join(filter(None, (shown["user"], shown["project"]))),
        "Request": shown["request_id"],
        "Step": f"{shown['step']}. {_MEANINGS.get(record['step'], '')}",
        "Settings": ", ".join(f"{key}={value}" for key, value in record["settings"].items()),
        "Agent": shown["agent_version"],
        "Started": f"{shown['started_at']} UTC",
        "Ended": shown["ended_at"] and f"{shown['ended_at']} UTC",
        "Outcome": f"{_OUTCOMES[record['outcome']]} {shown['error']}",
        "Disks": shown["disks_error"] and f"The agent did not list them. {shown['disks_error']}",
    }.items():
        if text:
            print(labelled(title, text.strip()))
    if record["disks"]:
        keys = ("name", "serial", "wwn", "model", "size")
        rows = (
            [*(cell(key, disk[key]) for key in keys), _IN_RESULT[disk["in_result"]]]
            for disk in record["disks"]
        )
        print(table(["Disk", "Serial", "WWN", "Model", "Bytes", "In the agent's result"], rows))
    return 0
