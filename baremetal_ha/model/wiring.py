"""What a switch is asked to do with a node's ports."""

import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Final

from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.node import Node
from baremetal_ha.model.operation import Operation
from baremetal_ha.model.record import Record

VLAN_IDS: Final = range(1, 4095)
_NAME: Final = re.compile(r"[A-Za-z0-9][A-Za-z0-9/:._-]{0,63}")


@dataclass(frozen=True)
class Vlans:
    # The VLAN of untagged frames. With tagged VLANs besides, the port is a trunk.
    native: int
    tagged: list[int] = field(default_factory=list)
    mtu: int | None = None


@dataclass(frozen=True)
class Wiring:
    """One port of a switch or, if it has members, one LAG."""

    switch_id: str
    name: str
    vlans: Vlans
    members: list[str] = field(default_factory=list)
    lacp: bool = False
    # The LAG has further members on another switch.
    multi_chassis: bool = False

    def __post_init__(self) -> None:
        # A name may come from LLDP, and ends up in a switch's command line.
        for name in self.names:
            if not (isinstance(name, str) and _NAME.fullmatch(name)):
                raise Invalid(
                    f"{name!r:.80} cannot name a switch port or LAG: use up to 64 letters, "
                    "digits and / : . _ -"
                )

    @property
    def names(self) -> list[str]:
        return [self.name, *self.members]

    def to_json(self) -> JsonObject:
        return asdict(self)

    @classmethod
    def from_json(cls, fields: JsonObject) -> "Wiring":
        parsed: JsonObject = {"vlans": Vlans(**fields["vlans"])}
        return cls(**fields | parsed)


@dataclass(frozen=True, kw_only=True)
class SwitchLink(Record):
    """What was last asked of one port or LAG. It is written before the switch is."""

    switch: str
    name: str
    # None once it has been reset.
    node_uuid: str | None
    wiring: JsonObject
    # Settings that it may still have, as long as the change is not known to have succeeded.
    earlier: list[JsonObject] = field(default_factory=list)
    settled: bool = False


@dataclass(frozen=True, kw_only=True)
class SwitchLock(Record):
    """Exists while a networking service is changing the switch."""

    switch: str
    session: str


def moment_of(node: Node, operation: Operation | None) -> str:
    """Changes as soon as the node's work moves on, which voids requests that are still queued."""
    if operation:
        return f"{operation.uuid}/{operation.epoch}/{operation.cursor}"
    return f"{node.provision_state}/{node.provision_updated_at}"


def parse_vlan_ranges(entries: Iterable[str]) -> set[int]:
    """Each entry is a number, or a range such as 100-199."""
    vlans: set[int] = set()
    for entry in filter(None, map(str.strip, entries)):
        found = re.fullmatch(r"([0-9]{1,4})(?:\s*-\s*([0-9]{1,4}))?", entry)
        span = range(int(found[1]), int(found[2] or found[1]) + 1) if found else range(0)
        if not (span and span[0] in VLAN_IDS and span[-1] in VLAN_IDS):
            raise Invalid(f"{entry!r:.40} is not a VLAN from 1 to 4094, or a range such as 10-19.")
        vlans.update(span)
    return vlans
