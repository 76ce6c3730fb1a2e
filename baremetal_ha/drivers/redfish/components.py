"""Which firmware a machine runs."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Final

from baremetal_ha.drivers.redfish.bmc import Bmc
from baremetal_ha.drivers.redfish.documents import entries, link, links, same, text
from baremetal_ha.drivers.redfish.nics import adapters
from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.hardware import FirmwareComponent
from baremetal_ha.model.json import JsonObject

# Images that the BMC keeps, and that are not running.
_SPARE: Final = re.compile(r"available|previous|backup|golden|pending|stag(ed|ing)|recovery", re.I)
_BIOS: Final = re.compile(r"(.*[\W_])?(bios|uefi)", re.IGNORECASE)


@dataclass(frozen=True)
class Component:
    name: str
    version: str
    # The system, the manager or the network adapter.
    part: JsonObject

    def to_record(self) -> FirmwareComponent:
        return FirmwareComponent(
            component=self.name,
            current_version=self.version,
            vendor=text(self.part, "Manufacturer") or None,
            model=text(self.part, "Model") or None,
            serial_number=text(self.part, "SerialNumber") or None,
        )


def components(bmc: Bmc, system: JsonObject) -> list[Component]:
    """Those that show a version."""
    return [*_bios(bmc, system), *_manager(bmc, system), *_nics(bmc, system)]


def find(bmc: Bmc, system: JsonObject, name: str) -> Component | None:
    """A NIC goes by its Id, or as in Ironic by its serial number."""
    if name in ("bios", "bmc"):
        return next((_bios if name == "bios" else _manager)(bmc, system), None)
    with bmc.tolerant():
        nics = list(_nics(bmc, system))
    fitting = [nic for nic in nics if nic.name == name] or [
        nic for nic in nics if f"nic:{text(nic.part, 'SerialNumber')}" == name
    ]
    if len(fitting) > 1:
        names = " or ".join(nic.name for nic in fitting)
        raise Invalid(f"Several NICs on BMC {bmc.name} have the serial of {name}. Name {names}.")
    return next(iter(fitting), None)


def installed_images(bmc: Bmc) -> Iterator[tuple[JsonObject, str]]:
    """The entries of the firmware inventory that are running, each with its version."""
    for image in bmc.members(bmc.follow(bmc.root, "UpdateService"), "FirmwareInventory"):
        if (version := _version(image.get("Version"))) and not _SPARE.search(image["Id"]):
            yield image, version


def image_of(bmc: Bmc, system: JsonObject, name: str, part: JsonObject) -> JsonObject:
    """The component's entry in the firmware inventory. Empty unless only one can be meant."""
    resource = bmc.follow(system, "Bios") if name == "bios" else part
    if active := bmc.follow(resource, "Links", "ActiveSoftwareImage"):
        return active

    def related(image: JsonObject) -> bool:
        return any(same(path, link(resource)) for path in links(image, "RelatedItem"))

    def named(image: JsonObject) -> bool:
        if name != "bios":
            return bool(image["Id"] == part.get("Id"))
        ours = len(bmc.hosts()) == 1 or text(system, "Id") in re.split(r"[\W_]", image["Id"])
        return ours and bool(_BIOS.fullmatch(image["Id"]))

    images = [image for image, _ in installed_images(bmc)]
    tests: tuple[Callable[[JsonObject], bool], ...] = (related, named)
    for test in tests:
        if len(fitting := list(filter(test, images))) == 1:
            return fitting[0]
    return {}


def _version(value: object) -> str:
    """Empty for a placeholder."""
    version = text(value)
    return version if re.search(r"[1-9a-z]", version.lower().removeprefix("0x")) else ""


def _shown(
    bmc: Bmc, system: JsonObject, name: str, part: JsonObject, given: list[object]
) -> Iterator[Component]:
    """`given` is what the part itself has for a version."""
    version = next(filter(None, map(_version, given)), "")
    # A part whose version is blank for now must not seem to change: the inventory words it its way.
    if not given:
        with bmc.tolerant():
            version = _version(image_of(bmc, system, name, part).get("Version"))
    if version:
        yield Component(name[:255], version, part)


def _given(parts: list[JsonObject], name: str) -> list[object]:
    return [part[name] for part in parts if name in part]


def _bios(bmc: Bmc, system: JsonObject) -> Iterator[Component]:
    return _shown(bmc, system, "bios", system, _given([system], "BiosVersion"))


def _manager(bmc: Bmc, system: JsonObject) -> Iterator[Component]:
    if manager := next(bmc.managers(system), None):
        yield from _shown(bmc, system, "bmc", manager, _given([manager], "FirmwareVersion"))


def _nics(bmc: Bmc, system: JsonObject) -> Iterator[Component]:
    found = adapters(bmc, system)
    ids = [adapter["Id"] for adapter in found]
    for adapter in found:
        name = adapter["Id"]
        if ids.count(name) > 1:
            name = f"{name}@{text(adapter, 'SerialNumber')}"
        given = _given(entries(adapter, "Controllers"), "FirmwarePackageVersion")
        yield from _shown(bmc, system, f"nic:{name}", adapter, given)
