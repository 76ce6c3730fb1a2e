"""The BMC settings that flags give: for a scan, and for the nodes of a file that lack them."""

import argparse
import getpass
import os
import sys
from functools import cached_property
from pathlib import Path
from typing import Final

from baremetal_ha.api.bulk.enroll.logins import BOOT_INTERFACES, DRIVERS, BmcLogin
from baremetal_ha.model.errors import Invalid

PASSWORD_VARIABLE: Final = "BMC_PASSWORD"


def add_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("for a scan, and for nodes whose file does not say")
    add_login_options(group)
    add = group.add_argument
    add(
        "--driver",
        choices=DRIVERS,
        help="default: Redfish if the BMC speaks it",
    )
    add("--boot", choices=BOOT_INTERFACES, help="how the agent boots (default: the service's way)")


def add_login_options(group: argparse._ActionsContainer) -> None:
    add = group.add_argument
    add("--username", metavar="USER", help="on the BMCs")
    add(
        "--password-file",
        metavar="FILE",
        help=f"holds their password; - is standard input (default: ${PASSWORD_VARIABLE}, or ask)",
    )
    add = group.add_mutually_exclusive_group().add_argument
    add("--bmc-ca", type=Path, metavar="FILE", help="signs the BMCs' certificates")
    add("--insecure-bmc", action="store_true", help="accept any certificate from the BMCs")


class Logins(BmcLogin):
    how_to_trust = "Give --bmc-ca FILE, or --insecure-bmc."

    def __init__(self, args: argparse.Namespace) -> None:
        self._args = args
        if args.bmc_ca and not args.bmc_ca.exists():
            raise Invalid(f"--bmc-ca {args.bmc_ca}: There is no such file.")
        verify = str(args.bmc_ca.absolute()) if args.bmc_ca else not args.insecure_bmc
        super().__init__(args.username, None, verify=verify, boot=getattr(args, "boot", None))

    def default_password(self) -> str | None:
        return self.password if self.username or self._args.password_file else None

    @cached_property
    def password(self) -> str:
        """Never from a flag, which every user of the machine could read."""
        name = self._args.password_file
        try:
            if name:
                text = sys.stdin.readline() if name == "-" else Path(name).read_text("utf-8-sig")
            elif PASSWORD_VARIABLE in os.environ or not sys.stdin.isatty():
                text = os.environ.get(PASSWORD_VARIABLE, "")
            else:
                text = getpass.getpass(f"Password of {self._args.username} on the BMCs: ")
        except OSError as error:
            raise Invalid(f"Cannot read {name}: {error.strerror}.") from None
        except (UnicodeError, EOFError):
            raise Invalid("The BMCs' password is not text in UTF-8.") from None
        password = text.rstrip("\r\n")
        if not password or not password.isprintable():
            raise Invalid(
                f"Give the BMCs' password as one line, in --password-file or ${PASSWORD_VARIABLE}."
            )
        return password
