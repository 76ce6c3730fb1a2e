"""Our route for "would it fit?"."""

from collections import Counter
from typing import Final

from baremetal_ha.api.call import ApiCall, Response, ok
from baremetal_ha.api.fields import Field, Object
from baremetal_ha.api.instance_ha.shapes import wrapped
from baremetal_ha.api.routing import Controller, expose
from baremetal_ha.api.types import Bool, Integer, JsonObject, ListOf, Text, Uuid
from baremetal_ha.recovery.segments.capacity import Capacity

_STRANDED: Final = Object(Field("id", Uuid()), Field("name", Text()), Field("reason", Text()))
_HOST: Final = Object(
    Field("host", Text()),
    Field("servers", Integer()),
    Field("fits", Bool()),
    Field("destinations", JsonObject()),
    Field("stranded", ListOf(_STRANDED, max_items=2**31)),
)
CAPACITY: Final = wrapped(
    "capacity", Object(Field("fits", Bool()), Field("hosts", ListOf(_HOST, max_items=2**31)))
)


class CapacityController(Controller):
    def __init__(self, capacity: Capacity) -> None:
        self._capacity = capacity

    @expose("GET", returns=CAPACITY)
    def index(self, call: ApiCall, segment: str) -> Response:
        _, forecast = self._capacity.forecast(call.caller, segment)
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
        return ok({"capacity": {"fits": all(host["fits"] for host in hosts), "hosts": hosts}})
