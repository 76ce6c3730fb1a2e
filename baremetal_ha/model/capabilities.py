"""What a node's hardware offers and its instance asks of it: capabilities and traits."""

import json
import re
from collections.abc import Mapping
from functools import cache
from typing import Final

import os_traits

from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.node import Node

_CHOICES = {
    "boot_mode": ("bios", "uefi"),
    "secure_boot": ("true", "false"),
    "disk_label": ("msdos", "gpt"),
}


def parse_capabilities(holder: JsonObject) -> dict[str, str]:
    """Read `capabilities` as an object, as JSON text, or as `name:value,name:value`."""
    given = holder.get("capabilities") or {}
    try:
        if isinstance(given, str) and given.lstrip().startswith("{"):
            given = json.loads(given)
        elif isinstance(given, str):
            given = dict(pair.split(":", 1) for pair in given.split(",") if pair.strip())
        return {name.strip(): str(value).strip() for name, value in given.items()}
    except (ValueError, AttributeError, RecursionError):
        raise Invalid("capabilities must be a JSON object or name:value,name:value.") from None


def format_capabilities(capabilities: Mapping[str, object]) -> str:
    return ",".join(f"{name}:{value}" for name, value in capabilities.items())


def capability(node: Node, name: str, *, instance_only: bool = False) -> str | None:
    """`boot_mode`, `secure_boot` or `disk_label`: the instance's wish, or else the node's."""
    value = parse_capabilities(node.instance_info).get(name)
    if value is None and not instance_only:
        value = parse_capabilities(node.properties).get(name)
    if value is not None and value.lower() not in _CHOICES[name]:
        allowed = " or ".join(_CHOICES[name])
        raise Invalid(f"Capability {name} of node {node.label} is {value!r}, not {allowed}.")
    return value and value.lower()


def wants_secure_boot(node: Node) -> bool:
    return capability(node, "secure_boot", instance_only=True) == "true"


def requested_boot_mode(node: Node) -> str | None:
    if wants_secure_boot(node):
        return "uefi"
    direct = str(node.instance_info.get("deploy_boot_mode")).lower()
    return direct if direct in _CHOICES["boot_mode"] else capability(node, "boot_mode")


def expected_boot_mode(node: Node, default: str) -> str:
    known = requested_boot_mode(node) or node.driver_internal_info.get("deploy_boot_mode")
    return str(known or node.boot_mode or default)


MAX_TRAITS: Final = 50


@cache
def _standard() -> frozenset[str]:
    return frozenset(os_traits.get_traits())


def is_trait(name: str) -> bool:
    return bool(re.fullmatch("CUSTOM_[A-Z0-9_]{1,248}", name)) or name in _standard()
