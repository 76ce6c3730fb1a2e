"""A kind of record, whose table of fields drives parsing, patching and rendering."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from itertools import compress, repeat
from operator import attrgetter
from typing import Any, Final, Generic, TypeVar

from wsme.types import Unset

from baremetal_ha.api.call import Call
from baremetal_ha.api.patch import parse_patch
from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.requests import Edit
from baremetal_ha.policy.enforcer import Target
from baremetal_ha.schemas.fields import Field, Object, Write, properties_of, quoted
from baremetal_ha.schemas.types import Links, ListOf, Text, Type

R = TypeVar("R")

FIELDS: Final = Field("fields", ListOf(Text()), since=(1, 8))


class Resource(Type, Generic[R]):
    def __init__(
        self,
        record: type[R],
        *fields: Field,
        path: str = "",
        ident: str = "uuid",
        update_policy: str = "",
        target: Callable[[R], Target] = lambda record: {},
        unredacted_policy: str = "",
    ) -> None:
        """
        `path` (as "volume/targets") gives each record its `links`, to `path`/`ident`.
        `update_policy` guards the fields that have no `write_policy`. `target` is what read
        policies learn of a record, and `unredacted_policy` passes them all at once.
        """
        self.name = record.__name__
        self.path = path
        self.ident = ident
        self.fields = {field.name: field for field in fields}
        stored = getattr(record, "__dataclass_fields__", {})
        # Order would give a secret away.
        self.sortable = {
            field.name: field
            for field in fields
            if field.key in stored and field.type.scalar and field.sorts
            if not (field.hidden or field.secret)
        }
        self.creation = Object(*(f for f in fields if Write.ON_CREATE in f.write))
        # For PUT, which changes only the fields that it names.
        self.update = Object(
            *(
                replace(field, required=False, default=Unset)
                for field in fields
                if Write.ON_UPDATE in field.write
            )
        )
        self._of_version = cache(
            lambda version: {f.name: f for f in fields if not f.hidden and f.since <= version}
        )
        self._update_policy = update_policy
        self._target = target
        self._unredacted_policy = unredacted_policy

    def values(self, body: Any, call: Call) -> JsonObject:
        """What a new record is made from."""
        return self.creation.parse(body, call.version)

    def patch(self, operations: Any, call: Call) -> Edit[R]:
        return parse_patch(self.fields, operations, call, self._update_policy)

    def select(
        self, call: Call, names: Sequence[str] | None = None, *, brief: bool = False
    ) -> list[Field]:
        """The fields to show: those named, else all that the version has, or its brief ones."""
        shown = self._of_version(call.version)
        if names is None:
            return [field for field in shown.values() if field.brief or not brief]
        for name in (name.lower() for name in names):
            if name in self.fields:
                self.fields[name].check_version(call.version)
            if name not in shown and name != "links":
                raise Invalid(f"Unknown field {quoted(name)}. Allowed: {', '.join(sorted(shown))}.")
        return [shown[name.lower()] for name in names if name.lower() in shown]

    def select_by_query(self, call: Call, *, detailed: bool = False) -> list[Field]:
        """The fields of a list, by its `fields=` or `detail=`."""
        names, detail = call.query.get("fields"), call.query.get("detail")
        if detail and names is not None:
            raise Invalid("Give either 'detail' or 'fields', not both.")
        return self.select(call, names, brief=not (detail or detailed))

    def render(self, record: R, call: Call, fields: Iterable[Field] | None = None) -> JsonObject:
        """Without `fields`, shows those of the query's `fields=`, or all."""
        if fields is None:
            fields = self.select(call, call.query.get("fields"))
        shown = {}
        for field in fields:
            if field.shown_as_stored:
                shown[field.name] = getattr(record, field.key)
            elif field.read_policy or field.secret:
                [shown[field.name]] = self._values(field, [record], call)
            else:
                value = field.read(record, call) if field.read else getattr(record, field.key)
                shown[field.name] = field.type.tobasetype(value)
        if self.path:
            shown["links"] = call.links(self.path, getattr(record, self.ident))
        return shown

    def render_all(
        self, records: Sequence[R], call: Call, fields: Iterable[Field]
    ) -> list[JsonObject]:
        """Goes field by field, so that what holds for a whole page is decided once."""
        names: list[str] = []
        columns: list[Iterable[Any]] = []
        for field in fields:
            names.append(field.name)
            if field.shown_as_stored:
                columns.append(map(attrgetter(field.key), records))
            else:
                columns.append(self._values(field, records, call))
        if self.path:
            names.append("links")
            columns.append([call.links(self.path, getattr(r, self.ident)) for r in records])
        rows = zip(*columns, strict=True) if columns else repeat((), len(records))
        return [dict(zip(names, row, strict=True)) for row in rows]

    def _values(self, field: Field, records: Sequence[R], call: Call) -> Iterable[Any]:
        rule = field.read_policy
        if rule and not self._may_read_all(call):
            notice = f"** Redacted - requires {rule} permission. **"
            redacted = notice if field.type.scalar else {"content": notice}
            allowed = [call.granted(rule, self._target(record)) for record in records]
            values = iter(self._readable(field, list(compress(records, allowed)), call))
            return [next(values) if may else redacted for may in allowed]
        return self._readable(field, records, call)

    def _readable(self, field: Field, records: Sequence[R], call: Call) -> Iterable[Any]:
        read = field.read
        stored = map(read, records, repeat(call)) if read else map(attrgetter(field.key), records)
        shown = stored if field.type.shown_as_stored else map(field.type.tobasetype, stored)
        if not (mask := field.secret):
            return shown
        return [
            mask(value) if value and not self._may_see_secret(field, record, call) else value
            for record, value in zip(records, shown, strict=True)
        ]

    def _may_read_all(self, call: Call) -> bool:
        rule = self._unredacted_policy
        return call.caller.trusted or bool(rule and call.granted(rule, {}))

    def _may_see_secret(self, field: Field, record: R, call: Call) -> bool:
        rule = field.reveal_policy
        return bool(rule and call.granted(rule, self._target(record)))

    def schema(self) -> JsonObject:
        properties = properties_of(f for f in self.fields.values() if not f.hidden)
        links = {"links": Links().schema()} if self.path else {}
        return {"title": self.name, "type": "object", "properties": properties | links}
