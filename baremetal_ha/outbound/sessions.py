"""Puts the address guard under a session of requests, at the moment when it opens a socket."""

import socket
from contextlib import suppress
from typing import Any

import requests
import urllib3
from requests.adapters import BaseAdapter, HTTPAdapter
from requests.utils import select_proxy
from urllib3.connection import HTTPConnection

from baremetal_ha.outbound.guard import AddressGuard


def protect(session: requests.Session, guard: AddressGuard) -> None:
    """The session's requests then raise `AddressRefused` instead of connecting."""
    for prefix, adapter in list(session.adapters.items()):
        if not isinstance(adapter, HTTPAdapter):
            raise TypeError(f"Cannot guard the connections of a {type(adapter).__name__}.")
        session.mount(prefix, _GuardedAdapter(adapter, guard))


class _GuardedAdapter(BaseAdapter):
    """Wraps the session's own adapter, which may hold TLS settings."""

    def __init__(self, inner: HTTPAdapter, guard: AddressGuard) -> None:
        super().__init__()
        self._inner, self._guard = inner, guard
        inner.poolmanager.pool_classes_by_scheme = {
            scheme: _guarded_pool(pool, guard)
            for scheme, pool in inner.poolmanager.pool_classes_by_scheme.items()
        }

    def send(self, request: requests.PreparedRequest, *args: Any, **how: Any) -> requests.Response:
        if select_proxy(str(request.url), how.get("proxies")):
            # The proxy opens the socket, and may know names that this host does not.
            url = urllib3.util.parse_url(str(request.url))
            host, port = (url.host or "").strip("[]"), 443 if url.scheme == "https" else 80
            self._guard.check_spelling(host, url.port or port)
            with suppress(socket.gaierror):
                self._guard.resolve(host, url.port or port)
        return self._inner.send(request, *args, **how)

    def close(self) -> None:
        self._inner.close()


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
