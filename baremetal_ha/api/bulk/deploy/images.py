"""Turns the image that a user names into `instance_info`, with its checksum."""

import hashlib
import re
from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Final
from urllib.parse import quote, urljoin

from oslo_utils import uuidutils

from baremetal_ha.api.bulk.deploy.wish import Wish
from baremetal_ha.conf import Config
from baremetal_ha.images.checksums import Checksum, find_checksum, parse_checksum
from baremetal_ha.images.sources import Sources, file_name, is_web_url, shown
from baremetal_ha.model.errors import Error, Invalid, Unavailable

TIMEOUT: Final = 20
_LARGEST_LIST: Final = 2**20
# Where Debian, Ubuntu, Rocky, AlmaLinux, openSUSE and others put an image's checksum.
_BESIDE: Final = (
    *("SHA512SUMS", "SHA256SUMS", "CHECKSUM"),
    *("{}.sha512", "{}.sha256", "{}.CHECKSUM", "{}.SHA256SUM"),
)
_ARCHIVES: Final = {
    b"\x1f\x8b": "gzip",
    b"\xfd7zXZ": "xz",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"BZh": "bzip2",
    b"PK\x03\x04": "zip",
}


@dataclass(frozen=True)
class Image:
    # As the user wrote it, without any secret.
    name: str
    url: str | None
    checksum: str | None
    file: Path | None = None


class Images:
    """Each is looked at once, however many nodes want it."""

    def __init__(self, options: Config, guarded: Container[str] = ()) -> None:
        self._sources = Sources(options, guarded, patience=TIMEOUT)
        self._seen: dict[tuple[str, str | None], Image | Invalid] = {}

    def of(self, wish: Wish) -> Image | None:
        name, checksum = wish.one("image"), wish.one("checksum")
        if name is None:
            if checksum:
                raise Invalid("It has a checksum but no image.")
            return None
        if "://" not in name and not uuidutils.is_uuid_like(name):
            name = str(wish.path("image", name))
        if (name, checksum) not in self._seen:
            try:
                self._seen[name, checksum] = self._look_at(name, checksum)
            except Invalid as problem:
                self._seen[name, checksum] = problem
        image = self._seen[name, checksum]
        if isinstance(image, Invalid):
            raise image
        return image

    def _look_at(self, name: str, checksum: str | None) -> Image:
        if checksum and not is_web_url(checksum):
            checksum = _written(parse_checksum(checksum))
        if is_web_url(name):
            self._sources.check(name, "The image")
            return Image(shown(name), name, self._checksum_on_the_web(name, checksum))
        if uuidutils.is_uuid_like(name) or name.startswith(("file://", "glance://", "oci://")):
            return Image(shown(name), name, checksum)
        if "://" in name:
            raise Invalid(f"The image {shown(name)} is neither a file nor an http(s) URL.")
        try:
            return self._file(Path(name), checksum)
        except (OSError, ValueError, Unavailable) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise Invalid(f"Cannot read the image {name[:200]}: {cause}.") from None

    def _file(self, path: Path, given: str | None) -> Image:
        if path.exists() and not path.is_file():
            raise Invalid(f"The image {path} is not a regular file.")
        wanted = None
        if given:
            wanted = self._listed(given, path.name) if is_web_url(given) else parse_checksum(given)
        algorithm = wanted.algorithm if wanted else "sha256"
        with path.open("rb") as file:
            _check_start(file.read(512), str(path))
            file.seek(0)
            found = Checksum(algorithm, hashlib.file_digest(file, algorithm).hexdigest())
        if wanted not in (None, found):
            raise Invalid(f"The image {path} does not have that checksum, but {_written(found)}.")
        return Image(str(path), None, _written(found), path)

    def _checksum_on_the_web(self, url: str, given: str | None) -> str:
        try:
            with self._sources.open(url) as download:
                _check_start(next(download.chunks, b""), shown(url))
        except Error as error:
            # The service may reach a server, or have a login for it, that this machine does not.
            if not isinstance(error, Unavailable) and not str(error).endswith(("401.", "403.")):
                raise
            if given is None:
                raise Invalid(f"{error} If the service can, give its checksum.") from None
            return given
        if given and not is_web_url(given):
            return given
        if given:
            try:
                return _written(self._listed(given, file_name(url)))
            except Unavailable:
                return given
        for form in _BESIDE:
            with suppress(Error):
                beside = urljoin(url, form.format(quote(file_name(url))))
                return _written(self._listed(beside, file_name(url)))
        raise Invalid(
            f"No file beside {shown(url)}, such as SHA256SUMS, has its checksum. Give that."
        )

    def _listed(self, url: str, name: str) -> Checksum:
        self._sources.check(url, "The checksum's URL")
        return find_checksum(self._sources.read(url, _LARGEST_LIST), name)


def _written(checksum: Checksum) -> str:
    return f"{checksum.algorithm}:{checksum.digest}"


def _check_start(start: bytes, name: str) -> None:
    """These would be written to the disk as they are, and the node would look deployed."""
    if not start:
        raise Invalid(f"The image {name} is empty.")
    if packer := next((kind for mark, kind in _ARCHIVES.items() if start.startswith(mark)), None):
        raise Invalid(f"The image {name} is packed with {packer}. Unpack it first.")
    if start.lstrip().lower().startswith((b"<!doctype html", b"<html")):
        raise Invalid(f"The image {name} is a web page.")


def was_offered(url: object) -> bool:
    """Whether an earlier run served it, so that it is gone."""
    return re.fullmatch(r"http://[^/]+:\d+/[0-9a-f]{32}/[^/]+", str(url)) is not None
