"""What RPC offers and HTTP does not. These routes are on no port, so they apply no policy."""

from typing import Final

from baremetal_ha.api.baremetal.node_ident import node_route
from baremetal_ha.api.baremetal.ports import SwitchId
from baremetal_ha.api.baremetal.traits import Trait
from baremetal_ha.api.call import ApiCall, Response, no_content, ok
from baremetal_ha.api.fields import Field, Object
from baremetal_ha.api.routing import route
from baremetal_ha.api.types import Bool, Integer, ListOf, Text
from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.drivers.registry import Drivers
from baremetal_ha.inventory.node_requests import NodeRequests
from baremetal_ha.inventory.nodes import Nodes
from baremetal_ha.inventory.switching import Switching
from baremetal_ha.model.steps import Kind
from baremetal_ha.model.wiring import VLAN_IDS, Vlans, Wiring
from baremetal_ha.policy.enforcer import Policy

_TRAITS: Final = Object(Field("traits", ListOf(Trait()), required=True))
_VLAN: Final = Integer(VLAN_IDS[0], VLAN_IDS[-1])
_PLACE: Final = Object(
    Field("switch_id", SwitchId(), required=True), Field("name", Text(), required=True)
)
_WIRING: Final = Object(
    *_PLACE.fields.values(),
    Field("native_vlan", _VLAN, required=True),
    Field("allowed_vlans", ListOf(_VLAN, max_items=len(VLAN_IDS))),
    Field("members", ListOf(Text(), 1, 64)),
    Field("lacp", Bool()),
)


class OwnRoutes:
    def __init__(self, runtime: Runtime, policy: Policy) -> None:
        self._nodes = Nodes(runtime, policy)
        self._requests = NodeRequests(runtime, Drivers(runtime))
        self._switching = Switching(runtime)

    @node_route("POST", "/traits")
    def add_traits(self, call: ApiCall, ident: str) -> Response:
        traits = _TRAITS.parse(call.body, call.version)["traits"]
        self._nodes.set_traits(call.caller, ident, traits, add=True)
        return no_content()

    @node_route("POST", "/traits/removal")
    def remove_traits(self, call: ApiCall, ident: str) -> Response:
        if traits := _TRAITS.parse(call.body, call.version)["traits"]:
            self._nodes.remove_traits(call.caller, ident, *traits)
        return no_content()

    @node_route("POST", "/wake-up")
    def wake(self, call: ApiCall, ident: str) -> Response:
        self._requests.wake(ident, Kind(call.body["kind"]))
        return no_content()

    @route("GET", "/v1/switches")
    def switches(self, call: ApiCall) -> Response:
        return ok(self._switching.switches())

    @node_route("PUT", "/wiring")
    def wire(self, call: ApiCall, ident: str) -> Response:
        fields = _WIRING.parse(call.body, call.version)
        native = fields.pop("native_vlan")
        vlans = Vlans(native, sorted(set(fields.pop("allowed_vlans", ())) - {native}))
        self._switching.update(ident, Wiring(**fields, vlans=vlans))
        return no_content()

    @node_route("DELETE", "/wiring")
    def unwire(self, call: ApiCall, ident: str) -> Response:
        self._switching.undo(ident, **_PLACE.parse(call.body, call.version))
        return no_content()
