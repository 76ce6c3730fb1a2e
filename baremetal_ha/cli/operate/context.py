"""What a command is given, and how it is declared."""

import argparse
from collections.abc import Callable
from dataclasses import dataclass

from baremetal_ha.cli.client import Client
from baremetal_ha.cli.output import Output
from baremetal_ha.cli.site import Site


@dataclass(frozen=True)
class Context:
    site: Site
    args: argparse.Namespace
    out: Output

    @property
    def api(self) -> Client:
        return self.site.instance_ha


class Group:
    def __init__(self, parser: argparse.ArgumentParser, common: argparse.ArgumentParser) -> None:
        self._commands = parser.add_subparsers(required=True, metavar="COMMAND")
        self._common = common

    def add(
        self, name: str, run: Callable[[Context], int | None], summary: str, **positional: str
    ) -> argparse.ArgumentParser:
        parser = self._commands.add_parser(
            name, help=summary, description=summary, parents=[self._common]
        )
        parser.set_defaults(run=run)
        for argument, meaning in positional.items():
            parser.add_argument(argument, metavar=argument.upper(), help=meaning, type=ident)
        return parser

    def add_local(
        self, name: str, run: Callable[[argparse.Namespace], int | None], summary: str
    ) -> argparse.ArgumentParser:
        """A command that asks no API, and so needs no credentials."""
        parser = self._commands.add_parser(name, help=summary, description=summary)
        parser.set_defaults(run_locally=run)
        return parser


def ident(text: str) -> str:
    # Any of these would turn the URL into that of another route.
    if text in ("", ".", "..") or "/" in text or not text.isprintable():
        raise argparse.ArgumentTypeError(f"{text!r} cannot stand in a URL; give the UUID")
    return text
