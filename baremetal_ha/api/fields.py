"""One declaration for each field of a record, a request body or a query."""

import enum
import reprlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any

from wsme.types import Unset

from baremetal_ha.api.types import Type
from baremetal_ha.api.versions import ALWAYS, Version, dotted, needs
from baremetal_ha.model.errors import Invalid, NotAcceptable
from baremetal_ha.model.json import JsonObject

_brief = reprlib.Repr()
_brief.maxstring = 80
quoted = _brief.repr


class Write(enum.Flag):
    NEVER = 0
    ON_CREATE = 1
    ON_UPDATE = 2
    ALWAYS = 3


class Filter(enum.Enum):
    EQUALS = enum.auto()
    ANY_OF = enum.auto()


@dataclass(frozen=True)
class Field:
    name: str
    type: Type
    _: KW_ONLY
    since: Version = ALWAYS
    too_old: int = 406  # or 400: the answer to its use before `since`
    required: bool = False
    default: Any = Unset  # when it is left out, null or removed
    attribute: str = ""  # its name on the record and in parsed values, if that differs
    write: Write = Write.NEVER
    write_policy: str | None = None
    read: Callable[[Any, Any], Any] | None = None  # computes it from the record and the call
    read_policy: str | None = None
    hidden: bool = False  # accepted, and never shown
    brief: bool = False  # shown in a list without detail
    secret: Callable[[Any], Any] | None = None  # masks it
    reveal_policy: str | None = None  # who sees it unmasked
    sorts: bool = True  # if it is also stored, scalar and no secret
    patch_type: Type | None = None  # if a patch takes more than `type` does
    filter: Filter | None = None
    filter_since: Version = ALWAYS
    size_limits: tuple[str, ...] = ("max_json_body_size",)  # [api] options; patches fill their sum

    @cached_property
    def key(self) -> str:
        return self.attribute or self.name

    @cached_property
    def shown_as_stored(self) -> bool:
        return self.type.shown_as_stored and not (self.read or self.read_policy or self.secret)

    def check_version(self, version: Version) -> None:
        if version < self.since:
            refusal = NotAcceptable if self.too_old == 406 else Invalid
            raise refusal(needs(f"'{self.name}'", self.since, version))

    def parse(self, value: Any, version: Version, *, from_query: bool = False) -> Any:
        if value is None and self.default is not Unset:
            return self.default
        try:
            return (self.type.parse_text if from_query else self.type.parse)(value, version)
        except ValueError as error:
            quiet = self.secret or self.hidden or isinstance(value, dict | list)
            shown = "" if quiet else f" {'null' if value is None else quoted(value)}"
            reason = str(error).rstrip(".")
            raise Invalid(f"Invalid value{shown} for '{self.name}'. {reason}.") from None


class Object(Type):
    """A request body, a query, or an object inside a body."""

    def __init__(self, *fields: Field, extra: bool = False) -> None:
        """`extra` lets undeclared keys through, as they are."""
        self.fields = {field.name: field for field in fields}
        self._extra = extra

    def parse(self, value: Any, version: Version) -> JsonObject:
        if not isinstance(value, dict):
            raise Invalid(f"Expected a JSON object with: {self._names(version)}.")
        return self._parse(value, version, from_query=False)

    def parse_query(self, query: Mapping[str, str], version: Version) -> JsonObject:
        return self._parse(query, version, from_query=True)

    def _parse(self, given: Mapping[str, Any], version: Version, from_query: bool) -> JsonObject:
        parsed = {name: value for name, value in given.items() if name not in self.fields}
        if parsed and not self._extra:
            raise Invalid(
                f"Unknown {'parameter' if from_query else 'field'} {quoted(min(parsed))}. "
                f"Allowed: {self._names(version)}."
            )
        for name, field in self.fields.items():
            if name not in given and field.required:
                raise Invalid(f"'{name}' is required.")
            # Clients send a field that is too new for them, as long as it is empty.
            empty = given.get(name) is None or (
                given[name] == field.default == "" and not from_query
            )
            if not empty or (name in given and version >= field.since):
                field.check_version(version)
                parsed[field.key] = field.parse(given[name], version, from_query=from_query)
            elif field.default is not Unset:
                parsed.setdefault(field.key, field.default)
        return parsed

    def _names(self, version: Version) -> str:
        return ", ".join(n for n, f in sorted(self.fields.items()) if f.since <= version) or "none"

    def schema(self) -> JsonObject:
        required = [field.name for field in self.fields.values() if field.required]
        return {
            "type": "object",
            "properties": properties_of(self.fields.values()),
            "required": required,
            "additionalProperties": self._extra,
        }


def properties_of(fields: Iterable[Field]) -> JsonObject:
    return {field.name: field.type.schema() | since_note(field.since) for field in fields}


def since_note(since: Version) -> JsonObject:
    return {"x-openstack-min-version": dotted(since)} if since > ALWAYS else {}
