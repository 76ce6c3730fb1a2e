"""Ironic's tables, as our records."""

import json
from collections import defaultdict
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial
from typing import Any, Final

from baremetal_ha.db.admin.foreign import Row, Snapshot
from baremetal_ha.db.queries.allocations import ALLOCATIONS
from baremetal_ha.db.queries.hardware import INSPECTION_RULES
from baremetal_ha.db.queries.nodes import CHASSIS, NODES, VOLUME_CONNECTORS, VOLUME_TARGETS
from baremetal_ha.db.queries.ports import PORTGROUPS, PORTS
from baremetal_ha.db.queries.templates import DEPLOY_TEMPLATES, RUNBOOKS
from baremetal_ha.db.rows import Rows
from baremetal_ha.drivers.registry import Drivers
from baremetal_ha.importer import nodes
from baremetal_ha.importer.records import Batch, CannotCarry, collect, label_of, utc_time
from baremetal_ha.importer.report import Report
from baremetal_ha.inspection.rules.syntax import ACTION, CONDITION
from baremetal_ha.model.allocation import AllocationState
from baremetal_ha.model.json import JsonObject

# Twice Ironic's default heartbeat_timeout.
ALIVE_FOR: Final = timedelta(seconds=120)

# Ironic's records name each other by row id, and ours by UUID.
_LINKS: Final = {
    "allocation": "allocations",
    "chassis": "chassis",
    "node": "nodes",
    "portgroup": "portgroups",
}


def running_conductors(source: Snapshot, now: datetime) -> list[str]:
    return [
        row["hostname"]
        for row in source.rows("conductors")
        if row["online"] and now - utc_time(row["updated_at"] or row["created_at"]) < ALIVE_FOR
    ]


class IronicRecords:
    def __init__(self, source: Snapshot, drivers: Drivers, report: Report) -> None:
        self._source, self._report = source, report
        self._drivers, self._offer = drivers, drivers.offer()
        self._linked = {table: source.rows(table) for table in _LINKS.values()}
        self.uuids = {
            link: {row["id"]: row["uuid"] for row in self._linked[table]}
            for link, table in _LINKS.items()
        }

    def batches(self) -> list[Batch]:
        """In an order in which each can be stored."""
        for tag in {row["node_id"] for row in self._source.rows("node_tags")}:
            self._report.note("node", self.uuids["node"][tag], "Tags are not carried over.")
        part = partial(self._batch, part_of="node_uuid")
        return [
            self._batch(CHASSIS),
            self._batch(NODES, self._node, traits=self._traits("node")),
            part(PORTGROUPS),
            part(PORTS),
            part(VOLUME_CONNECTORS),
            part(VOLUME_TARGETS),
            part(ALLOCATIONS, _allocation),
            self._batch(DEPLOY_TEMPLATES, steps=self._steps("deploy_template", "priority")),
            self._batch(
                RUNBOOKS, steps=self._steps("runbook", "order"), traits=self._traits("runbook")
            ),
            self._batch(INSPECTION_RULES, _rule),
        ]

    def _batch(
        self,
        rows: Rows[Any],
        finish: Callable[[JsonObject], JsonObject] = dict,
        part_of: str | None = None,
        **lists: Callable[[int], list[Any]],
    ) -> Batch:
        def adapt(row: Row) -> Row:
            row = row | {name: of(row["id"]) for name, of in lists.items()}
            row.pop("conductor_affinity", None)
            if row.get("power_state") == "error":
                row["power_state"] = None  # Power sync will read it.
            for link, uuids in self.uuids.items():
                if f"{link}_id" in row:
                    row[f"{link}_uuid"] = uuids.get(row.pop(f"{link}_id"))
            return row

        table = rows.table.name
        found = self._linked[table] if table in self._linked else self._source.rows(table)
        return collect(Batch(rows, part_of), found, self._report, adapt, finish)

    def _node(self, node: JsonObject) -> JsonObject:
        note = partial(self._report.note, "node", label_of(node))
        return nodes.adopt(node, self._drivers, self._offer, note)

    def _children(self, owner: str, kind: str) -> defaultdict[int, list[Row]]:
        found = defaultdict(list)
        for row in self._source.rows(f"{owner}_{kind}"):
            found[row[f"{owner}_id"]].append(row)
        return found

    def _traits(self, owner: str) -> Callable[[int], list[str]]:
        found = self._children(owner, "traits")
        return lambda owner_id: sorted(row["trait"] for row in found[owner_id])

    def _steps(self, owner: str, rank: str) -> Callable[[int], list[JsonObject]]:
        found = self._children(owner, "steps")
        return lambda owner_id: [_step(row, rank) for row in found[owner_id]]


def _step(row: Row, rank: str) -> JsonObject:
    try:
        args = json.loads(row["args"] or "{}")
    except ValueError:
        raise CannotCarry("The arguments of one of its steps are damaged.") from None
    return {"interface": row["interface"], "step": row["step"], "args": args, rank: row[rank]}


def _allocation(allocation: JsonObject) -> JsonObject:
    waiting = allocation["state"] is AllocationState.ALLOCATING
    return allocation | {"due_at": allocation["created_at"] if waiting else None}


def _rule(rule: JsonObject) -> JsonObject:
    if rule["phase"] != "main":
        raise CannotCarry(f"Rules run only in the phase main here, not in {rule['phase']}.")
    try:
        clauses = CONDITION.parse(rule["conditions"]), ACTION.parse(rule["actions"])
    except ValueError as error:
        raise CannotCarry(f"It would fail here. {error}") from None
    return rule | dict(zip(("conditions", "actions"), clauses, strict=True))
