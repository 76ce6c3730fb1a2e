"""The `deploy` command: check every node, ask, then take them all to `active`."""

import argparse
import sys
from contextlib import closing
from pathlib import Path
from typing import Final

from baremetal_ha import conf
from baremetal_ha.api.bulk import sheets
from baremetal_ha.api.bulk.client import label, ports_of
from baremetal_ha.api.bulk.courses import Course, Move, Route, Stopped
from baremetal_ha.api.bulk.deploy.images import Images
from baremetal_ha.api.bulk.deploy.plans import (
    REBUILDABLE,
    Choices,
    Plan,
    Planner,
    warnings,
)
from baremetal_ha.api.bulk.deploy.wish import Wish
from baremetal_ha.cli import provisioning
from baremetal_ha.cli.client import Client
from baremetal_ha.cli.deploy import wishes
from baremetal_ha.cli.deploy.file_offers import FileOffers
from baremetal_ha.cli.exits import FAILED
from baremetal_ha.cli.output import Output, agrees, complain, harmless, list_problems, table
from baremetal_ha.cli.site import Site
from baremetal_ha.model.errors import Error, Invalid
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.states import State, Verb

NOTHING: Final = "Nothing was deployed."


def main(argv: list[str]) -> int:
    parser = _parser()
    args = parser.parse_intermixed_args(argv[1:])
    if not (args.nodes or args.sheet):
        parser.error("name the nodes, or give --sheet")
    args.skip_deployed |= args.retry
    problems: list[str] = []
    asked = _wishes(args, problems)
    api = Site(args.os_cloud, None, args.url).baremetal
    choices, options = (
        Choices(args.rebuild, args.retry, args.skip_deployed, args.no_wait),
        conf.load(),
    )
    planner = Planner(api, options, Images(options), choices, problems)
    plans = planner.plans(asked)
    if problems:
        list_problems(problems, NOTHING)
        return FAILED
    if plans:
        _show_plans(plans)
    if args.dry_run:
        _show_outcome([Course(api, p.node, _stay()) for p in plans], planner.skipped, args)
        return 0
    disks = f"the disks of {_nodes(len(plans))}"
    if running := [label(plan.node) for plan in plans if plan.node["power_state"] == "power on"]:
        disks += f" (powered on: {', '.join(running[:10])}{' and more' if running[10:] else ''})"
    if plans and not (args.yes or agrees(f"Overwrite {disks}?")):
        raise Error(f"{NOTHING} To overwrite {disks}, answer yes or give --yes.")
    with closing(FileOffers(api.url)) as offers:
        courses = [
            Course(
                api, plan.node, _route(api, plan, offers.instance_info(plan.image), args.no_wait)
            )
            for plan in plans
        ]
        try:
            provisioning.follow(courses, args.timeout)
        except KeyboardInterrupt:
            complain("Stopped. What has begun goes on, but a local image is no longer served.")
            raise
    _show_outcome(courses, planner.skipped, args)
    return FAILED if any(course.failure for course in courses) else 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="baremetal-ha deploy",
        description="Put an image on nodes, with their names, keys and networks. Every node is "
        "checked before any is touched. New nodes are verified, inspected and cleaned first.",
    )
    add = parser.add_argument
    add("nodes", nargs="*", metavar="NODE", help="a name or UUID; with --sheet, only these rows")
    add("--sheet", type=Path, metavar="FILE", help="a spreadsheet with a node in each row")
    add = parser.add_argument_group("for each node, unless its row says otherwise").add_argument
    add("--image", help="a file, a URL or a Glance image's UUID")
    add("--checksum", help="the image's, or a list's URL (default: a list beside the image)")
    add("--disk", help="such as /dev/sda or serial=S3EV (default: the smallest of 4 GiB or more)")
    add("--hostname", help="default: the node's name")
    add("--ssh-key", action="append", metavar="KEY", help="a public key or its file; repeatable")
    add("--user", help="who logs in with the keys (default: the image's own user)")
    add("--user-data", metavar="FILE", help="a cloud-config or a script")
    add("--address", action="append", help="such as 192.0.2.50/24; repeatable (default: DHCP)")
    add("--netmask", help="for addresses with no prefix length")
    add("--gateway", action="append", help="one for IPv4, and one for IPv6")
    add("--dns", action="append", help="a name server; repeatable")
    add("--mac", action="append", help="of the interface to use, or of each in the bond")
    add("--bond", metavar="MODE", help="such as 802.3ad or active-backup")
    add("--vlan", metavar="ID", help="put the addresses on this tagged VLAN")
    add("--mtu")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--rebuild", action="store_true", help="overwrite nodes that are deployed")
    add("--skip-deployed", action="store_true", help="pass over nodes that are deployed")
    add("--retry", action="store_true", help="that, and overwrite those whose deployment failed")
    add = parser.add_argument
    add("--yes", "-y", action="store_true", help="do not ask before overwriting disks")
    add("--dry-run", action="store_true", help="only check")
    add("--no-wait", action="store_true", help="end once every deployment has begun")
    add("--timeout", type=float, metavar="MINUTES", help="stop waiting after this long")
    add("--json", action="store_true", help="print the outcome as JSON")
    sheets.add_options(parser)
    provisioning.add_api_options(parser)
    return parser


