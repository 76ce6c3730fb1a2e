"""One GET at a fraction of the usual cost. What is out of the ordinary is left to `transport`.

Each has a connection of its own, since a BMC has few and drops those that are used again.
"""

import asyncio
import errno
import os
import select
import socket
import ssl
from collections.abc import Callable, Generator, Mapping
from contextlib import closing, suppress
from functools import partial
from typing import Final, NamedTuple, TypeVar

import httptools
import requests.utils
from urllib3.util import create_urllib3_context

from baremetal_ha.drivers.bmc.probing import Addresses, addresses_of, look_up
from baremetal_ha.drivers.redfish.access import Service
from baremetal_ha.outbound.deadlines import deadline
from baremetal_ha.outbound.tls_cache import shared_for_a_minute

T = TypeVar("T")

MAX_ANSWER_BYTES: Final = 2**20
# P-256, which TLS 1.3 requires of every server. With OpenSSL 3.0's own first choice, X25519, a
# handshake took four times the CPU.
CHEAPEST_CURVE: Final = "prime256v1"
HEADERS: Final = {
    "Accept": "*/*",
    "Accept-Encoding": "identity",
    "Cache-Control": "no-cache",
    "Connection": "close",
    "OData-Version": "4.0",
    "User-Agent": requests.utils.default_user_agent(),
}

# The BMCs that have refused that curve, and then agreed on another.
_need_other_curves: Final[set[str]] = set()


class Answer:
    """An answer with no length ends with its connection. One that was cut short is no JSON."""

    def __init__(self) -> None:
        self._parser: httptools.HttpResponseParser | None = httptools.HttpResponseParser(self)
        self._chunks: list[bytes] = []
        self._received = 0
        # The status, 0 if there is none, and the body.
        self.whole: tuple[int, bytes] | None = None

    @property
    def status(self) -> int:
        return self._parser.get_status_code() if self._parser else 0

    def feed(self, data: bytes) -> None:
        self._received += len(data)
        if not data:
            return self.on_message_complete()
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

    def close(self) -> None:
        # It refers back to us, and cycles would keep the garbage collector busy.
        self._parser = None

    def _end(self, status: int) -> None:
        self.whole = self.whole or (status, b"".join(self._chunks))


class _Wait(NamedTuple):
    descriptor: int
    to_write: bool


_Steps = Generator[_Wait, None, T]


async def get(
    service: Service, path: str, headers: Mapping[str, str], reader: Callable[[], Answer] = Answer
) -> tuple[int, bytes]:
    """Holds no thread. The caller limits the time."""
    loop, answer = asyncio.get_running_loop(), reader()
    addresses = await addresses_of(service.host, service.port)
    with closing(_exchange(service, addresses, path, headers, answer)) as steps:
        for wait in steps:
            ready = asyncio.Event()
            (loop.add_writer if wait.to_write else loop.add_reader)(wait.descriptor, ready.set)
            try:
                await ready.wait()
            finally:
                (loop.remove_writer if wait.to_write else loop.remove_reader)(wait.descriptor)
    assert answer.whole
    return answer.whole


def get_now(
    service: Service, path: str, headers: Mapping[str, str], timeout: float
) -> tuple[int, bytes]:
    """The same, on the caller's thread."""
    with deadline(timeout) as limit:
        answer, addresses = Answer(), look_up(service.host, service.port)
        with closing(_exchange(service, addresses, path, headers, answer)) as steps:
            for wait in steps:
                poll = select.poll()
                poll.register(wait.descriptor, select.POLLOUT if wait.to_write else select.POLLIN)
                if not poll.poll(1000 * (limit.shorten(timeout) or 0)):
                    raise TimeoutError("timed out")
    assert answer.whole
    return answer.whole


