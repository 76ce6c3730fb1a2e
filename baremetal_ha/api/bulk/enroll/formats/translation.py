"""What the formats share. The BMCs of vendors' own drivers all speak Redfish too."""

import re
from typing import Any, Final

from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.json import JsonObject

_OURS: Final = {
    **dict.fromkeys(("ipmi", "ipmitool", "ipminative"), "ipmi"),
    **dict.fromkeys(("redfish", "idrac", "drac", "ilo", "ilo5", "irmc", "xclarity"), "redfish"),
    "fake_pxe": "manual-management",
    "fake": "fake-hardware",
}
_VENDORS_KEY: Final = re.compile("(drac|ilo|irmc)_(address|host|username|password)")


def our_driver(name: object) -> str:
    """A name that we do not know stays, so that the check of drivers can refuse it."""
    text = str(name).lower()
    return _OURS.get(re.sub("^(pxe|agent|iscsi)_", "", text), text)


def with_our_keys(info: JsonObject) -> JsonObject:
    ours = {}
    for key, value in info.items():
        if found := _VENDORS_KEY.fullmatch(key):
            ours[f"redfish_{found[2].replace('host', 'address')}"] = value
    return ours | {key: value for key, value in info.items() if not _VENDORS_KEY.fullmatch(key)}


def mapping(record: JsonObject, name: str) -> JsonObject:
    value = record.get(name) or {}
    if not isinstance(value, dict):
        raise Invalid(f"{name} must be a mapping.")
    return value


def listed(record: JsonObject, name: str) -> list[Any]:
    value = record.get(name) or []
    if not isinstance(value, list):
        raise Invalid(f"{name} must be a list.")
    return value


def filled(values: JsonObject) -> JsonObject:
    return {name: value for name, value in values.items() if value not in (None, "", {}, [])}
