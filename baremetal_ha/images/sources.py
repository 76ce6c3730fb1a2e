"""Reading images from web servers, Glance and the directories that the operator allows."""

import os
import re
import stat
import uuid
from collections.abc import Container, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Final
from urllib.parse import unquote, urljoin, urlsplit

import requests
import urllib3
from oslo_config import cfg
from oslo_utils import strutils, uuidutils

from baremetal_ha.cloud.glance import Glance
from baremetal_ha.images import catalog
from baremetal_ha.model.errors import Invalid, Unavailable
from baremetal_ha.outbound.deadlines import deadline
from baremetal_ha.outbound.guard import AddressGuard
from baremetal_ha.outbound.sessions import is_overdue, protect

CHUNK: Final = 1024 * 1024
MAX_REDIRECTS: Final = 5
_MAX_URL_LENGTH: Final = 4096


@dataclass(frozen=True)
class Download:
    chunks: Iterator[bytes]
    size: int | None


def is_web_url(url: str) -> bool:
    return url.lower().startswith(("http://", "https://"))


def shown(url: str) -> str:
    """The URL without the password or signed query that it may hold."""
    return re.sub(r"(?<=//)[^/]*@|[?#].*", "", url, flags=re.DOTALL)[:200]


def file_name(url: str) -> str:
    return unquote(urlsplit(url).path).rpartition("/")[2]


def tls_verification(setting: str) -> bool | str:
    """Turn a `verify_ca` option, a boolean or a path, into what requests takes."""
    try:
        return strutils.bool_from_string(setting, strict=True)
    except ValueError:
        return setting


