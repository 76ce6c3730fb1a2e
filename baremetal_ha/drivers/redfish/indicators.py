"""Locator lights, under both the old property and the one that replaced it."""

from collections.abc import Iterator
from typing import Final

from baremetal_ha.drivers.interfaces.management import Indicator
from baremetal_ha.drivers.redfish.bmc import Bmc
from baremetal_ha.drivers.redfish.documents import links
from baremetal_ha.model.errors import Invalid, NotFound
from baremetal_ha.model.json import JsonObject

LED: Final = "IndicatorLED"
LOCATOR: Final = "LocationIndicatorActive"
VALUES: Final[dict[str, JsonObject]] = {
    LED: {"blinking": "Blinking", "off": "Off", "on": "Lit"},
    LOCATOR: {"off": False, "on": True},
}


def find_all(bmc: Bmc) -> list[Indicator]:
    return [
        Indicator(component, name, list(VALUES[field]))
        for component, name, _, field in _lights(bmc)
    ]


def state(bmc: Bmc, component: str, name: str) -> str:
    part, field = _find(bmc, component, name)
    return next((each for each, value in VALUES[field].items() if value == part[field]), "unknown")


def set_state(bmc: Bmc, component: str, name: str, wanted: str) -> None:
    part, field = _find(bmc, component, name)
    if wanted.lower() not in VALUES[field]:
        raise Invalid(f"Indicator {name} can be {', '.join(VALUES[field])}, not {wanted!r}.")
    bmc.patch(part["@odata.id"], {field: VALUES[field][wanted.lower()]})


def _find(bmc: Bmc, component: str, name: str) -> tuple[JsonObject, str]:
    for found_component, found_name, part, field in _lights(bmc):
        if (found_component, found_name) == (component, name):
            return part, field
    raise NotFound(f"BMC {bmc.name} has no {component} indicator named {name}.")


def _lights(bmc: Bmc) -> Iterator[tuple[str, str, JsonObject, str]]:
    for component, name, part in _parts(bmc):
        if field := next((each for each in VALUES if part.get(each) is not None), None):
            yield component, name, part, field


def _parts(bmc: Bmc) -> Iterator[tuple[str, str, JsonObject]]:
    system = bmc.system()
    yield "system", system.get("UUID") or system.get("Id") or "system", system
    for chassis in bmc.chassis(system):
        yield "chassis", chassis.get("UUID") or chassis["Id"], chassis
    for storage in bmc.members(system, "Storage"):
        for drive in bmc.each(links(storage, "Drives")):
            yield "disk", f"{storage['Id']}:{drive['Id']}", drive
