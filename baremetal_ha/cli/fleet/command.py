"""Parses `baseline`, `inventory` and `erasure`."""

import argparse
from typing import Final

from baremetal_ha.cli.fleet import drift, erasures, export, mending

GROUPS: Final = {"baseline": (drift, mending), "inventory": (export,), "erasure": (erasures,)}


def main(argv: list[str]) -> int:
    """`argv` starts with a key of `GROUPS`."""
    parser = argparse.ArgumentParser(prog=f"baremetal-ha {argv[0]}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in GROUPS[argv[0]]:
        module.declare(commands)
    args = parser.parse_args(argv[1:])
    return int(args.run(args))
