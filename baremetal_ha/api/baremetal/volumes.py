"""Volume connectors and targets."""

from functools import partial
from typing import Final

from baremetal_ha.api.baremetal.crud import RecordsController
from baremetal_ha.api.call import ApiCall, Call, Response, ok
from baremetal_ha.api.listing import Listing
from baremetal_ha.api.resource import Resource
from baremetal_ha.api.routing import Controller, expose
from baremetal_ha.inventory.access import NodeAccess
from baremetal_ha.inventory.volumes import VolumeConnectors, VolumeTargets
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.masking import mask_secrets
from baremetal_ha.model.volume import VolumeConnector, VolumeTarget
from baremetal_ha.schemas import types
from baremetal_ha.schemas.fields import Field, Write
from baremetal_ha.schemas.records import EVERY_RECORD, NODE_FILTER
from baremetal_ha.schemas.types import Bool, Integer, Text, Uuid

SINCE: Final = (1, 32)
VIEW_PROPERTIES: Final = "baremetal:volume:view_target_properties"

_essential = partial(Field, required=True, write=Write.ALWAYS, brief=True)


def _properties(target: VolumeTarget, call: Call) -> JsonObject:
    if call.caller.trusted or call.granted(VIEW_PROPERTIES, {}):
        return target.properties
    return {"redacted_contents": f"** Redacted - requires {VIEW_PROPERTIES} permission. **"}


CONNECTOR: Final = Resource(
    VolumeConnector,
    *EVERY_RECORD,
    _essential("node_uuid", Uuid()),
    _essential("type", Text(32)),
    _essential("connector_id", Text()),
    path="volume/connectors",
    update_policy="baremetal:volume:update",
)

TARGET: Final = Resource(
    VolumeTarget,
    *EVERY_RECORD,
    _essential("node_uuid", Uuid()),
    _essential("volume_type", Text(64)),
    _essential("volume_id", Text()),
    _essential("boot_index", Integer()),
    Field(
        "properties", types.JsonObject(), write=Write.ALWAYS, read=_properties, secret=mask_secrets
    ),
    path="volume/targets",
    update_policy="baremetal:volume:update",
)


class VolumeController(Controller):
    def __init__(self, connectors: VolumeConnectors, targets: VolumeTargets) -> None:
        more = (NODE_FILTER, Field("detail", Bool()))
        listing = Listing(CONNECTOR, "connectors", *more)
        self.connectors = RecordsController(listing, connectors, SINCE)
        self.targets = RecordsController(Listing(TARGET, "targets", *more), targets, SINCE)

    @expose("GET", since=SINCE)
    def index(self, call: ApiCall) -> Response:
        call.policy.require(call.caller, "baremetal:volume:get")
        return _links(call, "volume")


class NodeVolumeController(Controller):
    def __init__(self, nodes: NodeAccess, volume: VolumeController) -> None:
        self._nodes = nodes
        self.connectors = volume.connectors.listed_by("node_uuid", SINCE)
        self.targets = volume.targets.listed_by("node_uuid", SINCE)

    @expose("GET", since=SINCE)
    def index(self, call: ApiCall, ident: str) -> Response:
        self._nodes.get(call.caller, ident, "baremetal:volume:get")
        return _links(call, f"nodes/{ident}/volume")


def _links(call: ApiCall, path: str) -> Response:
    children = {name: call.links(path, name) for name in ("connectors", "targets")}
    return ok({"links": call.links(path, ""), **children})
