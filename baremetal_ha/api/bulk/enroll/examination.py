"""Holds an order against what is enrolled, and finds all that is wrong with it."""

from dataclasses import dataclass
from typing import Final

from baremetal_ha.api.bulk.client import ApiClient
from baremetal_ha.api.bulk.enroll.checks import Checks
from baremetal_ha.api.bulk.enroll.corrections import Comparison, Correction
from baremetal_ha.api.bulk.enroll.drivers import settle_drivers
from baremetal_ha.api.bulk.enroll.enrolled import Enrolled, called
from baremetal_ha.api.bulk.enroll.entries import Entry, Kind, Order
from baremetal_ha.api.bulk.enroll.logins import BmcLogin
from baremetal_ha.api.bulk.enroll.matching import Matching
from baremetal_ha.api.bulk.enroll.requester import Requester

PARTIAL: Final = (
    "With a project's login, the drivers and the BMCs of others' nodes cannot be checked. "
    "With OS_SYSTEM_SCOPE=all they are."
)


@dataclass(frozen=True)
class Examination:
    api: ApiClient
    enrolled: Enrolled
    logins: BmcLogin
    requester: Requester
    # For nodes that name none.
    driver: str | None
    # With neither, a file's node that is enrolled is a problem.
    update: bool = False
    skip_existing: bool = False

    def run(self, order: Order) -> tuple[list[Entry], list[Correction]]:
        """Return the order's nodes, the enrolled ones among them, and how those differ."""
        api, enrolled = self.api, self.enrolled
        matching = Matching(api, order, enrolled, of_files=self.update or self.skip_existing)
        matching.nodes_by_name()
        settle_drivers(order, self.logins, enrolled.defaults, self.driver, self.requester)
        matching.the_rest()
        nodes = [entry for entry in order.entries if entry.kind is Kind.NODE]
        corrections = _compare(Comparison(api, order, enrolled), order, update=self.update)
        checks = Checks(api, order, enrolled)
        checks.run()
        order.notes += [PARTIAL] * checks.partial
        return nodes, corrections


def _compare(comparison: Comparison, order: Order, *, update: bool) -> list[Correction]:
    """Without `update`, this takes what is enrolled out of the order."""
    corrections = comparison.corrections()
    if update:
        comparison.check_editable(corrections)
        return corrections
    for moved in (each.entry for each in corrections if each.other_bmc):
        known_as = called(Kind.NODE, moved.stored or {})
        order.complain(moved.place, f"Its BMC is not that of {known_as}. If it is right, --update.")
    order.drop_stored()
    return corrections
