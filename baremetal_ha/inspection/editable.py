"""The fields that hooks and rules may change. The API's own types check their values."""

import sys
from typing import Final

from baremetal_ha.inspection.findings import InspectionFailed
from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.member import INTERFACE_FIELDS
from baremetal_ha.schemas import nodes, ports
from baremetal_ha.schemas.fields import Object
from baremetal_ha.schemas.types import Type

_ANY_VERSION: Final = (1, sys.maxsize)
_OF_NODE: Final = """name description resource_class conductor_group driver properties traits shard
owner lessee automated_clean driver_info instance_info extra maintenance maintenance_reason retired
retired_reason disable_power_off"""
_OF_PORT: Final = """name description pxe_enabled is_smartnic available_for_dynamic_portgroup
physical_network category vendor extra"""

NODE_FIELDS: Final = {
    field.name: field.type
    for field in nodes.NODE_FIELDS
    if field.name in (*_OF_NODE.split(), *INTERFACE_FIELDS)
}
PORT_FIELDS: Final = {
    **{field.name: field.type for field in ports.PORT_FIELDS if field.name in _OF_PORT.split()},
    # A switch may tell only half of where a port is cabled.
    "local_link_connection": Object(*ports.LocalLink().fields.values()),
}


def json_types(form: Type) -> list[str]:
    schema = form.schema()
    return [choice["type"] for choice in schema.get("anyOf", [schema])]


def changes(fields: dict[str, Type], before: JsonObject, after: JsonObject) -> JsonObject:
    changed = {}
    # Compared as text, because Python holds 1 and True to be equal.
    for name in (name for name in fields if repr(after[name]) != repr(before[name])):
        try:
            changed[name] = fields[name].parse(after[name], _ANY_VERSION)
        except (ValueError, Invalid) as error:
            reason = str(error).rstrip(".")
            raise InspectionFailed(f"the new value of {name} is refused. {reason}.") from None
    return changed
