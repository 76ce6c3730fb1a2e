"""The HTTP and JSON conventions that the simulated Redfish services share."""

import base64
import json
import select
import socket
from collections.abc import Callable, Collection, Generator, Iterable
from contextlib import closing
from dataclasses import dataclass, field, replace
from email.message import Message
from http.server import BaseHTTPRequestHandler
from typing import Any

from baremetal_ha.model.json import JsonObject

ROOT = "/redfish/v1"
SYSTEM = f"{ROOT}/Systems/1"
MANAGER = f"{ROOT}/Managers/1"
CHASSIS = f"{ROOT}/Chassis/1"


@dataclass
class Reply:
    body: JsonObject | None = None
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    # What is sent if there is no JSON body.
    page: bytes = b""
    # Server-sent events, in place of a body. An empty one only lets us see if the client has gone.
    stream: Generator[bytes, None, None] | None = None


class Refusal(Exception):
    def __init__(self, status: int, code: str, message: str, *properties: str) -> None:
        super().__init__(message)
        info = {
            "MessageId": code if "." in code else f"Base.1.12.{code}",
            "Message": message,
            "Severity": "Critical",
            "RelatedProperties": [f"#/{name}" for name in properties],
        }
        error = {
            "code": "Base.1.12.GeneralError",
            "message": "A general error has occurred. See ExtendedInfo for more information.",
            "@Message.ExtendedInfo": [info],
        }
        self.reply = Reply({"error": error}, status)


class Silence(Exception):
    """Leave the client waiting until it gives up."""


class HangUp(Exception):
    """Close the connection without an answer."""


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    headers: Message
    body: JsonObject
    connection_reused: bool
    query: str = ""
    # A body that is not JSON.
    upload: bytes = b""

    @property
    def basic_credentials(self) -> tuple[str, str] | None:
        scheme, _, encoded = self.headers.get("Authorization", "").partition(" ")
        if scheme != "Basic":
            return None
        username, _, password = base64.b64decode(encoded).decode(errors="replace").partition(":")
        return username, password

    def require(self, name: str) -> Any:
        if name not in self.body:
            message = f"The action requires the parameter {name} to be present in the request body."
            raise Refusal(400, "ActionParameterMissing", message, name)
        return self.body[name]

    def choice(self, name: str, allowed: Collection[str]) -> str:
        return one_of(name, self.require(name), allowed)


Handler = Callable[[Request], Reply]
# A key is a method and a path, in which * stands for one segment.
Routes = dict[tuple[str, str], Handler]


def one_of(name: str, value: object, allowed: Collection[str]) -> str:
    if not isinstance(value, str) or value not in allowed:
        message = f"The value {value} for {name} is not in the list of acceptable values."
        raise Refusal(400, "PropertyValueNotInList", message, name)
    return value


def missing(request: Request) -> Refusal:
    return Refusal(404, "ResourceMissingAtURI", f"The resource at {request.path} was not found.")


def link(path: str) -> JsonObject:
    return {"@odata.id": path}


def resource(path: str, schema: str, **properties: object) -> Reply:
    name = schema.partition(".")[0]
    identity = {"@odata.type": f"#{schema}.{name}", "Id": path.rpartition("/")[2], "Name": name}
    return Reply(link(path) | identity | properties)


def collection(path: str, members: Iterable[object], **properties: object) -> Reply:
    links = [link(f"{path}/{member}") for member in members]
    body = {"Name": "Collection", "Members": links, "Members@odata.count": len(links)}
    return Reply(link(path) | body | properties)


def converse(connection: socket.socket, answer: Handler) -> None:
    """Answer requests on the connection until either side ends it."""
    _Conversation(connection, answer)


class _Conversation(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def __init__(self, connection: socket.socket, answer: Handler) -> None:
        self._answer = answer
        self._reused = False
        super().__init__(connection, ("", 0), None)  # type: ignore[arg-type]

    def do_GET(self) -> None:
        try:
            reply = self._answer(self._read())
        except Refusal as refusal:
            reply = refusal.reply
        except (Silence, HangUp) as ending:
            if isinstance(ending, Silence):
                self.rfile.read()
            self.close_connection = True
            return
        finally:
            self._reused = True
        if reply.stream:
            self._send_stream(reply.stream)
            return
        content = reply.page if reply.body is None else json.dumps(reply.body).encode()
        self.send_response(204 if reply.status == 200 and not content else reply.status)
        framing = {"Content-Type": "application/json", "Content-Length": str(len(content))}
        for name, value in (framing | reply.headers).items():
            self.send_header(name, value)
        if self.close_connection:
            self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_PATCH = do_DELETE = do_GET

    def _send_stream(self, stream: Generator[bytes, None, None]) -> None:
        self.close_connection = True
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        client = select.poll()
        client.register(self.connection, select.POLLIN)
        with closing(stream):
            for event in stream:
                if client.poll(0):
                    return
                self.wfile.write(event)
                self.wfile.flush()

    def _read(self) -> Request:
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path, _, query = self.path.partition("?")
        request = Request(self.command, path.rstrip("/"), self.headers, {}, self._reused, query)
        if self.headers.get_content_type() in ("multipart/form-data", "application/octet-stream"):
            return replace(request, upload=content)
        try:
            body = json.loads(content or "{}")
        except ValueError:
            body = None
        if not isinstance(body, dict):
            raise Refusal(400, "MalformedJSON", "The request body is not a JSON object.")
        return replace(request, body=body)

    def log_message(self, format: str, *args: object) -> None:
        pass
