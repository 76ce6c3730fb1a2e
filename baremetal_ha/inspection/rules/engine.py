"""Runs rules on the findings."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from baremetal_ha.inspection.findings import Findings, InspectionFailed
from baremetal_ha.inspection.rules.syntax import ACTION, CONDITION, LONGEST_LOOP, split_negation
from baremetal_ha.inspection.rules.templates import Budget, Scope
from baremetal_ha.model.inspection import InspectionRule
from baremetal_ha.model.json import JsonObject

LOG = logging.getLogger(__name__)


def apply_rules(rules: Iterable[InspectionRule], findings: Findings) -> None:
    """The highest priority goes first. Rules of one priority keep their order."""
    budget, masking = Budget(), findings.conf.inspection_rules.mask_secrets
    variables = {
        "node": findings.node,
        "ports": list(findings.ports.values()),
        "inventory": findings.inventory,
        "plugin_data": findings.plugin_data,
    }
    for rule in sorted(rules, key=lambda rule: -rule.priority):
        sees_secrets = masking == "never" or (masking == "sensitive" and rule.sensitive)
        scope = Scope(variables, budget, masked=not sees_secrets)
        if _applies(rule, replace(scope, lenient=True)):
            LOG.info("Node %s: applying inspection rule %s", findings.node["uuid"], rule.uuid)
            for number, action in enumerate(rule.actions, 1):
                with _blamed_on(rule, f"action {number} ({action['op']})"):
                    _act(action, scope, findings)


def _applies(rule: InspectionRule, scope: Scope) -> bool:
    for number, condition in enumerate(rule.conditions, 1):
        with _blamed_on(rule, f"condition {number} ({condition['op']})"):
            if not _holds(condition, scope):
                return False
    return True


def _holds(condition: JsonObject, scope: Scope) -> bool:
    op, negated = split_negation(condition["op"])
    args = CONDITION.named_arguments(op, condition["args"])
    iterations, multiple = _iterations(condition, scope), condition.get("multiple", "any")
    iterations = {"first": iterations[:1], "last": iterations[-1:]}.get(multiple, iterations)
    results = (
        CONDITION.functions[op](**iteration.expand(args)) != negated for iteration in iterations
    )
    return all(results) if multiple == "all" else any(results)


def _act(action: JsonObject, scope: Scope, findings: Findings) -> None:
    op = action["op"].strip()
    args = ACTION.named_arguments(op, action["args"])
    if op in ("log", "fail"):
        scope = replace(scope, masked=True)
    for iteration in _iterations(action, scope):
        ACTION.functions[op](findings, **iteration.expand(args))


def _iterations(clause: JsonObject, scope: Scope) -> list[Scope]:
    if "loop" not in clause:
        return [scope]
    items = scope.expand(clause["loop"])
    if not isinstance(items, list):
        items = [] if items is None else [items]
    if len(items) > LONGEST_LOOP:
        raise InspectionFailed(f"its loop has more than {LONGEST_LOOP} items.")
    return [scope.with_item(item) for item in items]


@contextmanager
def _blamed_on(rule: InspectionRule, clause: str) -> Iterator[None]:
    try:
        yield
    except InspectionFailed as error:
        raise InspectionFailed(f"rule {rule.description or rule.uuid}, {clause}: {error}") from None
