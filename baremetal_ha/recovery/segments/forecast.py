"""What failures and drains of a segment's hosts would come to. No I/O."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Final

from baremetal_ha.recovery.segments.fit import Demand, Fit, Packer, Room, Stranded

# Up to so many combinations of failed hosts are all played.
MOST_COMBINATIONS: Final = 500
_NAMED: Final = 3


@dataclass(frozen=True, kw_only=True)
class Guest:
    """A server, as each way of moving it sees it."""

    # None if a recovery leaves it alone.
    in_failure: Demand | None
    in_drain: Demand


@dataclass(frozen=True)
class Shortfall:
    """Hosts whose failure together would leave servers without room."""

    hosts: tuple[str, ...]
    servers: list[Stranded]

    def __str__(self) -> str:
        hosts, count = " and ".join(self.hosts), len(self.servers)
        named = "; ".join(f"{each.name} ({each.reason})" for each in self.servers[:_NAMED])
        return (
            f"If {hosts} {'fail' if self.hosts[1:] else 'fails'}, {count} "
            f"server{'s have' if count > 1 else ' has'} nowhere to go: {named}"
            f"{'; and others' if count > _NAMED else ''}."
        )


@dataclass(frozen=True)
class Drain:
    fit: Fit
    # The segment once those servers have moved, and those hosts are out.
    after: "Forecast"


@dataclass(frozen=True, kw_only=True)
class Forecast:
    # By host, for each host of the segment.
    guests: Mapping[str, Sequence[Guest]]
    rooms: Mapping[str, Room]
    # The hosts whose failure would start a recovery.
    watched: Sequence[str]
    # Groups of hosts, in the order in which the segment's method tries them.
    tiers: Sequence[Sequence[str]]
    # The segment's own hosts that are in service.
    in_service: Sequence[str]

    def failure(self, *hosts: str) -> Fit:
        return self._packer.fit(self._demands(hosts), without=hosts)

    def drain(self, *hosts: str, prefer: Collection[str] = ()) -> Drain:
        """Move the servers of these hosts to the segment's other hosts that are in service.

        Those in `prefer` are filled first.
        """

        def others(names: Collection[str]) -> list[str]:
            return [name for name in names if name not in hosts]

        leaving = [guest for host in hosts for guest in self.guests.get(host, ())]
        able = [self.rooms[name] for name in others(self.in_service)]
        packer = Packer(
            [[room for room in able if (room.host in prefer) is first] for first in (True, False)]
        )
        fit = packer.fit(guest.in_drain for guest in leaving)
        rooms, guests = (
            dict(self.rooms),
            {name: [*self.guests[name]] for name in others(self.guests)},
        )
        for guest in leaving:
            if destination := fit.moves.get(guest.in_drain.id):
                rooms[destination] = rooms[destination].taking(guest.in_drain)
                guests[destination].append(guest)
        after = replace(
            self,
            guests=guests,
            rooms=rooms,
            watched=others(self.watched),
            tiers=[others(tier) for tier in self.tiers],
            in_service=others(self.in_service),
        )
        return Drain(fit, after)

    def shortfall(self, failures: int) -> Shortfall | None:
        """The fewest hosts, at most that many, whose failure leaves a server without room.

        A server that could not move in any case needs no room, and does not count.
        """
        for count in range(1, min(failures, len(self.watched)) + 1):
            for hosts in self._failures_of(count):
                if servers := self.failure(*hosts).without_room:
                    return Shortfall(tuple(sorted(hosts)), servers)
        return None

    def count_pinned(self) -> int:
        return sum(bool(demand.pinned) for demand in self._demands(self.watched))

    @cached_property
    def _packer(self) -> Packer:
        return Packer([[self.rooms[name] for name in tier] for tier in self.tiers])

    def _demands(self, hosts: Sequence[str]) -> list[Demand]:
        return [each.in_failure for host in hosts for each in self.guests[host] if each.in_failure]

    def _failures_of(self, count: int) -> Iterator[Sequence[str]]:
        if count == 1 or math.comb(len(self.watched), count) <= MOST_COMBINATIONS:
            yield from combinations(self.watched, count)
            return
        largest = sorted(self.watched, key=self._size, reverse=True)[:count]
        for host in self.watched:
            yield [host, *(other for other in largest if other != host)][:count]
            yield self._with_its_refuges(host, count)

    def _size(self, host: str) -> int:
        """The memory that its failure takes away, whether in use or free."""
        used = sum(demand.resources.get("MEMORY_MB", 0) for demand in self._demands([host]))
        return used + self.rooms[host].memory

    def _with_its_refuges(self, host: str, count: int) -> list[str]:
        """Each further host to fail is the one that the server with the least choice went to."""
        failed = [host]
        while len(failed) < count:
            moves = self.failure(*failed).moves
            moved = [d for d in self._demands(failed) if moves.get(d.id) in self.guests]
            if not moved:
                break
            cornered = min(moved, key=lambda d: self._packer.count_choices(d) - len(d.group))
            failed.append(moves[cornered.id])
        return failed
