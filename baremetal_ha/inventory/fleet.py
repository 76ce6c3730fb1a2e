"""The conductors, and the drivers that they offer."""

from dataclasses import dataclass
from datetime import datetime

from baremetal_ha.cluster.ring import is_alive
from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.members import MEMBERS
from baremetal_ha.drivers.interfaces.base import Interface
from baremetal_ha.drivers.registry import Drivers
from baremetal_ha.model.caller import Caller
from baremetal_ha.model.errors import Invalid, NotFound
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.member import Member, Role
from baremetal_ha.model.node import INTERFACE_KINDS
from baremetal_ha.model.requests import ListQuery
from baremetal_ha.policy.enforcer import Policy


@dataclass(frozen=True)
class Conductor:
    hostname: str
    conductor_group: str
    drivers: list[str]
    alive: bool
    created_at: datetime
    updated_at: datetime


@dataclass(frozen=True)
class Driver:
    """A hardware type, as the living conductors offer it between them."""

    name: str
    hosts: list[str]
    offers: list[JsonObject]

    def default(self, kind: str) -> str:
        return str(self.offers[0][kind]["default"])

    def enabled(self, kind: str) -> list[str]:
        return list(dict.fromkeys(name for offer in self.offers for name in offer[kind]["enabled"]))


class Fleet:
    def __init__(self, runtime: Runtime, policy: Policy) -> None:
        self._runtime = runtime
        self._policy = policy
        self._installed = Drivers(runtime)

    def conductors(self, caller: Caller, query: ListQuery) -> list[Conductor]:
        (sort_key, descending), *_ = query.sort
        if sort_key == "alive":
            raise Invalid("Conductors cannot be sorted by 'alive'.")
        found = self._conductors(caller)
        if sort_key != "id":
            found.sort(key=lambda conductor: getattr(conductor, sort_key))
        if descending:
            found.reverse()
        start = found.index(_named(found, query.marker)) + 1 if query.marker else 0
        return found[start : start + query.limit]

    def conductor(self, caller: Caller, hostname: str) -> Conductor:
        return _named(self._conductors(caller), hostname)

    def drivers(self, caller: Caller, rule: str = "baremetal:driver:get") -> list[Driver]:
        self._policy.require(caller, rule)
        living = [member for member, alive in self._runtime.db.read(self._members) if alive]
        found = []
        for name in sorted({name for member in living for name in member.hardware_types}):
            hosts = [member for member in living if name in member.hardware_types]
            offers = [member.hardware_types[name] for member in hosts]
            found.append(Driver(name, [member.name for member in hosts], offers))
        return found

    def driver(self, caller: Caller, name: str, rule: str = "baremetal:driver:get") -> Driver:
        for driver in self.drivers(caller, rule):
            if driver.name == name:
                return driver
        raise NotFound(f"No running conductor offers driver {name}.")

    def properties(self, caller: Caller, name: str) -> dict[str, str]:
        driver = self.driver(caller, name, "baremetal:driver:get_properties")
        defaults = (self._default(driver, kind) for kind in INTERFACE_KINDS)
        return {key: text for found in defaults for key, text in found.properties.items()}

    def require_raid(self, caller: Caller, name: str) -> None:
        driver = self.driver(caller, name, "baremetal:driver:get_raid_logical_disk_properties")
        if not self._default(driver, "raid").supported:
            raise NotFound(f"Driver {name} does not support RAID by default.")

    def _default(self, driver: Driver, kind: str) -> Interface:
        return self._installed.interface(kind, driver.default(kind))

    def _conductors(self, caller: Caller) -> list[Conductor]:
        self._policy.require(caller, "baremetal:conductor:get")
        return [
            Conductor(
                hostname=member.name,
                conductor_group=member.conductor_group,
                drivers=sorted(member.hardware_types),
                alive=alive,
                created_at=member.created_at,
                updated_at=member.renewed_at,
            )
            for member, alive in self._runtime.db.read(self._members)
        ]

    def _members(self, tx: Tx) -> list[tuple[Member, bool]]:
        lease = self._runtime.conf.cluster.lease_duration
        members = MEMBERS.select(tx, role=Role.CONDUCTOR)
        return [(member, is_alive(tx, member, lease)) for member in members]


def _named(conductors: list[Conductor], hostname: str) -> Conductor:
    for conductor in conductors:
        if conductor.hostname == hostname:
            return conductor
    raise NotFound(f"Conductor {hostname} could not be found.")
