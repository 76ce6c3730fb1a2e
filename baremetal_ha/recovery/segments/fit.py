"""Where the servers of a failed host would go. No I/O."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class Demand:
    """What one server needs."""

    id: str
    name: str
    resources: Mapping[str, int]
    priority: int = 0
    # The servers that it may not share a host with.
    rivals: frozenset[str] = frozenset()
    # Why Nova would refuse to move it, however much room there is.
    pinned: str | None = None


@dataclass(frozen=True, kw_only=True)
class Room:
    """What one host has left."""

    host: str
    free: Mapping[str, int]
    max_unit: Mapping[str, int] = field(default_factory=dict)
    servers: frozenset[str] = frozenset()

    def lacks(self, demand: Demand) -> list[str]:
        return [
            kind
            for kind, amount in demand.resources.items()
            if amount > min(self.free.get(kind, 0), self.max_unit.get(kind, amount))
        ]

    def taking(self, demand: Demand) -> "Room":
        free = {kind: left - demand.resources.get(kind, 0) for kind, left in self.free.items()}
        servers = self.servers | {demand.id}
        return Room(host=self.host, free=free, max_unit=self.max_unit, servers=servers)


@dataclass(frozen=True)
class Stranded:
    id: str
    name: str
    reason: str


@dataclass(frozen=True)
class Fit:
    # The destination of each server that has one, by the server's id.
    moves: dict[str, str]
    stranded: list[Stranded]


def fit(demands: Sequence[Demand], tiers: Sequence[Sequence[Room]]) -> Fit:
    """Each server tries the tiers in turn, and within one the host with the most free memory.

    That spreads servers as Nova's default weigher does. A tighter packing might fit more, but
    Nova would not find it.
    """
    rooms = {room.host: room for tier in tiers for room in tier}
    result = Fit({}, [])
    for demand in sorted(demands, key=lambda demand: -demand.priority):
        for tier in () if demand.pinned else tiers:
            able = [room for room in (rooms[r.host] for r in tier) if _takes(room, demand)]
            if able:
                best = max(able, key=lambda room: room.free.get("MEMORY_MB", 0))
                rooms[best.host] = best.taking(demand)
                result.moves[demand.id] = best.host
                break
        else:
            reason = demand.pinned or _shortage(demand, list(rooms.values()))
            result.stranded.append(Stranded(demand.id, demand.name, reason))
    return result


def _takes(room: Room, demand: Demand) -> bool:
    return not room.lacks(demand) and not demand.rivals & room.servers


def _shortage(demand: Demand, rooms: list[Room]) -> str:
    if not rooms:
        return "no other host may take servers"
    lacking = [room.lacks(demand) for room in rooms]
    if not all(lacking):
        return "each host with room has a member of its anti-affinity group"
    nearest = min(lacking, key=len)
    needs = (f"{demand.resources[kind]} {kind}" for kind in sorted(nearest))
    return f"no host has room for it; the nearest lacks {' and '.join(needs)}"
