"""baremetal-ha audit"""

import argparse
import json
from collections.abc import Iterator
from typing import Any, Final

from baremetal_ha.cli.operate.context import Context
from baremetal_ha.cli.operate.periods import add_period
from baremetal_ha.cli.output import cell, complain, harmless
from baremetal_ha.model.audit import Action, Area, Source
from baremetal_ha.model.json import JsonObject

PAGE: Final = 1000
_FILTERS: Final = ("object", "object_type", "action", "actor", "source", "request_id")
_LEFT_OUT: Final = {
    Area.BAREMETAL: "Changes of nodes are left out. To see them, log in with OS_SYSTEM_SCOPE=all.",
    Area.INSTANCE_HA: "Fences, and changes of segments and hosts, are left out. They need the "
    "admin role.",
}


def declare(parser: argparse.ArgumentParser) -> None:
    parser.description = "Show who changed what, when and why. The newest entry comes last."
    parser.add_argument(
        "object", nargs="?", metavar="NAME", help="a name or UUID, also of a deleted object"
    )
    parser.add_argument(
        "--type", dest="object_type", metavar="TYPE", help="node, port, segment, host, job..."
    )
    parser.add_argument("--action", choices=list(map(str, Action)), help="only this kind of change")
    parser.add_argument("--actor", metavar="USER", help="only this user's changes")
    parser.add_argument(
        "--source", choices=list(map(str, Source)), help="only changes that came this way"
    )
    parser.add_argument("--request-id", metavar="ID", help="a request, and all that came of it")
    add_period(parser, "the oldest entry")
    parser.add_argument(
        "--limit", type=_count, default=50, help="the newest so many, or 0 for all (default: 50)"
    )
    parser.set_defaults(run=_audit)


def _count(text: str) -> int:
    if not (text.isascii() and text.isdigit()):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number")
    return int(text)


def _audit(run: Context) -> None:
    args, most = run.args, run.args.limit
    query = {name: value for name in (*_FILTERS, "since", "until") if (value := vars(args)[name])}
    entries: list[JsonObject] = []
    # One more than is shown tells whether there are older ones.
    while not most or len(entries) <= most:
        limit = min(most + 1 - len(entries), PAGE) if most else PAGE
        answer = run.api.get("audit", limit=limit, **query)
        if not answer["audit"]:
            break
        entries += answer["audit"]
        query["marker"] = entries[-1]["uuid"]
    shown = entries[: most or None][::-1]
    if run.out.as_json:
        run.out.json(shown)
    else:
        print("\n".join(line for entry in shown for line in _lines(entry)) or "No entry matches.")
    if len(shown) < len(entries):
        complain("Older entries are left out. --limit 0 shows them all.")
    for area in answer["hidden"]:
        complain(_LEFT_OUT[area])


def _lines(entry: JsonObject) -> Iterator[str]:
    subject = f"{entry['object_type']} {entry['object_name'] or entry['object_uuid']}"
    who = entry["actor"] + (f" from {entry['address']}" if entry["address"] else "")
    heading = f"{cell('_at', entry['time'])} UTC  {entry['action']}  {subject}  by {who}"
    yield harmless(heading + (f"  {entry['request_id']}" if entry["request_id"] else ""))
    for each in entry["changes"]:
        yield harmless(f"    {each['field']}: {_difference(each['old'], each['new'], entry)}")
    if entry["reason"]:
        yield harmless(f"    Reason: {entry['reason']}")


def _difference(old: Any, new: Any, entry: JsonObject) -> str:
    if entry["action"] == Action.DELETE:
        return _value(old)
    return _value(new) if old is None else f"{_value(old)} -> {_value(new)}"


def _value(value: Any) -> str:
    if value is None:
        return "(none)"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
