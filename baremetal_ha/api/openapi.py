"""Each API's OpenAPI document, made from its routes and their fields."""

import re
from collections.abc import Sequence
from functools import cache
from http import HTTPStatus
from operator import itemgetter

from baremetal_ha.api.call import ok
from baremetal_ha.api.dialects import VERSION_HEADER, Dialect
from baremetal_ha.api.routing import Controller, Route, routes_of
from baremetal_ha.model.json import JsonObject
from baremetal_ha.schemas.fields import Field, since_note
from baremetal_ha.schemas.types import Type
from baremetal_ha.schemas.versions import dotted


def publish(dialect: Dialect, root: Controller) -> None:
    routes = sorted(routes_of(root), key=itemgetter(0))
    paths = cache(lambda: _paths(routes))  # Anybody may ask, and it takes long.
    route = Route("GET", lambda call: ok(_document(dialect, paths(), call.base_url)), public=True)
    setattr(root, "openapi.json", Controller(route))


def _paths(routes: Sequence[tuple[str, Route]]) -> JsonObject:
    paths: dict[str, JsonObject] = {}
    for path, route in routes:
        paths.setdefault(path, {})[route.method.lower()] = _operation(path, route)
    return paths


def _document(dialect: Dialect, paths: JsonObject, base_url: str) -> JsonObject:
    versions = [f"1.{minor}" for minor in range(dialect.latest[1], dialect.oldest[1] - 1, -1)]
    header = [f"{dialect.service_type} {version}" for version in versions]
    return {
        "openapi": "3.1.0",
        "info": {
            "title": f"baremetal-ha {dialect.title}",
            "version": dotted(dialect.latest),
            "description": "x-openstack-min-version marks what needs a later microversion.",
        },
        "servers": [{"url": base_url}],
        "security": [{"keystone": []}, {"http_basic": []}, {}],
        "paths": paths,
        "components": {
            "parameters": {
                "version": {
                    "name": VERSION_HEADER,
                    "in": "header",
                    "schema": {"type": "string", "enum": header, "default": header[-1]},
                }
            },
            "responses": {
                "error": {
                    "description": "A refusal or a failure, with its cause",
                    "content": {
                        "application/json": {
                            "schema": {"type": "object"},
                            "example": dialect.error_body(400, "'name' is required."),
                        }
                    },
                }
            },
            "securitySchemes": {
                "keystone": {"type": "apiKey", "in": "header", "name": "X-Auth-Token"},
                "http_basic": {"type": "http", "scheme": "basic"},
            },
        },
    }


def _operation(path: str, route: Route) -> JsonObject:
    in_path = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
        for name in re.findall("{(.+?)}", path)
    ]
    success: JsonObject = {"description": HTTPStatus(route.status).phrase}
    if route.returns:
        success |= _content(route.returns)
    operation = since_note(route.since) | {
        "parameters": [
            {"$ref": "#/components/parameters/version"},
            *in_path,
            *map(_in_query, route.query.fields.values()),
        ],
        "responses": {
            str(route.status): success,
            "default": {"$ref": "#/components/responses/error"},
        },
    }
    if route.body:
        operation["requestBody"] = _content(route.body)
    if route.public:
        operation["security"] = []
    return operation


def _in_query(field: Field) -> JsonObject:
    return since_note(field.since) | {
        "name": field.name,
        "in": "query",
        "required": field.required,
        "explode": False,
        "schema": field.type.schema(),
    }


def _content(body: Type) -> JsonObject:
    return {"content": {"application/json": {"schema": body.schema()}}}
