"""/v1/nodes/{node}/vifs."""

from dataclasses import replace
from typing import Any, Final

from baremetal_ha.api.call import ApiCall, Response, no_content, ok
from baremetal_ha.api.routing import Controller, expose, when
from baremetal_ha.inventory.vifs import Vifs
from baremetal_ha.model.errors import Invalid
from baremetal_ha.schemas.fields import Field, Object
from baremetal_ha.schemas.types import LogicalName, Nullable, Uuid
from baremetal_ha.schemas.versions import Version

VIF_ID: Final = Field("id", LogicalName(), required=True)
_VIF: Final = Object(
    VIF_ID,
    Field("port_uuid", Nullable(Uuid())),
    Field("portgroup_uuid", Nullable(Uuid())),
    extra=True,
)


def parse_vif(body: Any, version: Version) -> tuple[str, str | None]:
    """The VIF, and the port or port group that it asks for."""
    vif = _VIF.parse(body, version)
    port, group = vif.get("port_uuid"), vif.get("portgroup_uuid")
    if port and group and version >= (1, 67):
        raise Invalid("Give either 'port_uuid' or 'portgroup_uuid', not both.")
    return vif["id"], port or group


class VifsController(Controller):
    _value = "vif_id"

    def __init__(self, vifs: Vifs) -> None:
        self._vifs = vifs

    @expose("GET", since=(1, 28))
    def index(self, call: ApiCall, ident: str) -> Response:
        return ok({"vifs": [{"id": vif} for vif in self._vifs.attached(call.caller, ident)]})

    @when(index, "POST", since=(1, 28), body=_VIF, status=204)
    def attach(self, call: ApiCall, ident: str) -> Response:
        self._vifs.attach(call.caller, ident, *parse_vif(call.body, call.version))
        return no_content()

    @expose("DELETE", since=(1, 28), status=204)
    def _item(self, call: ApiCall, ident: str, vif: str) -> Response:
        self._vifs.detach(call.caller, ident, VIF_ID.parse(vif, call.version))
        return no_content()

    @when(index, "DELETE", since=(1, 28), query=Object(replace(VIF_ID, name="vif_id")), status=204)
    def detach_by_query(self, call: ApiCall, ident: str) -> Response:
        self._vifs.detach(call.caller, ident, call.query["vif_id"])
        return no_content()
