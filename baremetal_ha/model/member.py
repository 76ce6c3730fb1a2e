"""The processes of a site, with the keys that each holds and the interfaces that it offers."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Final

from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.node import INTERFACE_KINDS, Node
from baremetal_ha.model.record import Record


class Role(StrEnum):
    CONDUCTOR = "conductor"
    ENGINE = "engine"
    NETWORKING = "networking"


@dataclass(frozen=True, kw_only=True)
class Member(Record):
    role: Role
    name: str
    # Names one unbroken lease. None once the member has left or been declared dead.
    session: str | None = None
    renewed_at: datetime
    # When it was last found to have lost its lease, so that its work went to others.
    died_at: datetime | None = None
    # It is ending the work that it has, and the ring gives it no more.
    leaving: bool = False
    conductor_group: str = ""
    # How many jobs it runs at one time.
    workers: int = 0
    # For a conductor, {hardware type: {interface kind: {"default": name, "enabled": [name]}}}.
    hardware_types: JsonObject = field(default_factory=dict)

    @property
    def has_died(self) -> bool:
        """For a member that is not alive: it did not leave by itself."""
        return bool(self.session or (self.died_at and self.died_at >= self.renewed_at))


@dataclass(frozen=True, kw_only=True)
class KeyChoice(Record):
    """The one row. It is absent until the members have agreed, or an operator has chosen."""

    name: str = "site"
    # A key's name, or "none" for plain text.
    key_name: str
    # SQLite's free pages or its log may still hold what was overwritten.
    remnants: bool = True


@dataclass(frozen=True, kw_only=True)
class KeyHolder(Record):
    """A process, of any kind, that waits for the choice."""

    name: str
    host: str
    key_names: list[str]
    seen_at: datetime


INTERFACE_FIELDS: Final = tuple(f"{kind}_interface" for kind in INTERFACE_KINDS)


def choose_interfaces(node: Node, conductor: Member) -> JsonObject:
    """Each interface's name, with the default of the node's conductor where it has none."""
    chosen = {}
    for kind in INTERFACE_KINDS:
        offer = conductor.hardware_types[node.driver][kind]
        name = getattr(node, f"{kind}_interface") or offer["default"]
        if name not in offer["enabled"]:
            raise Invalid(
                f"Driver {node.driver} has no enabled {kind} interface '{name}'. Choose from: "
                f"{', '.join(offer['enabled'])}; or pass reset_interfaces with a new driver."
            )
        chosen[f"{kind}_interface"] = name
    return chosen
