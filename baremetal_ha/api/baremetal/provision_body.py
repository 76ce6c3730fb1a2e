"""The body of a provision request."""

import re
from typing import Any, Final

from baremetal_ha.api.baremetal.templates import STEP_INTERFACES, WITH_TRAITS
from baremetal_ha.inventory.node_requests import ProvisionRequest
from baremetal_ha.inventory.node_states import RunbookChoice
from baremetal_ha.model import json
from baremetal_ha.model.errors import Invalid, NotAcceptable
from baremetal_ha.model.node import Node
from baremetal_ha.model.states import State, Verb
from baremetal_ha.schemas.fields import Field, Object
from baremetal_ha.schemas.types import (
    Bool,
    Choice,
    Integer,
    JsonObject,
    ListOf,
    Nullable,
    Schema,
    Text,
    Uuid,
)
from baremetal_ha.schemas.versions import ALWAYS, Version, needs

_ALIASES: Final = {"deploy": Verb.ACTIVE, "undeploy": Verb.DELETED}
_TARGET_MINORS: Final = {
    "manage": 4,
    "provide": 4,
    "inspect": 6,
    "abort": 13,
    "clean": 15,
    "adopt": 17,
    "rescue": 38,
    "unrescue": 38,
    "deploy": 73,
    "undeploy": 73,
}
# A wrong state comes before these in Ironic's answers.
_MOVE_MINORS: Final[dict[tuple[Verb, State | None], int]] = {
    (Verb.ABORT, State.INSPECT_WAIT): 41,
    (Verb.ABORT, State.DEPLOY_WAIT): 110,
    (Verb.UNHOLD, None): 85,
    (Verb.SERVICE, None): 87,
}
# The verbs that each option goes with, and since when.
_OPTIONS: Final[dict[str, dict[Verb, Version]]] = {
    "configdrive": {Verb.ACTIVE: ALWAYS, Verb.REBUILD: (1, 35)},
    "deploy_steps": {Verb.ACTIVE: (1, 69), Verb.REBUILD: (1, 69)},
    "clean_steps": {Verb.CLEAN: ALWAYS},
    "service_steps": {Verb.SERVICE: ALWAYS},
    "runbook": {Verb.CLEAN: (1, 92), Verb.SERVICE: (1, 92)},
    "disable_ramdisk": {Verb.CLEAN: (1, 70), Verb.SERVICE: (1, 108)},
    "rescue_password": {Verb.RESCUE: ALWAYS},
}


class _ConfigDrive(Schema):
    def __init__(self) -> None:
        parts = {name: {"type": "object"} for name in ("meta_data", "network_data", "vendor_data")}
        user_data = {"type": ["object", "array", "string", "null"]}
        super().__init__(
            {
                "type": ["object", "string", "null"],
                "properties": {**parts, "user_data": user_data},
                "additionalProperties": False,
            }
        )

    def parse(self, value: Any, version: Version) -> Any:
        super().parse(value, version)
        if isinstance(value, str):
            if "://" not in value and not re.fullmatch(r"[A-Za-z0-9+/=\s]*", value):
                raise ValueError("It must be a URL, base64 text or a JSON object")
        elif value and version < (1, 56):
            raise ValueError(needs("A JSON object", (1, 56), version))
        elif value and "vendor_data" in value and version < (1, 59):
            raise ValueError(needs("vendor_data", (1, 59), version))
        return value


def _steps(*more: Field, interfaces: tuple[str, ...] = STEP_INTERFACES) -> Nullable:
    interface = Field("interface", Choice(*interfaces), required=True)
    return Nullable(ListOf(Object(interface, Field("step", Text(255, 1), required=True), *more)))


_ORDERED: Final = (
    Field("args", JsonObject(), hidden=True),
    Field("order", Integer(0)),
    Field("execute_on_child_nodes", Bool()),
    Field("limit_child_node_execution", ListOf(Uuid())),
)
_RANKED_STEPS: Final = _steps(
    Field("args", JsonObject(), required=True, hidden=True),
    Field("priority", Integer(0), required=True),
)

SERVICE_STEPS: Final = _steps(*_ORDERED, interfaces=(*STEP_INTERFACES, "network"))
PROVISION: Final = Object(
    Field("target", Choice(*Verb, *_ALIASES), required=True),
    Field("configdrive", _ConfigDrive(), hidden=True),
    Field("clean_steps", _steps(*_ORDERED)),
    Field("service_steps", SERVICE_STEPS),
    Field("deploy_steps", _RANKED_STEPS),
    Field("runbook", Nullable(Text())),
    Field("disable_ramdisk", Nullable(Bool())),
    Field("rescue_password", Nullable(Text(1024)), hidden=True),
)


class ProvisionBody:
    def __init__(self, body: Any, version: Version) -> None:
        given = PROVISION.parse(body, version)
        target = given.pop("target")
        _require(f"The target '{target}'", (1, _TARGET_MINORS.get(target, 0)), version)
        self._version = version
        self._verb = _ALIASES.get(target) or Verb(target)
        self._options: json.JsonObject = {
            name: value for name, value in given.items() if value or value is False
        }

    @property
    def request(self) -> ProvisionRequest:
        option = self._options.get
        return ProvisionRequest(
            self._verb,
            steps=option("clean_steps") or option("service_steps") or option("deploy_steps"),
            disable_ramdisk=option("disable_ramdisk", False),
            configdrive=option("configdrive"),
            rescue_password=option("rescue_password"),
        )

    @property
    def runbook(self) -> RunbookChoice | None:
        ident = self._options.get("runbook")
        return RunbookChoice(ident, self._version >= WITH_TRAITS) if ident else None

    def admit(self, node: Node) -> None:
        verb, options, state = self._verb, self._options, node.provision_state
        minor = _MOVE_MINORS.get((verb, state)) or _MOVE_MINORS.get((verb, None), 0)
        _require(f"'{verb}' in state '{state}'", (1, minor), self._version)
        for name in options:
            if verb not in _OPTIONS[name]:
                raise Invalid(f"'{name}' goes only with the target {' or '.join(_OPTIONS[name])}.")
            refusal = Invalid if name == "configdrive" else NotAcceptable
            _require(f"'{name}' with '{verb}'", _OPTIONS[name][verb], self._version, refusal)
        if verb in (Verb.CLEAN, Verb.SERVICE) and (
            (f"{verb}_steps" in options) == ("runbook" in options)
        ):
            raise Invalid(f"The target '{verb}' needs either '{verb}_steps' or 'runbook'.")
        if verb is Verb.RESCUE and not options.get("rescue_password", "").strip():
            raise Invalid("The target 'rescue' needs a 'rescue_password' that is not blank.")


def _require(
    what: str, since: Version, version: Version, refusal: type[Exception] = NotAcceptable
) -> None:
    if version < since:
        raise refusal(needs(what, since, version))
