"""The pecan application of one API: its request, and the headers and errors of its answers."""

import logging
import re
import threading
import time
from collections.abc import Iterable
from contextlib import closing
from functools import lru_cache
from typing import Any, Final
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

import pecan
import webob
from oslo_config import cfg
from oslo_middleware.http_proxy_to_wsgi import HTTPProxyToWSGI
from pecan.hooks import PecanHook
from webob import exc

from baremetal_ha.api.admission import Api, Exchange, Refusal
from baremetal_ha.api.auth import Challenge
from baremetal_ha.api.body import discard_rest
from baremetal_ha.api.call import Response, json_response
from baremetal_ha.api.routing import guarded
from baremetal_ha.model import errors, request_ids
from baremetal_ha.model.caller import Caller
from baremetal_ha.schemas.fields import quoted

LOG = logging.getLogger(__name__)

STATUSES: Final = {
    errors.Invalid: 400,
    errors.Unauthenticated: 401,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.NotAcceptable: 406,
    errors.Conflict: 409,
    errors.TooLarge: 413,
    errors.NotBuilt: 501,
    errors.Unavailable: 503,
}

# The key of the WSGI environment that leads back to the application which serves it.
APPLICATION: Final = "baremetal_ha.application"
_EXCHANGE: Final = "baremetal_ha.exchange"
_REQUEST_ID: Final = re.compile(r"req-[0-9a-f-]{36}")
# Each new application would otherwise replace the state of those that are serving.
_PECAN_STATE: Final = threading.local()
# pecan inspects the handler's signature for each request, which costs a quarter of a node's read.
pecan.core.getargspec = lru_cache(maxsize=1024)(pecan.core.getargspec)


def application(api: Api) -> WSGIApplication:
    tree = pecan.Pecan(
        api.root,
        hooks=[_Envelope()],
        request_cls=_Request,
        context_local_factory=lambda: _PECAN_STATE,
        force_canonical=False,
        guess_content_type_from_ext=False,
    )

    def dispatch(environ: WSGIEnvironment, start_response: StartResponse) -> Any:
        environ[APPLICATION] = dispatch
        exchange = Exchange(api, environ)
        routed = environ | {"PATH_INFO": guarded(exchange.path), _EXCHANGE: exchange}
        with closing(exchange), request_ids.scope(exchange.request_id):
            return tree(routed, start_response)

    proxied = api.conf.oslo_middleware.enable_proxy_headers_parsing
    app: WSGIApplication = _behind_proxy(dispatch) if proxied else dispatch

    def serve(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        for prefix, mounted in api.mounts.items():
            if environ["PATH_INFO"].startswith(prefix):
                return mounted(environ, start_response)
        stream = environ["wsgi.input"]
        try:
            return app(environ, start_response)
        finally:
            discard_rest(stream)

    return serve


class _Proxied(HTTPProxyToWSGI):
    def process_request(self, req: Any) -> None:
        try:
            super().process_request(req)
        except ValueError:
            LOG.warning("Ignoring a malformed Forwarded header from %s", req.remote_addr)


def _behind_proxy(app: Any) -> Any:
    own = cfg.ConfigOpts()  # the library registers its own copy of our option
    middleware = _Proxied(app, own)
    own.set_override("enable_proxy_headers_parsing", True, group="oslo_middleware")
    return middleware


class _Request(webob.Request):
    # Clients such as curl call their JSON a form.
    content_type = "application/json"

    @property
    def exchange(self) -> Exchange:
        return self.environ[_EXCHANGE]  # type: ignore[no-any-return]

    @property
    def json(self) -> Any:
        """Decoded once, and within our limits. The handler decides when a bad body is an error."""
        try:
            return self.exchange.call.body if self.exchange.call else {}
        except errors.Error:
            raise ValueError from None


class _Envelope(PecanHook):  # type: ignore[misc]
    """Gives every answer the API's headers, and every error its body."""

    def on_route(self, state: Any) -> None:
        # The two APIs read Accept each in its own way, on admission.
        state.request.pecan["content_type"] = "application/json"

    def on_error(self, state: Any, error: Exception) -> Response:
        exchange: Exchange = state.request.exchange
        status, message = _explain(error, exchange)
        try:
            if status < 500:
                exchange.count()
        except Refusal as refusal:
            # With its traceback it would keep this frame, and so the body, in a cycle.
            error, status, message = refusal.with_traceback(None), refusal.status, str(refusal)
        response = json_response(status, exchange.api.dialect.error_body(status, message))
        if isinstance(error, Challenge):
            response.headers["WWW-Authenticate"] = error.challenge
        if isinstance(error, Refusal):
            response.headers.update(error.headers.items())
        return response

    def after(self, state: Any) -> None:
        exchange: Exchange = state.request.exchange
        environ, dialect = exchange.request.environ, exchange.api.dialect
        state.response.headerlist += dialect.headers(exchange.version, exchange.request_id).items()
        status, seconds = state.response.status_code, time.monotonic() - exchange.started
        exchange.api.meters.request_answered(dialect.service_type, status, seconds)
        # The query stays out of the log: it can hold a token.
        LOG.info(
            "%s %s %a: %d in %.3f s%s%s",
            environ.get("REMOTE_ADDR"),
            environ["REQUEST_METHOD"],
            environ["PATH_INFO"],
            status,
            seconds,
            _signature(exchange.caller),
            _origin(environ),
        )


def _signature(caller: Caller) -> str:
    if caller.user_id is None:
        return ""
    project = f" in project {caller.project_id}" if caller.project_id else ""
    return f", for user {caller.user_id!a}{project}"


def _origin(environ: WSGIEnvironment) -> str:
    """Nova names the request of its own that it makes this one for."""
    theirs = environ.get("HTTP_X_OPENSTACK_REQUEST_ID", "")
    return f", as part of {theirs}" if _REQUEST_ID.fullmatch(theirs) else ""


def _explain(error: Exception, exchange: Exchange) -> tuple[int, str]:
    for kind in type(error).__mro__:
        if kind in STATUSES:
            return STATUSES[kind], str(error)
    if isinstance(error, exc.HTTPNotFound):
        return 404, f"There is nothing at {quoted(exchange.request.path_info)}."
    if isinstance(error, Refusal):
        return error.status, str(error)
    if isinstance(error, UnicodeDecodeError) and not exchange.call:
        return 400, "The URL is not valid UTF-8."
    LOG.error("The request failed", exc_info=error)
    return (
        500,
        f"The service failed unexpectedly. Its log has the cause under {exchange.request_id}.",
    )
