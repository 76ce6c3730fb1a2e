"""The BMCs that files and a scan list, and their enrolment."""

import argparse
from collections.abc import Collection, Mapping
from contextlib import suppress

from baremetal_ha.api.bulk.client import label
from baremetal_ha.api.bulk.courses import Course, Route
from baremetal_ha.api.bulk.enroll import writing
from baremetal_ha.api.bulk.enroll.bmcs import bmc_of
from baremetal_ha.api.bulk.enroll.checks import Checks
from baremetal_ha.api.bulk.enroll.drivers import settle_drivers
from baremetal_ha.api.bulk.enroll.enrolled import Enrolled
from baremetal_ha.api.bulk.enroll.entries import Entry, Kind
from baremetal_ha.api.bulk.enroll.files import read_files
from baremetal_ha.api.bulk.enroll.matching import Matching
from baremetal_ha.cli import provisioning
from baremetal_ha.cli.client import Client
from baremetal_ha.cli.enroll.logins import Logins
from baremetal_ha.cli.enroll.terminal import Terminal, scan_into
from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.states import State


class Sheet:
    """Nothing is written before `enroll`."""

    def __init__(self, api: Client, args: argparse.Namespace) -> None:
        self._api = api
        self._order = order = read_files(args.files, args.encoding, args.ignore_column)
        self._enrolled, logins = Enrolled(api), Logins(args)
        # Addresses at which a scan has found nothing that it can use.
        self.failures = scan_into(order, args, logins, self._enrolled)
        Matching(api, order, self._enrolled, of_files=False).nodes_by_name()
        settle_drivers(order, logins, self._enrolled.defaults, args.driver, Terminal())
        rows = [entry for entry in order.entries if entry.kind is Kind.NODE]
        for row in rows:
            row.stored = row.stored or self._stored(row)
        # What the files call each node, by its UUID. That need not be the node's own name.
        self.names = {(row.stored or row.body)["uuid"]: row.body.get("name") for row in rows}
        self.new = [row for row in rows if not row.stored]
        # A row may have been corrected since the BMC failed its verification.
        self._unverified = [
            row for row in rows if row.stored and row.stored["provision_state"] == State.ENROLL
        ]
        order.drop_stored()
        Checks(api, order, self._enrolled).run()
        self.problems, self.notes = order.problems, order.notes

    def enroll(self) -> None:
        writing.create(self._api, self._order.entries, Terminal())
        for row in self._unverified:
            assert row.stored is not None
            patch = [
                {"op": "add", "path": f"/driver_info/{key}", "value": value}
                for key, value in row.body.get("driver_info", {}).items()
            ]
            if patch:
                self._api.call("PATCH", "nodes", row.stored["uuid"], body=patch)

    def is_new(self, node_uuid: str) -> bool:
        return any(row.body["uuid"] == node_uuid for row in self.new)

    def move_bmcs(self, taken_from: Mapping[str, str]) -> None:
        """Enroll some new nodes again, each with the BMC that another one's row gave.

        The rest of a row, such as its MAC addresses, stays with its name.
        """
        rows = {row.body["uuid"]: row for row in self.new}
        given = {uuid: dict(rows[uuid].body) for uuid in taken_from}
        for uuid, source in taken_from.items():
            self._api.call("DELETE", "nodes", uuid)
            rows[uuid].body |= {key: given[source][key] for key in ("driver", "driver_info")}
        entries = [e for e in self._order.entries if e.node and e.node.body["uuid"] in taken_from]
        writing.create(self._api, entries, Terminal())
        verify(self._api, taken_from.keys())

    def _stored(self, row: Entry) -> JsonObject | None:
        """By its BMC, since an earlier run may have found that BMC under the wrong name."""
        at_bmc = []
        with suppress(Invalid, LookupError, AttributeError, TypeError):  # The checks tell.
            at_bmc = self._enrolled.at(bmc_of(row.body, self._enrolled.defaults))
        found = at_bmc or self._enrolled.having(Kind.NODE, "name", row.body.get("name"))
        if len(found) != 1:
            return None
        node = self._api.get("nodes", found[0]["uuid"])
        unverified = node["provision_state"] == State.ENROLL
        if node["driver"] != row.body.get("driver") if unverified else not at_bmc:
            self._order.complain(
                row.place,
                f"Its BMC is not that of the enrolled node {label(node)}. If the "
                "file is right, run `baremetal-ha enroll --update` on it first.",
            )
        return node


def verify(api: Client, node_uuids: Collection[str]) -> None:
    """Have the service read these nodes' BMCs. A node that fails keeps the reason."""

    def route(node: JsonObject) -> Route:
        yield from provisioning.verification(node)

    nodes = [api.get("nodes", uuid) for uuid in node_uuids]
    provisioning.follow([Course(api, node, route(node)) for node in nodes])
