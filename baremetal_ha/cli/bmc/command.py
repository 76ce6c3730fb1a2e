"""Parses a `bmc` command, and runs it."""

import argparse
from typing import Final

from baremetal_ha.cli.bmc import check
from baremetal_ha.cli.fleet import passwords

# Each adds its parser, whose default `run` takes the arguments and returns the exit status.
COMMANDS: Final = (check.declare, passwords.declare)


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="baremetal-ha bmc")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for declare in COMMANDS:
        declare(commands)
    args = parser.parse_args(argv[1:])
    return int(args.run(args))
