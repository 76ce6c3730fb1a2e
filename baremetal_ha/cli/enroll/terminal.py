"""How an enrollment talks to the person who runs the command."""

import argparse
import sys

from baremetal_ha.api.bulk.enroll.enrolled import Enrolled
from baremetal_ha.api.bulk.enroll.entries import Order
from baremetal_ha.api.bulk.enroll.logins import BmcLogin
from baremetal_ha.api.bulk.enroll.requester import Requester
from baremetal_ha.api.bulk.enroll.scan import Scan, ScanRequest
from baremetal_ha.cli.output import agrees, harmless, table
from baremetal_ha.cli.progress import ProgressLines


class Terminal(Requester):
    def __init__(self) -> None:
        self._lines = ProgressLines()

    def progress(self, what: str, done: int, total: int) -> None:
        self._lines(what, done, total)

    def tell(self, news: str) -> None:
        print(harmless(news), file=sys.stderr)

    def agrees(self, question: str) -> bool:
        return agrees(question)


def scan_into(
    order: Order, args: argparse.Namespace, logins: BmcLogin, enrolled: Enrolled
) -> list[str]:
    """Add what --bmc finds, and return the addresses at which nothing can be used."""
    if not args.bmc:
        return []
    asked = ScanRequest(args.bmc, args.name, args.driver, args.update)
    scan = Scan(asked, logins, enrolled, Terminal())
    scan.add_to(order)
    if rows := [list(map(harmless, row)) for row in scan.found]:
        print(table(["BMC", "Node", "Driver", "Model", "Serial", "MACs"], rows), file=sys.stderr)
    return scan.failures
