"""The route to which agents send their inventory, without credentials."""

from typing import Final

from baremetal_ha.api.baremetal.ramdisk import require_enabled, with_links
from baremetal_ha.api.call import ApiCall, Response, accepted
from baremetal_ha.api.fields import Field, Object
from baremetal_ha.api.routing import Controller, always, expose
from baremetal_ha.api.types import JsonObject, Schema, Uuid
from baremetal_ha.api.versions import needs
from baremetal_ha.inventory.inspection_reports import InspectionReports
from baremetal_ha.model.errors import NotFound

SINCE: Final = (1, 84)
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
        if UNVERSIONED < call.version < SINCE:
            raise NotFound(needs("POST /v1/continue_inspection", SINCE, call.version))
        require_enabled(call)
        plugin_data = REPORT.parse(call.body, call.version)
        inventory, versioned = plugin_data.pop("inventory"), call.version >= SINCE
        answer = self._reports.accept(
            inventory, plugin_data, call.query.get("node_uuid"), with_token=versioned
        )
        return accepted(with_links(answer, call) if versioned else {"uuid": answer["node"]["uuid"]})
