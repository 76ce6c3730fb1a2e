"""What is known of the machine behind a node, and whether two nodes have the same one. No I/O."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Final

from baremetal_ha.model.identity import Identity
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.record import Record

# A key of driver_info, for firmware that gives many machines one UUID or serial number.
SHARED_IDENTITY: Final = "identity_is_shared"


@dataclass(frozen=True, kw_only=True)
class Place:
    """Where a node's record says that its machine is, however that was spelt."""

    protocol: str
    host: str
    # None for the protocol's usual ports. On those, Redfish and IPMI at one host are one BMC.
    port: int | None = None
    # The way on from there: a proxy's path, or the controller that IPMI bridges to.
    route: str = ""
    # None stands for the BMC's only system.
    system: str | None = None
    # The operator says that its UUID and serial number identify nothing.
    anonymous: bool = False

    def bmc_at(self, host: str) -> str:
        if self.port is None and not self.route:
            return host
        return f"{self.protocol} {host} {self.port} {self.route}"

    def has_bmc_of(self, other: "Place") -> bool:
        """Given the same host. A proxy's paths lead to several BMCs, but IPMI's bridges do not."""
        routes = {"" if place.protocol == "ipmi" else place.route for place in (self, other)}
        return self.port == other.port and len(routes) == 1

    def may_be_system_of(self, other: "Place") -> bool:
        return self.system == other.system or None in (self.system, other.system)


@dataclass(frozen=True, kw_only=True)
class Machine(Record):
    """One node's view of its machine. The JSON fields hold a `Place`, and each an `Identity`."""

    node_uuid: str
    place_json: JsonObject | None = None
    # What its BMC said when it was last checked, and what its last inspection found.
    reading_json: JsonObject | None = None
    inspection_json: JsonObject | None = None
    # An inspection that found another node's machine. It counts against this node alone.
    disputed_json: JsonObject | None = None
    # The node whose machine the last check found here.
    refused_for: str | None = None
    # When a conductor is to ask the BMC, unprompted.
    check_at: datetime | None = None

    @property
    def place(self) -> Place | None:
        return Place(**self.place_json) if self.place_json else None

    @property
    def reading(self) -> Identity | None:
        return None if self.reading_json is None else Identity.from_json(self.reading_json)

    @property
    def disputed(self) -> Identity | None:
        return None if self.disputed_json is None else Identity.from_json(self.disputed_json)

    def signs(self, macs: Iterable[str] = ()) -> "Signs":
        inspection = Identity.from_json(self.inspection_json or {})
        return Signs(self.place, self.reading, inspection, frozenset(macs))


@dataclass(frozen=True, kw_only=True)
class MachineMark(Record):
    """The digest of a value by which a node's machine can be looked up."""

    node_uuid: str
    mark: str


@dataclass(frozen=True, kw_only=True)
class MachineLock(Record):
    """Whoever claims a machine writes this row, so that of two at once, one starts again."""

    number: int


@dataclass(frozen=True)
class Signs:
    """All that tells one node's machine from the others."""

    place: Place | None
    reading: Identity | None = None
    inspection: Identity = field(default_factory=Identity)
    # Of its ports.
    port_macs: frozenset[str] = frozenset()

    @cached_property
    def _sources(self) -> tuple[Identity, Identity]:
        return self.reading or Identity(), self.inspection

    @cached_property
    def uuids(self) -> set[str]:
        port = self.place.port if self.place else None
        return {key for each in self._sources for key in each.uuid_keys(port)}

    @cached_property
    def serials(self) -> set[str]:
        return {each.serial.casefold() for each in self._sources if each.serial}

    @cached_property
    def macs(self) -> frozenset[str]:
        return self.port_macs.union(*(each.macs for each in self._sources))

    @cached_property
    def hosts(self) -> set[str]:
        return {self.place.host, *self._sources[0].addresses} if self.place else set()

    @cached_property
    def bmcs(self) -> set[str]:
        return {self.place.bmc_at(host) for host in self.hosts} if self.place else set()

    @cached_property
    def subjects(self) -> set[str]:
        """Two nodes can be one machine only if they have one of these in common."""
        return self._own() | {f"bmc {bmc}" for bmc in self.bmcs}

    def marks(self) -> set[str]:
        """The values under which it is indexed. Other systems of its BMC do not match them."""
        system = self.place and self.place.system
        return self._marks(*(("any named", f"named {system}") if system else ("only",)))

    def sought(self) -> set[str]:
        """The marks of every node that may have this machine."""
        system = self.place and self.place.system
        return self._marks("only", f"named {system}" if system else "any named")

    def _marks(self, *systems: str) -> set[str]:
        return self._own() | {f"bmc {bmc} {system}" for bmc in self.bmcs for system in systems}

    def _own(self) -> set[str]:
        return {f"uuid {key}" for key in self.uuids} | {f"serial {key}" for key in self.serials}


def sameness(one: Signs, other: Signs) -> str | None:
    """What the two have in common, if that makes them one machine. The order does not matter."""
    here, there = one.place, other.place
    if here and there and here.may_be_system_of(there):
        if here.bmc_at(here.host) == there.bmc_at(there.host):
            return "BMC address"
        # Behind a proxy, many names lead to one IP address, and each to another machine.
        answered = one.reading and other.reading
        if answered and one.bmcs & other.bmcs and not _told_apart(one, other):
            return "BMC, under another name"
    if one.hosts & other.hosts and _other_system(one, other):
        return None
    if one.uuids & other.uuids:
        return "system UUID"
    # The machines in one chassis may all give its serial number, so anything else outweighs it.
    differ = (
        (one.uuids and other.uuids)
        or (one.macs and other.macs and not one.macs & other.macs)
        or _other_system(one, other)
    )
    return "serial number" if one.serials & other.serials and not differ else None


def _told_apart(one: Signs, other: Signs) -> bool:
    """One BMC may give Redfish and IPMI different values, so each is compared with its own kind."""
    if not (one.place and other.place and one.reading and other.reading):
        return False
    return one.place.protocol == other.place.protocol and one.reading.contradicts(other.reading)


def _other_system(one: Signs, other: Signs) -> bool:
    """Whether one protocol calls them different systems."""
    if not (one.place and other.place) or one.place.protocol != other.place.protocol:
        return False
    names = [each.reading and each.reading.system for each in (one, other)]
    return all(names) and names[0] != names[1]
