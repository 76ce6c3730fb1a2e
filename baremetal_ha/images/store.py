"""Verified images, downloaded once for all the nodes that want them."""

import hashlib
import json
import shutil
from collections.abc import Collection
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Final

from oslo_config import cfg

from baremetal_ha.cloud.glance import Image
from baremetal_ha.images import catalog
from baremetal_ha.images.cache import Cached, FileCache
from baremetal_ha.images.checksums import Checksum, find_checksum, parse_checksum
from baremetal_ha.images.formats import check_declared_format, convert_to_raw, inspect_image
from baremetal_ha.images.sources import CHUNK, Sources, file_name, is_web_url, shown
from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.json import JsonObject

_MAX_CHECKSUM_FILE: Final = 1024 * 1024
_ROOM_AHEAD: Final = 64 * 1024 * 1024


@dataclass(frozen=True)
class ImageRef:
    """Names one content exactly, so that any host can produce the same file from it."""

    url: str
    checksum: Checksum | None = None
    version: str = ""
    is_disk: bool = False
    to_raw: bool = False
    # A project gave the URL, so the address guard applies to whichever host fetches it again.
    guarded: bool = False

    def to_json(self) -> JsonObject:
        # The cache's keys are made from this, and those of an older release have no such entry.
        return {key: value for key, value in asdict(self).items() if value or key != "guarded"}

    @classmethod
    def from_json(cls, stored: JsonObject) -> "ImageRef":
        checksum = stored["checksum"] and Checksum(**stored["checksum"])
        return replace(cls(**stored), checksum=checksum)


@dataclass(frozen=True)
class DiskImage:
    ref: ImageRef
    disk_format: str
    virtual_size: int
    sha256: str


class ImageStore:
    def __init__(self, conf: cfg.ConfigOpts, guarded: Collection[str] = ()) -> None:
        self._conf = conf
        self.sources = Sources(conf, guarded)
        self.cache = FileCache(
            Path(conf.pxe.instance_master_path),
            limit=conf.pxe.image_cache_size * 1024 * 1024,
            ttl=conf.pxe.image_cache_ttl * 60,
        )

    def fetch_file(self, url: str) -> ImageRef:
        """Cache a kernel, ramdisk or ISO as it is now."""
        if catalog.is_glance_url(url):
            image = catalog.look_up(self._conf, url)
            ref = ImageRef(catalog.glance_url(image.id), self.glance_checksum(image))
        else:
            version, guarded = self.sources.version(url), self.sources.is_guarded(url)
            ref = ImageRef(url, version=version, guarded=guarded)
        with self.open(ref):
            return ref

    def fetch_disk(self, url: str, checksum: Checksum | None, declared: str | None) -> DiskImage:
        """Cache a disk image: verified as downloaded, then inspected, and only then converted."""
        # A local file's version is cheap, and reading it applies the path rules on a hit too.
        fixed = catalog.is_glance_url(url) or (checksum and is_web_url(url))
        version = "" if fixed else self.sources.version(url)
        to_raw = self._conf.force_raw_images and shutil.which("qemu-img") is not None
        guarded = self.sources.is_guarded(url)
        ref = ImageRef(url, checksum, version, is_disk=True, to_raw=to_raw, guarded=guarded)
        with self.open(ref, declared) as cached:
            facts = cached.facts
        check_declared_format(declared, facts["source_format"])
        return DiskImage(ref, facts["format"], facts["virtual_size"], facts["sha256"])

    def open(self, ref: ImageRef, declared: str | None = None) -> Cached:
        permitted = self._conf.conductor.permitted_image_formats
        key = json.dumps([ref.to_json(), ref.is_disk and permitted], sort_keys=True)
        return self.cache.open(key, lambda path: self._produce(ref, declared, path))

    def checksum(self, value: str, algorithm: str | None, image_url: str) -> Checksum:
        """Resolve a digest, or the URL of a checksum file."""
        if not is_web_url(value):
            return self.allowed(parse_checksum(value, algorithm))
        listing = self.sources.read(value, _MAX_CHECKSUM_FILE)
        return self.allowed(find_checksum(listing, file_name(image_url), algorithm))

    def glance_checksum(self, image: Image) -> Checksum | None:
        return self.allowed(parse_checksum(image.checksum)) if image.checksum else None

    def allowed(self, checksum: Checksum) -> Checksum:
        if checksum.algorithm == "md5" and not self._conf.agent.allow_md5_checksum:
            raise Invalid("[agent] allow_md5_checksum is off. Give a SHA-256 or SHA-512 checksum.")
        return checksum

    def _produce(self, ref: ImageRef, declared: str | None, path: Path) -> JsonObject:
        self._download(ref, path)
        if not ref.is_disk:
            return {}
        permitted = self._conf.conductor.permitted_image_formats
        source = served = inspect_image(path, declared, permitted)
        # An image too large to unpack here goes to the agent as it is.
        fits = source.virtual_size + path.stat().st_size <= self.cache.limit
        if ref.to_raw and source.name != "raw" and fits:
            self.cache.make_room(min(source.virtual_size, 2 * path.stat().st_size))
            convert_to_raw(path.rename(path.with_name("original")), source.name, path)
            served = inspect_image(path, "raw", permitted)
        with path.open("rb") as file:
            sha256 = hashlib.file_digest(file, "sha256").hexdigest()
        return {
            "source_format": source.name,
            "format": served.name,
            "virtual_size": served.virtual_size,
            "sha256": sha256,
        }

    def _download(self, ref: ImageRef, path: Path) -> None:
        algorithm = ref.checksum.algorithm if ref.checksum else "sha256"
        digest = hashlib.new(algorithm, usedforsecurity=False)
        sources = Sources(self._conf, [ref.url.strip()] if ref.guarded else ())
        with sources.open(ref.url) as download, path.open("wb") as file:
            self.cache.make_room(download.size or 0)
            next_check = 0
            for chunk in download.chunks:
                # A server may give no length or a false one, and others fill the cache too.
                if file.tell() >= next_check:
                    self.cache.make_room(len(chunk))
                    next_check += max(CHUNK, min(_ROOM_AHEAD, self.cache.limit // 64))
                digest.update(chunk)
                file.write(chunk)
            if not file.tell():
                raise Invalid(f"The image {shown(ref.url)} is empty.")
        if ref.checksum and digest.hexdigest() != ref.checksum.digest:
            raise Invalid(
                f"The image {shown(ref.url)} does not match its checksum: its {algorithm} is "
                f"{digest.hexdigest()}, and {ref.checksum.digest} was expected."
            )
