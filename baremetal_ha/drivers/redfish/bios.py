from collections.abc import Sequence
from typing import Any, Final

import requests
from sushy.exceptions import HTTPError

from baremetal_ha.db.queries.hardware import replace_bios_settings
from baremetal_ha.drivers.bmc.fields import Fields, objects
from baremetal_ha.drivers.redfish.bmc import Bmc
from baremetal_ha.drivers.redfish.documents import dig, entries, is_password, link, messages, text
from baremetal_ha.drivers.redfish.interface import ReadBack, ReadsBack
from baremetal_ha.drivers.redfish.jobs import BmcJob, Change
from baremetal_ha.drivers.steps import ON_REQUEST, Argument, Step, StepRun
from baremetal_ha.drivers.task import NodeTask
from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.hardware import BiosSetting
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.node import Node
from baremetal_ha.model.steps import StepCall

SETTINGS: Final = "@Redfish.Settings"
INTEGER_LIMIT: Final = 2**63 - 1


def _bios(bmc: Bmc) -> JsonObject:
    return bmc.require(bmc.system(), "Bios")


def _attributes(resource: JsonObject) -> JsonObject:
    """Some BMCs put a description of each setting where the standard wants its value."""
    given = resource.get("Attributes")
    return {
        name: value.get("current_value", value.get("CurrentValue"))
        if isinstance(value, dict)
        else value
        for name, value in (given.items() if isinstance(given, dict) else ())
    }


def _pending(bmc: Bmc, bios: JsonObject) -> JsonObject:
    return _attributes(bmc.follow(bios, SETTINGS, "SettingsObject"))


def _registry(bmc: Bmc, bios: JsonObject) -> dict[str, JsonObject]:
    """What the BMC says about each setting. BMCs list that file under all sorts of names."""
    family = text(bios, "AttributeRegistry").partition(".")[0].lower()
    paths = bmc.paths(bmc.follow(bmc.root, "Registries"))
    named = [path for path in paths if family and family in path.lower()]
    for file in bmc.each(named or [path for path in paths if "biosattr" in path.lower()]):
        places = entries(file, "Location")
        for place in sorted(places, key=lambda each: not text(each, "Language").startswith("en")):
            registry = bmc.follow({"@odata.id": place.get("Uri")})
            if listed := entries(registry, "RegistryEntries", "Attributes"):
                return {text(entry, "AttributeName"): entry for entry in listed}
    return {}


def read_settings(bmc: Bmc, bios: JsonObject) -> list[BiosSetting]:
    with bmc.tolerant():
        registry = _registry(bmc, bios)
    return [
        _setting(name, value, registry.get(name, {}))
        for name, value in _attributes(bios).items()
        if len(name) <= 255
    ]


def _setting(name: str, value: object, entry: JsonObject) -> BiosSetting:
    def typed(key: str, kind: type) -> Any:
        found = entry.get(key)
        fits = type(found) is kind and (kind is not int or abs(entry[key]) <= INTEGER_LIMIT)
        return found if fits else None

    hidden = value is None or entry.get("Type") == "Password" or is_password(name)
    return BiosSetting(
        name=name,
        value=None if hidden else str(value),
        attribute_type=typed("Type", str),
        allowable_values=[dig(each, "ValueName") for each in entries(entry, "Value")] or None,
        lower_bound=typed("LowerBound", int),
        upper_bound=typed("UpperBound", int),
        min_length=typed("MinLength", int),
        max_length=typed("MaxLength", int),
        read_only=typed("ReadOnly", bool),
        reset_required=typed("ResetRequired", bool),
        unique=typed("IsSystemUniqueProperty", bool),
    )


class CacheSettings(ReadBack):
    name = "cache_bios_settings"

    def record(self, run: NodeTask, bmc: Bmc) -> None:
        settings = read_settings(bmc, _bios(bmc))
        run.write(lambda tx: replace_bios_settings(tx, run.node.uuid, settings))


class _BiosJob(BmcJob):
    repeatable = True
    priorities = ON_REQUEST

    def record(self, run: StepRun, bmc: Bmc, change: Change | None) -> None:
        CacheSettings().record(run, bmc)


