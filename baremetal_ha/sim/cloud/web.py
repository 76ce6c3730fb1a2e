"""Routing, fault injection and a record of requests, on one socket."""

import json
import re
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from baremetal_ha.model.json import JsonObject

FAULT_NAMES = {
    400: "badRequest",
    401: "error",
    403: "forbidden",
    404: "itemNotFound",
    409: "conflictingRequest",
    429: "overLimit",
    503: "serviceUnavailable",
}


@dataclass
class Request:
    method: str
    path: str
    query: dict[str, str]
    headers: Mapping[str, str]
    body: JsonObject
    status: int | None = None

    @property
    def action(self) -> str | None:
        return next(iter(self.body), None) if self.path.endswith("/action") else None


@dataclass
class Reply:
    body: JsonObject | bytes | None = None
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    delay: float = 0


class Refusal(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        fault = {"code": status, "message": message}
        self.reply = Reply({FAULT_NAMES.get(status, "computeFault"): fault}, status)


Route = tuple[str, str, Callable[..., Reply]]


def versions(only: str, url: str) -> Reply:
    links = [{"rel": "self", "href": url}]
    return Reply({"versions": [{"id": only, "status": "CURRENT", "links": links}]})


def dispatch(routes: list[Route], request: Request, prefix: str) -> Reply:
    path = request.path.removeprefix(prefix).rstrip("/")
    for method, template, handler in routes:
        found = re.fullmatch(re.escape(template).replace(r"\{\}", "([^/]+)"), path)
        if found and method == request.method:
            return handler(request, *found.groups())
    raise Refusal(404, f"The simulator has no {request.method} {request.path}.")


def allow_only(body: JsonObject, *names: str) -> None:
    if unknown := body.keys() - set(names):
        raise Refusal(400, f"Additional properties are not allowed: {sorted(unknown)}")


@dataclass
class Fault:
    """Spoils the requests whose "METHOD path action" contains the regular expression `match`."""

    match: str
    status: int | None = None  # 0 drops the connection, None lets the real answer through
    times: int | None = None  # None lasts until the fault is removed
    after_acting: bool = False
    delay: float = 0
    then: Callable[[Request], object] | None = None  # runs just before the answer leaves
    fired: int = 0

    def applies_to(self, request: Request) -> bool:
        spent = self.times is not None and self.fired >= self.times
        line = f"{request.method} {request.path} {request.action or ''}"
        return not spent and re.search(self.match, line) is not None


class WebServer(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, port: int, application: Callable[[Request], Reply]) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.requests: list[Request] = []
        self.faults: list[Fault] = []
        self.closing = threading.Event()
        self._application = application
        self._lock = threading.Lock()

    def answer(self, request: Request) -> Reply:
        with self._lock:
            self.requests.append(request)
            fault = next((f for f in self.faults if f.applies_to(request)), Fault(""))
            fault.fired += 1
        reply = Refusal(fault.status or 0, "The simulator was told to fail.").reply
        if fault.status is None:
            reply = self._act(request)
        elif fault.after_acting:
            self._act(request)
        if fault.then:
            fault.then(request)
        self.closing.wait(fault.delay + reply.delay)
        request.status = reply.status
        return reply

    def _act(self, request: Request) -> Reply:
        try:
            return self._application(request)
        except Refusal as refusal:
            return refusal.reply
        except (KeyError, TypeError, ValueError) as error:
            return Refusal(400, f"Invalid input: {error!r}").reply


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: WebServer

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        text = self.rfile.read(int(self.headers.get("Content-Length") or 0))
        if self.server.closing.is_set():
            self.close_connection = True
            return
        try:
            body = dict(json.loads(text or "{}"))
        except (TypeError, ValueError):
            self._send(Refusal(400, "Malformed request body").reply)
            return
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.command, url.path, dict(parse_qsl(url.query)), headers, body)
        self._send(self.server.answer(request))

    do_POST = do_PUT = do_DELETE = do_GET

    def _send(self, reply: Reply) -> None:
        if not reply.status:
            self.close_connection = True
            return
        body = b"" if reply.body is None else reply.body
        text = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(reply.status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(text)))
        for name, value in reply.headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text)

    def log_message(self, format: str, *args: Any) -> None:
        pass
