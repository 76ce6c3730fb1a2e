"""The five routes of a plain resource."""

from functools import partial
from typing import Any, Generic, TypeVar

from oslo_utils.uuidutils import is_uuid_like

from baremetal_ha.api.call import ApiCall, Call, Response, created, no_content, ok
from baremetal_ha.api.listing import Listing
from baremetal_ha.api.patch import PATCH
from baremetal_ha.api.resource import FIELDS, Resource
from baremetal_ha.api.routing import Controller, Route
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.requests import RecordStore
from baremetal_ha.schemas.fields import Field, Object
from baremetal_ha.schemas.types import LogicalName, Uuid
from baremetal_ha.schemas.versions import ALWAYS, Version

R = TypeVar("R")


class RecordsController(Controller, Generic[R]):
    def __init__(
        self,
        listing: Listing[R],
        store: RecordStore[R],
        since: Version = ALWAYS,
        *,
        with_detail: bool = False,
        patch_since: Version = ALWAYS,
        writes_too_old: int = 404,
        **of_each: Controller,
    ) -> None:
        """`of_each` are the children of a record, as `traits` in /v1/runbooks/{ident}/traits."""
        self._listing, self._store, self._with_detail = listing, store, with_detail
        resource = self._resource = listing.resource
        write = partial(Route, since=since, too_old=writes_too_old)
        create = write("POST", self._create, body=resource.creation, returns=resource, status=201)
        super().__init__(self._list(listing, since), create, **self._detail(since))
        self._item = Controller(
            Route("GET", self._show, since=since, query=Object(FIELDS), returns=resource),
            write(
                "PATCH", self._patch, since=max(since, patch_since), body=PATCH, returns=resource
            ),
            write("DELETE", self._delete, status=204),
            **of_each,
        )

    def listed_by(self, parent: str, since: Version) -> Controller:
        """The list under another record, which becomes this filter, as in /v1/nodes/{}/ports."""
        return Controller(self._list(self._listing, since, parent), **self._detail(since, parent))

    def _detail(self, since: Version, *by: str) -> dict[str, Controller]:
        detail = Controller(self._list(self._listing.in_detail(), since, *by))
        return {"detail": detail} if self._with_detail else {}

    def _list(self, listing: Listing[R], since: Version, *by: str) -> Route:
        def page(call: ApiCall, *parent: str) -> Response:
            fixed = dict(zip(by, parent, strict=True))
            self._check_filters(call, fixed)
            records = self._store.list(call.caller, listing.parse(call, **fixed))
            return ok(listing.render(records, call))

        return Route("GET", page, since=since, query=listing.query, returns=listing)

    def _check_filters(self, call: ApiCall, fixed: JsonObject) -> None:
        """Refuses filters that do not go together."""

    def _checked(self, call: ApiCall, value: str) -> str:
        return record_ident(self._resource, value, call)

    def _show(self, call: ApiCall, ident: str) -> Response:
        return ok(self._resource.render(self._store.get(call.caller, ident), call))

    def _create(self, call: ApiCall) -> Response:
        resource = self._resource
        record = self._store.create(call.caller, resource.values(call.body, call))
        location = call.url(resource.path, getattr(record, resource.ident))
        return created(resource.render(record, call), location)

    def _patch(self, call: ApiCall, ident: str) -> Response:
        record = self._store.update(call.caller, ident, self._resource.patch(call.body, call))
        return ok(self._resource.render(record, call))

    def _delete(self, call: ApiCall, ident: str) -> Response:
        self._store.delete(call.caller, ident)
        return no_content()


def record_ident(resource: Resource[Any], text: str, call: Call) -> str:
    """A record is named by its UUID or, if it can have one, by its name."""
    named = "name" in resource.fields and not is_uuid_like(text)
    return str(Field("ident", LogicalName() if named else Uuid()).parse(text, call.version))
