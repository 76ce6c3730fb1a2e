"""Where servers that leave their hosts would go. No I/O."""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace


@dataclass(frozen=True, eq=False)
class Limit:
    """A rule that keeps servers to some hosts. Servers under the same rule share the object."""

    # Completes "no other host ...".
    words: str
    hosts: frozenset[str]


@dataclass(frozen=True, kw_only=True)
class Demand:
    """What one server needs."""

    id: str
    name: str
    resources: Mapping[str, int]
    priority: int = 0
    limits: tuple[Limit, ...] = ()
    # The members of its anti-affinity group, and how many of them one host may have.
    group: frozenset[str] = frozenset()
    most_per_host: int = 1
    # Why Nova would refuse to move it, however much room there is.
    pinned: str | None = None


@dataclass(frozen=True, kw_only=True)
class Room:
    """What one host has left."""

    host: str
    free: Mapping[str, int]
    max_unit: Mapping[str, int] = field(default_factory=dict)
    servers: frozenset[str] = frozenset()

    @property
    def memory(self) -> int:
        return self.free.get("MEMORY_MB", 0)

    def lacks(self, demand: Demand) -> list[str]:
        return [
            kind
            for kind, amount in demand.resources.items()
            if amount > min(self.free.get(kind, 0), self.max_unit.get(kind, amount))
        ]

    def is_allowed(self, demand: Demand) -> bool:
        return all(self.host in limit.hosts for limit in demand.limits)

    def has_rivals(self, demand: Demand) -> bool:
        return len((demand.group & self.servers) - {demand.id}) >= demand.most_per_host

    def takes(self, demand: Demand) -> bool:
        return self.is_allowed(demand) and not (self.lacks(demand) or self.has_rivals(demand))

    def taking(self, demand: Demand) -> "Room":
        free = {kind: left - demand.resources.get(kind, 0) for kind, left in self.free.items()}
        return replace(self, free=free, servers=self.servers | {demand.id})


@dataclass(frozen=True)
class Stranded:
    id: str
    name: str
    reason: str
    # No amount of room would help.
    pinned: bool = False


@dataclass(frozen=True)
class Fit:
    # The destination of each server that has one, by the server's id.
    moves: dict[str, str]
    stranded: list[Stranded]

    @property
    def without_room(self) -> list[Stranded]:
        return [server for server in self.stranded if not server.pinned]


@dataclass(frozen=True)
class _Choices:
    """For all servers of one size under the same limits, before any server has moved."""

    # Those that the limits allow, the one that lacks least first.
    allowed: list[Room]
    # For each tier, those that have room too, the one with the most free memory first.
    able: list[list[Room]]


class Packer:
    """Each server tries the tiers in turn, and within one the host with the most free memory.

    That spreads servers as Nova's default weigher does. A tighter packing might fit more, but
    Nova would not find it. The hosts are sorted once for each size of server, so a further call
    of `fit` costs no more in a large cloud than in a small one.
    """

    def __init__(self, tiers: Sequence[Sequence[Room]]) -> None:
        self._tiers = [{room.host: room for room in tier} for tier in tiers]
        self._rooms = {host: room for tier in self._tiers for host, room in tier.items()}
        self._choices: dict[Hashable, _Choices] = {}

    def fit(self, demands: Iterable[Demand], without: Collection[str] = ()) -> Fit:
        """`without` are the hosts that are out, and so take nothing."""
        result, filled = Fit({}, []), dict[str, Room]()
        for demand in sorted(demands, key=lambda demand: -demand.priority):
            if demand.pinned:
                result.stranded.append(Stranded(demand.id, demand.name, demand.pinned, pinned=True))
            elif best := self._best(demand, filled, without):
                filled[best.host] = best.taking(demand)
                result.moves[demand.id] = best.host
            else:
                reason = self._shortage(demand, filled, without)
                result.stranded.append(Stranded(demand.id, demand.name, reason))
        return result

    def count_choices(self, demand: Demand) -> int:
        return sum(map(len, self._choices_of(demand).able))

    def _choices_of(self, demand: Demand) -> _Choices:
        key = frozenset(demand.resources.items()), demand.limits
        if key not in self._choices:
            lacking = {
                host: len(room.lacks(demand))
                for host, room in self._rooms.items()
                if room.is_allowed(demand)
            }
            able = ([r for r in tier.values() if lacking.get(r.host) == 0] for tier in self._tiers)
            self._choices[key] = _Choices(
                allowed=[self._rooms[host] for host in sorted(lacking, key=lacking.__getitem__)],
                able=[sorted(rooms, key=lambda room: -room.memory) for rooms in able],
            )
        return self._choices[key]

    def _best(
        self, demand: Demand, filled: dict[str, Room], without: Collection[str]
    ) -> Room | None:
        for tier, able in zip(self._tiers, self._choices_of(demand).able, strict=True):
            untouched = (r for r in able if r.host not in filled and r.host not in without)
            best = next((room for room in untouched if not room.has_rivals(demand)), None)
            for room in filled.values():
                roomier = best is None or room.memory > best.memory
                if roomier and room.host in tier and room.takes(demand):
                    best = room
            if best:
                return best
        return None

    def _shortage(self, demand: Demand, filled: dict[str, Room], without: Collection[str]) -> str:
        if all(host in without for host in self._rooms):
            return "no other host may take servers"
        allowed = self._choices_of(demand).allowed
        untouched = (r for r in allowed if r.host not in filled and r.host not in without)
        rooms = [room for room in (next(untouched, None), *filled.values()) if room]
        lacking = [room.lacks(demand) for room in rooms if room.is_allowed(demand)]
        limits = " and ".join(limit.words for limit in demand.limits)
        if not lacking:
            return f"no other host {limits}"
        which = f" that {limits}" if limits else ""
        if not all(lacking):
            return f"each host with room{which} has a member of its anti-affinity group"
        nearest = min(lacking, key=len)
        needs = (f"{demand.resources[kind]} {kind}" for kind in sorted(nearest))
        return f"no host{which} has room for it; the nearest lacks {' and '.join(needs)}"
