"""One request's way to its handler: version, caller, query and body, each checked in turn."""

import re
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Final
from wsgiref.types import WSGIApplication, WSGIEnvironment

import webob
from oslo_config import cfg
from webob import exc

from baremetal_ha.api.audit import sign
from baremetal_ha.api.auth import Authenticator
from baremetal_ha.api.body import LONGEST_BODY, read_body
from baremetal_ha.api.call import ApiCall, Response
from baremetal_ha.api.dialects import Dialect
from baremetal_ha.api.rate_limit import RateLimit
from baremetal_ha.api.routing import Controller, Handler, Route
from baremetal_ha.cluster.meters import Meters
from baremetal_ha.cluster.right_of_way import RightOfWay
from baremetal_ha.model import errors, request_ids
from baremetal_ha.model.caller import Caller
from baremetal_ha.policy.enforcer import Policy
from baremetal_ha.schemas.fields import quoted
from baremetal_ha.schemas.versions import Version, needs

_TAKES_JSON: Final = re.compile(r"application/(json|\*)|\*/\*", re.IGNORECASE)
# Without a login, a body counts as one more request for each so many bytes. Large ones are
# decoded two at a time, since each takes several times its size.
BYTES_PER_REQUEST: Final = 64 * 1024
LARGE_BODY: Final = 512 * 1024
LARGE_BODY_WAIT: Final = 20
_LARGE_BODIES: Final = threading.BoundedSemaphore(2)


@dataclass(frozen=True)
class Api:
    dialect: Dialect
    root: Controller
    authenticator: Authenticator
    conf: cfg.ConfigOpts
    policy: Policy
    meters: Meters
    rate_limit: RateLimit
    right_of_way: RightOfWay
    public_endpoint: str | None = None
    # Each gets the paths with its prefix, unchanged and unchecked.
    mounts: Mapping[str, WSGIApplication] = field(default_factory=dict)


class Refusal(errors.Error):
    """An answer that only HTTP has."""

    def __init__(self, status: int, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.status, self.headers = status, headers or {}


class Exchange:
    version: Version | None = None
    caller = Caller()
    call: ApiCall | None = None

    def __init__(self, api: Api, environ: WSGIEnvironment) -> None:
        self.api, self.request = api, webob.Request(environ)
        self.request_id, self.started = request_ids.new(), time.monotonic()
        self.path, self._suffix = api.dialect.spelling(environ["PATH_INFO"], self.request.headers)
        self._values: list[tuple[str, Callable[[ApiCall, str], str]]] = []
        self._ends_in_value = self._counted = self._decodes_large = self._entered = False

    def found(self, value: str, check: Callable[[ApiCall, str], str], *, is_last: bool) -> None:
        self._values.append((value, check))
        self._ends_in_value = is_last

    def admit(self, route: Route) -> bool:
        """Makes the `ApiCall`, or refuses. The body is read last."""
        api, request = self.api, self.request
        version = self._identify(public=route.public)
        sign(self.caller, request)
        if not route.urgent:
            self.count()
        if version < route.since:
            message = needs(f"{route.method} {quoted(request.path_info)}", route.since, version)
            raise Refusal(route.too_old, message)
        takes_json = route.public or _TAKES_JSON.search(request.headers.get("Accept") or "*/*")
        if api.dialect.reads_accept and not takes_json:
            raise errors.NotAcceptable("The answer is application/json, which Accept rules out.")
        if route.unversioned:
            version = api.dialect.latest
        parameters = {
            name: ",".join(request.GET.getall(name))
            for name in request.GET
            if name in route.query.fields or not api.dialect.ignores_unknown_parameters
        }
        if route.public and self._size() > LARGE_BODY:
            self._decodes_large = _LARGE_BODIES.acquire(timeout=LARGE_BODY_WAIT)
            if not self._decodes_large:
                # Agents repeat a 503, and no 429.
                message = "Too many large requests are waiting. Try again."
                raise Refusal(503, message, {"Retry-After": str(LARGE_BODY_WAIT)})
        self.call = ApiCall(
            request=request,
            caller=replace(self.caller, request_id=self.request_id),
            version=version,
            query=route.query.parse_query(parameters, version),
            raw_body=read_body(request, api.conf.api[route.body_limit]),
            base_url=(api.public_endpoint or request.application_url).rstrip("/"),
            conf=api.conf,
            policy=api.policy,
        )
        if route.urgent and not route.urgent(self.call):
            self.count()
        return True

    def count(self) -> None:
        """Once for each request. It raises the 429, if the caller is over its rate."""
        if self._counted:
            return
        self._counted, caller = True, self.caller
        who = caller.user_id or self.request.environ.get("REMOTE_ADDR")
        # A stranger's flood must not use up the rate of a trusted caller at the same address.
        known = bool(caller.user_id or caller.trusted)
        cost = 1 if known else 1 + min(self._size(), LONGEST_BODY) // BYTES_PER_REQUEST
        if seconds := self.api.rate_limit.charge((known, who), cost):
            raise Refusal(
                429,
                f"Over the limit of {self.api.conf.api.rate_limit:g} requests a second, "
                f"[api] rate_limit. Try again in {seconds} s.",
                {"Retry-After": str(seconds)},
            )
        self._entered = True
        self.api.right_of_way.enter()

    def close(self) -> None:
        # The request and its decoded body would otherwise wait for the garbage collector.
        self.call = None
        if self._entered:
            self.api.right_of_way.leave()
        if self._decodes_large:
            _LARGE_BODIES.release()

    def _size(self) -> int:
        """Only another WSGI server passes on a body whose length is unknown."""
        length = self.request.content_length
        chunked = length is None and "Transfer-Encoding" in self.request.headers
        return LARGE_BODY + 1 if chunked else max(length or 0, 0)

    def run(self, handler: Handler) -> Response:
        call = self.call
        assert call
        if self._suffix and self._ends_in_value:
            # Before 1.91, "a.json" means the record "a" if there is one.
            with suppress(errors.NotFound):
                return handler(call, *(check(call, value) for value, check in self._values))
            value, check = self._values.pop()
            self._values.append((value + self._suffix, check))
        return handler(call, *(check(call, value) for value, check in self._values))

    def refusal(self, others: Sequence[Route]) -> Exception:
        """For a path that has no route, or only `others`."""
        version = self._identify(public=False)
        methods = ", ".join(sorted({route.method for route in others if route.since <= version}))
        if not methods:
            return exc.HTTPNotFound()
        message = f"{quoted(self.request.path_info)} takes only {methods}."
        return Refusal(405, message, {"Allow": methods})

    def _identify(self, *, public: bool) -> Version:
        version = self.version = self.api.dialect.negotiate(self.request.headers)
        if not public:
            self.caller = self.api.authenticator.identify(self.request)
        self.api.dialect.admit(self.request.environ["PATH_INFO"], self.caller)
        return version
