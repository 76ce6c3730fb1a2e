"""Our route that does what `baremetal-ha deploy --no-wait` does, for nodes that are ready."""

from typing import Final

from baremetal_ha.api.bulk.client import ApiClient, label
from baremetal_ha.api.bulk.courses import Course, Route
from baremetal_ha.api.bulk.deploy.images import Images
from baremetal_ha.api.bulk.deploy.plans import REBUILDABLE, Choices, Plan, Planner, warnings
from baremetal_ha.api.bulk.deploy.wish import RemoteWish, Wish
from baremetal_ha.api.bulk.inner_client import InnerClients
from baremetal_ha.api.call import ApiCall, Response, ok
from baremetal_ha.api.routing import Controller, expose
from baremetal_ha.inventory.access import NodeAccess
from baremetal_ha.inventory.project_addresses import is_guarded
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.states import State
from baremetal_ha.schemas.fields import Field, Object
from baremetal_ha.schemas.records import NodeIdent
from baremetal_ha.schemas.types import Bool, ListOf, Nullable, Text, Uuid

MOST_NODES: Final = 500
_RULES: Final = ("baremetal:node:set_provision_state", "baremetal:node:update_instance_info")
# Each means what the command's flag of that name does.
_WISHED: Final = (
    *("image", "checksum", "disk", "hostname", "ssh_key", "user", "user_data"),
    *("address", "netmask", "gateway", "dns", "mac", "bond", "vlan", "mtu"),
)
_CHOSEN: Final = Object(
    Field("node", NodeIdent(), required=True),
    # As the caller saw it. A node whose state has changed since is refused.
    Field("provision_updated_at", Nullable(Text())),
)
_REQUEST: Final = Object(
    Field("nodes", ListOf(_CHOSEN, 1, max_items=MOST_NODES), required=True),
    *(Field(name, Text(2**20, 1), hidden=True) for name in _WISHED),
    *(Field(name, Bool(), default=False) for name in ("rebuild", "retry", "dry_run")),
)
_PLAN: Final = Object(
    Field("uuid", Uuid()),
    *(
        Field(name, Nullable(Text()))
        for name in ("name", "hostname", "network", "image", "failure")
    ),
)
_LINES: Final = ListOf(Text(2**31), max_items=2**31)
_ANSWER: Final = Object(
    Field("nodes", ListOf(_PLAN, max_items=MOST_NODES)),
    Field("problems", _LINES),
    Field("notes", _LINES),
)


class _EveryUrl:
    def __contains__(self, url: object) -> bool:
        return True


class DeploymentController(Controller):
    def __init__(self, access: NodeAccess, clients: InnerClients) -> None:
        self._access, self._clients = access, clients

    @expose("POST", body=_REQUEST, returns=_ANSWER, unversioned=True)
    def index(self, call: ApiCall) -> Response:
        """Check every node, and then begin to deploy them all. With `problems`, none is touched."""
        asked = _REQUEST.parse(call.body, call.version)
        # Before any URL is fetched for the caller.
        nodes = [self._access.get(call.caller, each["node"], *_RULES) for each in asked["nodes"]]
        guarded = any(is_guarded(call.policy, call.caller, node) for node in nodes)
        values: dict[str, list[str]] = {name: [asked[name]] for name in _WISHED if name in asked}
        wishes: list[Wish] = [RemoteWish(node.label, node.uuid, values) for node in nodes]
        images = Images(call.conf, _EveryUrl() if guarded else ())
        choices = Choices(rebuild=asked["rebuild"], retry=asked["retry"], no_wait=True)
        chosen = {node.uuid: each for node, each in zip(nodes, asked["nodes"], strict=True)}
        problems: list[str] = []
        with self._clients.of(call) as api:
            plans = Planner(api, call.conf, images, choices, problems).plans(wishes)
            problems += filter(None, (_obstacle(p.node, chosen[p.node["uuid"]]) for p in plans))
            plans = [] if problems else plans
            shown = [
                _shown(plan) | {"failure": None if asked["dry_run"] else _begin(api, plan)}
                for plan in plans
            ]
        return ok({"nodes": shown, "problems": problems, "notes": warnings(plans)})


def _obstacle(node: JsonObject, chosen: JsonObject) -> str | None:
    state, at = node["provision_state"], node["provision_updated_at"]
    if chosen.get("provision_updated_at", at) != at:
        return f"{label(node)}: Somebody else has acted on it, and it is {state}."
    if state not in (State.AVAILABLE, *REBUILDABLE):
        return f"{label(node)}: It is in state {state}. Make it available first."
    return None


def _shown(plan: Plan) -> JsonObject:
    named = {"uuid": plan.node["uuid"], "name": plan.node["name"], "hostname": plan.host_name}
    return named | {"network": plan.network_in_words, "image": plan.image_name}


def _begin(api: ApiClient, plan: Plan) -> str | None:
    """Return why it has not begun, if so."""

    def route() -> Route:
        yield plan.move(plan.config_drive(api), {}, awaited=False)

    course = Course(api, plan.node, route())
    course.advance(others_under_way=False)
    begun = course.ended or course.under_way
    return course.failure if begun else course.doing.removeprefix("waiting: ")
