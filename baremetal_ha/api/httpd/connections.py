"""Accepts clients, talks to each, and sheds those that keep others waiting."""

import asyncio
import asyncio.sslproto
import logging
import math
import socket
import ssl
import sys
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, Final
from wsgiref.types import WSGIApplication

from baremetal_ha.api.body import LONGEST_BODY
from baremetal_ha.api.httpd.answers import PIECE, Answer, Threads, refusal
from baremetal_ha.api.httpd.parser import Parser, Request
from baremetal_ha.cluster.workers import Loop

LOG = logging.getLogger(__name__)

# Seconds for which a client may keep us waiting. If there is no room, it may wait only `GRACE` to
# begin a request, and `PATIENCE` in a transfer. `SLOWEST` bytes a second count as no waiting.
IDLE_TIMEOUT: Final = 60
GRACE: Final = 0.1
PATIENCE: Final = 2.0
SLOWEST: Final = 16 * 1024
# Bodies over `SMALL_BODY` share `BODY_MEMORY`, so a report of a failure never waits for it.
SMALL_BODY: Final = 64 * 1024
BODY_MEMORY: Final = LONGEST_BODY
# A refusal costs work too, so a caller who ignores Retry-After cannot get many of them.
PAUSE_BEFORE_429: Final = 0.5
STOP_PATIENCE: Final = 5
_TICK: Final = 0.02

# asyncio would keep 256 KiB for each TLS connection, however idle.
asyncio.sslproto.SSLProtocol.max_size = 32 * 1024


@dataclass(eq=False)
class _Client:
    address: str
    due: float  # from when it may be shed; never while a thread works for it
    task: "asyncio.Task[None] | None" = None
    reserved: int = 0
    answering: bool = False


