"""What a rule can do. The parameters after `findings` are the action's arguments."""

import logging
from collections.abc import Callable
from typing import Any, Final

from oslo_utils import strutils

from baremetal_ha.inspection.editable import NODE_FIELDS, PORT_FIELDS, json_types
from baremetal_ha.inspection.findings import Findings, InspectionFailed
from baremetal_ha.inspection.hooks.interfaces import mac_address
from baremetal_ha.inspection.rules.api_call import api_call
from baremetal_ha.inspection.rules.places import Place, keys_of
from baremetal_ha.model.capabilities import is_trait
from baremetal_ha.model.json import JsonObject
from baremetal_ha.schemas.types import Type

LOG = logging.getLogger(__name__)

LONGEST_MESSAGE: Final = 2000
_LEVELS: Final = ("debug", "info", "warning", "error", "critical")
# Traits have actions of their own.
_NODE_FIELDS: Final = {name: form for name, form in NODE_FIELDS.items() if name != "traits"}


def log_level(level: Any) -> int:
    if str(level).lower() not in _LEVELS:
        raise InspectionFailed(f"level is not one of: {', '.join(_LEVELS)}.")
    return logging.getLevelNamesMapping()[level.upper()]


def trait(name: Any) -> str:
    if not (isinstance(name, str) and is_trait(name)):
        raise InspectionFailed("name is neither a standard trait nor of the form CUSTOM_NAME_1.")
    return name


def node_keys(path: Any) -> list[str]:
    return _keys_within(_NODE_FIELDS, path)


def port_keys(path: Any) -> list[str]:
    return _keys_within(PORT_FIELDS, path)


def _keys_within(fields: dict[str, Type], path: Any) -> list[str]:
    keys = keys_of(path)
    if keys[0] not in fields:
        raise InspectionFailed(f"path does not begin with one of: {', '.join(sorted(fields))}.")
    if keys[1:] and json_types(fields[keys[0]]) != ["object"]:
        raise InspectionFailed(f"path leads into {keys[0]}, which has no keys.")
    return keys


def _port(findings: Findings, port_id: Any) -> JsonObject:
    for address, port in findings.ports.items():
        if str(port_id).lower() == port["uuid"] or mac_address(port_id) == address:
            return port
    raise InspectionFailed("port_id is not the UUID or MAC address of one of the node's ports.")


def _set(record: JsonObject, fields: dict[str, Type], keys: list[str], value: Any) -> None:
    """A field of the record takes a number as text, and "true" as true, as the API would."""
    takes = [] if keys[1:] else json_types(fields[keys[0]])
    if "string" in takes and isinstance(value, int | float):
        value = str(value)
    elif "boolean" in takes and strutils.is_valid_boolstr(value):
        value = strutils.bool_from_string(value)
    elif takes == ["object"] and not isinstance(value, dict):
        raise InspectionFailed(f"{keys[0]} can only be a JSON object.")
    Place(record, keys).set(value)


def _delete(record: JsonObject, fields: dict[str, Type], keys: list[str]) -> None:
    if keys[1:]:
        Place(record, keys).delete()
    else:
        empty: JsonObject = {"object": {}, "boolean": False, "string": ""}
        record[keys[0]] = empty.get(json_types(fields[keys[0]])[-1])


def _extend(record: JsonObject, keys: list[str], value: Any, unique: Any) -> None:
    Place(record, keys).extend(value, unique=strutils.bool_from_string(unique))


def _fail(findings: Findings, msg: Any) -> None:
    raise InspectionFailed(str(msg)[:LONGEST_MESSAGE])


def _log(findings: Findings, msg: Any, level: Any = "info") -> None:
    line = " ".join(str(msg)[:LONGEST_MESSAGE].split())
    LOG.log(log_level(level), "Node %s: %s", findings.node["uuid"], line)


def _set_attribute(findings: Findings, path: Any, value: Any) -> None:
    keys = node_keys(path)
    _set(findings.node, NODE_FIELDS, keys, value)
    findings.assigned.add(keys[0])


def _add_trait(findings: Findings, name: Any) -> None:
    findings.node["traits"] = sorted({*findings.node["traits"], trait(name)})


def _remove_trait(findings: Findings, name: Any) -> None:
    findings.node["traits"] = [each for each in findings.node["traits"] if each != name]


ACTIONS: Final[dict[str, Callable[..., None]]] = {
    "fail": _fail,
    "log": _log,
    "api-call": api_call,
    "add-trait": _add_trait,
    "remove-trait": _remove_trait,
    "set-capability": lambda findings, name, value: findings.set_capabilities({str(name): value}),
    "unset-capability": lambda findings, name: findings.set_capabilities({str(name): None}),
    "set-attribute": _set_attribute,
    "extend-attribute": lambda findings, path, value, unique=False: _extend(
        findings.node, node_keys(path), value, unique
    ),
    "del-attribute": lambda findings, path: _delete(findings.node, NODE_FIELDS, node_keys(path)),
    "set-port-attribute": lambda findings, port_id, path, value: _set(
        _port(findings, port_id), PORT_FIELDS, port_keys(path), value
    ),
    "extend-port-attribute": lambda findings, port_id, path, value, unique=False: _extend(
        _port(findings, port_id), port_keys(path), value, unique
    ),
    "del-port-attribute": lambda findings, port_id, path: _delete(
        _port(findings, port_id), PORT_FIELDS, port_keys(path)
    ),
    "set-plugin-data": lambda findings, path, value: Place(findings.plugin_data, keys_of(path)).set(
        value
    ),
    "extend-plugin-data": lambda findings, path, value, unique=False: _extend(
        findings.plugin_data, keys_of(path), value, unique
    ),
    "unset-plugin-data": lambda findings, path: Place(findings.plugin_data, keys_of(path)).delete(),
}