class ApplyConfiguration(_BiosJob):
    name = "apply_configuration"
    arguments = {"settings": Argument("A list of objects with a name and a value.", required=True)}

    def validate(self, node: Node, args: JsonObject) -> None:
        _asked_for(args)

    def plan(self, run: StepRun, bmc: Bmc) -> Change | None:
        bios, asked = _bios(bmc), _asked_for(run.args)
        current, pending = _attributes(bios), _pending(bmc, bios)
        if unknown := [name for name in asked if name not in current]:
            raise Invalid(f"The BIOS of node {run.node.label} has no setting {', '.join(unknown)}.")
        wanted = {name: _like(current[name], name, value) for name, value in asked.items()}
        changes = {
            name: value
            for name, value in wanted.items()
            if current[name] != value or pending.get(name, value) != value
        }
        if not changes:
            return None
        body: JsonObject = {"Attributes": changes}
        if "OnReset" in (dig(bios, SETTINGS, "SupportedApplyTimes") or ()):
            body["@Redfish.SettingsApplyTime"] = {"ApplyTime": "OnReset"}
        target = link(bios, SETTINGS, "SettingsObject") or bios["@odata.id"]
        # A password cannot be read back.
        readable = {
            k: v for k, v in wanted.items() if current[k] is not None and not is_password(k)
        }
        return Change("the change of BIOS settings", target, body, readable, reboots=True)

    def send(self, run: StepRun, bmc: Bmc, change: Change) -> requests.Response | None:
        try:
            return bmc.patch(change.target, change.body)
        except HTTPError:
            # iDRAC refuses while a job holds these same settings, as after a takeover.
            if not change.body["Attributes"].items() <= _pending(bmc, _bios(bmc)).items():
                raise
            return None

    def lacking(self, run: StepRun, bmc: Bmc, change: Change) -> str | None:
        return _differences(_bios(bmc), change.expected)


class FactoryReset(_BiosJob):
    name = "factory_reset"

    def plan(self, run: StepRun, bmc: Bmc) -> Change:
        target = bmc.action(_bios(bmc), "Bios.ResetBios")
        return Change("the reset of the BIOS", target, {}, None, reboots=True)

    def lacking(self, run: StepRun, bmc: Bmc, change: Change) -> str | None:
        # Which settings a reset spares is the vendor's choice, so only its passing is checked.
        bios = _bios(bmc)
        if bios.get("ResetBiosToDefaultsPending"):
            return "the reset is still pending"
        current = _attributes(bios)
        pending = {k: v for k, v in _pending(bmc, bios).items() if None not in (v, current.get(k))}
        return _differences(bios, {k: v for k, v in pending.items() if not is_password(k)})


def _differences(bios: JsonObject, wanted: JsonObject) -> str | None:
    current = _attributes(bios)
    wrong = [
        f"{name} is {current.get(name)!r}, not {value!r}"
        for name, value in wanted.items()
        if current.get(name) != value
    ]
    return (
        f"{'; '.join(wrong)}. {messages(dig(bios, SETTINGS, 'Messages'))}".strip()
        if wrong
        else None
    )


def _asked_for(args: JsonObject) -> JsonObject:
    asked: JsonObject = {}
    for setting in objects(args, "settings", ("name", "value")):
        name, value = setting.text("name"), setting.values.get("value")
        if name is None or name in asked:
            raise setting.invalid("name", "is missing or repeated")
        if not isinstance(value, str | int):
            raise setting.invalid("value", "must be text, a whole number, true or false")
        asked[name] = value
    return asked


def _like(current: object, name: str, value: str | int) -> str | int | None:
    """The API shows every value as text, but a BMC insists on the setting's own type."""
    given = Fields({name: repr(value) if value == "" else str(value)}, "settings")
    if isinstance(current, bool):
        return given.flag(name, default=current)
    if isinstance(current, int):
        return given.number(name, -INTEGER_LIMIT, INTEGER_LIMIT)
    return value if current is None else str(value)


class RedfishBios(ReadsBack):
    read_back = StepCall("bios", CacheSettings.name)

    def steps(self) -> Sequence[Step]:
        return (ApplyConfiguration(), FactoryReset(), CacheSettings())
