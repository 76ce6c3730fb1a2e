"""Runs the application on threads, and takes its answer a piece at a time."""

import asyncio
import logging
import queue
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from email.utils import formatdate
from functools import lru_cache
from typing import Any, Final
from wsgiref.types import WSGIApplication

from baremetal_ha.api.httpd.parser import Request

LOG = logging.getLogger(__name__)

PIECE: Final = 128 * 1024
FEW_THREADS: Final = 8
HELD_UP_AFTER: Final = 0.05
_date: Final = lru_cache(maxsize=1)(lambda second: formatdate(second, usegmt=True))


class Threads:
    """Beyond a few, it starts threads only while those that it has are all held up.

    More would finish no sooner, and would take the interpreter from the threads that fence.
    """

    def __init__(self, most: int) -> None:
        self._most, self._started, self._busy, self._done = most, 0, 0, 0
        self._jobs: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._watching = False
        self._grow()

    async def run(self, work: Callable[[], bytes]) -> bytes:
        self._busy += 1
        self._grow_to(FEW_THREADS)
        if not self._watching:
            self._watch()
        self._jobs.put((work, outcome := asyncio.get_running_loop().create_future()))
        try:
            return await outcome  # type: ignore[no-any-return]
        finally:
            self._busy -= 1
            self._done += 1

    def _watch(self, done_before: int | None = None) -> None:
        if done_before == self._done:
            self._grow_to(self._started * 3 // 2 + 1)
        self._watching = self._started < min(self._busy, self._most)
        if self._watching:
            asyncio.get_running_loop().call_later(HELD_UP_AFTER, self._watch, self._done)

    def _grow_to(self, size: int) -> None:
        # If no more can start, those that run will do the work.
        with suppress(RuntimeError):
            while self._started < min(size, self._busy, self._most):
                self._grow()

    def close(self) -> None:
        for _ in range(self._started):
            self._jobs.put(None)

    def _grow(self) -> None:
        threading.Thread(target=self._work, name="api", daemon=True).start()
        self._started += 1

    def _work(self) -> None:
        while _carry_out(self._jobs.get()):
            pass


def _carry_out(job: tuple[Callable[[], bytes], asyncio.Future[bytes]] | None) -> bool:
    if job is None:
        return False
    work, outcome = job
    result: Any
    try:
        settle, result = outcome.set_result, work()
    except Exception as error:
        settle, result = outcome.set_exception, error  # type: ignore[assignment]
    with suppress(RuntimeError):  # The server has stopped meanwhile.
        outcome.get_loop().call_soon_threadsafe(lambda: outcome.done() or settle(result))
    return True


class Answer:
    def __init__(self, app: WSGIApplication, request: Request) -> None:
        self._app, self._request = app, request
        self._body: Iterable[bytes] = ()
        self._headers: list[tuple[str, str]] = []
        self.status, self.finished = "", False

    def begin(self) -> bytes:
        request = self._request
        try:
            self._body = self._app(request.environ, self._start_response)
            self._chunks = iter(self._body)
            piece = self.next_piece()
            has_end = self.status[:3] in ("204", "304") or any(
                name.lower() == "content-length" for name, _ in self._headers
            )
            request.keep_alive &= has_end
            return head(self.status, self._headers, keep_alive=request.keep_alive) + piece
        except Exception:
            LOG.exception("The request failed")
            self.finished, request.keep_alive = True, False
            return refusal("500 Internal Server Error")
        finally:
            request.body.close()

    def next_piece(self) -> bytes:
        piece = b""
        for chunk in self._chunks:
            piece += chunk
            if len(piece) >= PIECE:
                return piece
        self.finished = True
        return piece

    def close(self) -> None:
        getattr(self._body, "close", int)()

    def _start_response(self, status: str, headers: list[tuple[str, str]], _: Any = None) -> Any:
        self.status, self._headers = status, headers


def head(status: str, headers: Iterable[tuple[str, str]], *, keep_alive: bool) -> bytes:
    lines = [f"{name}: {value}" for name, value in headers]
    if any("\n" in line or "\r" in line for line in lines):
        raise ValueError("A header holds a line break.")
    ours = f"HTTP/1.1 {status}\r\nServer: baremetal-ha\r\nDate: {_date(int(time.time()))}"
    connection = f"Connection: {'keep-alive' if keep_alive else 'close'}\r\n\r\n"
    return "\r\n".join([ours, *lines, connection]).encode("latin-1")


def refusal(status: str) -> bytes:
    headers = [("Content-Type", "text/plain"), ("Content-Length", str(len(status)))]
    return head(status, headers, keep_alive=False) + status.encode()
