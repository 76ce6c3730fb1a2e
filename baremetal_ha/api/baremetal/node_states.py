"""/v1/nodes/{node}/states, and validation."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Final

from baremetal_ha.api.baremetal.provision_body import PROVISION, ProvisionBody
from baremetal_ha.api.call import ApiCall, Response, accepted, no_content, ok
from baremetal_ha.api.resource import Resource
from baremetal_ha.api.routing import Controller, Route, expose
from baremetal_ha.inventory.access import node_target
from baremetal_ha.inventory.node_states import NodeStates
from baremetal_ha.model.errors import Invalid, NotAcceptable
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.node import Node
from baremetal_ha.model.power import PowerAction
from baremetal_ha.schemas.fields import Field, Object
from baremetal_ha.schemas.node_values import RAID_CONFIG
from baremetal_ha.schemas.nodes import NODE_FIELDS
from baremetal_ha.schemas.records import NODE_FILTER, node_ident
from baremetal_ha.schemas.types import Bool, Choice, Integer, Nullable, Uuid
from baremetal_ha.schemas.versions import needs

_STATE_FIELDS: Final = (
    "boot_mode",
    "console_enabled",
    "last_error",
    "power_state",
    "provision_state",
    "provision_updated_at",
    "raid_config",
    "secure_boot",
    "target_power_state",
    "target_provision_state",
    "target_raid_config",
)
_STATES: Final = Resource(
    Node,
    *(field for field in NODE_FIELDS if field.name in _STATE_FIELDS),
    target=node_target,
    unredacted_policy="baremetal:node:get:filter_threshold",
)
_SOFT_SINCE: Final = (1, 27)
POWER: Final = Object(
    Field("target", Choice(*PowerAction), required=True),
    Field("timeout", Nullable(Integer(1)), since=_SOFT_SINCE),
)
BOOT_MODE: Final = Object(Field("target", Choice("bios", "uefi"), required=True))
_SECURE_BOOT: Final = Object(Field("target", Bool(), required=True))
RAID_TARGET: Final = Field("target_raid_config", RAID_CONFIG)
_WHICH_NODE: Final = Object(NODE_FILTER, Field("node_uuid", Uuid()))


class StateChangesController(Controller):
    def __init__(self, states: NodeStates, *, forced: bool) -> None:
        self._states, self._forced = states, forced

    @expose("PUT", body=POWER, status=202)
    def power(self, call: ApiCall, ident: str) -> Response:
        change = POWER.parse(call.body, call.version)
        action, timeout = PowerAction(change["target"]), change.get("timeout")
        if action.soft and call.version < _SOFT_SINCE:
            raise NotAcceptable(needs(f"'{action}'", _SOFT_SINCE, call.version))
        self._states.set_power(call.caller, ident, action, timeout, forced=self._forced)
        return _under_way(call, ident)

    @expose("PUT", body=PROVISION, body_limit="max_json_body_size_provision", status=202)
    def provision(self, call: ApiCall, ident: str) -> Response:
        body = ProvisionBody(call.body, call.version)
        # That is the library of `openstack baremetal`. Nova uses the SDK.
        by_hand = (call.request.user_agent or "").startswith("python-ironicclient")
        request = replace(body.request, by_hand=by_hand)
        self._states.provision(
            call.caller, ident, request, body.runbook, body.admit, forced=self._forced
        )
        return _under_way(call, ident)


class StatesController(StateChangesController):
    def __init__(self, states: NodeStates, console: Controller) -> None:
        super().__init__(states, forced=False)
        self.console = console

    @expose("GET", returns=_STATES)
    def index(self, call: ApiCall, ident: str) -> Response:
        return ok(_STATES.render(self._states.get(call.caller, ident), call))

    @expose("PUT", since=(1, 76), body=BOOT_MODE, status=202)
    def boot_mode(self, call: ApiCall, ident: str) -> Response:
        mode = BOOT_MODE.parse(call.body, call.version)["target"]
        self._states.set_boot_mode(call.caller, ident, mode)
        return _under_way(call, ident)

    @expose("PUT", since=(1, 76), body=_SECURE_BOOT, status=202)
    def secure_boot(self, call: ApiCall, ident: str) -> Response:
        enabled = _SECURE_BOOT.parse(call.body, call.version)["target"]
        self._states.set_secure_boot(call.caller, ident, enabled=enabled)
        return _under_way(call, ident)

    @expose("PUT", since=(1, 12), too_old=406, body=RAID_CONFIG, status=204)
    def raid(self, call: ApiCall, ident: str) -> Response:
        config = RAID_TARGET.parse(call.body, call.version)
        self._states.set_raid_target(call.caller, ident, config)
        return no_content()


class ValidationController(Controller):
    def __init__(self, states: NodeStates, *, by_query: bool) -> None:
        of_query = Route("GET", self._by_query, query=_WHICH_NODE)
        super().__init__(of_query if by_query else Route("GET", self._validate))
        self._states = states

    def _validate(self, call: ApiCall, ident: str) -> Response:
        return ok(verdicts(self._states.validate(call.caller, ident)))

    def _by_query(self, call: ApiCall) -> Response:
        if not call.query:
            raise Invalid("Name the node with 'node' or 'node_uuid'.")
        ident = call.query.get("node_uuid") or call.query["node"]
        return self._validate(call, node_ident(ident, call.version))


def verdicts(complaints: Mapping[str, str | None]) -> JsonObject:
    return {
        kind: {"result": False, "reason": complaint} if complaint else {"result": True}
        for kind, complaint in complaints.items()
    }


def _under_way(call: ApiCall, ident: str) -> Response:
    return accepted(location=call.url("nodes", ident, "states"))
