"""The site's baselines, and the readings that they are compared with."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, Final

import sqlalchemy as sa

from baremetal_ha.db.database import Stale, Tx
from baremetal_ha.db.queries.hardware import BIOS_SETTINGS, FIRMWARE
from baremetal_ha.db.rows import Condition, Duplicate, Rows
from baremetal_ha.db.tables.hardware import baselines, bios_settings, hardware_readings
from baremetal_ha.db.tables.nodes import nodes
from baremetal_ha.model.baseline import Baseline, folded
from baremetal_ha.model.drift import Drift, compare
from baremetal_ha.model.hardware import HardwareReading

BASELINES: Final = Rows(baselines, Baseline, "baseline")
READINGS: Final = Rows(hardware_readings, HardwareReading, "hardware reading")


def replace_all(tx: Tx, wanted: Collection[Baseline]) -> None:
    """Only the versions are kept of the images, since a URL may hold a password."""
    stored = {each.model: each for each in BASELINES.select(tx)}
    for each in wanted:
        versions = {name: {"version": image["version"]} for name, image in each.firmware.items()}
        if old := stored.pop(each.model, None):
            BASELINES.update(tx, old, firmware=versions, bios=each.bios)
        else:
            BASELINES.insert(tx, replace(each, firmware=versions))
    for gone in stored.values():
        BASELINES.delete(tx, gone)


def note_reading(tx: Tx, node_uuid: str, model: str | None, error: str | None) -> None:
    if stored := READINGS.find(tx, node_uuid=node_uuid):
        READINGS.update(tx, stored, tried_at=tx.now, model=model, error=error)
        return
    reading = HardwareReading(node_uuid=node_uuid, tried_at=tx.now, model=model, error=error)
    try:
        READINGS.insert(tx, reading)
    except Duplicate:
        raise Stale from None


def nodes_to_read(read_since: datetime, failed_since: datetime) -> Condition:
    reading = hardware_readings.c
    since = sa.case(
        (reading.error.is_(None), sa.literal(read_since, reading.tried_at.type)),
        else_=sa.literal(failed_since, reading.tried_at.type),
    )
    return ~sa.exists().where(reading.node_uuid == nodes.c.uuid, reading.tried_at > since)


def drift_of_node(
    tx: Tx, node_uuid: str, wanted: Sequence[Baseline]
) -> tuple[HardwareReading | None, Drift]:
    reading = READINGS.find(tx, node_uuid=node_uuid)
    model = folded(reading.model or "") if reading else None
    baseline = next((each for each in wanted if folded(each.model) == model), None)
    parts = FIRMWARE.select(tx, node_uuid=node_uuid), BIOS_SETTINGS.select(tx, node_uuid=node_uuid)
    return reading, compare(baseline, reading, *parts)


def drift_of_site(tx: Tx, wanted: Sequence[Baseline]) -> dict[str, tuple[str, Drift]]:
    """By each node's UUID, the model of its baseline, or "" if it has none, and its drift."""
    by_model = {folded(each.model): each for each in wanted}
    names = {name.lower() for each in wanted for name in each.bios}
    # A BIOS has hundreds of settings, so only those that a baseline names are loaded.
    named = BIOS_SETTINGS.select(tx, sa.func.lower(bios_settings.c.name).in_(names))
    settings, components = _by_node(named), _by_node(FIRMWARE.select(tx))
    readings = {each.node_uuid: each for each in READINGS.select(tx)}
    found = {}
    for uuid in tx.sql.scalars(sa.select(nodes.c.uuid).order_by(nodes.c.name, nodes.c.id)):
        reading = readings.get(uuid)
        baseline = by_model.get(folded(reading.model or "")) if reading else None
        drift = compare(baseline, reading, components[uuid], settings[uuid])
        found[uuid] = baseline.model if baseline else "", drift
    return found


def _by_node(records: Sequence[Any]) -> defaultdict[str, list[Any]]:
    grouped = defaultdict(list)
    for record in records:
        grouped[record.node_uuid].append(record)
    return grouped
