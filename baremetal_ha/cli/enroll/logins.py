"""The BMC settings that flags give: for a scan, and for the nodes of a file that lack them."""

import argparse
import getpass
import os
import sys
from functools import cached_property
from pathlib import Path
from typing import Final

from baremetal_ha.cli.enroll.bmcs import protocol_of
from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.json import JsonObject

PASSWORD_VARIABLE: Final = "BMC_PASSWORD"
_BOOT_INTERFACES: Final = {"virtual-media": "redfish-virtual-media", "network": "ipxe"}


def add_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("for a scan, and for nodes whose file does not say")
    add_login_options(group)
    add = group.add_argument
    add(
        "--driver",
        choices=("redfish", "idrac", "ipmi", "intel-ipmi"),
        help="default: Redfish if the BMC speaks it",
    )
    add("--boot", choices=_BOOT_INTERFACES, help="how the agent boots (default: the service's way)")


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


class Logins:
    def __init__(self, args: argparse.Namespace) -> None:
        self._args = args
        self.verify: bool | str = not args.insecure_bmc
        if args.bmc_ca:
            if not args.bmc_ca.exists():
                raise Invalid(f"--bmc-ca {args.bmc_ca}: There is no such file.")
            self.verify = str(args.bmc_ca.absolute())

    def completed(self, driver: str, info: JsonObject) -> JsonObject:
        """The row's own values win."""
        ours: JsonObject = {}
        driver = protocol_of(driver)
        if self._args.username:
            ours[f"{driver}_username"] = self._args.username
        if (self._args.username or self._args.password_file) and f"{driver}_password" not in info:
            ours[f"{driver}_password"] = self.password
        if driver == "redfish" and self.verify is not True:
            ours["redfish_verify_ca"] = self.verify
        return ours | info

    @property
    def fields(self) -> JsonObject:
        return {"boot_interface": _BOOT_INTERFACES[self._args.boot]} if self._args.boot else {}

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
