"""Every write of a row is told to a `Journal`. The entries are stored just before the commit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Final

import sqlalchemy as sa

from baremetal_ha.db.audit.rules import Row, Rule, Step
from baremetal_ha.db.audit.values import change, differences
from baremetal_ha.db.columns import Time
from baremetal_ha.db.database import Tx
from baremetal_ha.db.secret_json import SecretJson
from baremetal_ha.db.tables.audit import audit
from baremetal_ha.db.tables.nodes import nodes
from baremetal_ha.db.tables.recovery import hosts
from baremetal_ha.model import request_ids
from baremetal_ha.model.audit import LONGEST_REASON, Action, Area, Source, current_actor
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.record import new_uuid

MOST_CHANGES: Final = 200
_NEVER: Final = ("id", "version", "uuid", "request_id")
_PARENTS: Final = ("host_uuid", "segment_uuid", "node_uuid", "work_uuid")
_INSERT: Final = audit.insert()
_NODE_NAME: Final = sa.select(nodes.c.name).where(nodes.c.uuid == sa.bindparam("uuid"))
_HOST_OF_NODE: Final = sa.select(hosts.c.uuid).where(hosts.c.node_uuid == sa.bindparam("uuid"))


@dataclass
class _Draft:
    """All that one transaction did to one object, under one action."""

    area: Area
    action: Action
    object_type: str
    object_uuid: str | None
    object_name: str | None = None
    parent_uuid: str | None = None
    changes: list[JsonObject] = field(default_factory=list)
    reason: str | None = None
    usual_reason: str | None = None
    request_id: str | None = None


class Journal:
    """Of one table."""

    def __init__(self, table: sa.Table, rule: Rule, noun: str) -> None:
        self.rule = rule
        self.table_name = table.name
        self._noun = rule.noun or (lambda row: "node" if rule.of_node else noun)
        columns = {str(column.name): column for column in table.c}
        named = [
            name
            for name, column in columns.items()
            if name not in (*_NEVER, *rule.bookkeeping) and not isinstance(column.type, Time)
        ]
        self._columns = named if rule.only is None else [n for n in rule.only if n in columns]
        self._encrypted = {n for n in self._columns if isinstance(columns[n].type, SecretJson)}
        of_recovery = not columns.keys().isdisjoint(("segment_uuid", "host_uuid", "work_uuid"))
        self._area = rule.area or (Area.INSTANCE_HA if of_recovery else Area.BAREMETAL)

    def note(self, tx: Tx, before: Row, after: Row) -> None:
        tx.before_commit(_store, (self, before, after))

    def drafts(self, step: Step) -> Iterator[_Draft]:
        rule, row = self.rule, step.after or step.before
        found = list(rule.derived(step))
        if step.before and step.after:
            for name in self._columns:
                if step.changed(name) and not rule.trivial(step, name):
                    action = rule.actions.get(name, rule.default)
                    found += [(action, each) for each in self._differences(step, name)]
            by_action: dict[Action, list[JsonObject]] = {}
            for action, each in found:
                by_action.setdefault(action, []).append(each)
        elif rule.creation if step.after else rule.deletion:
            filled = (
                name for name in self._columns if row.get(name) not in (None, False, "", [], {})
            )
            values = [each for name in filled for each in self._differences(step, name)]
            action = Action.CREATE if step.after else Action.DELETE
            action = rule.default if rule.default is Action.RECOVERY else action
            by_action = {action: values + [each for _, each in found]}
        else:
            by_action = {action: [c for a, c in found if a is action] for action, _ in found}
        for action, changes in by_action.items():
            yield self._draft(step, action, changes)

    def reason(self, step: Step) -> str | None:
        given = (step.after.get(name) for name in self.rule.reasons if step.changed(name))
        return next(filter(None, given), None)

    def _differences(self, step: Step, name: str) -> Iterator[JsonObject]:
        old, new = step.before.get(name), step.after.get(name)
        return differences(name, old, new, encrypted=name in self._encrypted)

    def _draft(self, step: Step, action: Action, changes: list[JsonObject]) -> _Draft:
        rule, row = self.rule, step.after or step.before
        draft = _Draft(self._area, action, self._noun(row), row.get(rule.uuid), changes=changes)
        if rule.of_node:
            draft.object_uuid = row["node_uuid"]
        else:
            draft.object_name = row.get(rule.name)
            draft.parent_uuid = next(filter(None, map(row.get, _PARENTS)), None)
        draft.reason = self.reason(step)
        if step.before and step.after and step.by_service:
            draft.usual_reason = rule.usual_reason(step, action)
        draft.request_id = row.get("request_id")
        return draft


def command(tx: Tx, node: Row, name: str, arguments: JsonObject, outcome: str | None) -> None:
    """For what is sent to a node's BMC and changes no row."""
    changes = [change("request", None, name)]
    for key, value in arguments.items():
        changes += differences(key, None, value, encrypted=key == "arguments")
    draft = _Draft(Area.BAREMETAL, Action.COMMAND, "node", node["uuid"], node["name"])
    draft.changes = changes + [change("outcome", None, outcome)] * bool(outcome)
    _insert(tx, [draft], None)


