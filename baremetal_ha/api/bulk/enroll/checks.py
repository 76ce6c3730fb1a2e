"""Finds what the API would refuse, and what would go wrong later, before anything is sent."""

import json
from collections.abc import Hashable, Iterator
from functools import cached_property
from typing import Final

from baremetal_ha.api.baremetal.chassis import CHASSIS
from baremetal_ha.api.baremetal.nodes import NODE
from baremetal_ha.api.baremetal.ports import PORT, PORTGROUP
from baremetal_ha.api.body import check_depth
from baremetal_ha.api.bulk.client import BAREMETAL, ApiClient, Refused
from baremetal_ha.api.bulk.enroll.bmcs import Holders, bmc_of
from baremetal_ha.api.bulk.enroll.enrolled import UNIQUE, Enrolled, called
from baremetal_ha.api.bulk.enroll.entries import Entry, Kind, Order
from baremetal_ha.model.capabilities import MAX_TRAITS
from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.node import INTERFACE_KINDS
from baremetal_ha.schemas.fields import Field
from baremetal_ha.schemas.records import Trait
from baremetal_ha.schemas.types import ListOf

VERSION: Final = (1, int(BAREMETAL.rpartition(".")[2]))
FORMS: Final = {
    Kind.CHASSIS: CHASSIS.creation,
    Kind.NODE: NODE.creation,
    Kind.PORTGROUP: PORTGROUP.creation,
    Kind.PORT: PORT.creation,
}
_TRAITS: Final = Field("traits", ListOf(Trait(), max_items=MAX_TRAITS), default=[])


class Checks:
    def __init__(self, api: ApiClient, order: Order, enrolled: Enrolled) -> None:
        self._api, self._order, self._enrolled = api, order, enrolled
        self._defaults = enrolled.defaults
        # For each kind, who has each unique value: a stored record, or an earlier entry.
        self._taken: dict[Kind, dict[Hashable, str]] = {}
        self._bmcs = Holders()
        self._parsed: dict[Entry, JsonObject] = {}

    def run(self) -> None:
        for entry in self._order.entries:
            try:
                problems = list(self._problems(entry))
            except Invalid as problem:
                problems = [str(problem)]
            for problem_text in problems:
                self._order.complain(entry.place, problem_text)

    @property
    def partial(self) -> bool:
        """Whether the caller sees only a project's nodes, and no drivers."""
        return self._drivers is None

    def _problems(self, entry: Entry) -> Iterator[str]:
        check_depth(entry.body, self._defaults.api.max_json_body_depth, "It")
        try:
            json.dumps(entry.body, allow_nan=False, ensure_ascii=False).encode()
        except ValueError:
            raise Invalid("It holds a value that JSON cannot express.") from None
        values = self._parsed[entry] = FORMS[entry.kind].parse(entry.body, VERSION)
        holders = self._holders(entry.kind)
        itself = called(entry.kind, entry.stored) if entry.stored else None
        if entry.kind is Kind.NODE:
            _TRAITS.parse(entry.traits, VERSION)
            yield from self._of_driver(values)
            yield from self._of_links(values)
        if entry.kind is Kind.PORT:
            yield from self._of_port(entry, values)
        for key in _keys(entry.kind, values):
            if holders.get(key, itself) != itself:
                yield f"Its {key[0]}, {key[1]}, is also that of {holders[key]}."
            else:
                holders[key] = entry.place
        if entry.kind is Kind.NODE and (bmc := bmc_of(entry.merged(values), self._defaults)):
            stored = [called(Kind.NODE, node) for node in self._enrolled.at(bmc)]
            others = [each for each in (*stored, *self._bmcs.of(bmc)) if each != itself]
            # A child may use its parent's BMC. The service tells whether it is that one.
            if others and not (
                values.get("parent_node") or (entry.stored or {}).get("parent_node")
            ):
                yield f"Its BMC, {bmc.name}, is also that of {others[0]}."
            self._bmcs.add(bmc, entry.place)

    def _holders(self, kind: Kind) -> dict[Hashable, str]:
        if kind not in self._taken:
            self._taken[kind] = {
                key: called(kind, record)
                for record in self._enrolled.records(kind)
                for key in _keys(kind, record)
            }
        return self._taken[kind]

    @cached_property
    def _drivers(self) -> dict[str, JsonObject] | None:
        listed = self._if_allowed("drivers")
        return None if listed is None else {driver["name"]: driver for driver in listed}

    @cached_property
    def _conductors(self) -> list[JsonObject] | None:
        return self._if_allowed("conductors")

    def _if_allowed(self, path: str) -> list[JsonObject] | None:
        """A project's admin may enroll nodes, and yet not see these lists."""
        try:
            return list(self._api.get(path, detail="true")[path])
        except Refused as refusal:
            if refusal.status == 403:
                return None
            raise

    def _of_driver(self, node: JsonObject) -> Iterator[str]:
        driver, group = node["driver"], node["conductor_group"]
        if self._drivers is None:
            return
        if driver not in self._drivers:
            served = ", ".join(self._drivers) or "none, since no conductor is running"
            yield f"No conductor serves the driver {driver}. Served are: {served}."
            return
        for kind in INTERFACE_KINDS:
            name = node.get(f"{kind}_interface")
            enabled = self._drivers[driver][f"enabled_{kind}_interfaces"]
            if name and name not in enabled:
                yield f"Driver {driver} has no {kind} interface {name}, only {', '.join(enabled)}."
        if group and self._conductors is not None:
            alive = (each for each in self._conductors if each["alive"])
            if not any(c["conductor_group"] == group and driver in c["drivers"] for c in alive):
                yield f"No conductor in the group {group} serves the driver {driver}."

    def _of_links(self, node: JsonObject) -> Iterator[str]:
        chassis, parent = node.get("chassis_uuid"), node.get("parent_node")
        if chassis and ("uuid", chassis) not in self._holders(Kind.CHASSIS):
            yield f"There is no chassis {chassis}."
        if parent and self._holders(Kind.NODE).keys().isdisjoint(
            {("uuid", parent), ("name", parent)}
        ):
            yield f"Its parent_node, {parent}, is neither enrolled nor listed before it."

    def _of_port(self, entry: Entry, port: JsonObject) -> Iterator[str]:
        link = port.get("local_link_connection")
        if link and port["is_smartnic"] and not {"port_id", "hostname"} <= link.keys():
            yield "A smart NIC's local_link_connection needs 'port_id' and 'hostname'."
        whole = entry.inside
        if not (whole and whole.kind is Kind.PORTGROUP and (group := self._parsed.get(whole))):
            return
        if port.get("pxe_enabled") and not group["standalone_ports_supported"]:
            yield "It has pxe_enabled, which needs standalone_ports_supported on its port group."
        # A group without a physical network takes that of its first port.
        network = group.setdefault("physical_network", port.get("physical_network"))
        if port.get("physical_network") != network:
            yield f"Its physical_network is not that of its port group, {network}."


def _keys(kind: Kind, values: JsonObject) -> list[tuple[str, str]]:
    return [(name, values[name]) for name in UNIQUE[kind] if values.get(name)]
