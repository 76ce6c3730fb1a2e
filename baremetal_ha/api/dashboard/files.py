"""Serves the pages. They hold no data, so they need no credentials."""

import hashlib
from collections.abc import Iterator
from importlib import resources
from importlib.resources.abc import Traversable
from pathlib import PurePosixPath
from typing import Final

from baremetal_ha.api.call import ApiCall, Response
from baremetal_ha.api.routing import Controller, expose
from baremetal_ha.model.errors import NotFound
from baremetal_ha.schemas.fields import quoted

# Trusted Types make the browser itself refuse text as markup.
CONTENT_SECURITY_POLICY: Final = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS: Final = {
    "Content-Security-Policy": CONTENT_SECURITY_POLICY,
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    # Checked on each load, so that an upgrade never leaves a mix of old and new modules.
    "Cache-Control": "no-cache",
}
_TYPES: Final = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}


class FilesController(Controller):
    def __init__(self) -> None:
        self._files = dict(_read(resources.files(__package__) / "static"))
        self._item = self  # a file's path has any number of segments

    @expose("GET", public=True)
    def index(self, call: ApiCall, *path: str) -> Response:
        return self.file("/".join(path))

    def file(self, name: str) -> Response:
        if name not in self._files:
            raise NotFound(f"The dashboard has no file {quoted(name)}.")
        body, kind = self._files[name], _TYPES[PurePosixPath(name).suffix]
        response = Response(body, content_type=kind, conditional_response=True)
        response.etag = hashlib.sha256(body).hexdigest()[:32]
        response.headers.update(_HEADERS.items())
        return response


def _read(folder: Traversable, prefix: str = "") -> Iterator[tuple[str, bytes]]:
    for entry in folder.iterdir():
        if entry.is_dir():
            yield from _read(entry, f"{prefix}{entry.name}/")
        elif PurePosixPath(entry.name).suffix in _TYPES:
            yield prefix + entry.name, entry.read_bytes()
