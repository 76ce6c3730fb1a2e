"""The hosts of a segment."""

from typing import Final

from baremetal_ha.api.call import ApiCall, Response, created, no_content, ok
from baremetal_ha.api.instance_ha.pages import Pages
from baremetal_ha.api.instance_ha.segments import SEGMENT
from baremetal_ha.api.instance_ha.shapes import BOOKKEEPING, Envelope, Name, Prose
from baremetal_ha.api.resource import Resource
from baremetal_ha.api.routing import Controller, expose, when
from baremetal_ha.recovery.segments.hosts import Hosts, SegmentHost
from baremetal_ha.schemas.fields import Field, Filter, Write
from baremetal_ha.schemas.types import Bool, Text, Uuid

_TYPE: Final = Text(pattern="[A-Za-z0-9]*", hint="made of letters and digits")
HOST: Final = Envelope(
    "host",
    Resource(
        SegmentHost,
        Field("uuid", Uuid()),
        Field("name", Name(), write=Write.ALWAYS, required=True, filter=Filter.EQUALS),
        Field("type", _TYPE, write=Write.ALWAYS, required=True, filter=Filter.EQUALS),
        Field(
            "control_attributes", Prose(), write=Write.ALWAYS, required=True, filter=Filter.EQUALS
        ),
        Field("reserved", Bool(), write=Write.ALWAYS, filter=Filter.EQUALS),
        Field("on_maintenance", Bool(), write=Write.ALWAYS, filter=Filter.EQUALS),
        Field("failover_segment_id", Uuid(), attribute="segment_uuid"),
        Field(
            "failover_segment",
            SEGMENT.resource,
            read=lambda host, call: SEGMENT.resource.render(host.segment, call),
        ),
        *BOOKKEEPING,
    ),
)
PAGES: Final = Pages("hosts", HOST.resource)


class HostsController(Controller):
    _value = "host_id"

    def __init__(self, hosts: Hosts) -> None:
        self._hosts = hosts

    @expose("GET", query=PAGES.query, returns=PAGES.answer)
    def index(self, call: ApiCall, segment: str) -> Response:
        return ok(PAGES.render(self._hosts.list(call.caller, segment, PAGES.parse(call)), call))

    @when(index, "POST", body=HOST.creation, returns=HOST.answer, status=201)
    def create(self, call: ApiCall, segment: str) -> Response:
        host = self._hosts.create(call.caller, segment, HOST.values(call))
        return created(HOST.render(host, call))

    @expose("GET", returns=HOST.answer)
    def _item(self, call: ApiCall, segment: str, ident: str) -> Response:
        return ok(HOST.render(self._hosts.get(call.caller, segment, ident), call))

    @when(_item, "PUT", body=HOST.update, returns=HOST.answer)
    def update(self, call: ApiCall, segment: str, ident: str) -> Response:
        host = self._hosts.update(call.caller, segment, ident, HOST.changes(call))
        return ok(HOST.render(host, call))

    @when(_item, "DELETE", status=204)
    def delete(self, call: ApiCall, segment: str, ident: str) -> Response:
        self._hosts.delete(call.caller, segment, ident)
        return no_content()
