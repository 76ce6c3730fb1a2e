"""What was last read from a node's hardware."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.record import Record


@dataclass(frozen=True, kw_only=True)
class BiosSetting(Record):
    node_uuid: str = ""
    name: str
    value: str | None = None
    attribute_type: str | None = None
    allowable_values: list[Any] | None = None
    lower_bound: int | None = None
    upper_bound: int | None = None
    min_length: int | None = None
    max_length: int | None = None
    read_only: bool | None = None
    reset_required: bool | None = None
    unique: bool | None = None


@dataclass(frozen=True, kw_only=True)
class FirmwareComponent(Record):
    node_uuid: str = ""
    component: str
    current_version: str | None = None
    initial_version: str | None = None
    last_version_flashed: str | None = None
    vendor: str | None = None
    model: str | None = None
    serial_number: str | None = None


@dataclass(frozen=True, kw_only=True)
class Inventory(Record):
    node_uuid: str
    inventory: JsonObject = field(repr=False)
    plugin_data: JsonObject = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class HardwareReading(Record):
    """The last attempt to read a node's model, firmware versions and BIOS settings together."""

    node_uuid: str
    tried_at: datetime
    model: str | None = None
    # Why the attempt failed. What is stored of the hardware is then older than `tried_at`.
    error: str | None = None
