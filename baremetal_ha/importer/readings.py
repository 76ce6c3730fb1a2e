"""A node's BIOS settings, firmware, inventory and history, which can run to millions of rows."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Final

from baremetal_ha.db.admin.foreign import Row, Snapshot
from baremetal_ha.db.database import Database, Tx
from baremetal_ha.db.queries.hardware import BIOS_SETTINGS, FIRMWARE, INVENTORIES
from baremetal_ha.db.queries.history import HISTORY
from baremetal_ha.db.queries.imports import restore_many
from baremetal_ha.db.rows import Rows
from baremetal_ha.importer.records import CannotCarry, values_of
from baremetal_ha.importer.report import Outcome, Progress, Report
from baremetal_ha.model.json import JsonObject

NODES_AT_ONCE: Final = 50


@dataclass(frozen=True)
class _Kind:
    table: str
    rows: Rows[Any]
    # With the node, it names one row.
    key: str


_KINDS: Final = (
    _Kind("bios_settings", BIOS_SETTINGS, "name"),
    _Kind("firmware_information", FIRMWARE, "component"),
    _Kind("node_inventory", INVENTORIES, "node_uuid"),
    _Kind("node_history", HISTORY, "uuid"),
)
# Ironic lets these be null, and we do not.
_IF_NULL: Final = {
    "event": "",
    "event_type": "",
    "severity": "",
    "inventory": {},
    "plugin_data": {},
}

Wanted = dict[tuple[str, str], JsonObject]


def copy_readings(
    source: Snapshot,
    nodes: Mapping[int, str],
    db: Database,
    report: Report,
    progress: Progress,
    *,
    dry_run: bool,
) -> None:
    """`nodes` maps Ironic's row ids to UUIDs."""
    ids = list(nodes)
    for start in range(0, len(ids), NODES_AT_ONCE):
        some = {node_id: nodes[node_id] for node_id in ids[start : start + NODES_AT_ONCE]}
        for kind in _KINDS:
            wanted = _wanted(kind, source.rows(kind.table, node_id=list(some)), some, report)
            work = partial(_store, kind, wanted, list(some.values()), dry_run)
            for outcome, count in (db.read if dry_run else db.write)(work).items():
                report.count(kind.rows.noun, outcome, count)
        progress("nodes' hardware data and history", start + len(some), len(ids))


def _wanted(kind: _Kind, found: list[Row], nodes: Mapping[int, str], report: Report) -> Wanted:
    wanted = {}
    for row in found:
        node = nodes[row["node_id"]]
        adapted = row | {"node_uuid": node, "inventory": row.get("inventory_data")}
        adapted |= {name: empty for name, empty in _IF_NULL.items() if adapted.get(name) is None}
        try:
            values = values_of(kind.rows, adapted)
        except CannotCarry as why:
            report.leave_out(kind.rows.noun, f"of node {node}", str(why))
        else:
            # Ironic keeps each inspection's inventory, and shows the last.
            wanted[node, values[kind.key]] = values
    return wanted


def _store(
    kind: _Kind, wanted: Wanted, nodes: list[str], dry_run: bool, tx: Tx
) -> Counter[Outcome]:
    stored = kind.rows.select(tx, node_uuid=nodes)
    ours = {(record.node_uuid, getattr(record, kind.key)): record for record in stored}
    same = {
        key
        for key in ours.keys() & wanted.keys()
        if all(getattr(ours[key], name) == value for name, value in wanted[key].items())
    }
    if not dry_run:
        kind.rows.delete_where(tx, id=[ours[key].id for key in ours.keys() - same])
        restore_many(tx, kind.rows, [values for key, values in wanted.items() if key not in same])
    return Counter(
        {
            Outcome.CREATED: len(wanted.keys() - ours.keys()),
            Outcome.UPDATED: len(wanted.keys() & ours.keys() - same),
            Outcome.DELETED: len(ours.keys() - wanted.keys()),
            Outcome.UNCHANGED: len(same),
        }
    )
