"""Turns the bytes of one connection into WSGI requests."""

import io
import re
from collections import deque
from dataclasses import dataclass, field
from typing import Any, Final
from urllib.parse import unquote_to_bytes

import httptools

from baremetal_ha.api.body import LONGEST_BODY

MAX_HEADER_BYTES: Final = 64 * 1024
MAX_PIPELINED: Final = 32
_QUOTED_SLASH: Final = re.compile(rb"%2[Ff]")
_PRINTABLE: Final = re.compile(r"[ -~]*")


class _Stop(Exception):
    """Ends the parsing of a connection."""


@dataclass
class Request:
    environ: dict[str, Any]
    keep_alive: bool
    length: int  # as it was announced, or 0
    expects_continue: bool
    body: io.BytesIO = field(default_factory=io.BytesIO)
    received: int = 0
    complete: bool = False


class Parser:
    """Of a body over `most_kept` bytes only the length is passed on, for the API to refuse."""

    def __init__(self, environ: dict[str, Any], most_kept: int) -> None:
        self.requests: deque[Request] = deque()
        self.refusal: str | None = None  # the status for what follows `requests`
        self._environ, self._most_kept = environ, most_kept
        self._parser: Any = httptools.HttpRequestParser(self)
        self._without_progress = 0
        self.on_message_begin()

    def feed(self, data: bytes) -> None:
        # The library buffers a header or a chunk's first line of any length.
        self._without_progress += len(data)
        try:
            self._parser.feed_data(data)
        except httptools.HttpParserUpgrade as upgrade:
            # Java offers HTTP/2 like this, and the library then skips the body.
            lines = (b"%s: %s\r\n" % pair for pair in self._headers if pair[0] != b"upgrade")
            head = b"%s %s HTTP/1.1\r\n%s\r\n" % (self._method, self._url, b"".join(lines))
            self._parser = httptools.HttpRequestParser(self)
            self.feed(head + data[upgrade.args[0] :])
        except httptools.HttpParserError:
            self.refusal = self.refusal or "400 Bad Request"
        if self._without_progress > MAX_HEADER_BYTES:
            self.refusal = "431 Request Header Fields Too Large"

    def close(self) -> None:
        # It refers back to us, and cycles would keep the garbage collector busy.
        self._parser = None

    def on_message_begin(self) -> None:
        self._url, self._head_size = b"", 0
        self._headers: list[tuple[bytes, bytes]] = []
        if len(self.requests) >= MAX_PIPELINED:
            self.requests[-1].keep_alive = False
            raise _Stop

    def on_url(self, part: bytes) -> None:
        self._url += part

    def on_header(self, name: bytes, value: bytes) -> None:
        self._head_size += len(name) + len(value) + 4
        if self._head_size + len(self._url) > MAX_HEADER_BYTES:
            self.refusal = "431 Request Header Fields Too Large"
            raise _Stop
        # WSGI would mistake X_Forwarded_Host, which a proxy lets through, for X-Forwarded-Host.
        if b"_" not in name:
            self._headers.append((name.lower(), value))

    def on_headers_complete(self) -> None:
        self._without_progress, self._method = 0, self._parser.get_method()
        if self._method == b"CONNECT":
            raise _Stop
        if self._parser.should_upgrade():
            return
        environ = self._read_head()
        length = int(environ.pop("HTTP_CONTENT_LENGTH", 0))
        waits = environ.pop("HTTP_EXPECT", "").lower() == "100-continue"
        self.requests.append(Request(environ, self._parser.should_keep_alive(), length, waits))
        if length > (self._most_kept if waits else LONGEST_BODY):
            self._cut_short()

    def on_body(self, chunk: bytes) -> None:
        self._without_progress, request = 0, self.requests[-1]
        request.received += len(chunk)
        if max(request.length, request.received) <= self._most_kept:
            request.body.write(chunk)
        elif request.received > LONGEST_BODY:
            self._cut_short()

    def on_message_complete(self) -> None:
        if not self._parser.should_upgrade():
            self._without_progress, request = 0, self.requests[-1]
            # Cut to size like this, the body is read without a copy.
            request.body = io.BytesIO(request.body.getvalue())
            request.environ["wsgi.input"] = request.body
            request.environ["CONTENT_LENGTH"] = str(max(request.length, request.received))
            request.complete = True

    def _cut_short(self) -> None:
        self.on_message_complete()
        self.requests[-1].keep_alive = False
        raise _Stop

    def _read_head(self) -> dict[str, Any]:
        url = httptools.parse_url(self._url)
        # A quoted slash stays quoted, so that it separates no segments.
        path = b"%2F".join(map(unquote_to_bytes, _QUOTED_SLASH.split(url.path or b"/")))
        environ = self._environ | {
            "REQUEST_METHOD": self._method.decode(),
            "PATH_INFO": path.decode("latin-1"),
            "QUERY_STRING": (url.query or b"").decode("latin-1"),
            "SERVER_PROTOCOL": f"HTTP/{self._parser.get_http_version()}",
        }
        for name, value in self._headers:
            key = f"HTTP_{name.decode().upper().replace('-', '_')}"
            text = value.decode("latin-1").rstrip(" \t")
            environ[key] = f"{environ[key]}, {text}" if key in environ else text
        environ["CONTENT_TYPE"] = environ.pop("HTTP_CONTENT_TYPE", "")
        if not _PRINTABLE.fullmatch(environ.get("HTTP_HOST", "")):
            raise _Stop
        return environ
