"""Failures and downtime: of a move, of a project's servers, and summed up for a period."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any, Final

from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries import downtime
from baremetal_ha.db.queries.downtime import FAILURES, OUTAGES
from baremetal_ha.db.queries.recovery import VMOVES
from baremetal_ha.db.rows import Rows
from baremetal_ha.model.caller import Caller
from baremetal_ha.model.downtime import Cause, HostFailure, Period, ServerOutage
from baremetal_ha.model.errors import Forbidden, Invalid
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.move import MoveType, VMove
from baremetal_ha.policy.rules.instance_ha import PREFIX
from baremetal_ha.recovery.segments.use_case import UseCase

USUAL_PERIOD: Final = timedelta(days=30)
# What tells of the operator's hosts. A project's members neither see nor filter by these.
OF_HOSTS: Final = ("host_name", "segment_name", "work_uuid")


class Grouping(StrEnum):
    SEGMENT = "segment"
    HOST = "host"
    PROJECT = "project"


@dataclass(frozen=True, kw_only=True)
class TimedMove(VMove):
    # None for a server that was not running, or that never stopped.
    outage: ServerOutage | None
    now: datetime


@dataclass
class Tally:
    """One row of a report. Its times are in seconds, and lie within the report's period."""

    name: str | None
    # The cause of each host failure or crash.
    events: dict[tuple[str, int], Cause] = field(default_factory=dict)
    server_ids: set[str] = field(default_factory=set)
    outages: int = 0
    still_down: int = 0
    downtime: float = 0
    planned_downtime: float = 0
    longest: float = 0

    @property
    def causes(self) -> dict[Cause, int]:
        return dict(Counter(self.events.values()).most_common())

    def add_failure(self, failure: HostFailure) -> None:
        self.events["host", failure.id] = failure.cause

    def add_outage(self, outage: ServerOutage, seconds: float) -> None:
        self.server_ids.add(outage.instance_uuid)
        self.outages += 1
        self.still_down += outage.ended_at is None
        self.downtime += seconds
        self.planned_downtime += seconds * (outage.cause is Cause.PLANNED)
        self.longest = max(self.longest, seconds)


@dataclass(frozen=True, kw_only=True)
class Report:
    by: Grouping
    since: datetime
    until: datetime
    # The most downtime first.
    rows: list[Tally]
    total: Tally


@dataclass(frozen=True, kw_only=True)
class OutagePage:
    outages: list[ServerOutage]
    now: datetime
    with_hosts: bool


class Reports(UseCase):
    def moves(self, caller: Caller, works: Rows[Any], uuid: str) -> list[TimedMove]:
        self._require(caller, "vmoves:index")
        return self._db.read(
            lambda tx: timed(tx, VMOVES.select(tx, work_uuid=works.get(tx, uuid).uuid))
        )

    def outages(
        self,
        caller: Caller,
        *,
        limit: int,
        marker: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        **equal: str,
    ) -> OutagePage:
        """The newest first."""
        rules = f"{PREFIX}:all_outages:index", f"{PREFIX}:outages:own"
        project = self._policy.list_scope(caller, *rules)
        if project and (
            equal.keys() & set(OF_HOSTS) or equal.get("project_id", project) != project
        ):
            raise Forbidden("You may list only your own project's outages, and not by their hosts.")
        visible: JsonObject = {"project_id": project} if project else {}
        _require_order(since, until)

        def read(tx: Tx) -> OutagePage:
            after = OUTAGES.find(tx, uuid=marker, **visible) if marker else None
            if marker and after is None:
                raise Invalid(f"The marker {marker} is not the UUID of any outage.")
            where = [*downtime.during(OUTAGES, since, until), *OUTAGES.matching(**equal | visible)]
            page = OUTAGES.page(tx, *where, limit=limit, after=after, descending=True)
            return OutagePage(outages=page, now=tx.now, with_hosts=project is None)

        return self._db.read(read)

    def report(
        self,
        caller: Caller,
        by: Grouping,
        since: datetime | None = None,
        until: datetime | None = None,
    ) -> Report:
        self._require(caller, "report:index")
        _require_order(since, until)

        def read(tx: Tx) -> Report:
            end = min(until or tx.now, tx.now)
            start = since or end - USUAL_PERIOD
            _require_order(start, end)
            return summed(
                FAILURES.select(tx, *downtime.during(FAILURES, start, end)),
                OUTAGES.select(tx, *downtime.during(OUTAGES, start, end)),
                by,
                start,
                end,
            )

        return self._db.read(read)


def timed(tx: Tx, moves: Sequence[VMove]) -> list[TimedMove]:
    """An outage may outlast its move, and be ended by a later recovery or by a person."""
    evacuations = [move for move in moves if move.type == MoveType.EVACUATION]
    earliest = min((move.created_at for move in evacuations), default=tx.now)
    by_server = defaultdict[str, list[ServerOutage]](list)
    for outage in downtime.of_servers(tx, [move.instance_uuid for move in evacuations], earliest):
        by_server[outage.instance_uuid].append(outage)

    def outage_of(move: VMove) -> ServerOutage | None:
        own = (each for each in by_server[move.instance_uuid] if each.created_at <= move.created_at)
        return next((o for o in own if not o.ended_at or o.ended_at >= move.created_at), None)

    return [TimedMove(**vars(move), outage=outage_of(move), now=tx.now) for move in moves]


def summed(
    failures: Iterable[HostFailure],
    outages: Iterable[ServerOutage],
    by: Grouping,
    since: datetime,
    until: datetime,
) -> Report:
    """A failure counts in the period in which it began. Downtime is split between periods."""
    rows: dict[str | None, Tally] = {}
    total = Tally(None)

    def tallies(period: Period, project: str | None = None) -> tuple[Tally, Tally]:
        names = {Grouping.SEGMENT: period.segment_name, Grouping.HOST: period.host_name}
        name = names.get(by, project)
        return rows.setdefault(name, Tally(name)), total

    began = {f.id: f for f in failures if f.began_at >= since and f.cause is not Cause.PLANNED}
    for failure in began.values():
        for tally in (total,) if by is Grouping.PROJECT else tallies(failure):
            tally.add_failure(failure)
    for outage in outages:
        within = min(outage.ended_at or until, until) - max(outage.began_at, since)
        for tally in tallies(outage, outage.project_id):
            tally.add_outage(outage, max(0.0, within.total_seconds()))
            if outage.failure_id in began:
                tally.add_failure(began[outage.failure_id])
            elif outage.cause is Cause.CRASH and outage.began_at >= since:
                tally.events["server", outage.id] = outage.cause
    ranked = sorted(rows.values(), key=lambda tally: (-tally.downtime, tally.name or ""))
    return Report(by=by, since=since, until=until, rows=ranked, total=total)


def _require_order(since: datetime | None, until: datetime | None) -> None:
    if since and until and since >= until:
        raise Invalid("The period must begin before it ends, and in the past.")
