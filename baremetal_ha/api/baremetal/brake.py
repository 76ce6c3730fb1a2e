"""Our routes for the brake on destruction."""

from collections.abc import Sequence
from typing import Final

from baremetal_ha.api.call import ApiCall, Response, ok
from baremetal_ha.api.resource import Resource
from baremetal_ha.api.routing import Controller, expose
from baremetal_ha.inventory.brake import BrakeState, DestructionBrake, ListedNode
from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.states import State
from baremetal_ha.schemas.fields import Field, Object
from baremetal_ha.schemas.records import NodeIdent
from baremetal_ha.schemas.types import (
    Bool,
    Choice,
    Integer,
    ListOf,
    Nullable,
    Text,
    Timestamp,
    Uuid,
)

_NODE_FIELDS: Final = (
    Field("uuid", Uuid()),
    Field("name", Nullable(Text())),
    Field("provision_state", Nullable(Choice(*State))),
    Field("since", Timestamp()),
)
_INSTANCE_FIELDS: Final = (
    Field("instance_uuid", Nullable(Uuid())),
    Field("instance_name", Nullable(Text())),
)
_PASSED: Final = Resource(ListedNode, *_NODE_FIELDS)
_HELD: Final = Resource(ListedNode, *_NODE_FIELDS, *_INSTANCE_FIELDS, Field("waits", Bool()))
_MOVED: Final = Resource(ListedNode, *_NODE_FIELDS, *_INSTANCE_FIELDS)
_BRAKE: Final = Resource(
    BrakeState,
    Field("applied_at", Nullable(Timestamp())),
    Field("limit", Integer()),
    Field("period", Integer()),
    Field("allowance", Integer()),
    Field("allowance_until", Nullable(Timestamp())),
    Field(
        "passed",
        ListOf(_PASSED),
        read=lambda state, call: [_PASSED.render(node, call) for node in state.passed],
    ),
    Field(
        "held",
        ListOf(_HELD),
        read=lambda state, call: [_HELD.render(node, call) for node in state.held],
    ),
)
_NODES: Final = ListOf(NodeIdent(), 1)
_RELEASE: Final = Object(
    Field("nodes", _NODES), Field("allow", Integer(0)), Field("at_most", Integer(0))
)
_TAKE_BACK: Final = Object(Field("nodes", _NODES, required=True))
_ANSWER: Final = Object(Field("nodes", ListOf(_MOVED)))


class BrakeController(Controller):
    def __init__(self, brake: DestructionBrake) -> None:
        self._brake = brake

    @expose("GET", returns=_BRAKE)
    def index(self, call: ApiCall) -> Response:
        return ok(_BRAKE.render(self._brake.show(call.caller), call))

    @expose("POST", body=_RELEASE, returns=_ANSWER, unversioned=True)
    def release(self, call: ApiCall) -> Response:
        body = _RELEASE.parse(call.body, call.version)
        if "nodes" not in body:
            allow, at_most = body.get("allow", 0), body.get("at_most")
            return _moved(self._brake.release(call.caller, allow, at_most), call)
        if len(body) > 1:
            raise Invalid("With 'nodes' the brake stays applied, so give no 'allow' or 'at_most'.")
        return _moved(self._brake.erase(call.caller, body["nodes"]), call)

    @expose("POST", body=_TAKE_BACK, returns=_ANSWER, unversioned=True)
    def take_back(self, call: ApiCall) -> Response:
        idents = _TAKE_BACK.parse(call.body, call.version)["nodes"]
        return _moved(self._brake.take_back(call.caller, idents), call)


def _moved(nodes: Sequence[ListedNode], call: ApiCall) -> Response:
    return ok({"nodes": [_MOVED.render(node, call) for node in nodes]})
