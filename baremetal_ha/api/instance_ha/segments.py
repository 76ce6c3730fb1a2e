"""Failover segments, and the settings that we add to them."""

from dataclasses import replace
from typing import Final

from baremetal_ha.api.call import ApiCall, Response, created, no_content, ok
from baremetal_ha.api.instance_ha.pages import Pages
from baremetal_ha.api.instance_ha.shapes import BOOKKEEPING, Envelope, Name, OneOf, Prose
from baremetal_ha.api.resource import Resource
from baremetal_ha.api.routing import Controller, expose, when
from baremetal_ha.model.part_health import HardwareResponse
from baremetal_ha.model.segment import RecoveryMethod, Segment
from baremetal_ha.recovery.segments.segments import Segments
from baremetal_ha.schemas.fields import Field, Filter, Write
from baremetal_ha.schemas.types import Bool, Integer, Nullable, Uuid

_ENABLED: Final = Field("enabled", Bool(), write=Write.ALWAYS, filter=Filter.EQUALS)
_FIELDS: Final = (
    Field("uuid", Uuid()),
    Field("name", Name(), write=Write.ALWAYS, required=True),
    Field("description", Nullable(Prose()), write=Write.ALWAYS),
    Field("service_type", Name(), write=Write.ALWAYS, required=True, filter=Filter.EQUALS),
    Field(
        "recovery_method",
        OneOf(RecoveryMethod),
        write=Write.ALWAYS,
        required=True,
        filter=Filter.EQUALS,
    ),
    *BOOKKEEPING,
)
# Every version shows `enabled`, and only 1.2 and later take it.
SEGMENT: Final = Envelope("segment", Resource(Segment, *_FIELDS, _ENABLED))
WRITTEN: Final = Envelope(
    "segment", Resource(Segment, *_FIELDS, replace(_ENABLED, since=(1, 2), too_old=400))
)
PAGES: Final = Pages("segments", SEGMENT.resource)
SETTINGS: Final = Envelope(
    "settings",
    Resource(
        Segment,
        Field("observe", Bool(), write=Write.ON_UPDATE),
        Field("paused", Bool(), write=Write.ON_UPDATE),
        Field("fence_on_silence", Nullable(Bool()), write=Write.ON_UPDATE),
        Field("require_confirmation", Bool(), write=Write.ON_UPDATE),
        Field("max_down_percent", Nullable(Integer(0, 100)), write=Write.ON_UPDATE),
        Field("auto_release", Bool(), write=Write.ON_UPDATE),
        Field("flap_limit", Integer(0, 1000), write=Write.ON_UPDATE),
        Field("rebuild", Bool(), write=Write.ON_UPDATE),
        Field("shared_storage", Bool(), write=Write.ON_UPDATE),
        Field("survive_failures", Integer(0, 10), write=Write.ON_UPDATE),
        Field("on_hardware_warning", OneOf(HardwareResponse), write=Write.ON_UPDATE),
        Field("on_hardware_critical", OneOf(HardwareResponse), write=Write.ON_UPDATE),
    ),
)


class SegmentsController(Controller):
    _value = "segment_id"

    def __init__(self, segments: Segments, **of_each: Controller) -> None:
        self._segments = segments
        self._item = SegmentController(segments, **of_each)

    @expose("GET", query=PAGES.query, returns=PAGES.answer)
    def index(self, call: ApiCall) -> Response:
        return ok(PAGES.render(self._segments.list(call.caller, PAGES.parse(call)), call))

    @when(index, "POST", body=WRITTEN.creation, returns=SEGMENT.answer, status=201)
    def create(self, call: ApiCall) -> Response:
        segment = self._segments.create(call.caller, WRITTEN.values(call))
        return created(SEGMENT.render(segment, call))


class SegmentController(Controller):
    def __init__(self, segments: Segments, **children: Controller) -> None:
        super().__init__(**children)
        self._segments = segments

    @expose("GET", returns=SEGMENT.answer)
    def index(self, call: ApiCall, ident: str) -> Response:
        return ok(SEGMENT.render(self._segments.get(call.caller, ident), call))

    @when(index, "PUT", body=WRITTEN.update, returns=SEGMENT.answer)
    def update(self, call: ApiCall, ident: str) -> Response:
        segment = self._segments.update(call.caller, ident, WRITTEN.changes(call))
        return ok(SEGMENT.render(segment, call))

    @when(index, "DELETE", status=204)
    def delete(self, call: ApiCall, ident: str) -> Response:
        self._segments.delete(call.caller, ident)
        return no_content()

    @expose("GET", returns=SETTINGS.answer)
    def settings(self, call: ApiCall, ident: str) -> Response:
        return ok(SETTINGS.render(self._segments.get(call.caller, ident), call))

    @when(settings, "PUT", body=SETTINGS.update, returns=SETTINGS.answer)
    def configure(self, call: ApiCall, ident: str) -> Response:
        segment = self._segments.configure(call.caller, ident, SETTINGS.changes(call))
        return ok(SETTINGS.render(segment, call))
