"""Parses an operator's command, runs it, and turns the outcome into an exit status."""

import argparse
from collections.abc import Callable
from typing import Final

from baremetal_ha.cli.operate import (
    alarms,
    audit,
    brake,
    explain,
    host_power,
    hosts,
    monitors,
    planned_work,
    report,
    segments,
    status,
    work,
)
from baremetal_ha.cli.operate.context import Context, Group
from baremetal_ha.cli.output import Output
from baremetal_ha.cli.site import LOCAL_BAREMETAL_URL, LOCAL_URL, Site


def _declare_host(group: Group) -> None:
    hosts.declare(group)
    host_power.declare(group)
    planned_work.declare_drain(group)


def _declare_segment(group: Group) -> None:
    segments.declare(group)
    planned_work.declare_roll(group)


def _declare_job(group: Group) -> None:
    work.declare_jobs(group)
    planned_work.declare_orders(group)


GROUPS: Final[dict[str, Callable[[Group], None]]] = {
    "segment": _declare_segment,
    "host": _declare_host,
    "monitor": monitors.declare,
    "recovery": work.declare_recoveries,
    "job": _declare_job,
    "alarm": alarms.declare,
    "brake": brake.declare,
}
# These have no subcommands, and ask both APIs.
SINGLES: Final[dict[str, Callable[[argparse.ArgumentParser], None]]] = {
    "status": status.declare,
    "explain": explain.declare,
    "audit": audit.declare,
    "report": report.declare,
}


def main(argv: list[str]) -> int:
    """`argv` starts with a key of `GROUPS` or `SINGLES`."""
    common = argparse.ArgumentParser(add_help=False)
    common.add_argument("--json", action="store_true", help="print JSON")
    common.add_argument("--os-cloud", metavar="NAME", help="a cloud of clouds.yaml")
    common.add_argument(
        "--url", help=f"the Instance HA API (default: the catalog's, or {LOCAL_URL})"
    )
    prog = f"baremetal-ha {argv[0]}"
    if argv[0] in GROUPS:
        common.add_argument(
            "--reason", metavar="TEXT", help="why; the audit keeps it with a change"
        )
        parser = argparse.ArgumentParser(prog=prog)
        parser.set_defaults(baremetal_url=None)
        GROUPS[argv[0]](Group(parser, common))
        args = parser.parse_args(argv[1:])
    else:
        parser = argparse.ArgumentParser(prog=prog, parents=[common])
        meaning = f"the Bare Metal API (default: the catalog's, or {LOCAL_BAREMETAL_URL})"
        parser.add_argument("--baremetal-url", metavar="URL", help=meaning)
        SINGLES[argv[0]](parser)
        args = parser.parse_intermixed_args(argv[1:])

    if "run_locally" in args:
        return args.run_locally(args) or 0
    site = Site(args.os_cloud, args.url, args.baremetal_url)
    if reason := getattr(args, "reason", None):
        site.give_reason(reason)
    return args.run(Context(site, args, Output(as_json=args.json))) or 0
