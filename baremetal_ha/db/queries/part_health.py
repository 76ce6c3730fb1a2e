"""The health of nodes' parts, and the alarm that names those that fail."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import Any, Final

import sqlalchemy as sa

from baremetal_ha.conf import Config
from baremetal_ha.db.database import Stale, Tx
from baremetal_ha.db.queries import alarms
from baremetal_ha.db.queries.recovery import ALARMS, HOSTS
from baremetal_ha.db.rows import Condition, Duplicate, Rows
from baremetal_ha.db.tables.hardware import part_health
from baremetal_ha.db.tables.nodes import nodes
from baremetal_ha.model.alarm import Alarm, AlarmKind
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.node import Node
from baremetal_ha.model.part_health import HardwareResponse, Part, PartHealth, PartSeverity, worst

PART_HEALTH: Final = Rows(part_health, PartHealth, "part health record")
MOST_FAULTS: Final = 100
_NAMED: Final = 8


def of_node(tx: Tx, node_uuid: str) -> PartHealth:
    return PART_HEALTH.find(tx, node_uuid=node_uuid) or PartHealth(node_uuid=node_uuid)


def fresh(tx: Tx, conf: Config, node_uuid: str, since: datetime) -> PartHealth | None:
    """None until the BMC has been read after that time. This write asks for the reading."""
    health = of_node(tx, node_uuid)
    if health.read_since(since) or not conf.hardware_health.poll_interval:
        return health
    save(tx, health, wanted_at=max(since, health.wanted_at or since))
    return None


def of_concern(tx: Tx) -> list[PartHealth]:
    """Those with a fault, or with a response that has yet to be taken back."""
    columns = part_health.c
    return PART_HEALTH.select(
        tx, columns.severity.is_not(None) | (columns.response != HardwareResponse.ALARM)
    )


def watched_nodes() -> Condition:
    """A machine that is no host's is read only once its power reading shows ill health."""
    failing = sa.select(part_health.c.node_uuid).where(part_health.c.severity.is_not(None))
    unwell = nodes.c.health.in_(("Warning", "Critical")) | nodes.c.uuid.in_(failing)
    return nodes.c.protected_host.is_not(None) | (unwell & ~nodes.c.maintenance)


def save(tx: Tx, health: PartHealth, **changes: Any) -> PartHealth:
    try:
        stored = health if health.id else PART_HEALTH.insert(tx, health)
    except Duplicate:
        raise Stale from None
    return PART_HEALTH.update(tx, stored, **changes)


def summary(parts: Sequence[Part]) -> JsonObject:
    """The fields of `PartHealth` that a reading decides."""
    faults = [
        part for severity in reversed(PartSeverity) for part in parts if part.severity is severity
    ]
    counts = Counter(str(part.kind) for part in parts if not part.sums_up)
    return {
        "faults_json": [
            {name: str(getattr(part, name)) for name in ("kind", "name", "severity", "detail")}
            for part in faults[:MOST_FAULTS]
        ],
        "severity": worst(part.severity for part in faults),
        "watched": dict(sorted(counts.items())),
        "error": None,
    }


def record(tx: Tx, node: Node, found: JsonObject, began: datetime) -> None:
    """`found` is a `summary`, or only an error. `began` is when the reading did."""
    before = of_node(tx, node.uuid)
    if found.get("severity", before.severity) != before.severity:
        found = found | {"severity_since": began}
    health = save(tx, before, **found, read_at=began)
    faults = health.faults
    # The webhook tells only of an alarm that is raised, so a further fault gets a new one.
    if not faults or _keys(faults) - _keys(before.faults):
        alarms.clear(tx, node.uuid, [AlarmKind.HARDWARE])
    if faults:
        alarms.raise_or_reword(tx, _alarm(tx, node, faults), node.uuid)


def lacks_alarm(tx: Tx, health: PartHealth) -> bool:
    return bool(health.severity) and not alarms.is_raised(tx, AlarmKind.HARDWARE, health.node_uuid)


def stale_alarms(tx: Tx) -> list[Alarm]:
    """Those of nodes that were deleted, or that are no longer watched."""
    raised = ALARMS.select(tx, kind=AlarmKind.HARDWARE, cleared_at=None)
    watched = tx.sql.scalars(sa.select(nodes.c.uuid).where(watched_nodes())) if raised else ()
    keys = {alarms.key(AlarmKind.HARDWARE, uuid) for uuid in watched}
    return [alarm for alarm in raised if alarm.open_key not in keys]


def _keys(faults: Sequence[Part]) -> set[tuple[object, ...]]:
    return {(part.kind, part.name, part.severity) for part in faults}


def _alarm(tx: Tx, node: Node, faults: Sequence[Part]) -> Alarm:
    host = HOSTS.find(tx, node_uuid=node.uuid)
    machine = f"host {host.name}" if host else f"node {node.label}"
    more = f"; and {len(faults) - _NAMED} more" if faults[_NAMED:] else ""
    return Alarm(
        kind=AlarmKind.HARDWARE,
        message=f"The BMC of {machine} reports: {'; '.join(map(str, faults[:_NAMED]))}{more}.",
        segment_uuid=host.segment_uuid if host else None,
        host_uuid=host.uuid if host else None,
        host_name=host.name if host else None,
    )
