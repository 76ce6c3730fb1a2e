"""Serves local images to the service while the command runs."""

import secrets
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from baremetal_ha.api.bulk.deploy.images import Image
from baremetal_ha.drivers.bmc.fields import authority
from baremetal_ha.model.errors import Error
from baremetal_ha.model.json import JsonObject


class FileOffers:
    """Each is under a secret path."""

    def __init__(self, api_url: str) -> None:
        self._api = urlsplit(api_url)
        self._server: _Server | None = None
        self._paths: dict[Path, str] = {}

    def instance_info(self, image: Image | None) -> JsonObject:
        if not (image and image.file):
            return {}
        # The agents may have no way to this machine.
        return {"image_source": self._offer(image.file), "image_download_source": "local"}

    def close(self) -> None:
        if self._server:
            self._server.shutdown()
            self._server.server_close()

    def _offer(self, file: Path) -> str:
        server = self._server = self._server or self._listen()
        path = self._paths.setdefault(file, f"/{secrets.token_hex(16)}/{quote(file.name)}")
        server.files[path] = file
        return f"http://{authority(str(server.server_address[0]), server.server_port)}{path}"

    def _listen(self) -> "_Server":
        """On the one address by which this machine reaches the service."""
        try:
            found = socket.getaddrinfo(self._api.hostname, self._api.port or 443)
            family, *_, api = min(found, key=lambda each: each[0])
            with socket.socket(family, socket.SOCK_DGRAM) as route:
                route.connect(api)
                server = _Server(family, route.getsockname()[0])
        except OSError as error:
            raise Error(f"Cannot serve the image: {error.strerror}. Give a URL.") from None
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        return server


class _Server(ThreadingHTTPServer):
    def __init__(self, family: int, host: str) -> None:
        self.address_family = family
        self.files: dict[str, Path] = {}
        super().__init__((host, 0), _Handler, bind_and_activate=False)
        # The usual way to bind looks the address's name up, which can take long.
        self.socket.bind((host, 0))
        self.server_address = self.socket.getsockname()
        self.server_port = self.socket.getsockname()[1]
        self.server_activate()


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 60

    def do_GET(self) -> None:
        path = self.server.files.get(self.path)
        # The service reports a download that breaks off.
        with suppress(OSError):
            if path is None:
                self.send_error(404)
                return
            with path.open("rb") as file:
                self.send_response(200)
                self.send_header("Content-Length", str(path.stat().st_size))
                self.end_headers()
                self.connection.sendfile(file)

    def log_message(self, format: str, *args: Any) -> None:
        """A line here would break into the progress display."""
