"""Our routes for the monitors on the compute hosts, and for their keys."""

from typing import Final

from baremetal_ha.api.call import ApiCall, Response, no_content, ok
from baremetal_ha.api.instance_ha.pages import Pages
from baremetal_ha.api.instance_ha.shapes import Envelope, Name, OneOf, wrapped
from baremetal_ha.api.resource import Resource
from baremetal_ha.api.routing import Controller, expose, when
from baremetal_ha.model.segment import Storage
from baremetal_ha.recovery.monitors import Monitors, MonitorState, MonitorView
from baremetal_ha.schemas.fields import Field, Object
from baremetal_ha.schemas.types import Bool, ListOf, Nullable, Text, Timestamp, Type, Uuid

_NAMES: Final = ListOf(Text(), max_items=2**31)
MOST_HOSTS: Final = 10_000


def _fact(name: str, kind: Type, fact: str | None = None) -> Field:
    return Field(name, Nullable(kind), read=lambda monitor, _: monitor.facts.get(fact or name))


_FIELDS: Final = (
    Field("uuid", Uuid()),
    Field("host", Text(), attribute="name"),
    Field("state", OneOf(MonitorState), read=lambda monitor, _: monitor.condition),
    Field("heard_by", _NAMES, read=lambda monitor, _: monitor.heard_by),
    Field("key_pending", Bool(), read=lambda monitor, _: "new" in monitor.secrets),
    Field("system_uuid", Nullable(Text()), read=lambda monitor, _: monitor.identity.uuid),
    Field("serial", Nullable(Text()), read=lambda monitor, _: monitor.identity.serial),
    Field("node_uuid", Nullable(Uuid()), read=lambda monitor, _: monitor.node_uuid),
    Field("storage", Nullable(OneOf(Storage)), read=lambda monitor, _: monitor.storage),
    _fact("storage_id", Text()),
    _fact("storage_kind", Text()),
    _fact("compute_runs", Bool()),
    _fact("libvirt_runs", Bool()),
    Field("created_at", Timestamp()),
)
MONITORS: Final = Pages("monitors", Resource(MonitorView, *_FIELDS))
MONITOR: Final = Envelope(
    "monitor",
    Resource(
        MonitorView,
        *_FIELDS,
        Field(
            "shares_storage_with",
            _NAMES,
            read=lambda monitor, _: [n for n in monitor.storage_group if n != monitor.name],
        ),
    ),
)
WANTED: Final = wrapped(
    "monitor_keys",
    Object(
        Field("hosts", ListOf(Name(), max_items=MOST_HOSTS)),
        Field("replace", Bool(), default=False),
    ),
)
_KEY: Final = Object(Field("host", Text()), Field("key", Text()))
KEYS: Final = Object(Field("monitor_keys", ListOf(_KEY, max_items=2**31)), Field("engines", _NAMES))


class MonitorsController(Controller):
    _value = "host_name"

    def __init__(self, monitors: Monitors) -> None:
        self._monitors = monitors

    @expose("GET", query=MONITORS.query, returns=MONITORS.answer)
    def index(self, call: ApiCall) -> Response:
        """List the hosts that have a key for a monitor, and what each monitor has found."""
        return ok(MONITORS.render(self._monitors.list(call.caller, MONITORS.parse(call)), call))

    @expose("GET", returns=MONITOR.answer)
    def _item(self, call: ApiCall, host: str) -> Response:
        """Show a host's monitor, and the hosts that share its storage."""
        return ok(MONITOR.render(self._monitors.get(call.caller, host), call))

    @when(_item, "DELETE", status=204)
    def revoke(self, call: ApiCall, host: str) -> Response:
        """Revoke a host's keys, and forget its monitor."""
        self._monitors.revoke(call.caller, host)
        return no_content()


class MonitorKeysController(Controller):
    def __init__(self, monitors: Monitors) -> None:
        self._monitors = monitors

    @expose("POST", body=WANTED, returns=KEYS)
    def index(self, call: ApiCall) -> Response:
        """Issue keys for these hosts, or for all of Nova's. No key is shown a second time."""
        wanted = WANTED.parse(call.body, call.version)["monitor_keys"]
        keys, engines = self._monitors.issue_keys(
            call.caller, wanted.get("hosts"), replace=wanted["replace"]
        )
        issued = [{"host": host, "key": key} for host, key in keys.items()]
        return ok({"monitor_keys": issued, "engines": engines})
