"""The actions' arguments. What runs them is imported only then, so that --help is quick."""

from __future__ import annotations

import argparse
import pkgutil
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from baremetal_ha.cli.service_commands import add_config_option

if TYPE_CHECKING:
    from baremetal_ha.cli.service_commands import Commands


def add_commands(commands: Commands) -> None:
    summary = "manage the database: its schema, backups, old records and encryption"
    database = commands.add_parser("db", help=summary, description=summary)
    actions = database.add_subparsers(metavar="ACTION", required=True)
    _add(actions, "upgrade", "actions:upgrade", "create the schema, or bring it up to date")
    _add(actions, "version", "actions:version", "say whether this release can use the schema")
    backup = _add(actions, "backup", "actions:back_up", "save one snapshot, while services run")
    backup.add_argument("file", type=Path, help="a new file")
    key_copy = backup.add_mutually_exclusive_group()
    key_copy.add_argument(
        "--with-key", action="store_true", help="also write the keys beside it, as FILE.key"
    )
    key_copy.add_argument("--key-file", type=Path, metavar="PATH", help="also write the keys here")
    restore = _add(actions, "restore", "actions:restore", "fill an empty database from a backup")
    restore.add_argument("file", type=Path)
    key_source = restore.add_mutually_exclusive_group()
    key_source.add_argument(
        "--without-key",
        action="store_true",
        help="leave out what a lost key encrypted, such as the nodes' BMC addresses and passwords",
    )
    key_source.add_argument(
        "--key-file",
        type=Path,
        metavar="PATH",
        help="the backup's keys, if the service lacks them (default: FILE.key)",
    )
    restore.add_argument(
        "--resume",
        action="store_true",
        help="keep unfinished work and holds; only if no service has run since the backup",
    )
    purge = _add(actions, "purge", "actions:purge", "delete recoveries that ended long ago")
    purge.add_argument(
        "--age-in-days",
        "--age_in_days",
        type=_number(0, 36500),
        default=30,
        metavar="DAYS",
        help="keep what has changed since then (default: 30)",
    )
    purge.add_argument(
        "--max-rows",
        "--max_rows",
        type=_number(-1, 2**31),
        default=-1,
        metavar="COUNT",
        help="delete at most so many (default: -1, all)",
    )

    summary = "manage the keys that encrypt stored passwords"
    key = actions.add_parser("key", help=summary, description=summary)
    keys = key.add_subparsers(metavar="ACTION", required=True)
    _add(keys, "list", "keys:show", "show each key, and how many values it has encrypted")
    _add(keys, "add", "keys:add", "add a new key to the key file")
    use = _add(keys, "use", "keys:use", "encrypt with this key from now on, old values too")
    use.add_argument("name", help="a key's name, or 'none' for plain text")
    _add(keys, "remove", "keys:remove", "remove a key that no value needs").add_argument("name")
    forget = _add(keys, "forget", "keys:forget", "give up the values that a lost key encrypted")
    forget.add_argument("name")
    forget.add_argument("--yes", action="store_true", help="really delete them")


def _add(actions: Commands, name: str, target: str, summary: str) -> argparse.ArgumentParser:
    parser = actions.add_parser(name, help=summary, description=summary)
    parser.set_defaults(run=lambda args: pkgutil.resolve_name(f"{__package__}.{target}")(args))
    add_config_option(parser)
    return parser


def _number(least: int, most: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not least <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"must be from {least} to {most}")
        return int(text)

    return number