class Server:
    def __init__(
        self,
        app: WSGIApplication,
        listening: socket.socket,
        *,
        threads: int,
        connections: int,
        largest_body: int,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        self.tls = tls  # A new one counts from the next connection.
        self._app, self._socket = app, listening
        self._most_clients, self._largest_body = connections, largest_body
        self._port = listening.getsockname()[1]
        self._clients: set[_Client] = set()
        self._reserved = 0
        self._complained_at = -math.inf
        self._threads = Threads(threads)
        self._loop, self._stopping = asyncio.new_event_loop(), asyncio.Event()
        self._thread = Loop(self._run, "api")
        self._thread.start()

    def stop(self) -> None:
        """Lets the requests in flight finish."""
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._stopping.set)
            self._thread.join()

    def _run(self) -> None:
        with closing(self._threads), asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve())

    async def _serve(self) -> None:
        with self._socket:
            async with asyncio.TaskGroup() as group:
                duties = group.create_task(self._accept()), group.create_task(self._expire())
                await self._stopping.wait()
                for duty in duties:
                    duty.cancel()
        if answering := [each.task for each in self._clients if each.answering and each.task]:
            await asyncio.wait(answering, timeout=STOP_PATIENCE)

    async def _accept(self) -> None:
        self._socket.setblocking(False)
        while True:
            try:
                sock, peer = await self._loop.sock_accept(self._socket)
            except OSError as error:
                self._complain(f"Cannot accept a connection: {error.strerror}")
                self._shed(self._clients, "no descriptor is left")
                await asyncio.sleep(_TICK)
                continue
            while len(self._clients) >= self._most_clients:
                if not self._shed(self._clients, f"all {self._most_clients} connections are taken"):
                    await asyncio.sleep(_TICK)
            self._clients.add(client := _Client(peer[0], time.monotonic() + GRACE))
            client.task = asyncio.create_task(self._attend(client, sock))
            await asyncio.sleep(0)  # Or a flood of new clients would stall those that we have.

    async def _expire(self) -> None:
        while True:
            await asyncio.sleep(IDLE_TIMEOUT / 10)
            overdue = time.monotonic() - IDLE_TIMEOUT
            for client in [each for each in self._clients if each.due < overdue]:
                self._drop(client)

    def _shed(self, among: set[_Client], reason: str) -> bool:
        slowest = min(among, key=attrgetter("due"), default=None)
        if slowest is None or slowest.due > time.monotonic():
            return False
        self._complain(f"Dropping idle and slow clients, such as {slowest.address}: {reason}")
        self._drop(slowest)
        return True

    def _drop(self, client: _Client) -> None:
        self._clients.discard(client)
        self._release(client)
        if client.task:
            client.task.cancel()

    def _complain(self, message: str) -> None:
        if time.monotonic() - self._complained_at > 60:
            self._complained_at = time.monotonic()
            LOG.warning("Port %d: %s", self._port, message)

    async def _attend(self, client: _Client, sock: socket.socket) -> None:
        reader, transport = asyncio.StreamReader(SMALL_BODY // 2), None
        parser = Parser(self._environ(client), self._largest_body)
        try:
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            transport, protocol = await self._loop.connect_accepted_socket(
                lambda: asyncio.StreamReaderProtocol(reader), sock, ssl=self.tls
            )
            writer = asyncio.StreamWriter(transport, protocol, reader, self._loop)
            await self._converse(client, parser, reader, writer)
            writer.close()
            await writer.wait_closed()
        except OSError as error:
            LOG.debug("Lost the connection from %s: %s", client.address, error)
        except Exception:
            LOG.exception("Cannot serve %s", client.address)
        finally:
            client.task = None
            self._drop(client)
            parser.close()
            transport.abort() if transport else sock.close()

    async def _converse(
        self,
        client: _Client,
        parser: Parser,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
    ) -> None:
        while request := await self._receive(client, parser, reader, writer):
            client.answering = True
            await self._answer(client, request, writer)
            client.answering, client.due = False, time.monotonic() + GRACE
            if not request.keep_alive or self._stopping.is_set():
                break
        else:
            if parser.refusal:
                writer.write(refusal(parser.refusal))
        if parser.refusal:
            # To close on a client that is still sending would cost it our answer.
            if writer.can_write_eof():
                writer.write_eof()
            with suppress(TimeoutError):
                async with asyncio.timeout(PATIENCE):
                    for _ in range(16):
                        await reader.read(SMALL_BODY)

    async def _receive(
        self,
        client: _Client,
        parser: Parser,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
    ) -> Request | None:
        while not ((request := next(iter(parser.requests), None)) and request.complete):
            if parser.refusal:
                return None
            if request and request.expects_continue:
                request.expects_continue = False
                writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
            if request and request.body.tell() > SMALL_BODY and not client.reserved:
                await self._reserve(client, request.length or self._largest_body)
            if not (data := await reader.read(SMALL_BODY)):
                return None
            parser.feed(data)
            client.due = min(client.due + len(data) / SLOWEST, time.monotonic() + PATIENCE)
        return parser.requests.popleft()

    async def _reserve(self, client: _Client, size: int) -> None:
        while self._reserved + size > BODY_MEMORY:
            holders = {each for each in self._clients if each.reserved}
            if not self._shed(holders, "large bodies have taken all their memory"):
                await asyncio.sleep(10 * _TICK)
        client.reserved, client.due = size, time.monotonic() + PATIENCE
        self._reserved += size

    def _release(self, client: _Client) -> None:
        self._reserved -= client.reserved
        client.reserved = 0

    async def _answer(
        self, client: _Client, request: Request, writer: asyncio.StreamWriter
    ) -> None:
        with closing(Answer(self._app, request)) as answer:
            work = answer.begin
            while not answer.finished:
                client.due = math.inf
                piece, work = memoryview(await self._threads.run(work)), answer.next_piece
                self._release(client)
                if answer.status.startswith("429"):
                    client.due = time.monotonic() + GRACE
                    await asyncio.sleep(PAUSE_BEFORE_429)
                for start in range(0, len(piece), 2 * PIECE):
                    client.due = time.monotonic() + PATIENCE
                    writer.write(piece[start : start + 2 * PIECE])
                    await writer.drain()

    def _environ(self, client: _Client) -> dict[str, Any]:
        return {
            "REMOTE_ADDR": client.address,
            "SCRIPT_NAME": "",
            "SERVER_NAME": "baremetal-ha",
            "SERVER_PORT": str(self._port),
            "wsgi.errors": sys.stderr,
            "wsgi.multiprocess": False,
            "wsgi.multithread": True,
            "wsgi.run_once": False,
            "wsgi.url_scheme": "https" if self.tls else "http",
            "wsgi.version": (1, 0),
        }
