"""Our routes that ask about a node: what it waits for, and whether a password is the right one."""

import hmac
import json
from typing import Any, Final

from baremetal_ha.api.call import ApiCall, Response, ok
from baremetal_ha.api.explanation import EXPLANATION, explained
from baremetal_ha.api.routing import Controller, expose
from baremetal_ha.cluster.conductors import ConductorClient
from baremetal_ha.inventory.access import NodeAccess
from baremetal_ha.inventory.explanations import NodeExplanations
from baremetal_ha.schemas.fields import Field, Object
from baremetal_ha.schemas.types import Bool, JsonObject, ListOf, Nullable, Text


class NodeExplanationController(Controller):
    def __init__(self, explanations: NodeExplanations) -> None:
        self._explanations = explanations

    @expose("GET", returns=EXPLANATION, unversioned=True)
    def index(self, call: ApiCall, ident: str) -> Response:
        return explained(self._explanations.explain(call.caller, ident), call)


GIVEN: Final = Object(Field("driver_info", JsonObject(), required=True, hidden=True))
DIFFERING: Final = Object(Field("differing", ListOf(Text()), required=True))
_LOGIN: Final = Object(
    Field("username", Nullable(Text(min_length=1))),
    Field("password", Nullable(Text(4096, 1)), hidden=True),
)
_TRIAL: Final = Object(Field("accepted", Nullable(Bool())), Field("reason", Nullable(Text(2**31))))
# An answer confirms a guess, so a node's owner, who may edit the login, is not enough.
_RULES: Final = ("baremetal:node:update:driver_info", "baremetal:node:create")


class DriverInfoController(Controller):
    def __init__(self, access: NodeAccess, conductors: ConductorClient) -> None:
        self._access, self._conductors = access, conductors

    @expose("POST", body=_LOGIN, returns=_TRIAL, unversioned=True)
    def trial(self, call: ApiCall, ident: str) -> Response:
        """Log in to the node's BMC once with this user or password, and store nothing."""
        node = self._access.get(call.caller, ident, *_RULES)
        given = _LOGIN.parse(call.body, call.version)
        login = {name: given.get(name) for name in ("username", "password")}
        return ok(self._conductors.call(node, "try_login", **login))

    @expose("POST", body=GIVEN, returns=DIFFERING)
    def comparison(self, call: ApiCall, ident: str) -> Response:
        stored = self._access.get(call.caller, ident, *_RULES).driver_info
        given = GIVEN.parse(call.body, call.version)["driver_info"]
        same = (
            key for key in given if hmac.compare_digest(*map(_bytes, (given[key], stored.get(key))))
        )
        return ok({"differing": sorted(given.keys() - same)})


def _bytes(value: Any) -> bytes:
    """Clients turn a password of digits into a number."""
    return json.dumps(str(value) if type(value) is int else value, sort_keys=True).encode()
