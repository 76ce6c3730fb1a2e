"""The socket at which the demo takes a visitor's orders from the dashboard."""

import json
import secrets
import socket
from collections.abc import Iterable
from contextlib import ExitStack
from wsgiref.types import StartResponse, WSGIEnvironment

import webob

from baremetal_ha.api.call import json_response
from baremetal_ha.api.httpd.connections import Server
from baremetal_ha.cli.demo.controls import Controls
from baremetal_ha.model.errors import Error, Invalid
from baremetal_ha.model.json import JsonObject


class ControlServer:
    """Only the service, which authenticates the visitor, is told the secret path."""

    def __init__(self, cleanup: ExitStack) -> None:
        # None while the story plays, which an order would spoil.
        self.controls: Controls | None = None
        self._path = f"/{secrets.token_hex()}"
        listening = socket.create_server(("127.0.0.1", 0))
        server = Server(self._serve, listening, threads=4, connections=16, largest_body=2**16)
        cleanup.callback(server.stop)
        self.url = f"http://127.0.0.1:{listening.getsockname()[1]}{self._path}"

    def _serve(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        request = webob.Request(environ)
        try:
            if not secrets.compare_digest(request.path, self._path):
                raise Invalid("Use the dashboard.")
            response = json_response(200, self._answer(request))
        except Error as error:
            response = json_response(409, {"message": str(error)})
        return response(environ, start_response)

    def _answer(self, request: webob.Request) -> JsonObject:
        if request.method == "GET":
            return {"groups": self.controls.describe() if self.controls else []}
        match json.loads(request.body):
            case {"name": str(name), "order": str(order)} if self.controls:
                return {"watch": self.controls.obey(name, order)}
        raise Invalid("An order needs 'name' and 'order', and the demo's story must have ended.")
