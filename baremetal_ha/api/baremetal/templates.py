"""Deploy templates and runbooks."""

from collections import Counter
from typing import Any, Final

from baremetal_ha.api.baremetal.crud import RecordsController
from baremetal_ha.api.call import ApiCall, Response, no_content, ok
from baremetal_ha.api.listing import Listing
from baremetal_ha.api.resource import Resource
from baremetal_ha.api.routing import Controller, expose, when
from baremetal_ha.inventory.templates import DeployTemplates, Runbooks
from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.masking import mask_secrets
from baremetal_ha.model.templates import DeployTemplate, Runbook
from baremetal_ha.schemas import types
from baremetal_ha.schemas.fields import Field, Object, Write
from baremetal_ha.schemas.records import EVERY_RECORD, TRAITS, Trait
from baremetal_ha.schemas.types import Bool, Choice, Integer, ListOf, LogicalName, Nullable, Text
from baremetal_ha.schemas.versions import Version

WITH_TRAITS: Final = (1, 112)
STEP_INTERFACES: Final = ("vendor", "power", "management", "firmware", "deploy", "bios", "raid")


class Steps(ListOf):
    def __init__(self, rank: str, args: Field) -> None:
        step = Object(
            Field("interface", Choice(*STEP_INTERFACES), required=True),
            Field("step", Text(min_length=1), required=True),
            args,
            Field(rank, Integer(minimum=0), required=True),
        )
        super().__init__(step, min_items=1)

    def parse(self, value: Any, version: Version) -> Any:
        steps = [{"args": {}} | step for step in super().parse(value, version)]
        ((label, times),) = Counter(f"{s['interface']}.{s['step']}" for s in steps).most_common(1)
        if times > 1:
            raise ValueError(f"It has the step {label} more than once")
        return steps


class RunbookName(LogicalName):
    """Until runbooks had traits, the name was the trait that approved one for a node."""

    def parse(self, value: Any, version: Version) -> Any:
        if version < WITH_TRAITS:
            return Trait().parse(value, version)
        return super().parse(value, version)


def _masked(steps: list[JsonObject]) -> list[JsonObject]:
    return [step | {"args": mask_secrets(step["args"])} for step in steps]


def _steps(rank: str, *, needs_args: bool) -> Field:
    steps = Steps(rank, Field("args", types.JsonObject(), required=needs_args, hidden=True))
    return Field("steps", steps, required=True, write=Write.ALWAYS, secret=_masked)


DEPLOY_TEMPLATE: Final = Resource(
    DeployTemplate,
    *EVERY_RECORD,
    Field("name", Trait(), required=True, write=Write.ALWAYS, brief=True),
    _steps("priority", needs_args=True),
    path="deploy_templates",
    update_policy="baremetal:deploy_template:update",
)

RUNBOOK: Final = Resource(
    Runbook,
    *EVERY_RECORD,
    Field("name", RunbookName(), required=True, write=Write.ALWAYS, brief=True),
    _steps("order", needs_args=False),
    Field("disable_ramdisk", Bool(), default=False, write=Write.ALWAYS),
    Field(
        "public",
        Bool(),
        default=False,
        write=Write.ALWAYS,
        write_policy="baremetal:runbook:update:public",
    ),
    Field(
        "owner", Nullable(Text()), write=Write.ALWAYS, write_policy="baremetal:runbook:update:owner"
    ),
    Field("description", Nullable(Text()), since=WITH_TRAITS, too_old=400, write=Write.ALWAYS),
    Field("traits", ListOf(Trait()), since=WITH_TRAITS, too_old=400),
    path="runbooks",
    update_policy="baremetal:runbook:update",
)


class RunbookTraitsController(Controller):
    _value = "trait"

    def __init__(self, runbooks: Runbooks) -> None:
        self._runbooks = runbooks

    @expose("GET", since=WITH_TRAITS, returns=TRAITS)
    def index(self, call: ApiCall, ident: str) -> Response:
        return ok({"traits": self._runbooks.get(call.caller, ident).traits})

    @when(index, "PUT", since=WITH_TRAITS, body=TRAITS, status=204)
    def replace(self, call: ApiCall, ident: str) -> Response:
        traits = set(TRAITS.parse(call.body, call.version)["traits"])
        self._runbooks.edit_traits(call.caller, ident, lambda old: traits)
        return no_content()

    @expose("PUT", since=WITH_TRAITS, status=204)
    def _item(self, call: ApiCall, ident: str, trait: str) -> Response:
        if call.body:
            raise Invalid("A request that adds one trait takes no body.")
        Field("trait", Trait()).parse(trait, call.version)
        self._runbooks.edit_traits(call.caller, ident, lambda old: old | {trait})
        return no_content(call.url("runbooks", ident, "traits", trait))

    @when(index, "DELETE", since=WITH_TRAITS, status=204)
    def clear(self, call: ApiCall, ident: str) -> Response:
        self._runbooks.edit_traits(call.caller, ident, lambda old: set())
        return no_content()

    @when(_item, "DELETE", since=WITH_TRAITS, status=204)
    def remove(self, call: ApiCall, ident: str, trait: str) -> Response:
        self._runbooks.edit_traits(call.caller, ident, lambda old: old - {trait})
        return no_content()


def deploy_templates(store: DeployTemplates) -> Controller:
    listing = Listing(DEPLOY_TEMPLATE, "deploy_templates")
    return RecordsController(listing, store, (1, 55), writes_too_old=405)


def runbooks(store: Runbooks) -> Controller:
    listing, traits = Listing(RUNBOOK, "runbooks"), RunbookTraitsController(store)
    return RecordsController(listing, store, (1, 92), writes_too_old=405, traits=traits)
