"""Our routes for the records of erasures."""

from typing import Final

from baremetal_ha.api.call import ApiCall, Response, ok
from baremetal_ha.api.listing import Listing
from baremetal_ha.api.resource import Resource
from baremetal_ha.api.routing import Controller, expose
from baremetal_ha.inventory.erasures import Erasures, ShownErasure
from baremetal_ha.model.erasure import Outcome
from baremetal_ha.schemas.fields import Field, Object
from baremetal_ha.schemas.types import (
    Bool,
    Choice,
    Integer,
    JsonObject,
    ListOf,
    Nullable,
    Text,
    Timestamp,
    Uuid,
)

_TEXT: Final = Nullable(Text())
_DISK: Final = Object(
    *(Field(name, _TEXT) for name in ("name", "serial", "wwn", "model")),
    Field("size", Nullable(Integer(0, 2**63))),
    Field("in_result", Nullable(Bool())),
)
_ERASURE: Final = Resource(
    ShownErasure,
    Field("uuid", Uuid()),
    Field("node_uuid", Uuid()),
    *(Field(name, _TEXT) for name in ("node_name", "system_serial", "instance_uuid", "step")),
    Field("started_at", Timestamp(), attribute="created_at"),
    Field("ended_at", Nullable(Timestamp())),
    Field("outcome", Choice(*Outcome)),
    *(Field(name, _TEXT) for name in ("error", "user", "project", "request_id", "agent_version")),
    Field("settings", JsonObject()),
    Field("disks", ListOf(_DISK)),
    Field("disks_error", _TEXT),
)
_LIST: Final = Listing(
    _ERASURE,
    "erasures",
    Field("node", Text(min_length=1)),
    Field("serial", Text(min_length=1)),
    detailed=True,
    without=("fields", "detail", "sort_key", "sort_dir"),
)


class ErasuresController(Controller):
    _value = "erasure_uuid"

    def __init__(self, erasures: Erasures) -> None:
        self._erasures = erasures

    @expose("GET", query=_LIST.query, returns=_LIST, unversioned=True)
    def index(self, call: ApiCall) -> Response:
        """List the records, oldest first. They include those of deleted nodes."""
        return ok(_LIST.render(self._erasures.page(call.caller, _LIST.parse(call)), call))

    @expose("GET", returns=_ERASURE, unversioned=True)
    def _item(self, call: ApiCall, uuid: str) -> Response:
        return ok(_ERASURE.render(self._erasures.get(call.caller, uuid), call))
