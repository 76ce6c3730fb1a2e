from typing import Final

from baremetal_ha.api.baremetal.crud import RecordsController
from baremetal_ha.api.call import ApiCall, Response, no_content, ok
from baremetal_ha.api.listing import Listing
from baremetal_ha.api.resource import FIELDS, Resource
from baremetal_ha.api.routing import Controller, expose, when
from baremetal_ha.inventory.allocations import Allocations
from baremetal_ha.inventory.node_parts import named_in_request
from baremetal_ha.model.allocation import Allocation
from baremetal_ha.schemas.fields import Field, Filter, Object, Write
from baremetal_ha.schemas.records import EVERY_RECORD, NODE_FILTER, Trait
from baremetal_ha.schemas.types import ListOf, LogicalName, Nullable, Text, Uuid

SINCE: Final = (1, 52)

ALLOCATION: Final = Resource(
    Allocation,
    *EVERY_RECORD,
    Field("name", Nullable(LogicalName()), write=Write.ALWAYS),
    Field("resource_class", Nullable(Text(80)), write=Write.ON_CREATE, filter=Filter.EQUALS),
    Field("traits", Nullable(ListOf(Trait(), max_items=50)), write=Write.ON_CREATE),
    Field("candidate_nodes", Nullable(ListOf(LogicalName())), write=Write.ON_CREATE),
    Field("state", Text(), filter=Filter.EQUALS),
    Field("node_uuid", Nullable(Uuid())),
    Field("last_error", Nullable(Text())),
    Field(
        "node",
        Nullable(LogicalName()),
        since=(1, 58),
        too_old=400,
        write=Write.ON_CREATE,
        hidden=True,
    ),
    Field("owner", Nullable(Text()), since=(1, 60), write=Write.ON_CREATE, filter=Filter.EQUALS),
    path="allocations",
    update_policy="baremetal:allocation:update",
)


class NodeAllocationController(Controller):
    def __init__(self, allocations: Allocations) -> None:
        self._allocations = allocations

    @expose("GET", since=SINCE, query=Object(FIELDS), returns=ALLOCATION)
    def index(self, call: ApiCall, ident: str) -> Response:
        with named_in_request():  # Ironic answers 400 for a missing node, and Tempest relies on it.
            node = self._allocations.nodes.get(call.caller, ident)
        return ok(ALLOCATION.render(self._allocations.of_node(call.caller, node.uuid), call))

    @when(index, "DELETE", since=SINCE, status=204)
    def delete(self, call: ApiCall, ident: str) -> Response:
        self._allocations.delete(call.caller, self._allocations.of_node(call.caller, ident).uuid)
        return no_content()


def allocations(store: Allocations) -> Controller:
    listing = Listing(ALLOCATION, "allocations", NODE_FILTER, detailed=True, without=["detail"])
    return RecordsController(listing, store, SINCE, patch_since=(1, 57), writes_too_old=405)
