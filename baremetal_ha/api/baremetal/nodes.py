"""/v1/nodes: the records themselves."""

from dataclasses import replace
from typing import Any, Final

from baremetal_ha.api.call import ApiCall, Call, Response, accepted, created, no_content, ok
from baremetal_ha.api.listing import Listing
from baremetal_ha.api.patch import PATCH
from baremetal_ha.api.resource import FIELDS, Resource
from baremetal_ha.api.routing import Controller, expose, when
from baremetal_ha.inventory.access import node_target
from baremetal_ha.inventory.node_queries import NodeQueries, conductor_of
from baremetal_ha.inventory.nodes import Nodes
from baremetal_ha.model.errors import Conflict, Invalid, NotAcceptable
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.node import Node
from baremetal_ha.model.requests import Edit
from baremetal_ha.model.states import State
from baremetal_ha.schemas.fields import Field, Object
from baremetal_ha.schemas.nodes import NODE_FIELDS
from baremetal_ha.schemas.records import TRAITS, Trait, node_ident
from baremetal_ha.schemas.types import Bool, Nullable, Text
from baremetal_ha.schemas.versions import needs

# A controller that shows nodes leaves the way to the ring under this key.
_RING: Final = "ring"


class _NodeResource(Resource[Node]):
    def values(self, body: Any, call: Call) -> JsonObject:
        state = State.ENROLL if call.version >= (1, 11) else State.AVAILABLE
        return super().values(body, call) | {"provision_state": state}

    def patch(self, operations: Any, call: Call) -> Edit[Node]:
        edit = super().patch(operations, call)

        def changes(node: Node) -> JsonObject:
            found = edit.changes(node)
            if found.get("chassis_uuid", "") is None and call.version < (1, 25):
                raise NotAcceptable(needs("Removing chassis_uuid", (1, 25), call.version))
            # Older versions show `inspect wait`, which allows edits, as `inspecting`.
            if node.provision_state is State.INSPECTING and call.version >= (1, 39):
                raise Conflict(f"Cannot edit node {node.label} while it is being inspected.")
            return found

        return replace(edit, changes=changes)


NODE: Final = _NodeResource(
    Node,
    *NODE_FIELDS,
    Field(
        "conductor",
        Nullable(Text()),
        since=(1, 49),
        read=lambda node, call: conductor_of(node, call.memo[_RING]),
    ),
    path="nodes",
    update_policy="baremetal:node:update",
    target=node_target,
    unredacted_policy="baremetal:node:get:filter_threshold",
)
_LIST: Final = Listing(
    NODE,
    "nodes",
    Field("associated", Bool()),
    Field("conductor", Text(), since=(1, 49)),
    Field("description_contains", Text(4096)),
    Field("include_children", Bool(), since=(1, 83)),
    Field("project", Text()),
    Field("retired", Bool()),
    Field("sharded", Bool(), since=(1, 82)),
)
_DETAIL: Final = _LIST.in_detail()
_RESET: Final = Object(Field("reset_interfaces", Bool(), since=(1, 45)))
_MAINTENANCE: Final = Object(Field("reason", Nullable(Text(4096))))


class ByNodeController(Controller):
    _value = "node_ident"

    def _checked(self, call: ApiCall, value: str) -> str:
        return node_ident(value, call.version)


class NodesController(ByNodeController):
    def __init__(self, nodes: Nodes, queries: NodeQueries, **children: Controller) -> None:
        super().__init__(**children)
        self._nodes, self._queries = nodes, queries

    @expose("GET", query=_LIST.query, returns=_LIST)
    def index(self, call: ApiCall) -> Response:
        return _page(self._queries, call, _LIST)

    @when(index, "POST", body=NODE.creation, returns=NODE, status=201)
    def create(self, call: ApiCall) -> Response:
        node = self._nodes.create(call.caller, NODE.values(call.body, call))
        return created(shown_node(node, self._queries, call), call.url("nodes", node.uuid))

    @expose("GET", query=_DETAIL.query, returns=_DETAIL)
    def detail(self, call: ApiCall) -> Response:
        return _page(self._queries, call, _DETAIL)


class ChassisNodesController(Controller):
    def __init__(self, queries: NodeQueries) -> None:
        self._queries = queries

    @expose("GET", query=_LIST.query, returns=_LIST)
    def index(self, call: ApiCall, chassis: str) -> Response:
        return _page(self._queries, call, _LIST, chassis_uuid=chassis)

    @expose("GET", query=_DETAIL.query, returns=_DETAIL)
    def detail(self, call: ApiCall, chassis: str) -> Response:
        return _page(self._queries, call, _DETAIL, chassis_uuid=chassis)


