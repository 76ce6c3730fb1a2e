"""Deploy templates and runbooks."""

from collections.abc import Callable, Sequence

from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.templates import DEPLOY_TEMPLATES, RUNBOOKS, runbooks_visible_to
from baremetal_ha.db.rows import Condition
from baremetal_ha.events.records import announced
from baremetal_ha.inventory.records import ProjectRecords, Records
from baremetal_ha.model.caller import Caller
from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.node import Node
from baremetal_ha.model.templates import DeployTemplate, Runbook
from baremetal_ha.policy.enforcer import Target

MOST_TRAITS = 1000


class DeployTemplates(Records[DeployTemplate]):
    rows = DEPLOY_TEMPLATES
    rules = "baremetal:deploy_template"


class Runbooks(ProjectRecords[Runbook]):
    rows = RUNBOOKS
    rules = "baremetal:runbook"

    def target(self, tx: Tx, record: Runbook) -> Target:
        return {"runbook.owner": record.owner}

    def may_see(self, caller: Caller, record: Runbook, target: Target) -> bool:
        if record.public:
            return self.policy.allows(caller, f"{self.rules}:list")
        return super().may_see(caller, record, target)

    def in_project(self, project: str) -> Sequence[Condition]:
        return [runbooks_visible_to(project)]

    def get(self, caller: Caller, ident: str) -> Runbook:
        return self.runtime.db.read(lambda tx: self.find(tx, caller, ident))

    def insert(self, tx: Tx, caller: Caller, values: JsonObject) -> Runbook:
        self.policy.require(caller, f"{self.rules}:create")
        self._check_steps(caller, values["steps"])
        project = caller.project_id
        if project and (values.get("public") or values.setdefault("owner", project) != project):
            raise Invalid("A project can create only a private runbook of its own.")
        return RUNBOOKS.insert(tx, _one_audience(Runbook(**values)))

    def change(self, tx: Tx, caller: Caller, record: Runbook, changes: JsonObject) -> Runbook:
        self._check_steps(caller, changes.get("steps", ()))
        if changes.get("public"):
            changes = {"owner": None} | changes
        return _one_audience(super().change(tx, caller, record, changes))

    def edit_traits(self, caller: Caller, ident: str, edit: Callable[[set[str]], set[str]]) -> None:
        def work(tx: Tx) -> Runbook:
            runbook = change.of(self.find(tx, caller, ident, f"{self.rules}:update"))
            traits = edit(set(runbook.traits))
            if len(traits) > MOST_TRAITS:
                raise Invalid(f"A runbook can have at most {MOST_TRAITS} traits.")
            return RUNBOOKS.update(tx, runbook, traits=sorted(traits))

        with announced(self.runtime, "update") as change:
            change.of(self.write(work))

    def approved(
        self, tx: Tx, caller: Caller, ident: str, node: Node, *, by_traits: bool
    ) -> Runbook:
        """The runbook, if the caller may use it and the node has its name or one of its traits."""
        runbook = self.find(tx, caller, ident)
        # Every project may use a public runbook as it would its own.
        owner = caller.project_id if runbook.public else runbook.owner
        self.policy.require(caller, f"{self.rules}:use", {"runbook.owner": owner})
        wanted = runbook.traits if by_traits else [runbook.name]
        if not set(wanted) & set(node.traits):
            raise Invalid(
                f"Runbook {runbook.name} is not approved for node {node.label}, which needs one "
                f"of its traits: {', '.join(wanted) or 'it has none yet'}."
            )
        return runbook

    def _check_steps(self, caller: Caller, steps: Sequence[JsonObject]) -> None:
        """Check the author's right to each step, since a system runbook's users are not."""
        for step in steps:
            rule = f"baremetal:step:execute:{step['interface']}.{step['step']}"
            self.policy.require_if_defined(caller, rule, {})


def _one_audience(runbook: Runbook) -> Runbook:
    if runbook.public and runbook.owner:
        raise Invalid("A runbook is either public or has an owner, not both.")
    return runbook
