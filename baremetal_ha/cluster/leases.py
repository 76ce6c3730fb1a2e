"""When another member's lease ends, even if the database's clock jumps."""

import math
import time
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from baremetal_ha.model.member import Member


@dataclass(frozen=True)
class _Renewal:
    """A stored renewal, and the monotonic times between which it was made."""

    stamp: datetime
    after: float
    before: float


class LeaseWatch:
    """Leases end by the database's clock, within limits taken from our monotonic clock."""

    def __init__(self, duration: float) -> None:
        self._duration = duration
        self._renewals: dict[str | None, _Renewal] = {}
        self._last_look = -math.inf

    def note(self, members: Iterable[Member], asked: float) -> None:
        """These rows were read between the monotonic time `asked` and now."""
        known, self._renewals, answered = self._renewals, {}, time.monotonic()
        for member in members:
            last, stamp = known.get(member.session), member.renewed_at
            if last is None or stamp != last.stamp:
                after = self._last_look if last and stamp > last.stamp else -math.inf
                last = _Renewal(stamp, after, answered)
            self._renewals[member.session] = last
        self._last_look = asked

    def seconds_left(self, member: Member, now: datetime) -> float:
        age, seen = (now - member.renewed_at).total_seconds(), self._renewals.get(member.session)
        if seen and seen.stamp == member.renewed_at:
            age = min(max(age, time.monotonic() - seen.before), time.monotonic() - seen.after)
        return self._duration - age
