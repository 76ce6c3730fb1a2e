from dataclasses import replace
from typing import Any, Final

from baremetal_ha.api.baremetal.crud import RecordsController
from baremetal_ha.api.listing import Listing
from baremetal_ha.api.resource import Resource
from baremetal_ha.api.routing import Controller
from baremetal_ha.inspection.rules.syntax import ACTION, CONDITION, Grammar
from baremetal_ha.inventory.records import InspectionRules
from baremetal_ha.model.inspection import InspectionRule
from baremetal_ha.model.json import JsonObject
from baremetal_ha.schemas.fields import Field, Filter, Write
from baremetal_ha.schemas.records import TIMESTAMPS
from baremetal_ha.schemas.types import Bool, Choice, Integer, Nullable, Text, Type, Uuid
from baremetal_ha.schemas.versions import Version


class Clauses(Type):
    def __init__(self, grammar: Grammar) -> None:
        self._grammar = grammar

    def parse(self, value: Any, version: Version) -> Any:
        return self._grammar.parse(value)

    def schema(self) -> JsonObject:
        return self._grammar.schema()


def _clauses(name: str, grammar: Grammar) -> Field:
    return Field(
        name,
        Clauses(grammar),
        write=Write.ALWAYS,
        read=lambda rule, call: None if rule.sensitive else getattr(rule, name),
    )


INSPECTION_RULE: Final = Resource(
    InspectionRule,
    Field("uuid", Nullable(Uuid()), write=Write.ON_CREATE, brief=True),
    *TIMESTAMPS,
    Field("description", Nullable(Text()), write=Write.ALWAYS, brief=True),
    Field("priority", Integer(0, 9999), default=0, write=Write.ALWAYS, brief=True),
    Field(
        "phase",
        Choice("main"),
        default="main",
        write=Write.ALWAYS,
        brief=True,
        filter=Filter.EQUALS,
    ),
    Field("sensitive", Bool(), default=False, write=Write.ALWAYS),
    replace(_clauses("conditions", CONDITION), default=[]),
    replace(_clauses("actions", ACTION), required=True),
    path="inspection_rules",
    update_policy="baremetal:inspection_rule:update",
)


def inspection_rules(store: InspectionRules) -> Controller:
    listing = Listing(INSPECTION_RULE, "inspection_rules")
    return RecordsController(listing, store, (1, 96), writes_too_old=405)
