"""Finds the stored record that an entry describes."""

from contextlib import suppress

from baremetal_ha.api.bulk.client import ApiClient, interfaces_of
from baremetal_ha.api.bulk.enroll.bmcs import bmc_of
from baremetal_ha.api.bulk.enroll.enrolled import UNIQUE, Enrolled, called
from baremetal_ha.api.bulk.enroll.entries import Entry, Kind, Order
from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.json import JsonObject


class Matching:
    def __init__(self, api: ApiClient, order: Order, enrolled: Enrolled, *, of_files: bool) -> None:
        """Without `of_files`, a file's node that is enrolled stays new, and so is refused."""
        self._api, self._order, self._enrolled = api, order, enrolled
        self._of_files = of_files
        self._claimed: dict[str, Entry] = {}

    def nodes_by_name(self) -> None:
        for entry in self._unmatched(Kind.NODE):
            self._pair(entry, self._by_unique_field(entry, ("uuid", "name")))

    def the_rest(self) -> None:
        """Once every node has its driver."""
        for entry in self._unmatched(Kind.NODE):
            with suppress(Invalid, LookupError, AttributeError, TypeError):  # The checks tell.
                if not (entry.uuid_given or entry.body.get("name")):
                    self._pair(
                        entry, self._enrolled.at(bmc_of(entry.body, self._enrolled.defaults))
                    )
        for entry in self._unmatched(Kind.CHASSIS):
            self._pair(entry, self._chassis(entry))
        parts: dict[Entry, list[Entry]] = {}
        for entry in self._order.entries:
            if entry.node and entry.node.stored and entry is not entry.node:
                parts.setdefault(entry.node, []).append(entry)
        for node, its_parts in parts.items():
            self._pair_parts(node, its_parts)
        for entry in self._order.entries:
            for whole in filter(None, (entry.inside, entry.inside and entry.inside.node)):
                entry.body[f"{whole.kind.noun}_uuid"] = whole.body["uuid"]

    def _unmatched(self, kind: Kind) -> list[Entry]:
        of_kind = (entry for entry in self._order.entries if entry.kind is kind)
        return [e for e in of_kind if not e.stored and (self._of_files or e.scanned)]

    def _by_unique_field(self, entry: Entry, fields: tuple[str, ...]) -> list[JsonObject]:
        found = (self._enrolled.having(entry.kind, name, entry.body.get(name)) for name in fields)
        return next(filter(None, found), [])

    def _pair(self, entry: Entry, records: list[JsonObject]) -> None:
        if len(records) != 1:
            return
        [record] = records
        known_as = called(entry.kind, record)
        if (first := self._claimed.setdefault(record["uuid"], entry)) is not entry:
            self._order.complain(entry.place, f"It is {known_as}, as is {first.place}.")
        if entry.uuid_given and str(entry.body["uuid"]).lower() != record["uuid"]:
            self._order.complain(entry.place, f"Its uuid is not that of {known_as}.")
        entry.stored = self._api.get(entry.kind, record["uuid"])
        entry.body["uuid"] = record["uuid"]

    def _chassis(self, chassis: Entry) -> list[JsonObject]:
        if found := self._by_unique_field(chassis, ("uuid",)):
            return found
        nodes = [entry for entry in self._order.entries if entry.inside is chassis]
        homes = {node.stored["chassis_uuid"] for node in nodes if node.stored} - {None}
        if homes and (len(homes) > 1 or not all(node.stored for node in nodes)):
            problem = "Some of its nodes are enrolled. Give it the uuid of their chassis."
            self._order.complain(chassis.place, problem)
        return [{"uuid": uuid} for uuid in homes]

    def _pair_parts(self, node: Entry, parts: list[Entry]) -> None:
        uuid = node.body["uuid"]
        for part in parts:
            found = self._by_unique_field(part, UNIQUE[part.kind])
            self._pair(part, [record for record in found if record["node_uuid"] == uuid])
        for group in (part for part in parts if part.kind is Kind.PORTGROUP and not part.stored):
            homes = {p.stored["portgroup_uuid"] for p in parts if p.inside is group and p.stored}
            self._pair(group, [{"uuid": home} for home in homes if home])
        new = [part for part in parts if part.kind is Kind.PORT and not part.stored]
        ports = self._enrolled.having(Kind.PORT, "node_uuid", uuid)
        left = [port for port in ports if port["uuid"] not in self._claimed]
        if not (new and left):
            return
        # A port that the file no longer has, and that no inspection saw, was a mistyped address.
        seen = {nic["mac_address"].lower() for nic in interfaces_of(self._api, node.body)}
        mistyped = [port for port in left if port["address"] not in seen]
        if len(mistyped) == len(new):
            for part, port in zip(new, mistyped, strict=True):
                self._pair(part, [port])
        elif mistyped:
            addresses = ", ".join(port["address"] for port in mistyped)
            self._order.notes.append(f"{node.place}: It keeps the ports {addresses}.")
