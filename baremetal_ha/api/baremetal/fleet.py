"""/v1/drivers and /v1/conductors."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Final

from baremetal_ha.api.baremetal.node_management import PassthruController
from baremetal_ha.api.call import ApiCall, Response, ok
from baremetal_ha.api.listing import Listing
from baremetal_ha.api.resource import FIELDS, Resource
from baremetal_ha.api.routing import Controller, expose
from baremetal_ha.inventory.fleet import Conductor, Driver, Fleet
from baremetal_ha.model.errors import Invalid
from baremetal_ha.schemas.fields import Field, Object, quoted
from baremetal_ha.schemas.node_values import LOGICAL_DISK_PROPERTIES
from baremetal_ha.schemas.nodes import INTERFACE_SINCE
from baremetal_ha.schemas.records import TIMESTAMPS
from baremetal_ha.schemas.types import Bool, Choice, Links, ListOf, Text


def _interface_fields(kind: str) -> Iterator[Field]:
    since = INTERFACE_SINCE[kind] if INTERFACE_SINCE[kind] > (1, 31) else (1, 30)
    default = Field(f"default_{kind}_interface", Text(), since=since, too_old=400)
    yield replace(default, read=lambda driver, call: driver.default(kind))
    yield replace(
        default,
        name=f"enabled_{kind}_interfaces",
        type=ListOf(Text()),
        read=lambda driver, call: driver.enabled(kind),
    )


_DRIVER: Final = Resource(
    Driver,
    Field("name", Text(), brief=True),
    Field("hosts", ListOf(Text()), brief=True),
    Field("type", Choice("dynamic"), since=(1, 30), brief=True, read=lambda *_: "dynamic"),
    Field(
        "properties",
        Links(),
        since=(1, 14),
        brief=True,
        read=lambda driver, call: call.links("drivers", driver.name, "properties"),
    ),
    *(field for kind in INTERFACE_SINCE for field in _interface_fields(kind)),
    path="drivers",
    ident="name",
)
_DRIVER_FIELDS: Final = replace(FIELDS, since=(1, 77))
_DRIVERS_QUERY: Final = Object(
    _DRIVER_FIELDS,
    Field("detail", Bool(), since=(1, 30)),
    Field("type", Choice("classic", "dynamic"), since=(1, 30)),
)

_CONDUCTOR: Final = Resource(
    Conductor,
    Field("hostname", Text(), brief=True),
    Field("conductor_group", Text(), brief=True),
    Field("alive", Bool(), brief=True),
    Field("drivers", ListOf(Text())),
    *TIMESTAMPS,
    path="conductors",
    ident="hostname",
)
_CONDUCTORS: Final = Listing(_CONDUCTOR, "conductors", Field("marker", Text(min_length=1)))


class DriversController(Controller):
    _value = "driver_name"

    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._item = DriverController(fleet)

    @expose("GET", query=_DRIVERS_QUERY)
    def index(self, call: ApiCall) -> Response:
        fields = _DRIVER.select_by_query(call)
        found = self._fleet.drivers(call.caller)
        if call.query.get("type") == "classic":  # a kind of driver that no longer exists
            found = []
        return ok({"drivers": [_DRIVER.render(driver, call, fields) for driver in found]})


class DriverController(Controller):
    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self.raid = Controller(logical_disk_properties=self._disk_properties)
        self.vendor_passthru = PassthruController(self._passthru_methods, self._passthru)

    @expose("GET", query=Object(_DRIVER_FIELDS), returns=_DRIVER)
    def index(self, call: ApiCall, name: str) -> Response:
        return ok(_DRIVER.render(self._fleet.driver(call.caller, name), call))

    @expose("GET")
    def properties(self, call: ApiCall, name: str) -> Response:
        return ok(self._fleet.properties(call.caller, name))

    @expose("GET", since=(1, 12), too_old=406)
    def _disk_properties(self, call: ApiCall, name: str) -> Response:
        self._fleet.require_raid(call.caller, name)
        return ok(LOGICAL_DISK_PROPERTIES)

    # Every vendor method, here as in Ironic's own drivers, belongs to a node.
    def _passthru_methods(self, call: ApiCall, name: str) -> Response:
        self._fleet.driver(call.caller, name, "baremetal:driver:vendor_passthru")
        return ok({})

    def _passthru(self, call: ApiCall, name: str, method: str) -> Response:
        self._fleet.driver(call.caller, name, "baremetal:driver:vendor_passthru")
        raise no_vendor_method(name, method)


class ConductorsController(Controller):
    _value = "hostname"

    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet

    @expose("GET", since=(1, 49), query=_CONDUCTORS.query, returns=_CONDUCTORS)
    def index(self, call: ApiCall) -> Response:
        found = self._fleet.conductors(call.caller, _CONDUCTORS.parse(call))
        return ok(_CONDUCTORS.render(found, call))

    @expose("GET", since=(1, 49), query=Object(FIELDS), returns=_CONDUCTOR)
    def _item(self, call: ApiCall, hostname: str) -> Response:
        return ok(_CONDUCTOR.render(self._fleet.conductor(call.caller, hostname), call))


def no_vendor_method(driver: str, method: str) -> Invalid:
    return Invalid(f"Driver {driver} has no vendor method {quoted(method)}. Call it on a node.")
