"""Our routes for downtime: the moves of a recovery or a job, outages, and the report."""

from typing import Any, Final

from baremetal_ha.api.call import ApiCall, Response, ok
from baremetal_ha.api.instance_ha.notifications import VMOVE
from baremetal_ha.api.instance_ha.shapes import OneOf, wrapped
from baremetal_ha.api.resource import Resource
from baremetal_ha.api.routing import Controller, Route, expose
from baremetal_ha.db.rows import Rows
from baremetal_ha.model.downtime import Cause, Ending, ServerOutage
from baremetal_ha.recovery.reporting.reports import OF_HOSTS, Grouping, Reports, Tally, TimedMove
from baremetal_ha.schemas.fields import Field, Object
from baremetal_ha.schemas.types import (
    Bool,
    Integer,
    JsonObject,
    ListOf,
    Moment,
    Nullable,
    Schema,
    Text,
    Uuid,
)

_SECONDS: Final = Schema({"type": "number"})
_PERIOD: Final = Field("since", Moment()), Field("until", Moment())
_MOVE: Final = Resource(
    TimedMove,
    *VMOVE.resource.fields.values(),
    Field("project_id", Nullable(Text())),
    Field("down_since", Nullable(Moment()), read=lambda m, _: m.outage and m.outage.began_at),
    Field("downtime", Nullable(_SECONDS), read=lambda m, _: m.outage and m.outage.seconds(m.now)),
    Field("waits_for_host", Bool(), read=lambda move, _: move.stays and not move.ended),
    Field("still_down", Bool(), read=lambda m, _: bool(m.outage and not m.outage.ended_at)),
)
_OUTAGE: Final = Resource(
    ServerOutage,
    *(Field(name, Uuid()) for name in ("uuid", "instance_uuid")),
    Field("instance_name", Text()),
    Field("project_id", Nullable(Text())),
    Field("cause", OneOf(Cause)),
    Field("began_at", Moment()),
    Field("ended_at", Nullable(Moment())),
    Field("ending", Nullable(OneOf(Ending))),
    Field("downtime", _SECONDS, read=lambda outage, call: outage.seconds(call.memo["now"])),
    *(Field(name, Nullable(Text())) for name in OF_HOSTS),
)
_OUTAGES_QUERY: Final = Object(
    *_PERIOD,
    *(Field(name, Text(min_length=1)) for name in ("project_id", "host_name", "segment_name")),
    Field("instance_uuid", Uuid()),
    Field("marker", Uuid()),
    Field("limit", Integer(1), default=1000),
)
_ROW: Final = Resource(
    Tally,
    Field("name", Nullable(Text())),
    Field("failures", Integer(), read=lambda tally, _: len(tally.events)),
    Field("causes", JsonObject()),
    Field("servers", Integer(), read=lambda tally, _: len(tally.server_ids)),
    Field("outages", Integer()),
    Field("still_down", Integer()),
    Field("downtime", _SECONDS, read=lambda tally, _: round(tally.downtime, 1)),
    Field("planned_downtime", _SECONDS, read=lambda tally, _: round(tally.planned_downtime, 1)),
    Field("longest", _SECONDS, read=lambda tally, _: round(tally.longest, 1)),
)
_REPORT_QUERY: Final = Object(Field("by", OneOf(Grouping), default=Grouping.SEGMENT), *_PERIOD)
_REPORT: Final = Object(
    *_REPORT_QUERY.fields.values(),
    Field("rows", ListOf(_ROW, max_items=2**31)),
    Field("total", _ROW),
)


def moves_of(reports: Reports, works: Rows[Any]) -> Controller:
    def moves(call: ApiCall, uuid: str) -> Response:
        """Each move, with its server's project and downtime in seconds."""
        found = reports.moves(call.caller, works, uuid)
        return ok({"moves": _MOVE.render_all(found, call, _MOVE.select(call))})

    return Controller(Route("GET", moves, returns=wrapped("moves", ListOf(_MOVE, max_items=2**31))))


class OutagesController(Controller):
    def __init__(self, reports: Reports) -> None:
        self._reports = reports

    @expose("GET", query=_OUTAGES_QUERY, returns=wrapped("outages", ListOf(_OUTAGE)))
    def index(self, call: ApiCall) -> Response:
        """When servers were down, newest first. A project's members see their own, and no host."""
        limit = min(call.query["limit"], call.conf.api.max_limit)
        page = self._reports.outages(call.caller, **call.query | {"limit": limit})
        call.memo["now"] = page.now
        shown = [f for f in _OUTAGE.select(call) if page.with_hosts or f.name not in OF_HOSTS]
        return ok({"outages": _OUTAGE.render_all(page.outages, call, shown)})


class ReportController(Controller):
    def __init__(self, reports: Reports) -> None:
        self._reports = reports

    @expose("GET", query=_REPORT_QUERY, returns=wrapped("report", _REPORT))
    def index(self, call: ApiCall) -> Response:
        """Failures, their causes and downtime in seconds, by default for the last 30 days."""
        report = self._reports.report(call.caller, **call.query)
        *rows, total = _ROW.render_all([*report.rows, report.total], call, _ROW.select(call))
        period = {"since": report.since.isoformat(), "until": report.until.isoformat()}
        return ok({"report": {"by": report.by, **period, "rows": rows, "total": total}})
