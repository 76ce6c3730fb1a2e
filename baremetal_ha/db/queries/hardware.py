"""Stores what was last read from a node's hardware."""

from collections.abc import Iterable
from dataclasses import fields, replace
from typing import Final, TypeVar

from baremetal_ha.db.database import Tx
from baremetal_ha.db.rows import Rows
from baremetal_ha.db.tables.hardware import (
    bios_settings,
    firmware_components,
    inspection_reports,
    inspection_rules,
    inventories,
)
from baremetal_ha.model.hardware import BiosSetting, FirmwareComponent, Inventory
from baremetal_ha.model.inspection import InspectionReport, InspectionRule
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.record import Record

BIOS_SETTINGS: Final = Rows(bios_settings, BiosSetting, "BIOS setting")
FIRMWARE: Final = Rows(firmware_components, FirmwareComponent, "firmware component")
INVENTORIES: Final = Rows(inventories, Inventory, "inventory")

R = TypeVar("R", BiosSetting, FirmwareComponent, Inventory)
_BOOKKEEPING: Final = {field.name for field in fields(Record)}


def replace_bios_settings(tx: Tx, node_uuid: str, settings: Iterable[BiosSetting]) -> None:
    _replace(tx, BIOS_SETTINGS, node_uuid, "name", settings)


def replace_firmware(tx: Tx, node_uuid: str, components: Iterable[FirmwareComponent]) -> None:
    """Keeps each component's first version, and notes any later change as flashed."""
    stored = {old.component: old for old in FIRMWARE.select(tx, node_uuid=node_uuid)}

    def with_its_past(new: FirmwareComponent) -> FirmwareComponent:
        old = stored.get(new.component)
        if old is None or old.initial_version is None:
            return replace(new, initial_version=new.current_version)
        changed = new.current_version not in (None, old.current_version)
        flashed = new.current_version if changed else old.last_version_flashed
        return replace(new, initial_version=old.initial_version, last_version_flashed=flashed)

    _replace(tx, FIRMWARE, node_uuid, "component", map(with_its_past, components))


def replace_inventory(
    tx: Tx, node_uuid: str, inventory: JsonObject, plugin_data: JsonObject
) -> None:
    reading = Inventory(node_uuid=node_uuid, inventory=inventory, plugin_data=plugin_data)
    _replace(tx, INVENTORIES, node_uuid, "node_uuid", [reading])


def _replace(tx: Tx, rows: Rows[R], node_uuid: str, key: str, readings: Iterable[R]) -> None:
    """A row that did not change is not written, and so keeps its timestamps."""
    stored = {getattr(old, key): old for old in rows.select(tx, node_uuid=node_uuid)}
    fresh = {getattr(new, key): replace(new, node_uuid=node_uuid) for new in readings}
    for name, new in fresh.items():
        if old := stored.pop(name, None):
            rows.update(tx, old, **{k: v for k, v in vars(new).items() if k not in _BOOKKEEPING})
        else:
            rows.insert(tx, new)
    rows.delete_where(tx, id=[gone.id for gone in stored.values()])


INSPECTION_RULES: Final = Rows(inspection_rules, InspectionRule, "inspection rule")
REPORTS: Final = Rows(inspection_reports, InspectionReport, "inspection report")