class NodeController(Controller):
    def __init__(self, nodes: Nodes, queries: NodeQueries, **children: Controller) -> None:
        super().__init__(**children, traits=TraitsController(nodes, queries))
        self._nodes, self._queries = nodes, queries

    @expose("GET", query=Object(FIELDS), returns=NODE)
    def index(self, call: ApiCall, ident: str) -> Response:
        return ok(shown_node(self._queries.get(call.caller, ident), self._queries, call))

    @when(index, "PATCH", query=_RESET, body=PATCH, returns=NODE)
    def patch(self, call: ApiCall, ident: str) -> Response:
        edit, reset = NODE.patch(call.body, call), call.query.get("reset_interfaces", False)
        node = self._nodes.update(call.caller, ident, edit, reset_interfaces=reset)
        return ok(shown_node(node, self._queries, call))

    @when(index, "DELETE", status=204)
    def delete(self, call: ApiCall, ident: str) -> Response:
        self._nodes.delete(call.caller, ident)
        return no_content()

    @expose("PUT", body=_MAINTENANCE, status=202)
    def maintenance(self, call: ApiCall, ident: str) -> Response:
        reason = _MAINTENANCE.parse(call.body, call.version).get("reason")
        self._nodes.set_maintenance(call.caller, ident, reason)
        return accepted()

    @when(maintenance, "DELETE", status=202)
    def clear_maintenance(self, call: ApiCall, ident: str) -> Response:
        self._nodes.clear_maintenance(call.caller, ident)
        return accepted()

    @expose("GET", since=(1, 83))
    def children(self, call: ApiCall, ident: str) -> Response:
        parent, children = self._queries.children(call.caller, ident)
        link = {"href": f"{call.url('nodes')}?parent_node={parent.uuid}", "rel": "children"}
        return ok({"children": [child.uuid for child in children], "links": link})


class TraitsController(Controller):
    _value = "trait"

    def __init__(self, nodes: Nodes, queries: NodeQueries) -> None:
        self._nodes, self._queries = nodes, queries

    @expose("GET", since=(1, 37), too_old=406, returns=TRAITS)
    def index(self, call: ApiCall, ident: str) -> Response:
        node = self._queries.get(call.caller, ident, "baremetal:node:traits:list")
        return ok({"traits": node.traits})

    @when(index, "PUT", since=(1, 37), too_old=405, body=TRAITS, status=204)
    def put(self, call: ApiCall, ident: str) -> Response:
        traits = TRAITS.parse(call.body, call.version)["traits"]
        self._nodes.set_traits(call.caller, ident, traits, add=False)
        return no_content()

    @expose("PUT", since=(1, 37), too_old=405, status=204)
    def _item(self, call: ApiCall, ident: str, trait: str) -> Response:
        if call.body:
            raise Invalid("A request that adds one trait has no body.")
        Field("trait", Trait()).parse(trait, call.version)
        self._nodes.set_traits(call.caller, ident, [trait], add=True)
        return no_content(call.url("nodes", ident, "traits", trait))

    @when(index, "DELETE", since=(1, 37), status=204)
    def clear(self, call: ApiCall, ident: str) -> Response:
        self._nodes.remove_traits(call.caller, ident)
        return no_content()

    @when(_item, "DELETE", since=(1, 37), status=204)
    def remove(self, call: ApiCall, ident: str, trait: str) -> Response:
        self._nodes.remove_traits(call.caller, ident, trait)
        return no_content()


class ShardsController(Controller):
    def __init__(self, queries: NodeQueries) -> None:
        self._queries = queries

    @expose("GET", since=(1, 82))
    def index(self, call: ApiCall) -> Response:
        # Clients know the nodes without a shard as the shard "None".
        sizes = self._queries.shards(call.caller)
        return ok({"shards": [{"name": str(name), "count": count} for name, count in sizes]})


def _page(queries: NodeQueries, call: ApiCall, listing: Listing[Node], **fixed: str) -> Response:
    nodes = queries.page(call.caller, listing.parse(call, **fixed))
    call.memo[_RING] = queries.ring()
    page = listing.render(nodes, call)
    if "instance_uuid" in call.query:  # which at most one node has
        page.pop("next", None)
    return ok(page)


def shown_node(node: Node, queries: NodeQueries, call: Call) -> JsonObject:
    call.memo[_RING] = queries.ring()
    return NODE.render(node, call)
