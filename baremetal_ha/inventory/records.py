"""The use cases that every plain record shares. A subclass adds its own rules."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Generic, TypeVar

from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.hardware import INSPECTION_RULES
from baremetal_ha.db.queries.nodes import CHASSIS, NODES
from baremetal_ha.db.rows import Condition, Rows
from baremetal_ha.events.records import announced
from baremetal_ha.inventory.access import NodeAccess
from baremetal_ha.model.caller import Caller
from baremetal_ha.model.errors import Invalid, NotFound
from baremetal_ha.model.inspection import InspectionRule
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.node import Chassis
from baremetal_ha.model.record import PublicRecord
from baremetal_ha.model.requests import Edit, ListQuery
from baremetal_ha.policy.enforcer import Policy, Target

R = TypeVar("R", bound=PublicRecord)
T = TypeVar("T")


class Records(Generic[R]):
    """As it stands, for records that belong to the system rather than to a project."""

    rows: Rows[R]
    # The prefix of the policy rules, such as "baremetal:chassis".
    rules: ClassVar[str]

    def __init__(self, runtime: Runtime, policy: Policy) -> None:
        self.runtime = runtime
        self.policy = policy
        self.nodes = NodeAccess(runtime, policy)

    def get(self, caller: Caller, ident: str) -> R:
        return self.runtime.db.read(lambda tx: self.find(tx, caller, ident, f"{self.rules}:get"))

    def create(self, caller: Caller, values: JsonObject) -> R:
        given = {name: value for name, value in values.items() if value is not None}
        with announced(self.runtime, "create") as change:
            change.of_request(self.rows.record, given)
            return change.of(self.write(lambda tx: self.insert(tx, caller, dict(given))))

    def update(self, caller: Caller, ident: str, edit: Edit[R]) -> R:
        def work(tx: Tx) -> R:
            record = change.of(self.find(tx, caller, ident, *sorted(edit.policies)))
            return self.change(tx, caller, record, edit.changes(record))

        with announced(self.runtime, "update") as change:
            return change.of(self.write(work))

    def delete(self, caller: Caller, ident: str) -> None:
        rule = f"{self.rules}:delete"
        with announced(self.runtime, "delete") as change:
            self.write(lambda tx: self.remove(tx, change.of(self.find(tx, caller, ident, rule))))

    def write(self, work: Callable[[Tx], T]) -> T:
        return self.nodes.write_unreserved(work)

    def find(self, tx: Tx, caller: Caller, ident: str, *rules: str) -> R:
        for rule in rules:
            self.policy.require(caller, rule)
        return self.rows.get(tx, ident)

    def visible(self, caller: Caller) -> Sequence[Condition]:
        """What keeps a list, and its marker, to the records that the caller may see."""
        self.policy.require(caller, f"{self.rules}:get")
        return []

    def matching(self, tx: Tx, caller: Caller, filters: dict[str, Any]) -> Sequence[Condition]:
        return self.rows.matching(**filters)

    def insert(self, tx: Tx, caller: Caller, values: JsonObject) -> R:
        self.policy.require(caller, f"{self.rules}:create")
        return self.rows.insert(tx, self.rows.record(**values))

    def change(self, tx: Tx, caller: Caller, record: R, changes: JsonObject) -> R:
        return self.rows.update(tx, record, **changes)

    def remove(self, tx: Tx, record: R) -> None:
        self.rows.delete(tx, record)

    def list(self, caller: Caller, query: ListQuery) -> list[R]:
        visible = self.visible(caller)
        ((sort_key, descending),) = query.sort

        def work(tx: Tx) -> list[R]:
            return self.rows.page(
                tx,
                *visible,
                *self.matching(tx, caller, dict(query.filters)),
                limit=query.limit,
                after=self.rows.get(tx, query.marker, *visible) if query.marker else None,
                sort_key=sort_key,
                descending=descending,
            )

        return self.runtime.db.read(work)


class ProjectRecords(Records[R], ABC):
    """Records that a project may own. To any other project, they do not exist."""

    @abstractmethod
    def target(self, tx: Tx, record: R) -> Target:
        """What policy rules learn about the record."""

    @abstractmethod
    def in_project(self, project: str) -> Sequence[Condition]:
        """What keeps a list to the records that the project may see."""

    def may_see(self, caller: Caller, record: R, target: Target) -> bool:
        return self.policy.allows(caller, f"{self.rules}:get", target)

    def find(self, tx: Tx, caller: Caller, ident: str, *rules: str) -> R:
        record = self.rows.get(tx, ident)
        target = self.target(tx, record)
        if not self.may_see(caller, record, target):
            raise NotFound(f"{self.rows.noun.capitalize()} {ident} could not be found.")
        for rule in rules:
            self.policy.require(caller, rule, target)
        return record

    def visible(self, caller: Caller) -> Sequence[Condition]:
        project = self.policy.list_scope(caller, f"{self.rules}:list_all", f"{self.rules}:list")
        return self.in_project(project) if project else []


class ChassisRecords(Records[Chassis]):
    rows = CHASSIS
    rules = "baremetal:chassis"

    def remove(self, tx: Tx, record: Chassis) -> None:
        if NODES.count(tx, chassis_uuid=record.uuid):
            raise Invalid(f"Chassis {record.uuid} has nodes. Move or delete them first.")
        super().remove(tx, record)


class InspectionRules(Records[InspectionRule]):
    rows = INSPECTION_RULES
    rules = "baremetal:inspection_rule"

    def change(
        self, tx: Tx, caller: Caller, record: InspectionRule, changes: JsonObject
    ) -> InspectionRule:
        if record.sensitive and "sensitive" in changes:
            raise Invalid(f"Inspection rule {record.uuid} is sensitive, and has to stay so.")
        return super().change(tx, caller, record, changes)
