"""The routes that agents call, without credentials."""

from typing import Any, Final

from oslo_utils import netutils

from baremetal_ha.api.call import ApiCall, Call, Response, accepted, ok
from baremetal_ha.api.routing import Controller, always, expose
from baremetal_ha.inventory.heartbeats import AgentRequests, Heartbeat
from baremetal_ha.inventory.inspection_reports import InspectionReports
from baremetal_ha.model.errors import Forbidden, Invalid, NotFound
from baremetal_ha.schemas.fields import Field, Object
from baremetal_ha.schemas.records import node_ident
from baremetal_ha.schemas.types import Choice, JsonObject, Nullable, Schema, Text, Uuid
from baremetal_ha.schemas.versions import needs

SINCE: Final = (1, 22)
TOKENS_SINCE: Final = (1, 62)

LOOKUP: Final = Object(Field("addresses", Text(16384)), Field("node_uuid", Uuid()))
HEARTBEAT: Final = Object(
    Field("callback_url", Text(255, 0, "[!-~]*", "a URL"), required=True),
    Field("agent_token", Nullable(Text(255, 0, "[ -~]*", "ASCII")), hidden=True),
    Field("agent_version", Nullable(Text()), since=(1, 36), too_old=400),
    Field("agent_verify_ca", Nullable(Text(16384)), since=(1, 68), too_old=400),
    Field("agent_status", Nullable(Choice("start", "end", "error")), since=(1, 72), too_old=400),
    Field("agent_status_message", Nullable(Text(4096)), since=(1, 72), too_old=400),
)
NAMED_HEARTBEAT: Final = Object(
    Field("node_ident", Text(), required=True), *HEARTBEAT.fields.values()
)


class LookupController(Controller):
    def __init__(self, requests: AgentRequests) -> None:
        self._requests = requests

    @expose("GET", since=SINCE, public=True, query=LOOKUP, returns=JsonObject())
    def index(self, call: ApiCall) -> Response:
        require_enabled(call)
        # Agents list every interface, InfiniBand's 20-octet addresses too.
        given = map(str.strip, call.query.get("addresses", "").lower().split(","))
        macs = [address for address in given if netutils.is_valid_mac(address)]
        node_uuid = call.query.get("node_uuid")
        if not (macs or node_uuid):
            raise Invalid("A lookup needs node_uuid, or a MAC address in addresses.")
        found = self._requests.look_up(macs, node_uuid, with_token=call.version >= TOKENS_SINCE)
        return ok(with_links(found, call))


class HeartbeatController(Controller):
    _value = "node_ident"

    def __init__(self, requests: AgentRequests) -> None:
        self._requests = requests

    @expose("POST", since=SINCE, public=True, urgent=always, body=HEARTBEAT, status=202)
    def _item(self, call: ApiCall, ident: str) -> Response:
        require_enabled(call)
        return self._accept(call, ident, HEARTBEAT.parse(call.body, call.version))

    @expose("POST", since=SINCE, public=True, urgent=always, body=NAMED_HEARTBEAT, status=202)
    def index(self, call: ApiCall) -> Response:
        """Ironic takes the node from the body too, and Tempest relies on it."""
        require_enabled(call)
        fields = NAMED_HEARTBEAT.parse(call.body, call.version)
        return self._accept(call, fields.pop("node_ident"), fields)

    def _accept(self, call: ApiCall, ident: str, fields: dict[str, Any]) -> Response:
        self._requests.heartbeat(node_ident(ident, call.version), Heartbeat(**fields))
        return accepted()


def with_links(found: dict[str, Any], call: Call) -> dict[str, Any]:
    found["node"]["links"] = call.links("nodes", found["node"]["uuid"])
    return found


def require_enabled(call: Call) -> None:
    if not call.conf.api.enable_ramdisk_endpoints:
        raise Forbidden("This API does not serve agents: [api] enable_ramdisk_endpoints is off.")


REPORT_SINCE: Final = (1, 84)
# Agents name no version, and expect only the node's UUID.
UNVERSIONED: Final = (1, 1)

_INTERFACE: Final = {
    "type": "object",
    "properties": {"mac_address": {"type": ["string", "null"]}},
    "required": ["mac_address"],
}
_INVENTORY: Final = {
    "type": "object",
    "properties": {
        "bmc_address": {"type": ["string", "null"]},
        "bmc_v6address": {"type": ["string", "null"]},
        "interfaces": {"type": "array", "items": _INTERFACE, "minItems": 1, "maxItems": 1000},
    },
    "required": ["interfaces"],
}
REPORT: Final = Object(Field("inventory", Schema(_INVENTORY), required=True), extra=True)


class ContinueInspectionController(Controller):
    def __init__(self, reports: InspectionReports) -> None:
        self._reports = reports

    @expose(
        "POST",
        public=True,
        urgent=always,
        query=Object(Field("node_uuid", Uuid())),
        body_limit="max_json_body_size_inspection",
        body=REPORT,
        returns=JsonObject(),
        status=202,
    )
    def index(self, call: ApiCall) -> Response:
        if UNVERSIONED < call.version < REPORT_SINCE:
            raise NotFound(needs("POST /v1/continue_inspection", REPORT_SINCE, call.version))
        require_enabled(call)
        plugin_data = REPORT.parse(call.body, call.version)
        inventory, versioned = plugin_data.pop("inventory"), call.version >= REPORT_SINCE
        answer = self._reports.accept(
            inventory, plugin_data, call.query.get("node_uuid"), with_token=versioned
        )
        return accepted(with_links(answer, call) if versioned else {"uuid": answer["node"]["uuid"]})
