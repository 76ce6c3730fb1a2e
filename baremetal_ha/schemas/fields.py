"""One declaration for each field of a record, a request body or a query."""

import enum
import reprlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from functools import cache, cached_property
from typing import Any, Final

from wsme import exc
from wsme.rest.json import fromjson
from wsme.types import Base, Unset, UserType, wsattr

from baremetal_ha.model.errors import Invalid, NotAcceptable
from baremetal_ha.model.json import JsonObject
from baremetal_ha.schemas.types import Type
from baremetal_ha.schemas.versions import ALWAYS, Version, dotted, needs

_brief = reprlib.Repr()
_brief.maxstring = 80
quoted = _brief.repr
# WSME shows no type a null, which only some fields allow.
_NULL: Final = object()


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

    def is_ignored(self, value: Any, version: Version, *, from_query: bool) -> bool:
        """Clients send a field that is too new for them, as long as it is empty."""
        empty = value is None or (value == self.default == "" and not from_query)
        return empty and version < self.since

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


@dataclass(eq=False)
class _FieldType(UserType):  # type: ignore[misc]
    """A field's type, as one microversion has it."""

    field: Field
    version: Version
    from_query: bool
    basetype = object

    def frombasetype(self, value: Any) -> Any:
        self.field.check_version(self.version)
        given = None if value is _NULL else value
        return self.field.parse(given, self.version, from_query=self.from_query)


class Object(Type):
    """A body, a query, or an object inside a body. For each version it is a WSME complex type."""

    def __init__(self, *fields: Field, extra: bool = False) -> None:
        """`extra` lets undeclared keys through, as they are."""
        self.fields = {field.name: field for field in fields}
        self._extra = extra
        self._complex_type = cache(self._declare)

    def parse(self, value: Any, version: Version) -> JsonObject:
        if not isinstance(value, dict):
            raise Invalid(f"Expected a JSON object with: {self._names(version)}.")
        return self._parse(value, version, from_query=False)

    def parse_query(self, query: Mapping[str, str], version: Version) -> JsonObject:
        return self._parse(query, version, from_query=True)

    def _declare(self, version: Version, from_query: bool) -> Any:
        # A field's name need not be a Python name.
        attributes = {
            f"field{place}": wsattr(
                _FieldType(field, version, from_query), field.required, name, field.default
            )
            for place, (name, field) in enumerate(self.fields.items())
        }
        return type(Base)("Body", (Base,), attributes | {"_wsme_attr_order": list(attributes)})

    def _parse(self, given: Mapping[str, Any], version: Version, from_query: bool) -> JsonObject:
        parsed, declared = {}, {}
        for name, value in given.items():
            field = self.fields.get(name)
            if self._extra and not field:
                parsed[name] = value
            elif not (field and field.is_ignored(value, version, from_query=from_query)):
                declared[name] = _NULL if value is None else value
        try:
            body = fromjson(self._complex_type(version, from_query), declared)
        except exc.UnknownAttribute as error:
            unknown = f"{'parameter' if from_query else 'field'} {quoted(min(error.attributes))}"
            raise Invalid(f"Unknown {unknown}. Allowed: {self._names(version)}.") from None
        except exc.InvalidInput as error:
            raise Invalid(f"'{error.fieldname}' is required.") from None
        for place, field in enumerate(self.fields.values()):
            value = getattr(body, f"field{place}")
            if value is not Unset and (field.name in declared or field.key not in parsed):
                parsed[field.key] = value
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
