"""Who should own what. Every process computes the same answer from the same members."""

import time
from collections.abc import Iterable
from datetime import timedelta
from functools import lru_cache, partial
from typing import Final

from tooz.hashring import HashRing

from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.members import MEMBERS
from baremetal_ha.model.member import Member, Role

PARTITIONS: Final = 128


class Ring:
    def __init__(self, members: Iterable[Member]) -> None:
        self.members = tuple(members)
        self._serving = lru_cache(maxsize=256)(partial(_serving, self.members))

    def owner(self, key: str, driver: str | None = None, group: str | None = None) -> str | None:
        """The name of the member for `key`, among those with that hardware type and group."""
        names = self._serving(driver, group)
        if len(names) < 2:
            return next(iter(names), None)
        return str(next(iter(_hash_ring(names).get_nodes(key.encode()))))


def _serving(members: Iterable[Member], driver: str | None, group: str | None) -> frozenset[str]:
    fit = [
        member
        for member in members
        if (driver is None or driver in member.hardware_types)
        and (group is None or group.lower() == member.conductor_group.lower())
    ]
    # If all are leaving, they stay in the ring, so that held nodes are still kept off.
    return frozenset([m.name for m in fit if not m.leaving] or [m.name for m in fit])


@lru_cache(maxsize=64)
def _hash_ring(names: frozenset[str]) -> HashRing:
    return HashRing(sorted(names), partitions=PARTITIONS)


def is_alive(tx: Tx, member: Member, lease_duration: float) -> bool:
    expires = member.renewed_at + timedelta(seconds=lease_duration)
    return member.session is not None and tx.now < expires


class RingCache:
    """The ring as a process that is not a member sees it, at most one poll interval old."""

    def __init__(self, runtime: Runtime, role: Role) -> None:
        self._runtime = runtime
        self._role = role
        self._cached: tuple[float, Ring] | None = None

    def current(self) -> Ring:
        """`ring` outside a transaction, which it opens only if it must."""
        return self._recent() or self._runtime.db.read(self.ring)

    def ring(self, tx: Tx, *, fresh: bool = False) -> Ring:
        if not fresh and (recent := self._recent()):
            return recent
        options = self._runtime.conf.cluster
        known = MEMBERS.select(tx, role=self._role)
        ring = Ring(member for member in known if is_alive(tx, member, options.lease_duration))
        self._cached = (time.monotonic(), ring)
        return ring

    def _recent(self) -> Ring | None:
        cached, interval = self._cached, self._runtime.conf.cluster.poll_interval
        return cached[1] if cached and time.monotonic() - cached[0] < interval else None
