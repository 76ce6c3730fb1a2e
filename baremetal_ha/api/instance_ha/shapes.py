"""The value types and the envelope that every resource of this API uses."""

import ipaddress
import unicodedata
from enum import StrEnum
from typing import Any, Final, Generic, TypeVar

from baremetal_ha.api.call import ApiCall, Call
from baremetal_ha.api.resource import Resource
from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.json import JsonObject
from baremetal_ha.schemas.fields import Field, Object
from baremetal_ha.schemas.types import Bool, Choice, Integer, Moment, Nullable, Text, Type
from baremetal_ha.schemas.versions import Version

R = TypeVar("R")


class Name(Text):
    def __init__(self) -> None:
        super().__init__(min_length=1)

    def parse(self, value: Any, version: Version) -> Any:
        name = super().parse(value, version)
        if name != name.strip() or not _printable(name):
            raise ValueError("It must be printable, with no space at either end")
        return name


class Prose(Text):
    def __init__(self) -> None:
        super().__init__(max_length=65535)

    def parse(self, value: Any, version: Version) -> Any:
        text = super().parse(value, version)
        if not _printable(text.replace("\n", "")):
            raise ValueError("It must be printable")
        return text


def _printable(text: str) -> bool:
    # `isprintable` refuses every space but the ASCII one.
    return all(c.isprintable() or unicodedata.category(c) == "Zs" for c in text)


class OneOf(Choice):
    def __init__(self, members: type[StrEnum]) -> None:
        super().__init__(*members)
        self._members = members

    def parse(self, value: Any, version: Version) -> Any:
        return self._members(super().parse(value, version))


class IpAddress(Text):
    def parse(self, value: Any, version: Version) -> Any:
        try:
            return str(ipaddress.ip_address(super().parse(value, version)))
        except ValueError:
            raise ValueError("It must be an IPv4 or IPv6 address") from None


class UtcTime(Moment):
    """Masakari's times are UTC and name no zone."""

    def tobasetype(self, value: Any) -> Any:
        return value and f"{value:%Y-%m-%dT%H:%M:%S.%f}"

    def schema(self) -> JsonObject:
        return {"type": "string", "examples": ["2026-01-31T12:00:00.000000"]}


# Nothing here is deleted softly, but Masakari's clients expect the fields.
BOOKKEEPING: Final = (
    Field("id", Integer()),
    Field("created_at", UtcTime()),
    Field("updated_at", Nullable(UtcTime())),
    Field("deleted_at", Nullable(UtcTime()), read=lambda record, call: None),
    Field("deleted", Bool(), read=lambda record, call: False),
)


def wrapped(key: str, inner: Type) -> Object:
    return Object(Field(key, inner, required=True))


class Envelope(Generic[R]):
    """A resource under its key, as in {"segment": {...}}."""

    def __init__(self, key: str, resource: Resource[R]) -> None:
        self._key = key
        self.resource = resource
        self.creation = wrapped(key, resource.creation)
        self.update = wrapped(key, resource.update)
        self.answer = wrapped(key, resource)

    def values(self, call: ApiCall) -> JsonObject:
        values: JsonObject = self.creation.parse(call.body, call.version)[self._key]
        return values

    def changes(self, call: ApiCall) -> JsonObject:
        changes: JsonObject = self.update.parse(call.body, call.version)[self._key]
        if not changes:
            raise Invalid(f"Name at least one of: {', '.join(self.resource.update.fields)}.")
        return changes

    def render(self, record: R, call: Call) -> JsonObject:
        return {self._key: self.resource.render(record, call)}
