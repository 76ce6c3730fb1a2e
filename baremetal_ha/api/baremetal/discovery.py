"""Version discovery."""

from typing import Final

from baremetal_ha.api.call import ApiCall, Response, ok
from baremetal_ha.api.dialects import BareMetal
from baremetal_ha.model.json import JsonObject
from baremetal_ha.schemas.versions import dotted

_FIRST_MINOR: Final = {
    "chassis": 1,
    "nodes": 1,
    "ports": 1,
    "drivers": 1,
    "lookup": 22,
    "heartbeat": 22,
    "portgroups": 23,
    "volume": 32,
    "conductors": 49,
    "allocations": 52,
    "events": 54,
    "deploy_templates": 55,
    "shards": 82,
    "continue_inspection": 84,
    "runbooks": 92,
    "inspection_rules": 96,
}


def versions(call: ApiCall) -> Response:
    return ok(
        {
            "name": "OpenStack Ironic API",
            "description": "The Bare Metal API of baremetal-ha.",
            "default_version": _v1(call),
            "versions": [_v1(call)],
        }
    )


def version(call: ApiCall) -> Response:
    description = f"{call.base_url}/openapi.json"
    offered = (name for name, minor in _FIRST_MINOR.items() if (1, minor) <= call.version)
    return ok(
        {
            "id": "v1",
            "links": [
                {"href": call.url(), "rel": "self"},
                {"href": description, "rel": "describedby", "type": "application/json"},
            ],
            "media_types": {
                "base": "application/json",
                "type": "application/vnd.openstack.ironic.v1+json",
            },
            "version": _v1(call),
            **{name: call.links(name, "") for name in offered},
        }
    )


def _v1(call: ApiCall) -> JsonObject:
    return {
        "id": "v1",
        "links": [{"href": call.url(), "rel": "self"}],
        "status": "CURRENT",
        "min_version": dotted(BareMetal.oldest),
        "version": dotted(BareMetal.latest),
    }
