"""The records that files ask for, each with the place where it is written."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Final

from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.record import new_uuid


class Kind(StrEnum):
    """Each is the name of a list, both in a file and in the API."""

    CHASSIS = "chassis"
    NODE = "nodes"
    PORTGROUP = "portgroups"
    PORT = "ports"

    @property
    def noun(self) -> str:
        return self.name.lower()


_HOLDS: Final = {
    Kind.CHASSIS: (Kind.NODE,),
    Kind.NODE: (Kind.PORTGROUP, Kind.PORT),
    Kind.PORTGROUP: (Kind.PORT,),
    Kind.PORT: (),
}


@dataclass(eq=False)
class Entry:
    kind: Kind
    place: str
    # What is sent. Its UUID is chosen here, so that a lost answer loses no record.
    body: JsonObject
    inside: "Entry | None" = None
    traits: Any = None
    uuid_given: bool = False
    # Its sheet lists BMCs, so a row without one was cut short.
    needs_bmc: bool = False
    scanned: bool = False
    # The record that it describes, if that is enrolled and the command may meet such records.
    stored: JsonObject | None = None

    @property
    def node(self) -> "Entry | None":
        return self if self.kind is Kind.NODE else self.inside and self.inside.node

    def merged(self, values: JsonObject) -> JsonObject:
        """A node's values, with the stored driver_info where the file is silent."""
        kept = (self.stored or {}).get("driver_info") or {}
        return values | {"driver_info": kept | (values.get("driver_info") or {})}


@dataclass
class Order:
    """The entries of all files, each after the one that it is inside, and what is wrong."""

    entries: list[Entry] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    # What was passed over or assumed.
    notes: list[str] = field(default_factory=list)

    def complain(self, place: str, problem: object) -> None:
        self.problems.append(f"{place}: {problem}")

    def drop(self, node: Entry, problem: object) -> None:
        """With its parts, so that one mistake is told once."""
        self.complain(node.place, problem)
        self.entries = [entry for entry in self.entries if entry.node is not node]

    def drop_stored(self) -> None:
        """Take out what is enrolled, and each chassis that holds nothing else."""
        nodes = [entry for entry in self.entries if entry.node is entry]
        emptied = {node.inside for node in nodes} - {n.inside for n in nodes if not n.stored}
        self.entries = [e for e in self.entries if not ((e.node or e).stored or e in emptied)]

    def add_list(self, kind: Kind, place: str, records: Any, inside: Entry | None = None) -> None:
        if not isinstance(records, list | None):
            self.complain(place, f"'{kind}' must be a list.")
            return
        for number, record in enumerate(records or (), 1):
            here = f"{place}, {kind.noun} {number}"
            if isinstance(record, dict):
                self.add(kind, here, record, inside)
            else:
                self.complain(here, "It must be a mapping of fields to values.")

    def add(self, kind: Kind, place: str, record: JsonObject, inside: Entry | None = None) -> Entry:
        if isinstance(record.get("name"), str):
            place += f" ({record['name'][:80]})"
        body = {name: value for name, value in record.items() if name not in _HOLDS[kind]}
        body["uuid"] = body.get("uuid") or new_uuid()
        traits = body.pop("traits", None) if kind is Kind.NODE else None
        self.entries.append(
            entry := Entry(kind, place, body, inside, traits, bool(record.get("uuid")))
        )
        self._link(entry)
        for part in _HOLDS[kind]:
            self.add_list(part, place, record.get(part), entry)
        return entry

    def _link(self, entry: Entry) -> None:
        wholes = [entry.inside] if entry.inside else []
        if entry.inside and entry.inside.kind is Kind.PORTGROUP and entry.node:
            wholes.append(entry.node)
        for whole in wholes:
            name, uuid = f"{whole.kind.noun}_uuid", whole.body["uuid"]
            if str(entry.body.get(name) or uuid).lower() != str(uuid).lower():
                self.complain(entry.place, f"Its {name} is not that of the {whole.kind.noun}.")
            entry.body[name] = uuid
