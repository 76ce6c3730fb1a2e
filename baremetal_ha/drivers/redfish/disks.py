"""A machine's drives and volumes, wherever its BMC lists them."""

import re
from typing import Final

from baremetal_ha.drivers.redfish.bmc import Bmc
from baremetal_ha.drivers.redfish.documents import (
    amount,
    count,
    entries,
    is_present,
    known,
    link,
    links,
    same,
    text,
    texts,
)
from baremetal_ha.model.json import JsonObject

# The BMC's virtual media, which the machine sees as USB drives.
_MEDIA: Final = re.compile(r"virtual\W*(cd|dvd|floppy|hdisk)", re.IGNORECASE)
_STATUS: Final = {"health": "Health", "state": "State", "health_rollup": "HealthRollup"}


def disks(bmc: Bmc, system: JsonObject) -> list[JsonObject]:
    """As the operating system will see them: volumes, and the drives that are in none."""
    volumes: list[JsonObject] = []
    drives: list[JsonObject] = []
    for storage in bmc.members(system, "Storage"):
        own = [each for each in bmc.members(storage, "Drives") if _has_room(each)]
        for volume in filter(_has_room, bmc.members(storage, "Volumes")):
            # Such an entry stands for one bare drive, which has the model and the serial number.
            if volume.get("VolumeType") != "RawDevice" or not any(_in(volume, d) for d in own):
                volumes.append(volume)
        drives += own
    for chassis in bmc.enclosures(system):
        for drive in (*bmc.members(chassis, "Drives"), *bmc.members(chassis, "Links", "Drives")):
            if _has_room(drive) and not any(_is_same(drive, other) for other in drives):
                drives.append(drive)
    parts = volumes + [each for each in drives if not any(_in(volume, each) for volume in volumes)]
    if not parts:
        simple = bmc.members(system, "SimpleStorage")
        parts = [each for bus in simple for each in entries(bus, "Devices") if _has_room(each)]
    return [
        known(
            name=text(part, "Name") or text(part, "Id"),
            size=count(part, "CapacityBytes"),
            model=text(part, "Model"),
            vendor=text(part, "Manufacturer"),
            serial=text(part, "SerialNumber"),
            rotational={"HDD": True, "SMR": True, "SSD": False}.get(text(part, "MediaType")),
        )
        for part in parts
    ]


def controllers(bmc: Bmc, system: JsonObject) -> list[JsonObject]:
    """Each storage subsystem with all of its drives, in the shape that Ironic gives them."""
    return [
        {
            "id": storage["Id"],
            "name": text(storage, "Name") or None,
            "storage_controllers": [
                _controller(each)
                for each in entries(storage, "StorageControllers")
                or bmc.members(storage, "Controllers")
            ],
            "drives": [_drive(each) for each in bmc.members(storage, "Drives") if is_present(each)],
        }
        for storage in bmc.members(system, "Storage")
    ]


def _controller(controller: JsonObject) -> JsonObject:
    return {
        "member_id": text(controller, "MemberId") or text(controller, "Id") or None,
        "name": text(controller, "Name") or None,
        "raid_types": texts(controller, "SupportedRAIDTypes"),
        "speed_gbps": amount(controller, "SpeedGbps") or None,
        "controller_protocols": texts(controller, "SupportedControllerProtocols"),
        "device_protocols": texts(controller, "SupportedDeviceProtocols"),
        "status": _status(controller),
    }


def _drive(drive: JsonObject) -> JsonObject:
    fields = {
        "id": "Id",
        "name": "Name",
        "media_type": "MediaType",
        "serial_number": "SerialNumber",
        "manufacturer": "Manufacturer",
        "model": "Model",
        "revision": "Revision",
        "protocol": "Protocol",
    }
    facts = {name: text(drive, key) or None for name, key in fields.items()}
    return facts | {"size": count(drive, "CapacityBytes") or None, "status": _status(drive)}


def _status(part: JsonObject) -> JsonObject | None:
    return known(**{name: text(part, "Status", key) for name, key in _STATUS.items()}) or None


def _has_room(part: JsonObject) -> bool:
    return (
        is_present(part)
        and count(part, "CapacityBytes") > 0
        and not _MEDIA.search(text(part, "Model"))
    )


def _in(volume: JsonObject, drive: JsonObject) -> bool:
    """Either may name the other."""
    members = (*links(volume, "Links", "Drives"), *links(volume, "Links", "DedicatedSpareDrives"))
    return any(same(path, link(drive)) for path in members) or any(
        same(path, link(volume)) for path in links(drive, "Links", "Volumes")
    )


def _is_same(drive: JsonObject, other: JsonObject) -> bool:
    """One drive may have a path under its controller, and another under its chassis."""
    if serials := text(drive, "SerialNumber") and text(other, "SerialNumber"):
        return text(drive, "SerialNumber") == serials
    return all(drive.get(name) == other.get(name) for name in ("Id", "CapacityBytes"))
