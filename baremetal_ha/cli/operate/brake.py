"""baremetal-ha brake ..."""

import argparse
import sys
from typing import Final

from baremetal_ha.cli.exits import BAD_NEWS
from baremetal_ha.cli.operate.context import Context, Group, ident
from baremetal_ha.cli.output import cell, harmless
from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.json import JsonObject

# The most that one request may name.
BATCH: Final = 1000
_COLUMNS: Final = {"node": "Node", "provision_state": "State", "since_at": "Since (UTC)"}
_WITH_INSTANCE: Final = _COLUMNS | {"instance_uuid": "Instance", "instance_name": "Its name"}


def declare(group: Group) -> None:
    show = group.add("show", _show, "Show whether the brake is applied, and what it holds.")
    summary = "Release the brake. The nodes that it holds are erased."
    release = group.add("release", _release, summary)
    release.add_argument(
        "nodes", nargs="*", type=ident, metavar="NODE", help="erase only these, and keep the brake"
    )
    release.add_argument(
        "--allow", type=_count, default=0, metavar="N", help="let N more through within an hour"
    )
    release.add_argument("--yes", action="store_true", help="do not ask before erasing")
    summary = "Make held nodes active again, with their disks untouched."
    take_back = group.add("take-back", _take_back, summary)
    which = take_back.add_mutually_exclusive_group(required=True)
    which.add_argument("nodes", nargs="*", type=ident, metavar="NODE", default=[])
    which.add_argument("--all", action="store_true", help="every node that the brake holds")
    for parser in (show, release, take_back):
        parser.add_argument("--baremetal-url", metavar="URL", help="the Bare Metal API")


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of nodes")
    return int(text)


def _show(run: Context) -> int:
    brake = run.site.baremetal.get("brake")
    if run.out.as_json:
        run.out.json(brake)
    else:
        print(_summary(brake))
        for title, nodes, columns in (
            ("Let through:", brake["passed"], _COLUMNS),
            ("Held, with their disks untouched:", brake["held"], _WITH_INSTANCE),
        ):
            if nodes:
                print(title)
                _print_nodes(run, nodes, columns)
        if brake["applied_at"]:
            print("If that was meant: baremetal-ha brake release [--allow N]")
        if brake["held"]:
            print("To keep a held node's disks: baremetal-ha brake take-back NODE")
    return BAD_NEWS if brake["applied_at"] else 0


def _summary(brake: JsonObject) -> str:
    if not brake["limit"]:
        return "The brake on destruction is turned off by [conductor] destruction_limit."
    limit = f"Its limit is {brake['limit']} deployed nodes in {brake['period']} s."
    if brake["applied_at"]:
        since = cell("applied_at", brake["applied_at"])
        return f"The brake on destruction has been applied since {since} UTC. {limit}"
    if brake["allowance"]:
        until = cell("ends_at", brake["allowance_until"])
        limit += f" Until {until} UTC, {brake['allowance']} more may pass."
    return f"The brake on destruction is not applied. {limit}"


def _release(run: Context) -> None:
    api, args = run.site.baremetal, run.args
    if args.nodes and args.allow:
        raise Invalid("With names of nodes the brake stays applied, so --allow cannot be given.")
    body: JsonObject = {"nodes": args.nodes} if args.nodes else {"allow": args.allow}
    if not (args.nodes or args.yes):
        waiting = [node for node in api.get("brake")["held"] if node["waits"]]
        _confirm(waiting)
        body["at_most"] = len(waiting)
    released = api.call("POST", "brake", "release", body=body)["nodes"]
    if run.out.as_json:
        run.out.json(released)
        return
    if released:
        print("These nodes are now erased:")
        _print_nodes(run, released, _WITH_INSTANCE)
    if not args.nodes:
        more = f" Within an hour, {args.allow} more nodes may pass uncounted." if args.allow else ""
        print(f"The brake is released.{more} Repeat any request that it refused.")


def _confirm(waiting: list[JsonObject]) -> None:
    if not waiting:
        return
    names = ", ".join(harmless(node["name"] or node["uuid"]) for node in waiting[:20])
    more = f" and {len(waiting) - 20} more" if len(waiting) > 20 else ""
    risk = f"This erases the disks of {names}{more}."
    if not sys.stdin.isatty():
        raise Invalid(f"{risk} Add --yes to confirm that.")
    print(risk, f"Type their number, {len(waiting)}, to confirm: ", end="", file=sys.stderr)
    sys.stderr.flush()
    if sys.stdin.readline().strip() != str(len(waiting)):
        raise Invalid("That is not their number. Nothing was released.")


def _take_back(run: Context) -> None:
    api, taken = run.site.baremetal, []
    nodes = run.args.nodes or [node["uuid"] for node in api.get("brake")["held"]]
    for start in range(0, len(nodes), BATCH):
        body = {"nodes": nodes[start : start + BATCH]}
        taken += api.call("POST", "brake", "take_back", body=body)["nodes"]
    if run.out.as_json:
        run.out.json(taken)
    elif taken:
        _print_nodes(run, taken, _WITH_INSTANCE)
        print(
            "Each becomes active, and stays off. Attach its VIFs if it had any, then run: "
            "openstack baremetal node power on NODE"
        )
    else:
        print("The brake holds no node.")


def _print_nodes(run: Context, nodes: list[JsonObject], columns: dict[str, str]) -> None:
    rows = [
        node | {"node": node["name"] or node["uuid"], "since_at": node["since"]} for node in nodes
    ]
    run.out.records(rows, columns)
