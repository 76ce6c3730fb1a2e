"""How a machine differs from its baseline, and the steps that mend that. No I/O."""

import difflib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Final

from baremetal_ha.model.baseline import Baseline, folded
from baremetal_ha.model.hardware import BiosSetting, FirmwareComponent, HardwareReading
from baremetal_ha.model.json import JsonObject

# 10.0 is ten, but 10.000 may be ten thousand.
_WHOLE: Final = re.compile(r"(-?[0-9]{1,20})(\.0)?")
_TRUTH: Final = dict.fromkeys(("true", "yes", "on", "1"), "True") | dict.fromkeys(
    ("false", "no", "off", "0"), "False"
)


class Compliance(StrEnum):
    MATCHES = "matches"
    DRIFTED = "drifted"
    # The last reading failed, or lacks something that the baseline names.
    UNKNOWN = "unknown"
    NO_BASELINE = "no baseline"


@dataclass(frozen=True)
class Difference:
    # "firmware" or "bios".
    kind: str
    name: str
    wanted: str
    # None if the machine does not show it.
    found: str | None
    # Why no step can mend it.
    obstacle: str | None = None


@dataclass(frozen=True)
class Drift:
    compliance: Compliance
    differences: Sequence[Difference] = ()
    # Clean or service steps. Each leaves alone what is as wanted by the time that it runs.
    steps: Sequence[JsonObject] = field(default=(), repr=False)


def compare(
    baseline: Baseline | None,
    reading: HardwareReading | None,
    components: Sequence[FirmwareComponent],
    settings: Sequence[BiosSetting],
) -> Drift:
    if reading is None or reading.model is None:
        return Drift(Compliance.UNKNOWN)
    if baseline is None:
        return Drift(Compliance.NO_BASELINE)
    firmware, bios = list(_firmware(baseline, components)), list(_bios(baseline, settings))
    everything = [*(each for each, _ in firmware), *bios]
    differences = [each for each in everything if each.found != each.wanted]
    if any(each.found is not None for each in differences):
        compliance = Compliance.DRIFTED
    else:
        compliance = Compliance.UNKNOWN if differences or reading.error else Compliance.MATCHES
    return Drift(compliance, differences, _steps(firmware, bios))


def _firmware(
    baseline: Baseline, components: Sequence[FirmwareComponent]
) -> Iterator[tuple[Difference, JsonObject]]:
    """Each component that the baseline names, whether it differs or not, with its image."""
    # A new BIOS may need the new BMC.
    for name in sorted(baseline.firmware, key=lambda name: name != "bmc"):
        image = baseline.firmware[name]
        named = [each for each in components if folded(name) in _names_of(each)]
        if not named:
            shown = ", ".join(each.component for each in components) or "none"
            why = f"The node shows no such component. It shows: {shown}."
            yield Difference("firmware", name, image["version"], None, why), image
        for each in named:
            found = each.current_version and " ".join(each.current_version.split())
            if found and folded(found) == folded(image["version"]):
                found = image["version"]
            obstacle = None if image.get("url") else "The baseline has no url for it."
            yield Difference("firmware", each.component, image["version"], found, obstacle), image


def _names_of(component: FirmwareComponent) -> set[str]:
    """An adapter's own name may hold its serial number, so its model names it too."""
    by_model = component.model and component.component.startswith("nic:")
    return {folded(component.component), folded(f"nic:{component.model}") if by_model else ""}


def _bios(baseline: Baseline, settings: Sequence[BiosSetting]) -> Iterator[Difference]:
    exact = {each.name: each for each in settings}
    loose = {folded(each.name): each for each in settings}
    for name, typed in baseline.bios.items():
        setting = exact.get(name) or loose.get(folded(name))
        if setting is None or setting.value is None:
            close = [each for each in difflib.get_close_matches(name, exact, 1) if each != name]
            hint = f" Did you mean {close[0]}?" if close else ""
            yield Difference("bios", name, typed, None, f"The BIOS shows no such setting.{hint}")
        else:
            wanted = _as_bios_spells(typed, setting)
            found = setting.value.strip()
            yield Difference("bios", setting.name, wanted, found, _refusal(wanted, setting))


def _as_bios_spells(typed: str, setting: BiosSetting) -> str:
    choices = [str(each) for each in setting.allowable_values or ()]
    if typed in choices or setting.attribute_type == "String":
        return typed
    if not choices and setting.value in _TRUTH.values():
        return _TRUTH.get(folded(typed), typed)
    if setting.attribute_type == "Integer" and (whole := _WHOLE.fullmatch(typed)):
        return str(int(whole[1]))
    known = choices or [str(setting.value).strip()]
    return next((each for each in known if folded(each) == folded(typed)), typed)


def _refusal(wanted: str, setting: BiosSetting) -> str | None:
    choices = [str(each) for each in setting.allowable_values or ()]
    if not choices and setting.attribute_type == "Boolean":
        choices = ["True", "False"]
    if setting.read_only:
        return "The setting is read-only."
    if choices and wanted not in choices:
        return f"The setting takes: {', '.join(choices)}."
    if setting.attribute_type == "Integer":
        if not _WHOLE.fullmatch(wanted):
            return "The setting takes a whole number."
        number, least, most = int(wanted), setting.lower_bound, setting.upper_bound
        if (least is not None and number < least) or (most is not None and number > most):
            return f"The setting takes {least} to {most}."
    return None


def _steps(
    firmware: Sequence[tuple[Difference, JsonObject]], bios: Sequence[Difference]
) -> list[JsonObject]:
    flashes = {
        each.name: image | {"component": each.name}
        for each, image in firmware
        if each.found not in (None, each.wanted) and not each.obstacle
    }
    # A new BIOS may put settings back to their defaults, so then all of them are asked for.
    settings = [
        {"name": each.name, "value": each.wanted}
        for each in bios
        if not each.obstacle and (each.found != each.wanted or "bios" in flashes)
    ]
    steps = (
        ("firmware", "update", list(flashes.values())),
        ("bios", "apply_configuration", settings),
    )
    return [
        {"interface": interface, "step": step, "args": {"settings": changes}}
        for interface, step, changes in steps
        if changes
    ]
