"""The nodes that a command works on, and the flags that the fleet's commands share."""

import argparse
from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import Any, Final

from baremetal_ha.api.bulk.client import label
from baremetal_ha.cli.client import Client
from baremetal_ha.cli.provisioning import add_api_options
from baremetal_ha.cli.site import Site
from baremetal_ha.model.errors import Invalid, NotFound
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.states import State

MOST_PARALLEL: Final = 200
_FILTERS: Final = ("provision_state", "resource_class", "conductor_group", "driver", "shard")
_FIELDS: Final = "uuid,name,provision_state,power_state,maintenance,driver,resource_class"


def add_command(
    commands: Any, name: str, run: Callable[[argparse.Namespace], int], summary: str
) -> argparse.ArgumentParser:
    parser: argparse.ArgumentParser = commands.add_parser(name, help=summary, description=summary)
    parser.set_defaults(run=run)
    parser.add_argument("--json", action="store_true", help="print JSON")
    add_api_options(parser)
    return parser


def add_selection(parser: argparse.ArgumentParser, *, dry_run: str, parallel: int) -> None:
    add = parser.add_argument
    add("nodes", nargs="*", metavar="NODE", help="a name, a UUID, or a pattern such as 'r2-*'")
    add("--all", action="store_true", help="every node")
    add("--provision-state", choices=list(State), metavar="STATE", help="only nodes in this state")
    for name in _FILTERS[1:]:
        flag, noun = f"--{name.replace('_', '-')}", name.replace("_", " ")
        add(flag, metavar="NAME", help=f"only nodes with this {noun}")
    at_once = f"nodes to work on at once (default: {parallel})"
    add("--parallel", type=_parallel, default=parallel, metavar="N", help=at_once)
    add("--dry-run", action="store_true", help=dry_run)


def _parallel(text: str) -> int:
    if not (text.isdecimal() and 1 <= int(text) <= MOST_PARALLEL):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from 1 to {MOST_PARALLEL}")
    return int(text)


def connect(args: argparse.Namespace) -> Site:
    return Site(args.os_cloud, getattr(args, "instance_ha_url", None), args.url)


def selected(api: Client, args: argparse.Namespace, *, changes: bool) -> list[JsonObject]:
    """By name. A command that `changes` machines takes every node only with --all."""
    filters = {name: getattr(args, name) for name in _FILTERS if getattr(args, name) is not None}
    if args.all and args.nodes:
        raise Invalid("Give either --all or the names of nodes.")
    if changes and not (args.all or args.nodes or filters):
        raise Invalid("Name the nodes, or give a filter such as --resource-class, or --all.")
    listed = api.every("nodes", fields=_FIELDS, include_children="true", **filters)
    chosen = {} if args.nodes else {node["uuid"]: node for node in listed}
    for wish in args.nodes:
        found = [n for n in listed if n["uuid"] == wish.lower() or fnmatchcase(label(n), wish)]
        if not found:
            raise NotFound(f"No node {'that passes the filters ' * bool(filters)}matches {wish}.")
        chosen |= {node["uuid"]: node for node in found}
    if filters and not chosen:
        raise NotFound("No node passes the filters.")
    return sorted(chosen.values(), key=label)
