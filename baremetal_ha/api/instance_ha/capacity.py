"""Our route for "would it fit?"."""

from collections import Counter
from typing import Final

from baremetal_ha.api.call import ApiCall, Response, ok
from baremetal_ha.api.instance_ha.shapes import wrapped
from baremetal_ha.api.routing import Controller, expose
from baremetal_ha.recovery.segments import room
from baremetal_ha.recovery.segments.segments import Segments
from baremetal_ha.schemas.fields import Field, Object
from baremetal_ha.schemas.types import Bool, Integer, JsonObject, ListOf, Nullable, Text, Uuid

_STRANDED: Final = Object(Field("id", Uuid()), Field("name", Text()), Field("reason", Text()))
_HOST: Final = Object(
    Field("host", Text()),
    Field("servers", Integer()),
    Field("fits", Bool()),
    Field("destinations", JsonObject()),
    Field("stranded", ListOf(_STRANDED, max_items=2**31)),
)
_ROOM: Final = Object(
    Field("survive_failures", Integer()),
    Field("survived", Integer()),
    Field("shortfall", Nullable(Text())),
)
CAPACITY: Final = wrapped(
    "capacity",
    Object(
        Field("fits", Bool()), Field("hosts", ListOf(_HOST, max_items=2**31)), Field("room", _ROOM)
    ),
)


class CapacityController(Controller):
    def __init__(self, segments: Segments) -> None:
        self._segments = segments

    @expose("GET", returns=CAPACITY)
    def index(self, call: ApiCall, ident: str) -> Response:
        """Play the failure of each host, and of as many together as the segment must survive."""
        segment, forecast = self._segments.forecast(call.caller, ident)
        shortfall = forecast.shortfall(segment.survive_failures)
        left = {
            "survive_failures": segment.survive_failures,
            "survived": room.survived(segment, shortfall),
            "shortfall": str(shortfall) if shortfall else None,
        }
        hosts = [
            {
                "host": name,
                "servers": len(fit.moves) + len(fit.stranded),
                "fits": not fit.stranded,
                "destinations": Counter(sorted(fit.moves.values())),
                "stranded": [
                    {"id": s.id, "name": s.name, "reason": s.reason} for s in fit.stranded
                ],
            }
            for name in forecast.watched
            for fit in [forecast.failure(name)]
        ]
        fits = all(host["fits"] for host in hosts) and not shortfall
        return ok({"capacity": {"fits": fits, "hosts": hosts, "room": left}})