def _exchange(
    service: Service, addresses: Addresses, path: str, headers: Mapping[str, str], answer: Answer
) -> _Steps[None]:
    """asyncio's own TLS would take a buffer of 256 KiB for each BMC, and need an event loop."""
    host = service.name.removesuffix(":443" if service.scheme == "https" else ":80")
    lines = (f"{name}: {value}\r\n" for name, value in {**HEADERS, **headers}.items())
    request = f"GET {path} HTTP/1.1\r\nHost: {host}\r\n{''.join(lines)}\r\n".encode("latin-1")
    with closing(answer):
        secure = service.scheme == "https"
        link = yield from _connect_securely(service, addresses) if secure else _connect(addresses)
        try:
            while request:
                sent = yield from _when_ready(link, partial(link.send, request), to_write=True)
                request = request[sent:]
            while answer.whole is None:
                # This is more than a TLS record, so nothing is left where a poll cannot see it.
                yield _Wait(link.fileno(), to_write=False)
                answer.feed((yield from _when_ready(link, partial(link.recv, 2**16))))
        finally:
            with link, suppress(OSError, ValueError):
                if isinstance(link, ssl.SSLSocket):
                    # Sends TLS's closing alert, but does not wait for the BMC's.
                    link.unwrap()


def _connect_securely(service: Service, addresses: Addresses) -> _Steps[socket.socket]:
    # An operator who names the ciphers has a policy, which a choice of ours must not narrow.
    if service.tls_ciphers or service.name in _need_other_curves:
        return (yield from _shake_hands(service, addresses, None))
    try:
        return (yield from _shake_hands(service, addresses, CHEAPEST_CURVE))
    except ssl.SSLCertVerificationError:
        raise
    except (ssl.SSLError, ConnectionResetError):
        link = yield from _shake_hands(service, addresses, None)
    _need_other_curves.add(service.name)
    return link


def _shake_hands(
    service: Service, addresses: Addresses, curve: str | None
) -> _Steps[socket.socket]:
    tls = _tls(service.verify, service.tls_minimum_version, service.tls_ciphers, curve)
    with (yield from _connect(addresses)) as plain:
        link = tls.wrap_socket(plain, server_hostname=service.host, do_handshake_on_connect=False)
    try:
        yield from _when_ready(link, link.do_handshake)
    except BaseException:
        link.close()
        raise
    return link


def _connect(addresses: Addresses) -> _Steps[socket.socket]:
    code = errno.EHOSTUNREACH
    for family, address in addresses:
        link = socket.socket(family, socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
        try:
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if (code := link.connect_ex(address)) == errno.EINPROGRESS:
                yield _Wait(link.fileno(), to_write=True)
                code = link.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
        finally:
            if code:
                link.close()
        if not code:
            return link
    raise OSError(code, os.strerror(code))


def _when_ready(link: socket.socket, call: Callable[[], T], *, to_write: bool = False) -> _Steps[T]:
    while True:
        try:
            return call()
        except ssl.SSLWantReadError:
            blocked_writing = False
        except ssl.SSLWantWriteError:
            blocked_writing = True
        except BlockingIOError:
            blocked_writing = to_write
        yield _Wait(link.fileno(), blocked_writing)


@shared_for_a_minute
def _tls(
    verify: bool | str, oldest: str | None, ciphers: str | None, curve: str | None
) -> ssl.SSLContext:
    """Trusts what requests trusts."""
    context = create_urllib3_context(
        cert_reqs=ssl.CERT_REQUIRED if verify else ssl.CERT_NONE,
        ciphers=ciphers,
        ssl_minimum_version=ssl.TLSVersion[f"TLSv{oldest.replace('.', '_')}"] if oldest else None,
    )
    if curve:
        context.set_ecdh_curve(curve)
    if verify is True:
        named = os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE")
        verify = named or requests.utils.DEFAULT_CA_BUNDLE_PATH
    if verify:
        context.load_verify_locations(**{"capath" if os.path.isdir(verify) else "cafile": verify})
    return context
