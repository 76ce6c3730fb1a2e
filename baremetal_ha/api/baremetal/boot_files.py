"""/boot/: scripts, loaders and images, for firmware, BMCs and agents. None has credentials."""

import logging
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO
from wsgiref.types import StartResponse, WSGIEnvironment

from oslo_utils import netutils
from webob import Request, Response
from webob.static import FileIter

from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.drivers.boot.scripts import IPXE_START
from baremetal_ha.inventory.boot_files import BootFiles
from baremetal_ha.model.errors import Error, NotFound

LOG = logging.getLogger(__name__)

_FILE = re.compile(r"files/([0-9a-f-]{36})/([0-9a-f]{32})/([A-Za-z0-9_.-]{1,128})")
_GRUB_SCRIPT = re.compile(r"grub/([0-9a-f:]{17})\.conf")
# UEFI HTTP boot decides by these what it has been given.
_TYPES = {".iso": "application/vnd.efi-iso", ".efi": "application/efi"}


class BootFileServer:
    def __init__(self, runtime: Runtime) -> None:
        self._conf = runtime.conf
        self._files = BootFiles(runtime)

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        request = Request(environ)
        try:
            if request.method in ("GET", "HEAD"):
                response = self._answer(environ["PATH_INFO"].removeprefix("/boot/"), request)
            else:
                response = _text("Only GET and HEAD are allowed.\n", 405)
                response.allow = ("GET", "HEAD")
        except NotFound as error:
            response = _text(f"{error}\n", 404)
        except UnicodeError:
            response = _text("The query is not UTF-8.\n", 400)
        except (Error, OSError) as error:
            # The cause may name an image's address, which is not for a stranger to read.
            LOG.warning("Cannot serve a boot file: %s", error)
            response = _text("The file cannot be had now.\n", 503)
        return response(environ, start_response)

    def _answer(self, path: str, request: Request) -> Response:
        if path == "boot.ipxe":
            return _text(IPXE_START)
        if path == "ipxe":
            given = request.GET.get("macs", "").lower().replace("-", ":").split(",")[:64]
            macs = list(filter(netutils.is_valid_mac, map(str.strip, given)))
            return _text(self._files.ipxe_script(macs, request.GET.get("uuid")))
        if path in ("loaders/grub.cfg", "loaders/grub/grub.cfg"):
            return _text(self._files.grub_start())
        if found := _GRUB_SCRIPT.fullmatch(path):
            return _text(self._files.grub_script(found[1]))
        if found := _FILE.fullmatch(path):
            return _stream(self._files.open(*found.groups()).file, path)
        loaders = {f"loaders/{name}": at for name, at in self._conf.pxe.loader_file_paths.items()}
        if path in loaders:
            return _stream(Path(loaders[path]).open("rb"), path)
        raise NotFound("There is no such file.")


def _text(text: str, status: int = 200) -> Response:
    return Response(text, status, content_type="text/plain", cache_control="no-store")


def _stream(file: BinaryIO, path: str) -> Response:
    """With ranges, by which BMCs read an ISO."""
    return Response(
        app_iter=FileIter(file),
        content_type=_TYPES.get(Path(path).suffix, "application/octet-stream"),
        content_length=os.fstat(file.fileno()).st_size,
        accept_ranges="bytes",
        conditional_response=True,
    )
