"""Sensor readings, with the keys that ironic-prometheus-exporter reads."""

import re
from collections import defaultdict
from typing import Final

from baremetal_ha.drivers.redfish.bmc import Bmc
from baremetal_ha.drivers.redfish.documents import dig, entries, is_present, links, text
from baremetal_ha.model.json import JsonObject

FAN: Final = ("Reading", "ReadingUnits", "MinReadingRange", "MaxReadingRange", "PhysicalContext")
TEMPERATURE: Final = (
    "ReadingCelsius",
    "MinReadingRangeTemp",
    "MaxReadingRangeTemp",
    "PhysicalContext",
    "SensorNumber",
)
SUPPLY: Final = ("LastPowerOutputWatts", "LineInputVoltage", "PowerCapacityWatts", "SerialNumber")
DRIVE: Final = ("Name", "Model", "CapacityBytes")
# Newer BMCs have only a Sensors collection: our kind and key, by its ReadingType.
READING_TYPES: Final = {
    "Temperature": ("Temperature", "reading_celsius"),
    "Rotational": ("Fan", "reading"),
    "Power": ("Power", "last_power_output_watts"),
}


def read(bmc: Bmc, system: JsonObject) -> JsonObject:
    found: defaultdict[str, JsonObject] = defaultdict(dict)
    found["Extra"] = {name: system.get(name) for name in ("Manufacturer", "Model", "UUID")}

    def add(
        kind: str, name: str, part: JsonObject, fields: tuple[str, ...], **more: object
    ) -> None:
        if is_present(part):
            values = {_snake_case(field): part.get(field) for field in fields}
            status = {key.lower(): dig(part, "Status", key) for key in ("State", "Health")}
            found[kind][name] = values | status | more

    for chassis in _chassis(bmc, system):
        thermal, power, at = (
            bmc.follow(chassis, "Thermal"),
            bmc.follow(chassis, "Power"),
            chassis["Id"],
        )
        for kind, fields in (("Fan", FAN), ("Temperature", TEMPERATURE)):
            for number, part in enumerate(entries(thermal, f"{kind}s")):
                member = part.get("MemberId", str(number))
                add(kind, f"{member}@{at}", part, fields, identity=member)
        for number, part in enumerate(entries(power, "PowerSupplies")):
            add("Power", f"{part.get('MemberId', number)}:{power.get('Id')}@{at}", part, SUPPLY)
        for part in () if thermal else bmc.members(chassis, "Sensors"):
            if text(part, "ReadingType") in READING_TYPES:
                kind, key = READING_TYPES[part["ReadingType"]]
                reading = {"identity": part["Id"], key: part.get("Reading")}
                add(
                    kind, f"{part['Id']}@{at}", part, ("ReadingUnits", "PhysicalContext"), **reading
                )
    for storage in bmc.members(system, "Storage"):
        for drive in bmc.each(links(storage, "Drives")):
            add("Drive", f"{drive['Id']}:{storage['Id']}@{system.get('Id')}", drive, DRIVE)
    for storage in () if "Drive" in found else bmc.members(system, "SimpleStorage"):
        for drive in entries(storage, "Devices"):
            add("Drive", f"{drive.get('Name')}:{storage['Id']}@{system.get('Id')}", drive, DRIVE)
    return dict(found)


def _chassis(bmc: Bmc, system: JsonObject) -> list[JsonObject]:
    """Those that it names, even if they are shared, since their fans and supplies serve it."""
    return list(bmc.chassis(system)) or bmc.enclosures(system)


def _snake_case(name: str) -> str:
    return re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower()
