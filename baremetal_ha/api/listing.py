"""Lists in the Bare Metal API: filters, sorting, `fields=`, `detail` and marker paging."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Generic, TypeVar
from urllib.parse import quote, urlencode

from baremetal_ha.api.call import ApiCall
from baremetal_ha.api.resource import FIELDS, Resource
from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.requests import ListQuery
from baremetal_ha.schemas.fields import Field, Filter, Object, quoted
from baremetal_ha.schemas.types import Bool, Choice, Integer, ListOf, Nullable, Text, Type, Uuid

R = TypeVar("R")

_NOT_FILTERS = ("limit", "marker", "sort_key", "sort_dir", "fields", "detail")


class Listing(Type, Generic[R]):
    def __init__(
        self,
        resource: Resource[R],
        key: str,
        *parameters: Field,
        detailed: bool = False,
        without: Sequence[str] = (),
    ) -> None:
        """
        `key` names the list in the answer. `parameters` add filters that are not fields, or
        replace a standard parameter, and `without` drops some. `detailed` lists show every field.
        """
        self.resource = resource
        self.key = key
        self._detailed = detailed
        declared = (
            Field("limit", Integer(1, 2**63)),
            Field("marker", Uuid()),
            Field("sort_key", Text(), default="id"),
            Field("sort_dir", Choice("asc", "desc"), default="asc"),
            FIELDS,
            Field("detail", Bool(), since=(1, 43), too_old=400),
            *(_as_filter(field) for field in resource.fields.values() if field.filter),
            *parameters,
        )
        self.query = Object(*(field for field in declared if field.name not in without))

    def in_detail(self, without: Sequence[str] = ("fields", "detail")) -> "Listing[R]":
        """The same list, as its /detail route gives it."""
        parameters = self.query.fields.values()
        dropped = [*without, *(name for name in _NOT_FILTERS if name not in self.query.fields)]
        return Listing(self.resource, self.key, *parameters, detailed=True, without=dropped)

    def parse(self, call: ApiCall, **fixed: Any) -> ListQuery:  # type: ignore[override]
        """`fixed` holds the filters that the URL's path implies."""
        self._shown(call)
        filters = {name: value for name, value in call.query.items() if name not in _NOT_FILTERS}
        return ListQuery(
            filters=filters | fixed,
            sort=((self._sort_attribute(call), call.query.get("sort_dir") == "desc"),),
            marker=call.query.get("marker"),
            limit=page_size(call),
        )

    def render(self, records: Sequence[R], call: ApiCall) -> JsonObject:
        page: JsonObject = {self.key: self.resource.render_all(records, call, self._shown(call))}
        if len(records) == page_size(call):
            page["next"] = next_url(call, getattr(records[-1], self.resource.ident))
        return page

    def _shown(self, call: ApiCall) -> list[Field]:
        return self.resource.select_by_query(call, detailed=self._detailed)

    def _sort_attribute(self, call: ApiCall) -> str:
        name: str = call.query.get("sort_key", "id")
        if name == "id":
            return name
        sortable = self.resource.sortable
        if name in self.resource.fields:
            self.resource.fields[name].check_version(call.version)
        if name not in sortable:
            raise Invalid(f"Cannot sort by {quoted(name)}. Allowed: {', '.join(sorted(sortable))}.")
        return sortable[name].key

    def schema(self) -> JsonObject:
        records = {"type": "array", "items": self.resource.schema()}
        return {"type": "object", "properties": {self.key: records, "next": {"type": "string"}}}


def page_size(call: ApiCall) -> int:
    most: int = call.conf.api.max_limit
    return min(call.query.get("limit") or most, most)


def next_url(call: ApiCall, marker: str) -> str:
    """This request again, with all of its filters, from `marker` on."""
    path = call.request.path_info.removeprefix("/v1").strip("/")
    kept = [pair for pair in call.request.GET.items() if pair[0] not in ("limit", "marker")]
    query = [*kept, ("limit", page_size(call)), ("marker", marker)]
    return f"{call.url(path)}?{urlencode(query, safe=',', quote_via=quote)}"


def _as_filter(field: Field) -> Field:
    value = field.type.inner if isinstance(field.type, Nullable) else field.type
    parameter = Field(field.name, value, attribute=field.attribute, too_old=field.too_old)
    return replace(
        parameter,
        type=ListOf(value) if field.filter is Filter.ANY_OF else value,
        since=max(field.since, field.filter_since),
    )
