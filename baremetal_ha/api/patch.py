"""JSON patch, checked against a table of fields."""

import copy
import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Final

import jsonpatch
from jsonpointer import JsonPointerException

from baremetal_ha.api.body import check_depth
from baremetal_ha.api.call import Call
from baremetal_ha.model.errors import Invalid, TooLarge
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.requests import Edit
from baremetal_ha.schemas.fields import Field, Write, quoted
from baremetal_ha.schemas.types import Schema
from baremetal_ha.schemas.versions import needs

PATCH: Final = Schema(
    {
        "type": "array",
        "maxItems": 1000,
        "items": {
            "type": "object",
            "properties": {
                "op": {"enum": ["add", "replace", "remove"]},
                "path": {"type": "string", "pattern": "^(/[^/]+)+$"},
                "value": {},
            },
            "required": ["op", "path"],
            "additionalProperties": False,
        },
    }
)


def parse_patch(
    fields: Mapping[str, Field], patch: Any, call: Call, default_policy: str
) -> Edit[Any]:
    operations: list[JsonObject] = Field("patch", PATCH).parse(patch, call.version)
    touched = {field.name: field for field in (_target(fields, op, call) for op in operations)}

    def changes(record: Any) -> JsonObject:
        stored = {name: getattr(record, field.key, None) for name, field in touched.items()}
        before = {name: touched[name].type.tobasetype(value) for name, value in stored.items()}
        document = copy.deepcopy(before)
        for operation in operations:
            _apply(document, operation)
        # Each patch is within the limit, but one after another could go on without end.
        check_depth(document, call.conf.api.max_json_body_depth, "The patched record")
        for name, value in document.items():
            _check_size(touched[name], before[name], value, call)
        parsed = {name: f.parse(document.get(name), call.version) for name, f in touched.items()}
        # Compared as text, because Python holds 1, 1.0 and True to be equal.
        return {touched[n].key: v for n, v in parsed.items() if repr(v) != repr(stored[n])}

    policies = {field.write_policy or default_policy for field in touched.values()}
    return Edit(
        policies=frozenset(policies or [default_policy]) - {""},
        touched=frozenset(field.key for field in touched.values()),
        changes=changes,
    )


def _target(fields: Mapping[str, Field], operation: JsonObject, call: Call) -> Field:
    path = operation["path"]
    field = fields.get(path.split("/")[1])
    if field is None or Write.ON_UPDATE not in field.write:
        allowed = sorted(
            name
            for name, field in fields.items()
            if Write.ON_UPDATE in field.write and field.since <= call.version
        )
        raise Invalid(
            f"Cannot patch {quoted(path)}. These fields can change: {', '.join(allowed)}."
        )
    field.check_version(call.version)
    if "~" in path and call.version < (1, 98):
        raise Invalid(needs("A key with ~0 or ~1", (1, 98), call.version))
    if operation["op"] != "remove" and "value" not in operation:
        raise Invalid(f"The operation '{operation['op']}' on {quoted(path)} needs a 'value'.")
    return replace(field, type=field.patch_type or field.type)


def _check_size(field: Field, before: Any, after: Any, call: Call) -> None:
    limit = sum(call.conf.api[option] for option in field.size_limits)
    size = len(json.dumps(after))
    if size > limit * 1024 and size > len(json.dumps(before)):
        raise TooLarge(f"The patch would take '{field.name}' past the limit of {limit} KiB.")


def _apply(document: JsonObject, operation: JsonObject) -> None:
    try:
        jsonpatch.apply_patch(document, [copy.deepcopy(operation)], in_place=True)
    except (jsonpatch.JsonPatchException, JsonPointerException, LookupError, TypeError, ValueError):
        # The library's message quotes the document, secrets and all.
        raise Invalid(
            f"Cannot {operation['op']} {quoted(operation['path'])}: the record has no such place. "
            "In a key, write ~ as ~0 and / as ~1."
        ) from None