def _store(tx: Tx, writes: Sequence[tuple[Journal, Row, Row]]) -> None:
    by_service = current_actor().source is Source.SERVICE
    # A row that is written several times has made one step, from its first state to its last.
    steps: dict[tuple[str, int], tuple[Journal, Step]] = {}
    notes, names = [], {}
    for journal, before, after in writes:
        row = after or before
        if journal.rule.explains:
            notes += [] if before else [row[journal.rule.explains]]
            continue
        which = journal.table_name, row["id"]
        first_state = steps[which][1].before if which in steps else before
        steps[which] = journal, Step(first_state, after, by_service)
        names[row.get("uuid")] = row.get("name")
    drafts: dict[tuple[Any, ...], _Draft] = {}
    for journal, step in steps.values():
        if journal.rule.default is Action.RECOVERY and not notes:
            # What a task says of its outcome explains what it has changed.
            notes += filter(None, [journal.reason(step)])
        for draft in journal.drafts(step) if step.before or step.after else ():
            key = draft.object_type, draft.object_uuid or draft.object_name, draft.action
            if (first := drafts.setdefault(key, draft)) is not draft:
                first.changes += draft.changes
                first.reason = first.reason or draft.reason
                first.request_id = first.request_id or draft.request_id
    for draft in drafts.values():
        if draft.object_type == "node":
            _place(tx, draft, names)
    if drafts:
        _insert(tx, list(drafts.values()), " ".join(notes))


def _place(tx: Tx, draft: _Draft, names: dict[Any, Any]) -> None:
    """Name a node whose own row was not written, and show a fence on its host's page."""
    which = {"uuid": draft.object_uuid}
    if draft.object_uuid not in names:
        names[draft.object_uuid] = tx.sql.scalar(_NODE_NAME, which)
    draft.object_name = names[draft.object_uuid]
    if draft.action is Action.FENCE:
        draft.area, draft.parent_uuid = Area.INSTANCE_HA, tx.sql.scalar(_HOST_OF_NODE, which)


def _insert(tx: Tx, drafts: Sequence[_Draft], notes: str | None) -> None:
    actor = current_actor()
    common = {
        "version": 0,
        "created_at": tx.now,
        "actor": _text(actor.name, 255),
        "source": actor.source,
        "user_id": _text(actor.user_id, 255),
        "project": _text(actor.project, 255),
        "address": _text(actor.address, 255),
    }
    rows = []
    for draft in drafts:
        values = vars(draft).copy()
        reason = actor.reason or draft.reason or notes or draft.usual_reason
        del values["usual_reason"]
        values |= {
            "uuid": new_uuid(),
            "object_name": _text(draft.object_name, 255),
            "changes": _at_most(draft.changes),
            "reason": _text(reason, LONGEST_REASON),
            "request_id": request_ids.current() or draft.request_id,
        }
        rows.append(values | common)
    tx.sql.execute(_INSERT, rows)


def _at_most(changes: list[JsonObject]) -> list[JsonObject]:
    if (more := len(changes) - MOST_CHANGES) <= 0:
        return changes
    return [*changes[:MOST_CHANGES], change("further changes", None, more)]


def _text(value: str | None, most: int) -> str | None:
    # Neither database takes half a surrogate pair.
    return str(value)[:most].encode(errors="replace").decode() if value else None
