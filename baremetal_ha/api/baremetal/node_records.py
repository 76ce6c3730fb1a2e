"""What is stored about a node beside its fields: history, inventory, BIOS and firmware."""

from dataclasses import replace
from typing import Any, Final

from baremetal_ha.api.call import ApiCall, Response, ok
from baremetal_ha.api.listing import Listing
from baremetal_ha.api.resource import FIELDS, Resource
from baremetal_ha.api.routing import Controller, expose
from baremetal_ha.inventory.node_queries import NodeQueries
from baremetal_ha.model.errors import NotFound
from baremetal_ha.model.hardware import BiosSetting, FirmwareComponent
from baremetal_ha.model.masking import mask_secrets
from baremetal_ha.model.operation import HistoryEvent
from baremetal_ha.schemas.fields import Field, Object
from baremetal_ha.schemas.records import TIMESTAMPS
from baremetal_ha.schemas.types import (
    Bool,
    Integer,
    Links,
    ListOf,
    Nullable,
    Text,
    Timestamp,
    Type,
    Uuid,
)

_TEXT: Final = Nullable(Text())
_BRIEF_EVENT_LENGTH: Final = 255

_EVENT: Final = Resource(
    HistoryEvent,
    Field("uuid", Uuid(), brief=True),
    Field("created_at", Timestamp(), brief=True),
    Field("severity", Text(), brief=True),
    Field("event", Text(16_000), brief=True),
    *(Field(name, _TEXT) for name in ("event_type", "conductor", "user")),
    Field("project", _TEXT, since=(1, 113)),
    Field("state", _TEXT, since=(1, 115)),
    Field("target_provision_state", _TEXT, since=(1, 115)),
    Field("duration_seconds", Nullable(Integer()), since=(1, 115)),
    Field(
        "links",
        Links(),
        brief=True,
        read=lambda event, call: call.links("nodes", event.node_uuid, "history", event.uuid)[:1],
    ),
)
_HISTORY: Final = Listing(_EVENT, "history", without=["fields"])

_REGISTRY: Final[dict[str, Type]] = {
    "attribute_type": _TEXT,
    "allowable_values": ListOf(Type()),
    **dict.fromkeys(
        ("lower_bound", "upper_bound", "min_length", "max_length"), Nullable(Integer())
    ),
    **dict.fromkeys(("read_only", "reset_required", "unique"), Nullable(Bool())),
}
_SETTING: Final = Resource(
    BiosSetting,
    Field("name", Text(), brief=True),
    Field(
        "value",
        _TEXT,
        brief=True,
        read=lambda setting, call: setting.value and mask_secrets(vars(setting))["value"],
    ),
    *(Field(name, type_, since=(1, 74)) for name, type_ in _REGISTRY.items()),
    *(replace(field, brief=True) for field in TIMESTAMPS),
    Field(
        "links",
        Links(),
        brief=True,
        read=lambda setting, call: call.links("nodes", setting.node_uuid, "bios", setting.name),
    ),
)
_BIOS_QUERY: Final = Object(
    replace(FIELDS, since=(1, 74), too_old=400), Field("detail", Bool(), since=(1, 74), too_old=400)
)

_COMPONENT: Final = Resource(
    FirmwareComponent,
    *(
        Field(name, _TEXT)
        for name in ("component", "initial_version", "current_version", "last_version_flashed")
    ),
    *(
        Field(name, _TEXT, since=(1, 114), too_old=400)
        for name in ("vendor", "model", "serial_number")
    ),
    *TIMESTAMPS,
)
_FIRMWARE_QUERY: Final = Object(FIELDS, Field("detail", Bool()))


class _RecordsController(Controller):
    def __init__(self, queries: NodeQueries) -> None:
        self._queries = queries


class HistoryController(_RecordsController):
    _value = "event_uuid"

    @expose("GET", since=(1, 78), query=_HISTORY.query, returns=_HISTORY)
    def index(self, call: ApiCall, ident: str) -> Response:
        events = self._queries.history(call.caller, ident, _HISTORY.parse(call))
        if not call.query.get("detail"):
            events = [replace(event, event=_shortened(event.event)) for event in events]
        return ok(_HISTORY.render(events, call))

    @expose("GET", since=(1, 78), returns=_EVENT)
    def _item(self, call: ApiCall, ident: str, event: str) -> Response:
        return ok(_EVENT.render(self._queries.event(call.caller, ident, event), call))


class InventoryController(_RecordsController):
    @expose("GET", since=(1, 81))
    def index(self, call: ApiCall, ident: str) -> Response:
        found = self._queries.inventory(call.caller, ident)
        return ok({"inventory": found.inventory, "plugin_data": found.plugin_data})


class BiosController(_RecordsController):
    _value = "setting_name"

    @expose("GET", since=(1, 40), query=_BIOS_QUERY)
    def index(self, call: ApiCall, ident: str) -> Response:
        settings = self._queries.bios_settings(call.caller, ident)
        fields = _chosen(_SETTING, call)
        return ok({"bios": [_SETTING.render(setting, call, fields) for setting in settings]})

    @expose("GET", since=(1, 40))
    def _item(self, call: ApiCall, ident: str, name: str) -> Response:
        for setting in self._queries.bios_settings(call.caller, ident):
            if setting.name == name:
                return ok({name: _SETTING.render(setting, call)})
        raise NotFound(f"Node {ident} has no BIOS setting {name}.")


class FirmwareController(_RecordsController):
    @expose("GET", since=(1, 86), query=_FIRMWARE_QUERY)
    def index(self, call: ApiCall, ident: str) -> Response:
        components = self._queries.firmware(call.caller, ident)
        fields = _chosen(_COMPONENT, call, detailed=True)
        return ok({"firmware": [_COMPONENT.render(found, call, fields) for found in components]})


def _shortened(text: str) -> str:
    return text if len(text) <= _BRIEF_EVENT_LENGTH else f"{text[: _BRIEF_EVENT_LENGTH - 4]}..."


def _chosen(resource: Resource[Any], call: ApiCall, *, detailed: bool = False) -> list[Field]:
    """These lists show their timestamps and links whatever `fields=` names."""
    always = resource.select(call, ["created_at", "updated_at", "links"])
    return resource.select_by_query(call, detailed=detailed) + always
