"""GET /v1/audit, which both APIs have, and the signature of a request."""

from typing import Final
from urllib.parse import unquote

import webob

from baremetal_ha.api.call import ApiCall, Response, ok
from baremetal_ha.api.resource import Resource
from baremetal_ha.api.routing import Controller, expose
from baremetal_ha.inventory.audit import Audit
from baremetal_ha.model import audit
from baremetal_ha.model.audit import Action, Actor, Area, AuditEntry, AuditQuery, Source
from baremetal_ha.model.caller import Caller
from baremetal_ha.model.errors import Invalid
from baremetal_ha.schemas.fields import Field, Object
from baremetal_ha.schemas.types import Choice, Integer, ListOf, Moment, Nullable, Text, Type, Uuid

_TEXT: Final = Nullable(Text())
_CHANGE: Final = Object(Field("field", Text()), Field("old", Type()), Field("new", Type()))
_ENTRY: Final = Resource(
    AuditEntry,
    Field("uuid", Uuid()),
    Field("time", Moment(), attribute="created_at"),
    Field("actor", Text()),
    Field("source", Choice(*Source)),
    Field("action", Choice(*Action)),
    Field("object_type", Text()),
    Field("object_uuid", Nullable(Uuid())),
    Field("object_name", _TEXT),
    Field("parent_uuid", Nullable(Uuid())),
    Field("changes", ListOf(_CHANGE)),
    Field("reason", Nullable(Text(audit.LONGEST_REASON))),
    *(Field(name, _TEXT) for name in ("request_id", "user_id", "project", "address")),
)
_QUERY: Final = Object(
    *(Field(name, Text(min_length=1)) for name in ("object", "object_type", "actor", "request_id")),
    Field("action", Choice(*Action)),
    Field("source", Choice(*Source)),
    Field("since", Moment()),
    Field("until", Moment()),
    Field("marker", Uuid()),
    Field("limit", Integer(1), default=100),
)
_PAGE: Final = Object(
    Field("audit", ListOf(_ENTRY, max_items=2**31)), Field("hidden", ListOf(Choice(*Area)))
)


class AuditController(Controller):
    def __init__(self, entries: Audit) -> None:
        self._entries = entries

    @expose("GET", query=_QUERY, returns=_PAGE)
    def index(self, call: ApiCall) -> Response:
        """Who changed what, newest first. `hidden` names the APIs whose objects are left out."""
        limit = min(call.query["limit"], call.conf.api.max_limit)
        found, hidden = self._entries.page(call.caller, AuditQuery(**call.query | {"limit": limit}))
        return ok({"audit": _ENTRY.render_all(found, call, _ENTRY.select(call)), "hidden": hidden})


def sign(caller: Caller, request: webob.Request) -> None:
    """Attribute to the caller whatever this request stores."""
    written = request.headers.get(audit.REASON_HEADER, "")
    # WSGI gives a header's bytes as Latin-1. A browser can send only percent-encoded text.
    reason = unquote(written.encode("latin-1").decode(errors="replace")).strip()
    if len(reason) > audit.LONGEST_REASON:
        raise Invalid(f"{audit.REASON_HEADER} may have at most {audit.LONGEST_REASON} characters.")
    name = caller.user_name or caller.user_id or "anonymous"
    project = caller.project_name or caller.project_id
    audit.sign(Actor(name, Source.API, caller.user_id, project, request.remote_addr, reason))
