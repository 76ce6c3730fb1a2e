"""Versions and extensions."""

from typing import Final

from baremetal_ha.api.call import ApiCall, Response, ok
from baremetal_ha.api.dialects import InstanceHa
from baremetal_ha.api.routing import Controller, expose
from baremetal_ha.model.errors import NotFound
from baremetal_ha.model.json import JsonObject
from baremetal_ha.policy.rules.instance_ha import PREFIX
from baremetal_ha.schemas.fields import quoted
from baremetal_ha.schemas.versions import dotted

VERSION_ID: Final = "v1.0"
_EXTENSIONS: Final = {
    "extensions": ("Extensions", "This list."),
    "notifications": ("Notifications", "Reports of failures, and their recoveries."),
    "os-hosts": ("Hosts", "The compute hosts of a segment."),
    "segments": ("Segments", "Groups of hosts that recover alike."),
    "versions": ("Versions", "The versions of this API."),
    "vmoves": ("vmoves", "The moves of a failed host's servers."),
}


def versions(call: ApiCall) -> Response:
    return ok({"versions": [_version(call)]})


def version(call: ApiCall, version_id: str = VERSION_ID) -> Response:
    if version_id != VERSION_ID:
        raise NotFound(f"There is no version {quoted(version_id)}, only {VERSION_ID}.")
    found = _version(call)
    described = {"href": f"{call.base_url}/openapi.json", "type": "application/json"}
    found["links"].append({"rel": "describedby", **described})
    vendor_type = "application/vnd.openstack.masakari+json;version=1"
    found["media-types"] = [{"base": "application/json", "type": vendor_type}]
    return ok({"version": found})


class ExtensionsController(Controller):
    _value = "alias"

    @expose("GET")
    def index(self, call: ApiCall) -> Response:
        call.policy.require(call.caller, f"{PREFIX}:extensions:index")
        return ok({"extensions": list(_extensions(call).values())})

    @expose("GET")
    def _item(self, call: ApiCall, alias: str) -> Response:
        call.policy.require(call.caller, f"{PREFIX}:extensions:detail")
        extension = _extensions(call).get(alias)
        if extension is None:
            raise NotFound(f"There is no extension {quoted(alias)}.")
        return ok({"extension": extension})


def _version(call: ApiCall) -> JsonObject:
    return {
        "id": VERSION_ID,
        "status": "CURRENT",
        "version": dotted(InstanceHa.latest),
        "min_version": dotted(InstanceHa.oldest),
        "updated": "2016-07-01T11:33:21Z",
        "links": [{"rel": "self", "href": call.url()}],
    }


def _extensions(call: ApiCall) -> dict[str, JsonObject]:
    unused = {"namespace": "", "updated": "", "links": []}
    return {
        alias: {"name": name, "alias": alias, "description": description, **unused}
        for alias, (name, description) in _EXTENSIONS.items()
        if call.policy.allows(call.caller, f"{PREFIX}:{alias}:discoverable")
    }
