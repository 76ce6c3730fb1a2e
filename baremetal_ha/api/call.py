"""One request as a controller sees it, and the answers that it can give."""

import json
import re
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Final
from urllib.parse import quote

import orjson
import webob
from oslo_config import cfg
from webob import Response

from baremetal_ha.api.body import decode_json
from baremetal_ha.model.caller import Caller
from baremetal_ha.model.json import JsonObject
from baremetal_ha.policy.enforcer import Policy, Target
from baremetal_ha.schemas.versions import Version

__all__ = [
    "ApiCall",
    "Call",
    "Response",
    "accepted",
    "created",
    "json_response",
    "no_content",
    "ok",
]

_NEEDS_NO_QUOTING: Final = re.compile(r"[A-Za-z0-9/_.~@-]*").fullmatch
_NOT_ASCII: Final = re.compile(rb"[\x80-\xff]+")
# A record that got into a body by mistake would show its secrets.
_ONLY_PLAIN_VALUES: Final = orjson.OPT_PASSTHROUGH_DATACLASS


@dataclass(kw_only=True)
class Call:
    """Who asks, over HTTP or RPC, and what else it takes to parse and show a record."""

    caller: Caller
    version: Version
    query: JsonObject = field(default_factory=dict)  # parsed by the route's `query`
    base_url: str  # without /v1
    conf: cfg.ConfigOpts
    policy: Policy
    # What a page would otherwise work out again for every record.
    memo: dict[Hashable, Any] = field(default_factory=dict)

    def url(self, *parts: str) -> str:
        return f"{self.base_url}/v1/{_path(parts)}"

    def links(self, *parts: str) -> list[JsonObject]:
        path = _path(parts)
        return [
            {"href": f"{self.base_url}/v1/{path}", "rel": "self"},
            {"href": f"{self.base_url}/{path}", "rel": "bookmark"},
        ]

    def granted(self, rule: str, target: Target) -> bool:
        question = (rule, *target.items())
        if question not in self.memo:
            self.memo[question] = self.policy.grants(self.caller, rule, target)
        return bool(self.memo[question])


@dataclass(kw_only=True)
class ApiCall(Call):
    request: webob.Request
    raw_body: bytes

    @cached_property
    def body(self) -> Any:
        """The decoded JSON; an empty body counts as an empty object."""
        if not self.raw_body.strip():
            return {}
        return decode_json(self.raw_body, self.conf.api.max_json_body_depth)


def _path(parts: tuple[str, ...]) -> str:
    path = "/".join(parts)
    return path if _NEEDS_NO_QUOTING(path) else quote(path, safe="/@")


def json_response(status: int, body: Any) -> Response:
    return Response(_encoded(body), status=status, content_type="application/json")


def _encoded(body: Any) -> bytes:
    """In ASCII, which no client can decode wrongly."""
    try:
        encoded = orjson.dumps(body, option=_ONLY_PLAIN_VALUES)
    except TypeError:  # such as a number beyond 64 bits, or half a surrogate pair
        return json.dumps(body).encode()
    if encoded.isascii():
        return encoded
    return _NOT_ASCII.sub(lambda run: json.dumps(run[0].decode())[1:-1].encode(), encoded)


def ok(body: Any) -> Response:
    return json_response(200, body)


def created(body: Any, location: str | None = None) -> Response:
    return _located(json_response(201, body), location)


def accepted(body: Any = None, location: str | None = None) -> Response:
    return _located(_empty(202) if body is None else json_response(202, body), location)


def no_content(location: str | None = None) -> Response:
    return _located(_empty(204), location)


def _empty(status: int) -> Response:
    response = Response(status=status)
    del response.content_type
    return response


def _located(response: Response, location: str | None) -> Response:
    if location:
        response.location = location
    return response
