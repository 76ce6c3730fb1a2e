"""Lists in the Instance HA API: filters, several sort keys, and marker paging with no links."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Generic, TypeVar

from baremetal_ha.api.call import ApiCall
from baremetal_ha.api.instance_ha.shapes import wrapped
from baremetal_ha.api.resource import Resource
from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.requests import ListQuery
from baremetal_ha.schemas.fields import Field, Object, quoted
from baremetal_ha.schemas.types import Bool, Integer, ListOf, Text

R = TypeVar("R")


class Pages(Generic[R]):
    def __init__(self, key: str, resource: Resource[R], *others: Field) -> None:
        """`others` are the parameters beside the fields that declare a `filter`."""
        self._key = key
        self._resource = resource
        self._sortable = {
            f.name: f.key for f in resource.fields.values() if f.type.scalar and not f.read
        }
        # A value that no record can have matches nothing, and is no error.
        filters = [
            Field(f.name, f.type if isinstance(f.type, Bool) else Text(65535), attribute=f.key)
            for f in resource.fields.values()
            if f.filter
        ]
        self._filters = {field.key for field in filters}
        self.answer = wrapped(key, ListOf(resource))
        self.query = Object(
            Field("limit", Integer(0, 2**63)),
            Field("marker", Text()),
            Field("sort_key", Text(), default="created_at"),
            Field("sort_dir", Text(), default="desc"),
            *filters,
            *others,
        )

    def parse(self, call: ApiCall, *filters: str) -> ListQuery:
        """`filters` names those of the other parameters that are filters too."""
        names, most = self._filters.union(filters), call.conf.api.max_limit
        return ListQuery(
            filters={name: value for name, value in call.query.items() if name in names},
            sort=self._sort(call.query["sort_key"].split(","), call.query["sort_dir"].split(",")),
            marker=call.query.get("marker"),
            limit=min(call.query.get("limit", most), most),
        )

    def render(self, records: Sequence[R], call: ApiCall) -> JsonObject:
        fields = self._resource.select(call)
        return {self._key: [self._resource.render(record, call, fields) for record in records]}

    def _sort(self, keys: list[str], directions: list[str]) -> tuple[tuple[str, bool], ...]:
        if len(directions) > len(keys):
            raise Invalid("There are more values of sort_dir than of sort_key.")
        order: dict[str, bool] = {}
        for key, direction in zip_longest(keys, directions, fillvalue=directions[0]):
            if key.strip() not in self._sortable:
                allowed = ", ".join(sorted(self._sortable))
                raise Invalid(f"Cannot sort by {quoted(key)}. Allowed: {allowed}.")
            if direction.strip() not in ("asc", "desc"):
                raise Invalid(f"sort_dir must be asc or desc, not {quoted(direction)}.")
            order.setdefault(self._sortable[key.strip()], direction.strip() == "desc")
        order.setdefault("id", directions[0].strip() == "desc")
        return tuple(order.items())
