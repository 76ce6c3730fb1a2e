"""The WSME types of API values. Each also knows its JSON Schema, for the OpenAPI documents."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

import jsonschema
from wsme import types as wsme_types
from wsme.rest.json import fromjson

from baremetal_ha.model import json
from baremetal_ha.schemas.versions import Version


class Type(wsme_types.UserType):  # type: ignore[misc]
    """Any JSON value. A subclass narrows it."""

    scalar = False

    def parse(self, value: Any, version: Version) -> Any:
        """The value to store, or a ValueError that says what is allowed."""
        return value

    def parse_text(self, text: str, version: Version) -> Any:
        """The same for a query parameter."""
        return self.parse(text, version)

    def tobasetype(self, value: Any) -> Any:
        """The JSON for a stored value."""
        return value

    @property
    def shown_as_stored(self) -> bool:
        return type(self).tobasetype is Type.tobasetype

    def schema(self) -> json.JsonObject:
        return {}


class Text(Type):
    scalar = True

    def __init__(
        self, max_length: int = 255, min_length: int = 0, pattern: str = "", hint: str = ""
    ) -> None:
        """`pattern` must match the whole text; `hint` says in words what it allows."""
        self._length = wsme_types.StringType(min_length, max_length)
        self._pattern = pattern
        self._hint = hint or f"text that matches {pattern}"

    def parse(self, value: Any, version: Version) -> Any:
        self._length.validate(value)
        if "\0" in value:
            raise ValueError("It may not hold a NUL character")
        if self._pattern and not re.fullmatch(self._pattern, value):
            raise ValueError(f"It must be {self._hint}")
        return value

    def schema(self) -> json.JsonObject:
        lengths = {"minLength": self._length.min_length, "maxLength": self._length.max_length}
        pattern = {"pattern": f"^(?:{self._pattern})$"} if self._pattern else {}
        return {"type": "string", **lengths, **pattern}


class LogicalName(Text):
    """A name that can stand in a URL. A UUID has this form too."""

    def __init__(self) -> None:
        super().__init__(255, 1, r"[A-Za-z0-9._~-]+", "made of letters, digits and . _ ~ -")


class Mac(Text):
    def __init__(self) -> None:
        pattern = "[0-9A-Fa-f]{2}(:[0-9A-Fa-f]{2}){5}"
        super().__init__(pattern=pattern, hint="a MAC address such as 52:54:00:12:34:56")

    def parse(self, value: Any, version: Version) -> Any:
        return super().parse(value, version).lower()


class Uuid(Type):
    scalar = True

    def parse(self, value: Any, version: Version) -> Any:
        return wsme_types.UuidType.validate(value)

    def schema(self) -> json.JsonObject:
        return {"type": "string", "format": "uuid"}


class Choice(Type):
    scalar = True

    def __init__(self, *values: str) -> None:
        self._values = [str(value) for value in values]

    def parse(self, value: Any, version: Version) -> Any:
        if value not in self._values:
            raise ValueError(f"It must be one of: {', '.join(self._values)}")
        return value

    def schema(self) -> json.JsonObject:
        return {"type": "string", "enum": self._values}


class Integer(Type):
    """Also takes digits as text, which is how command lines send numbers."""

    scalar = True

    def __init__(self, minimum: int = -(2**31), maximum: int = 2**31 - 1) -> None:
        self._range = wsme_types.IntegerType(minimum, maximum)

    def parse(self, value: Any, version: Version) -> Any:
        if not isinstance(value, int | str) or not re.fullmatch("-?[0-9]{1,20}", str(value)):
            raise ValueError("It must be a whole number")
        return self._range.validate(fromjson(int, value))

    def schema(self) -> json.JsonObject:
        return {"type": "integer", "minimum": self._range.minimum, "maximum": self._range.maximum}


class Bool(Type):
    """Also takes "True", "off" and the like, which is how command lines send it."""

    scalar = True

    def parse(self, value: Any, version: Version) -> Any:
        try:
            return fromjson(bool, str(value).strip().lower())
        except ValueError:
            raise ValueError("It must be true or false") from None

    def schema(self) -> json.JsonObject:
        return {"type": "boolean"}


class Timestamp(Type):
    scalar = True

    def parse(self, value: Any, version: Version) -> Any:
        try:
            return datetime.fromisoformat(value)
        except (TypeError, ValueError):
            raise ValueError("It must be a time such as 2026-01-31T12:00:00Z") from None

    def tobasetype(self, value: Any) -> Any:
        return value and value.isoformat()

    def schema(self) -> json.JsonObject:
        return {"type": "string", "format": "date-time"}


class Moment(Timestamp):
    """A time that names no zone is in UTC."""

    def parse(self, value: Any, version: Version) -> Any:
        moment: datetime = super().parse(value, version)
        if not 1000 < moment.year < 9999:
            raise ValueError("Its year must be between 1000 and 9999")
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


class JsonObject(Type):
    """Free-form keys and values. Null means empty."""

    def parse(self, value: Any, version: Version) -> Any:
        if value is not None and not isinstance(value, dict):
            raise ValueError("It must be a JSON object")
        return value or {}

    def tobasetype(self, value: Any) -> Any:
        return value or {}

    def schema(self) -> json.JsonObject:
        return {"type": "object"}


class Nullable(Type):
    def __init__(self, inner: Type) -> None:
        self.inner = inner
        self.scalar = inner.scalar

    def parse(self, value: Any, version: Version) -> Any:
        return None if value is None else self.inner.parse(value, version)

    def tobasetype(self, value: Any) -> Any:
        return None if value is None else self.inner.tobasetype(value)

    @property
    def shown_as_stored(self) -> bool:
        return self.inner.shown_as_stored

    def schema(self) -> json.JsonObject:
        return {"anyOf": [self.inner.schema(), {"type": "null"}]}


class ListOf(Type):
    """In a query, the items are separated by commas."""

    def __init__(self, item: Type, min_items: int = 0, max_items: int = 1000) -> None:
        self._item = item
        self._min_items = min_items
        self._max_items = max_items

    def parse(self, value: Any, version: Version) -> Any:
        if not isinstance(value, list):
            raise ValueError("It must be a list")
        if not self._min_items <= len(value) <= self._max_items:
            raise ValueError(f"It must have {self._min_items} to {self._max_items} items")
        return [self._item.parse(item, version) for item in value]

    def parse_text(self, text: str, version: Version) -> Any:
        items: Iterable[str] = dict.fromkeys(item.strip() for item in text.split(","))
        return self.parse([item for item in items if item], version)

    def tobasetype(self, value: Any) -> Any:
        return [self._item.tobasetype(item) for item in value or ()]

    def schema(self) -> json.JsonObject:
        sizes = {"minItems": self._min_items, "maxItems": self._max_items}
        return {"type": "array", "items": self._item.schema(), **sizes}


class Schema(Type):
    """A nested structure that is stored as it came."""

    def __init__(self, schema: json.JsonObject) -> None:
        self._schema = schema
        self._validator = jsonschema.Draft202012Validator(
            schema, format_checker=jsonschema.FormatChecker(["ipv4", "ipv6"])
        )

    def parse(self, value: Any, version: Version) -> Any:
        error = jsonschema.exceptions.best_match(self._validator.iter_errors(value))
        if error is None:
            return value
        # Most of jsonschema's messages quote the value, which may hold a secret.
        if error.validator in ("required", "additionalProperties", "dependentRequired"):
            raise ValueError(f"At {error.json_path}: {error.message}")
        raise ValueError(f"At {error.json_path}: needs {error.validator} {error.validator_value}")

    def schema(self) -> json.JsonObject:
        return self._schema


class Links(Schema):
    def __init__(self) -> None:
        link = {"href": {"type": "string"}, "rel": {"type": "string"}}
        super().__init__({"type": "array", "items": {"type": "object", "properties": link}})