class Sources:
    def __init__(
        self, conf: cfg.ConfigOpts, guarded: Container[str] = (), patience: float | None = None
    ) -> None:
        """`guarded` are the URLs that a project gave, which the address guard applies to.

        `patience` replaces the configured timeouts, for a look that somebody waits for.
        """
        self._patience = patience
        self._conf = conf
        self._guarded = guarded

    def is_guarded(self, url: str) -> bool:
        return is_web_url(url) and url.strip() in self._guarded

    def check(self, url: object, field: str) -> str:
        """Refuse, without any I/O, what can never be an image's address."""
        if not isinstance(url, str) or not 0 < len(url) <= _MAX_URL_LENGTH:
            raise Invalid(f"{field} must be a URL of at most {_MAX_URL_LENGTH} characters.")
        if not url.isprintable():
            raise Invalid(f"{field} holds a control character.")
        try:
            parts = urlsplit(url)
            if is_web_url(url) and parts.hostname and parts.port != 0:
                return url
        except ValueError as error:
            raise Invalid(f"{field} is not a valid URL: {shown(url)!r}.") from error
        if url.startswith("/") or (parts.scheme == "file" and parts.netloc in ("", "localhost")):
            roots = map(os.path.normpath, self._allowed_paths())
            self._require_inside(Path(os.path.normpath(_local_path(url))), map(Path, roots), url)
            return url
        image = catalog.named_image(url)
        if image and (parts.scheme == "glance" or uuidutils.is_uuid_like(image)):
            Glance.require(self._conf, f"The image in {field}")
        if image and Glance.configured(self._conf):
            return catalog.glance_url(image)
        raise Invalid(f"{field} must be an http://, https:// or file:// URL, not {shown(url)!r}.")

    def version(self, url: str) -> str:
        """A value that changes when the content does. It is new each time if nothing tells."""
        if not is_web_url(url):
            with self._open_file(url) as descriptor:
                status = os.fstat(descriptor)
            return f"{status.st_size}-{status.st_mtime_ns}"
        try:
            with self._request("HEAD", url) as response:
                headers = response.headers
        except Invalid:
            return uuid.uuid4().hex  # Signed URLs often allow only GET.
        if "ETag" not in headers and "Last-Modified" not in headers:
            return uuid.uuid4().hex
        return " ".join(
            headers.get(name, "") for name in ("ETag", "Last-Modified", "Content-Length")
        )

    @contextmanager
    def open(self, url: str) -> Iterator[Download]:
        if is_web_url(url) or catalog.is_glance_url(url):
            with self._get(url) as response:
                length = response.headers.get("Content-Length", "")
                size = int(length) if length.isdecimal() else None
                yield Download(self._body(response, url), size)
        else:
            with self._open_file(url) as descriptor:
                chunks = iter(lambda: os.read(descriptor, CHUNK), b"")
                yield Download(chunks, os.fstat(descriptor).st_size)

    def read(self, url: str, limit: int) -> bytes:
        content = bytearray()
        with self.open(url) as download:
            for chunk in download.chunks:
                content += chunk
                if len(content) > limit:
                    raise Invalid(f"{shown(url)} is larger than {limit >> 20} MiB.")
        return bytes(content)

    def credentials(self, url: str) -> tuple[str, str] | None:
        """The image server's login, if this host may have it."""
        deploy = self._conf.deploy
        if deploy.image_server_auth_strategy != "http_basic":
            return None
        if urlsplit(url).hostname not in [host.lower() for host in deploy.image_server_auth_hosts]:
            return None
        return deploy.image_server_user or "", deploy.image_server_password or ""

    def _get(self, url: str) -> AbstractContextManager[requests.Response]:
        if is_web_url(url):
            return self._request("GET", url)
        return Glance.of(self._conf).download(url.rpartition("/")[2])

    def _body(self, response: requests.Response, url: str) -> Iterator[bytes]:
        limit = self._patience or self._conf.image_download_timeout
        try:
            while chunk := response.raw.read1(CHUNK, decode_content=True):
                yield chunk
        except urllib3.exceptions.HTTPError as error:
            if not is_overdue(response):
                raise _broken(url, error) from None
            raise Unavailable(
                f"Cannot download {shown(url)} within {limit:g} s. If it is only large, "
                "raise [DEFAULT] image_download_timeout."
            ) from None

    @contextmanager
    def _open_file(self, url: str) -> Iterator[int]:
        path = Path(os.path.realpath(_local_path(url)))
        roots = map(os.path.realpath, self._allowed_paths())
        self._require_inside(path, map(Path, roots), url)
        try:
            # Opening a device or a pipe can block, or act.
            if not stat.S_ISREG(path.lstat().st_mode):
                raise Invalid(f"The image {shown(url)} is not a regular file.")
            descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        except OSError as error:
            raise Invalid(f"Cannot read the image {shown(url)}: {error.strerror}.") from error
        try:
            yield descriptor
        finally:
            os.close(descriptor)

    def _allowed_paths(self) -> list[str]:
        conductor = self._conf.conductor
        return [*conductor.file_url_allowed_paths, os.path.abspath(conductor.ramdisk_path)]

    def _require_inside(self, path: Path, roots: Iterator[Path], url: str) -> None:
        # The database and other nodes' boot images lie under state_path.
        state = Path(os.path.realpath(self._conf.state_path))
        for root in roots:
            if path.is_relative_to(root) and not (
                path.is_relative_to(state) and state.is_relative_to(root)
            ):
                return
        raise Invalid(
            f"The file {shown(url)} is outside the directories in "
            "[conductor] file_url_allowed_paths."
        )

    @contextmanager
    def _request(self, method: str, url: str) -> Iterator[requests.Response]:
        try:
            with requests.Session() as session:
                with deadline(self._patience or self._conf.webserver_connection_timeout):
                    response = self._follow(session, method, url)
                with response:
                    if (status := response.status_code) != 200:
                        # 501 is a server that does not know the method, and never will.
                        kind = Unavailable if status >= 500 and status != 501 else Invalid
                        raise kind(f"Cannot download {shown(url)}: HTTP {status}.")
                    yield response
        except (requests.RequestException, ValueError) as error:
            raise _broken(url, error) from None

    def _follow(self, session: requests.Session, method: str, url: str) -> requests.Response:
        guard = AddressGuard(self._conf) if self.is_guarded(url) else None
        protect(
            session,
            guard,
            most=CHUNK,
            download_seconds=(self._patience or self._conf.image_download_timeout),
        )
        hop = url
        for _ in range(MAX_REDIRECTS + 1):
            response = session.request(
                method,
                hop,
                auth=self.credentials(hop) if _origin(hop) == _origin(url) else None,
                headers={"Accept-Encoding": "identity"},
                allow_redirects=False,
                stream=True,
                timeout=(self._patience or self._conf.webserver_connection_timeout),
                verify=tls_verification(self._conf.webserver_verify_ca),
            )
            if not response.is_redirect:
                return response
            response.close()
            hop = urljoin(hop, response.headers["Location"])
            if not is_web_url(hop):
                raise Invalid(f"{shown(url)} redirects to {shown(hop)}, which is not HTTP(S).")
        raise Invalid(f"{shown(url)} redirects more than {MAX_REDIRECTS} times.")


def _broken(url: str, error: Exception) -> Unavailable:
    # The exception's own text repeats the URL, secrets included.
    return Unavailable(f"Cannot download {shown(url)}: {type(error).__name__}.")


def _origin(url: str) -> tuple[str, str | None, int | None]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port


def _local_path(url: str) -> str:
    path = url if url.startswith("/") else unquote(urlsplit(url).path)
    if "\0" in path:
        raise Invalid("An image's path holds a control character.")
    return path
