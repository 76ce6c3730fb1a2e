"""Puts a deadline, a cap on the answer and the address guard under a session of requests."""

import socket
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from typing import Any, Final

import requests
import urllib3
from requests.adapters import BaseAdapter, HTTPAdapter
from requests.utils import prepend_scheme_if_needed, select_proxy
from urllib3.connection import HTTPConnection

from baremetal_ha.outbound import deadlines
from baremetal_ha.outbound.guard import AddressGuard

MAX_ANSWER: Final = 64 * 2**20
USUAL_TIMEOUT: Final = 60


class AnswerTooLarge(requests.RequestException):
    pass


def read_capped(chunks: Iterable[bytes], most: int) -> bytes:
    body = bytearray()
    for chunk in chunks:
        body += chunk
        if len(body) > most:
            raise AnswerTooLarge(f"The answer has more than {most} bytes.")
    return bytes(body)


def protect(
    session: requests.Session,
    guard: AddressGuard | None = None,
    *,
    most: int = MAX_ANSWER,
    seconds: float | None = None,
    download_seconds: float = 0,
) -> requests.Session:
    """A request's timeout, or `seconds`, then covers all of it, and its answer has `most` bytes.

    A successful answer to `stream=True` is left for the caller to read, within `download_seconds`.
    With a guard, a request raises `AddressRefused` instead of connecting.
    """
    for prefix, adapter in list(session.adapters.items()):
        if not isinstance(adapter, HTTPAdapter):
            raise TypeError(f"Cannot protect the connections of a {type(adapter).__name__}.")
        session.mount(prefix, _Protected(adapter, guard, most, seconds, download_seconds))
    return session


def is_overdue(download: requests.Response) -> bool:
    return bool(vars(download)["deadline"].at <= time.monotonic())


class _Protected(BaseAdapter):
    """Wraps the session's own adapter, which may hold TLS settings."""

    def __init__(
        self,
        inner: HTTPAdapter,
        guard: AddressGuard | None,
        most: int,
        seconds: float | None,
        download_seconds: float,
    ) -> None:
        super().__init__()
        self._inner, self._guard, self._most = inner, guard, most
        self._seconds, self._download_seconds = seconds, download_seconds
        _replace_pools(inner.poolmanager, guard)

    def send(self, request: requests.PreparedRequest, *args: Any, **how: Any) -> requests.Response:
        given = how.get("timeout") or USUAL_TIMEOUT
        connect, read = given if isinstance(given, tuple) else (given, given)
        with deadlines.deadline(self._seconds or read) as deadline:
            # A deadline that has passed fails as the library's own timeout does.
            how["timeout"] = max(min(connect, deadline.at - time.monotonic()), 1e-6), read
            if proxy := select_proxy(str(request.url), how.get("proxies")):
                self._prepare_proxy(str(request.url), proxy)
            response = self._inner.send(request, *args, **how)
        if how.get("stream") and 200 <= response.status_code < 300:
            deadline.at = time.monotonic() + self._download_seconds
            vars(response)["deadline"] = deadline
            return response
        with response:
            # requests reads a redirect's whole body, even if told not to follow it.
            chunks = () if response.is_redirect else response.iter_content(2**16)
            response._content = read_capped(chunks, self._most)
        response._content_consumed = True  # type: ignore[attr-defined]
        return response

    def _prepare_proxy(self, address: str, proxy: str) -> None:
        proxy = prepend_scheme_if_needed(proxy, "http")  # type: ignore[no-untyped-call]
        _replace_pools(self._inner.proxy_manager_for(proxy), None)
        if self._guard:
            # The proxy opens the socket, and may know names that this host does not.
            url = urllib3.util.parse_url(address)
            host, port = (url.host or "").strip("[]"), 443 if url.scheme == "https" else 80
            self._guard.check_spelling(host, url.port or port)
            with suppress(socket.gaierror):
                self._guard.resolve(host, url.port or port)

    def close(self) -> None:
        self._inner.close()


def _replace_pools(manager: urllib3.PoolManager, guard: AddressGuard | None) -> None:
    manager.pool_classes_by_scheme = {
        scheme: _timely_pool(_guarded_pool(pool, guard) if guard else pool)
        for scheme, pool in manager.pool_classes_by_scheme.items()
    }


@lru_cache(maxsize=16)
def _timely_pool(pool: Any) -> Any:
    if issubclass(pool.ConnectionCls, deadlines.InTime):
        return pool

    def new_socket(connection: HTTPConnection) -> socket.socket:
        opened: socket.socket = pool.ConnectionCls._new_conn(connection)
        connection.sock = opened  # so that it is closed if no time is left for TLS
        opened.settimeout(deadlines.current().shorten(opened.gettimeout()))
        return opened

    # The names stay, since the library's messages show them.
    bases = pool.ConnectionCls, deadlines.InTime
    timely = type(pool.ConnectionCls.__name__, bases, {"_new_conn": new_socket})
    return type(pool.__name__, (pool,), {"ConnectionCls": timely})


def _guarded_pool(pool: Any, guard: AddressGuard) -> type:
    def new_socket(connection: HTTPConnection) -> socket.socket:
        def dial(address: str) -> socket.socket:
            # A plain connection to the address. The certificate is still checked against the name.
            options = connection.socket_options
            plain = HTTPConnection(
                address, port, timeout=connection.timeout, socket_options=options
            )
            plain.connect()
            opened: socket.socket = plain.sock
            return opened

        port = connection.port
        try:
            return guard.connect(
                connection.host, port, dial, urllib3.exceptions.ConnectTimeoutError
            )
        except socket.gaierror as error:
            raise urllib3.exceptions.NameResolutionError(
                connection.host, connection, error
            ) from error

    guarded = type("GuardedConnection", (pool.ConnectionCls,), {"_new_conn": new_socket})
    return type("GuardedPool", (pool,), {"ConnectionCls": guarded})
