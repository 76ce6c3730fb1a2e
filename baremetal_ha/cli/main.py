"""The `baremetal-ha` command."""

import argparse
import importlib
import sys
from collections.abc import Sequence
from importlib.metadata import version
from typing import Final

from baremetal_ha.cli import installation, service_commands
from baremetal_ha.cli.database import arguments as database
from baremetal_ha.cli.exits import exit_status

# These modules parse their own arguments, and are imported only then, so that --help is quick.
DELEGATED: Final = {
    "demo": ("demo.command", "deploy servers, recover a host and drain one, on a simulated rack"),
    "enroll": (
        "enroll.command",
        "enroll nodes from a range of BMCs, a spreadsheet or an inventory",
    ),
    "protect": ("protect.command", "put Nova's hosts into segments, and link each to its BMC"),
    "deploy": (
        "deploy.command",
        "put an image, keys and a network on nodes, or on a sheet of them",
    ),
    "setup": ("setup.command", "take this Debian machine to a running service"),
    "user": ("setup.user_command", "the HTTP Basic users, and their roles"),
    "ramdisk": ("ramdisk.command", "build the agent's kernel and ramdisk, as the default"),
    "import": ("importing", "copy the records of an Ironic or a Masakari"),
    "status": ("operate.command", "the fleet, the services and the recoveries, on one screen"),
    "explain": ("operate.command", "what ails a node, a host or a recovery, and what to do"),
    "doctor": ("doctor.command", "try the configuration, what it names, and each host's fence"),
    "simulate": ("simulate", "run simulated servers for a service that has no hardware"),
    "segment": ("operate.command", "a segment's recovery settings, and whether a failure fits"),
    "host": ("operate.command", "a host's link to its BMC, fence test and return to service"),
    "monitor": ("operate.command", "the daemon for compute hosts, its keys and its state"),
    "recovery": ("operate.command", "recoveries, their timelines, and confirming a fence"),
    "job": ("operate.command", "releases, fence tests, and starts of hosts and servers"),
    "bmc": ("bmc.command", "check what works on a BMC, and rotate the passwords of BMCs"),
    "baseline": ("fleet.command", "check and mend each model's firmware and BIOS settings"),
    "inventory": ("fleet.command", "export the nodes' hardware as CSV or JSON"),
    "erasure": ("fleet.command", "the records of erased disks, which outlive their nodes"),
    "brake": ("operate.command", "the brake on erasing many deployed nodes, and its release"),
    "report": ("operate.command", "failures, their causes and the servers' downtime in a period"),
    "audit": ("operate.command", "who changed what, when and why"),
    "alarm": ("operate.command", "what needs an operator"),
}


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="baremetal-ha",
        description="Provision physical servers, and keep the workloads on them alive.",
    )
    parser.add_argument("--version", action="version", version=version("baremetal-ha"))
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    service_commands.add_commands(commands)
    database.add_commands(commands)
    for name, (_, summary) in DELEGATED.items():
        commands.add_parser(name, help=summary)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    return exit_status(lambda: _run(words))


def _run(words: list[str]) -> int:
    if words and words[0] in DELEGATED:
        module = importlib.import_module(f"baremetal_ha.cli.{DELEGATED[words[0]][0]}")
        return int(module.main(words))
    args = build_parser().parse_args(words)
    if words[0] != "db":
        return args.run(args) or 0
    args.config_file = installation.config_files(args.config_file)
    with installation.on_behalf_of_service(args.config_file), installation.signed_by_login():
        return args.run(args) or 0
