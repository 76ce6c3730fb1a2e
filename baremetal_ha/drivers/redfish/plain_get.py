"""One GET that holds no thread. Whatever is out of the ordinary is left to `transport`."""

import asyncio
import os
import ssl
import time
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Final

import httptools
import requests.utils
from urllib3.util import create_urllib3_context

from baremetal_ha.drivers.redfish.access import Service

MAX_ANSWER_BYTES: Final = 2**20
# Seconds for which a CA file that has been replaced may still be trusted.
TRUST_KEPT_FOR: Final = 60
HEADERS: Final = {
    "Accept": "*/*",
    "Accept-Encoding": "identity",
    "Cache-Control": "no-cache",
    "Connection": "close",
    "OData-Version": "4.0",
    "User-Agent": requests.utils.default_user_agent(),
}


class Answer(asyncio.Protocol):
    def __init__(self) -> None:
        self.complete: asyncio.Future[tuple[int, bytes]] = asyncio.Future()
        self._parser: httptools.HttpResponseParser | None = httptools.HttpResponseParser(self)
        self._chunks: list[bytes] = []
        self._received = 0

    def data_received(self, data: bytes) -> None:
        self._received += len(data)
        if self._parser is None or self._received > MAX_ANSWER_BYTES:
            return self._end(0)
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            self._end(0)
        return None

    def on_body(self, chunk: bytes) -> None:
        self._chunks.append(chunk)

    def on_message_complete(self) -> None:
        self._end(self.status)

    @property
    def status(self) -> int:
        return self._parser.get_status_code() if self._parser else 0

    def connection_lost(self, exc: Exception | None) -> None:
        # An answer with no length ends here. One that was cut short is no JSON.
        self.on_message_complete()
        # It refers back to us, and cycles would keep the garbage collector busy.
        self._parser = None

    def _end(self, status: int) -> None:
        if not self.complete.done():
            self.complete.set_result((status, b"".join(self._chunks)))


async def get(
    service: Service, path: str, headers: Mapping[str, str], reader: Callable[[], Answer] = Answer
) -> tuple[int, bytes]:
    """The status, 0 if there is none, and the body. The caller limits the time."""
    host = service.name.removesuffix(":443" if service.scheme == "https" else ":80")
    lines = (f"{name}: {value}\r\n" for name, value in {**HEADERS, **headers}.items())
    request = f"GET {path} HTTP/1.1\r\nHost: {host}\r\n{''.join(lines)}\r\n".encode("latin-1")
    transport, answer = await asyncio.get_running_loop().create_connection(
        reader, service.host, service.port, ssl=_tls_for(service)
    )
    try:
        transport.write(request)
        return await answer.complete
    finally:
        # Sends TLS's closing alert, but does not wait for the BMC's.
        transport.close()
        transport.abort()


def _tls_for(service: Service) -> ssl.SSLContext | None:
    if service.scheme != "https":
        return None
    period = int(time.monotonic() // TRUST_KEPT_FOR)
    return _tls(service.verify, service.tls_minimum_version, service.tls_ciphers, period)


@lru_cache(maxsize=256)
def _tls(
    verify: bool | str, oldest: str | None, ciphers: str | None, _period: int
) -> ssl.SSLContext:
    """Trusts what requests trusts."""
    context = create_urllib3_context(
        cert_reqs=ssl.CERT_REQUIRED if verify else ssl.CERT_NONE,
        ciphers=ciphers,
        ssl_minimum_version=ssl.TLSVersion[f"TLSv{oldest.replace('.', '_')}"] if oldest else None,
    )
    if verify is True:
        named = os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE")
        verify = named or requests.utils.DEFAULT_CA_BUNDLE_PATH
    if verify:
        context.load_verify_locations(**{"capath" if os.path.isdir(verify) else "cafile": verify})
    return context