def _wishes(args: argparse.Namespace, problems: list[str]) -> list[Wish]:
    if args.sheet is None and len(args.nodes) == 1 and args.nodes[0].endswith(sheets.SUFFIXES):
        args.sheet = Path(args.nodes.pop())
    if args.sheet is None:
        return [wishes.from_flags(name, args) for name in args.nodes]
    try:
        rows = wishes.from_sheet(args, problems)
    except Invalid as problem:
        problems.append(str(problem))
        return []
    named, listed = set(map(str.lower, args.nodes)), {row.node.lower() for row in rows}
    problems += [f"{args.sheet}: It has no row for {name}." for name in sorted(named - listed)]
    return [row for row in rows if not named or row.node.lower() in named]


def _show_plans(plans: list[Plan]) -> None:
    rows = (
        [
            label(plan.node),
            f"{plan.node['provision_state']}, {plan.node['power_state'] or 'power unknown'}",
            plan.host_name,
            plan.network_in_words,
            plan.image_name,
        ]
        for plan in plans
    )
    headings = ["Node", "Now", "Host name", "Network", "Image"]
    print(table(headings, ([harmless(cell) for cell in row] for row in rows)), file=sys.stderr)
    for warning in warnings(plans):
        complain(warning)


def _stay() -> Route:
    yield from ()


def _route(api: Client, plan: Plan, offered: JsonObject, no_wait: bool) -> Route:
    node = plan.node
    unused = node["provision_state"] not in REBUILDABLE
    if unused and not ports_of(api, node):
        node = yield from provisioning.verification(node)
        node = yield from provisioning.inspection(api, node, may_reboot=True)
    try:
        drive = plan.config_drive(api)
    except Invalid as problem:
        raise Stopped(f"{problem} Its disks are untouched.") from None
    if unused and node["provision_state"] != State.AVAILABLE:
        node = yield from provisioning.verification(node)
        node = yield Move(Verb.PROVIDE, State.AVAILABLE)
    yield plan.move(drive, offered, awaited=not no_wait)


def _show_outcome(courses: list[Course], skipped: list[str], args: argparse.Namespace) -> None:
    if args.json:
        told = {"nodes": provisioning.outcomes(courses), "skipped": skipped}
        Output(as_json=True).json(told | {"dry_run": args.dry_run})
        return
    failed = sum(course.failure is not None for course in courses)
    did = "Would deploy" if args.dry_run else "Began to deploy" if args.no_wait else "Deployed"
    print(
        f"{did} {_nodes(len(courses) - failed)}."
        + (f" Passed over as deployed already: {len(skipped)}." if skipped else "")
        + (f" Failed: {failed}." if failed else "")
    )
    provisioning.tell_failures(courses)


def _nodes(count: int) -> str:
    return "1 node" if count == 1 else f"{count} nodes"
