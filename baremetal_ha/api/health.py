"""GET /v1/health, which both APIs have."""

from typing import Final

from baremetal_ha.api.call import ApiCall, Response, ok
from baremetal_ha.api.resource import Resource
from baremetal_ha.api.routing import Controller, expose
from baremetal_ha.model.health import Health, Part, Problem, Severity
from baremetal_ha.recovery.reporting.health import SiteHealth
from baremetal_ha.schemas.fields import Field, Object
from baremetal_ha.schemas.types import (
    Bool,
    Choice,
    Integer,
    ListOf,
    Nullable,
    Text,
    Timestamp,
    Uuid,
)

_PROBLEM: Final = Resource(
    Problem,
    Field("kind", Text()),
    Field("severity", Choice(*Severity)),
    Field("subject", Text()),
    Field("message", Text(2**31)),
    Field("since", Nullable(Timestamp())),
    *(Field(f"{of}_uuid", Nullable(Uuid())) for of in ("alarm", "segment", "host", "node", "work")),
    Field("work_type", Nullable(Choice("recovery", "job"))),
)
PROBLEMS: Final = Field(
    "problems",
    ListOf(Object(*_PROBLEM.fields.values()), max_items=2**31),
    read=lambda told, call: _PROBLEM.render_all(told.problems, call, _PROBLEM.select(call)),
)
_HEALTH: Final = Resource(
    Health,
    Field("time", Timestamp()),
    Field("well", Bool()),
    Field("servers_down", Integer()),
    PROBLEMS,
    Field("more_nodes", Integer()),
    Field("hidden", ListOf(Choice(*Part))),
)
_QUERY: Final = Object(Field("host", Text(min_length=1)), Field("segment", Text(min_length=1)))


class SiteHealthController(Controller):
    def __init__(self, health: SiteHealth) -> None:
        self._health = health

    @expose("GET", query=_QUERY, returns=Object(Field("health", _HEALTH, required=True)))
    def index(self, call: ApiCall) -> Response:
        """All that is wrong, the gravest first. `hidden` names what the caller may not see."""
        return ok({"health": _HEALTH.render(self._health.get(call.caller, **call.query), call)})
