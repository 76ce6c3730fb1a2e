"""The health of a machine's parts, from wherever its Redfish service lists them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Final

from sushy.exceptions import HTTPError

from baremetal_ha.drivers.redfish import events
from baremetal_ha.drivers.redfish.bmc import Bmc
from baremetal_ha.drivers.redfish.documents import amount, dig, entries, is_present, link, text
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.part_health import Part, PartKind, PartSeverity, PartsReading, plain, worst

_SEVERITIES: Final = {"warning": PartSeverity.WARNING, "critical": PartSeverity.CRITICAL}
_SENSOR_KINDS: Final = {"Temperature": PartKind.TEMPERATURE, "Rotational": PartKind.FAN}
_READINGS: Final = ("ReadingCelsius", "Reading")
_THRESHOLDS: Final = {
    "UpperThresholdNonCritical": PartSeverity.WARNING,
    "UpperThresholdCritical": PartSeverity.CRITICAL,
}
# The lists in which the older resources hold their parts whole.
_INLINE: Final = ("PowerSupplies", "Fans", "Temperatures", "Redundancy", "Devices")


@dataclass(frozen=True)
class _Found:
    kind: PartKind
    document: JsonObject
    # The resource that holds it, which may be the part itself.
    page: JsonObject
    # Its health only sums up that of other parts.
    sums_up: bool = False


def read(bmc: Bmc, earlier: PartsReading | None) -> PartsReading:
    """`earlier` is returned if a few requests show no change. The whole takes up to hundreds."""
    if earlier and _still_holds(bmc, earlier):
        return earlier
    system = bmc.system()
    with bmc.tolerant() as unread:
        named = list(bmc.chassis(system))
        # A blade names the enclosure whose supplies and fans it shares with others.
        chassis = list({link(each): each for each in (*named, *bmc.enclosures(system))}.values())
        found = [*_supplies(bmc, chassis), *_cooling(bmc, chassis), *_drives(bmc, system, chassis)]
        found += [_Found(PartKind.MEMORY, each, each) for each in bmc.members(system, "Memory")]
        listen = events.listener(bmc)
    found = [each for each in found if _tells_health(each)]
    # Memory and drives are many, and their faults show in the system's own health.
    often = (PartKind.POWER_SUPPLY, PartKind.FAN, PartKind.TEMPERATURE)
    pages = [each.page for each in found if each.kind in often or _severity(each.document)]
    # So are sensors that have a page each.
    pages = [page for page in pages if "ReadingType" not in page or _severity(page)]
    return PartsReading(
        tuple(_parts(found, [system, *named])),
        signs={str(link(page)): _sign(page) for page in (system, *named, *pages)},
        listen=listen,
        complete=all(reason.startswith(("HTTP 404", "HTTP 501")) for reason in unread.values()),
    )


def _still_holds(bmc: Bmc, earlier: PartsReading) -> bool:
    try:
        return all(_sign(bmc.read(path)) == was for path, was in earlier.signs.items())
    except HTTPError:
        return False  # A part that is pulled takes its page with it.


def _sign(page: JsonObject) -> list[object]:
    within = [each for name in _INLINE for each in entries(page, name)]
    return [
        (dig(each, "Status", "State"), _severity(each))
        for each in (page, dig(page, "MemorySummary"), *within)
    ]


def _supplies(bmc: Bmc, chassis: list[JsonObject]) -> Iterator[_Found]:
    for each in chassis:
        power = bmc.follow(each, "Power")
        yield from _inline(PartKind.POWER_SUPPLY, power, "PowerSupplies")
        if not entries(power, "PowerSupplies"):
            supplies = bmc.members(bmc.follow(each, "PowerSubsystem"), "PowerSupplies")
            yield from (_Found(PartKind.POWER_SUPPLY, supply, supply) for supply in supplies)


def _cooling(bmc: Bmc, chassis: list[JsonObject]) -> list[_Found]:
    """A service may list each part in several places. The cheapest that has its kind serves."""
    found: list[_Found] = []
    for thermal in (bmc.follow(each, "Thermal") for each in chassis):
        found += _inline(PartKind.FAN, thermal, "Fans")
        found += [
            _Found(PartKind.TEMPERATURE, each, thermal) for each in entries(thermal, "Temperatures")
        ]
    for each in () if any(each.kind is PartKind.FAN for each in found) else chassis:
        fans = bmc.members(bmc.follow(each, "ThermalSubsystem"), "Fans")
        found += [_Found(PartKind.FAN, fan, fan) for fan in fans]
    listed = {each.kind for each in found}
    for each in () if PartKind.TEMPERATURE in listed else chassis:
        for sensor in bmc.members(each, "Sensors"):
            kind = _SENSOR_KINDS.get(text(sensor, "ReadingType"))
            if kind and kind not in listed:
                found.append(_Found(kind, sensor, sensor))
    return found


def _inline(kind: PartKind, page: JsonObject, name: str) -> Iterator[_Found]:
    yield from (_Found(kind, each, page) for each in entries(page, name))
    # A part that is pulled out is merely absent, but its group has lost its redundancy.
    yield from (_Found(kind, each, page, sums_up=True) for each in entries(page, "Redundancy"))


def _drives(bmc: Bmc, system: JsonObject, chassis: list[JsonObject]) -> list[_Found]:
    for holders in (list(bmc.members(system, "Storage")), chassis):
        if drives := [drive for holder in holders for drive in bmc.members(holder, "Drives")]:
            return [_Found(PartKind.DRIVE, drive, drive) for drive in drives]
    buses = bmc.members(system, "SimpleStorage")
    return [_Found(PartKind.DRIVE, each, bus) for bus in buses for each in entries(bus, "Devices")]


def _tells_health(found: _Found) -> bool:
    """Empty bays and sensors with nothing behind them are often "Critical"."""
    part = found.document
    if not is_present(part) or (found.sums_up and dig(part, "Status", "State") == "Disabled"):
        return False
    if found.kind is PartKind.TEMPERATURE and all(part.get(name) is None for name in _READINGS):
        return False
    judged = "FailurePredicted" in part or any(amount(part, name) for name in _THRESHOLDS)
    return judged or text(part, "Status", "Health").lower() == "ok" or _severity(part) is not None


def _severity(part: object) -> PartSeverity | None:
    said = [text(part, "Status", name).lower() for name in ("Health", "HealthRollup")]
    predicted = PartSeverity.WARNING if dig(part, "FailurePredicted") is True else None
    # Some BMCs give a temperature with its thresholds, and no verdict.
    degrees = 0 if any(said) else amount(part, "ReadingCelsius")
    passed = (each for name, each in _THRESHOLDS.items() if 0 < amount(part, name) < degrees)
    return worst([predicted, *passed, *map(_SEVERITIES.get, said)])


def _parts(found: list[_Found], wholes: list[JsonObject]) -> list[Part]:
    alike = Counter((each.kind, _name(each.document)) for each in found)

    def part(each: _Found) -> Part:
        name = _name(each.document)
        if alike[each.kind, name] > 1:
            name += f" {text(each.document, 'MemberId') or text(each.document, 'Id')}"
        return Part(each.kind, plain(name), _severity(each.document), _detail(each.document))

    def unexplained(severity: PartSeverity | None, by: list[Part]) -> PartSeverity | None:
        known = worst(each.severity for each in by)
        return None if worst([known, severity]) is known else severity

    parts = [part(each) for each in found if not each.sums_up]
    for group in (part(each) for each in found if each.sums_up):
        severity = unexplained(group.severity, [each for each in parts if each.kind is group.kind])
        parts.append(
            Part(group.kind, group.name, severity, "its redundancy is reduced", sums_up=True)
        )
    overall = unexplained(worst(map(_severity, wholes)), parts)
    return [
        *parts,
        Part(PartKind.SYSTEM, "health", overall, "no watched part explains it", sums_up=True),
    ]


def _name(part: JsonObject) -> str:
    """As near as can be to what is printed beside it."""
    places = (
        text(part, name, "PartLocation", "ServiceLabel")
        for name in ("PhysicalLocation", "Location")
    )
    bay = dig(part, "Oem", "Hpe", "BayNumber")
    names = (text(part, name) for name in ("DeviceLocator", "Name", "FanName", "Id", "MemberId"))
    return next(filter(None, (*places, f"in bay {bay}" if bay else "", *names)), "")


def _detail(part: JsonObject) -> str:
    """No reading is given, or each poll would change the record."""
    facts = (
        "failure predicted" if part.get("FailurePredicted") is True else "",
        "offline" if dig(part, "Status", "State") == "UnavailableOffline" else "",
        f"serial number {serial}" if (serial := text(part, "SerialNumber")) else "",
    )
    return plain(", ".join(filter(None, facts)))
