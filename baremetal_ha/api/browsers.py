"""Keeps other sites' pages from using the APIs through an operator's browser.

A browser reaches a loopback port for any page, and adds Basic credentials that it has seen.
"""

from collections.abc import Iterable
from urllib.parse import urlsplit
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from oslo_utils import netutils

from baremetal_ha.api.body import discard_rest
from baremetal_ha.api.call import json_response
from baremetal_ha.api.dialects import Dialect
from baremetal_ha.conf import Config
from baremetal_ha.schemas.fields import quoted


def is_open(conf: Config) -> bool:
    return conf.auth_strategy in (None, "noauth")


def for_own_pages_only(app: WSGIApplication, dialect: Dialect, conf: Config) -> WSGIApplication:
    public = urlsplit(conf.api.public_endpoint or "")
    configured = conf.host, conf.api.host_ip, conf.masakari_api_listen, public.hostname
    names = {name.lower() for name in ("localhost", *configured) if name}
    must_know_name = is_open(conf)

    def serve(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        refusal = _other_site(environ, public.netloc)
        if must_know_name and not refusal:
            refusal = _strange_name(environ, names)
        if not refusal:
            return app(environ, start_response)
        discard_rest(environ["wsgi.input"])
        return json_response(403, dialect.error_body(403, refusal))(environ, start_response)

    return serve


def _other_site(environ: WSGIEnvironment, public_host: str) -> str | None:
    site, origin = environ.get("HTTP_SEC_FETCH_SITE"), environ.get("HTTP_ORIGIN")
    if site:
        is_link = (environ["REQUEST_METHOD"], environ.get("HTTP_SEC_FETCH_DEST"))
        own = site in ("same-origin", "none") or is_link == ("GET", "document")
    else:
        # Over plain HTTP, except to loopback, a browser sends only Origin.
        hosts = {environ.get("HTTP_HOST"), public_host} - {""}
        own = origin is None or origin.partition("://")[2] in hosts
    return None if own else "A page of another site may not use this API."


def _strange_name(environ: WSGIEnvironment, names: set[str]) -> str | None:
    """A site can point its own name at our address, and its pages then count as ours."""
    # A page cannot keep its browser from sending Accept-Language. API clients send none.
    if not environ.keys() & {"HTTP_ACCEPT_LANGUAGE", "HTTP_ORIGIN", "HTTP_SEC_FETCH_SITE"}:
        return None
    host = environ.get("HTTP_HOST", "")
    try:
        name = urlsplit(f"//{host}").hostname or ""
    except ValueError:
        name = ""
    if name in names or netutils.is_valid_ip(name):
        return None
    return (
        f"Without authentication, a browser may not reach this service as {quoted(host)}. "
        "Use its IP address, or give this name in [api] public_endpoint."
    )
