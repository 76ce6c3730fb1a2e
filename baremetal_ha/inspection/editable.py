"""The fields that hooks and rules may change, and what each may hold."""

from typing import Final

import jsonschema

from baremetal_ha.inspection.findings import InspectionFailed
from baremetal_ha.model.capabilities import MAX_TRAITS
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.member import INTERFACE_FIELDS

_OBJECT: Final = {"type": "object"}
_FLAG: Final = {"type": "boolean"}
_AMOUNT: Final = {"type": ["integer", "string", "null"], "minimum": 0, "pattern": r"^[0-9]+\Z"}


def _text(longest: int = 255, pattern: str = r"[^\x00]*", *, nullable: bool = True) -> JsonObject:
    return {
        "type": ["string", "null"] if nullable else "string",
        "maxLength": longest,
        "pattern": rf"^(?:{pattern})\Z",
    }


NODE_FIELDS: Final[dict[str, JsonObject]] = {
    "name": _text(pattern=r"(?!(?:detail|[0-9A-Fa-f-]{32,36})\Z)[A-Za-z0-9._~-]+"),
    "description": _text(4096),
    "resource_class": _text(80),
    "conductor_group": _text(pattern="[a-z0-9_.-]*", nullable=False),
    "driver": _text(nullable=False),
    "properties": _OBJECT | {"properties": {"local_gb": _AMOUNT, "memory_mb": _AMOUNT}},
    "automated_clean": {"type": ["boolean", "null"]},
    "traits": {"type": "array", "maxItems": MAX_TRAITS},
    **dict.fromkeys(("shard", "owner", "lessee"), _text()),
    **dict.fromkeys(("driver_info", "instance_info", "extra"), _OBJECT),
    **dict.fromkeys(("maintenance", "retired", "disable_power_off"), _FLAG),
    **dict.fromkeys(("maintenance_reason", "retired_reason"), _text(4096)),
    **dict.fromkeys(INTERFACE_FIELDS, _text()),
}

PORT_FIELDS: Final[dict[str, JsonObject]] = {
    **dict.fromkeys(("name", "description"), _text()),
    **dict.fromkeys(("pxe_enabled", "is_smartnic", "available_for_dynamic_portgroup"), _FLAG),
    "physical_network": _text(64),
    "category": _text(80),
    "vendor": _text(32),
    "extra": _OBJECT,
    "local_link_connection": {
        "type": "object",
        "properties": {
            **dict.fromkeys(("port_id", "switch_info", "hostname"), _text(nullable=False)),
            "switch_id": _text(
                pattern="[0-9A-Fa-f]{2}(:[0-9A-Fa-f]{2}){5}|[0-9A-Fa-f]{16}", nullable=False
            ),
            "network_type": {"enum": ["managed", "unmanaged"]},
        },
        "additionalProperties": False,
    },
}


def changes(fields: dict[str, JsonObject], before: JsonObject, after: JsonObject) -> JsonObject:
    # Compared as text, because Python holds 1 and True to be equal.
    changed = {name: after[name] for name in fields if repr(after[name]) != repr(before[name])}
    for name, value in changed.items():
        error = next(jsonschema.Draft202012Validator(fields[name]).iter_errors(value), None)
        if error:
            # The library's own message quotes the value, which may be a secret.
            place = "/".join(map(str, (name, *error.path)))
            raise InspectionFailed(
                f"the new value of {place} does not meet {error.validator}: "
                f"{error.validator_value}."
            )
    return changed
