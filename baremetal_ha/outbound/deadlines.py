"""One deadline for the whole of an HTTP call.

A socket's timeout starts again with each byte, so a peer that sends or takes one byte a second
would keep a call open for ever. These connections shorten it to the time that is left.
"""

import http.client
import io
import math
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Final

_SLICE: Final = 16 * 1024  # one TLS record, which is the most that one timeout covers


@dataclass
class Deadline:
    at: float

    def shorten(self, timeout: float | None) -> float | None:
        if (left := self.at - time.monotonic()) <= 0:
            raise TimeoutError("timed out")
        return timeout if left == math.inf else min(left, timeout or left)


_CURRENT: Final[ContextVar[Deadline]] = ContextVar("deadline")


def current() -> Deadline:
    return _CURRENT.get(None) or Deadline(math.inf)


@contextmanager
def deadline(seconds: float) -> Iterator[Deadline]:
    """For all calls in the block together. An enclosing deadline that is earlier still holds."""
    token = _CURRENT.set(own := Deadline(min(time.monotonic() + seconds, current().at)))
    try:
        yield own
    finally:
        _CURRENT.reset(token)


class _Reader(io.RawIOBase):
    def __init__(self, sock: socket.socket, raw: Any) -> None:
        self._socket, self._raw = sock, raw
        # Kept, since a download is read after its block has ended.
        self._deadline, self._timeout = current(), sock.gettimeout()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> Any:
        self._socket.settimeout(self._deadline.shorten(self._timeout))
        return self._raw.readinto(buffer)

    def close(self) -> None:
        super().close()
        self._raw.close()


class _Response(http.client.HTTPResponse):
    def __init__(self, sock: socket.socket, *args: Any, **options: Any) -> None:
        super().__init__(sock, *args, **options)
        self.fp = io.BufferedReader(_Reader(sock, self.fp.detach()))


class InTime(http.client.HTTPConnection):
    """Mixed into a connection of http.client or urllib3, it obeys `deadline`."""

    response_class = _Response

    def send(self, data: Any) -> None:
        if self.sock is None:
            self.connect()
        view, limit, timeout = memoryview(data), current(), self.sock.gettimeout()
        for start in range(0, len(view), _SLICE):
            self.sock.settimeout(limit.shorten(timeout))
            super().send(view[start : start + _SLICE])
