"""Config drives, which come packed, by URL, or as JSON to build one from."""

import base64
import gzip
import io
import json
import zlib
from typing import Final

from baremetal_ha.images.iso import CONFIG_DRIVE_LABEL, write_iso
from baremetal_ha.images.sources import Sources, is_web_url
from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.node import Node

# The size of the partition that the agent makes for it.
MAX_SIZE: Final = 64 * 1024 * 1024
_VOLUME_MARK: Final = slice(0x8001, 0x8006)


def config_drive_image(sources: Sources, node: Node) -> bytes:
    given = node.instance_info["configdrive"]
    if isinstance(given, dict):
        return _build(given, node)
    if not isinstance(given, str):
        raise Invalid("configdrive must be a URL, base64 text or a JSON object.")
    if not is_web_url(given):
        return _unpack(given.encode())
    content = sources.read(given, MAX_SIZE)
    is_image = content[_VOLUME_MARK] == b"CD001" or content[510:512] == b"\x55\xaa"
    return content if is_image else _unpack(content)


def pack(image: bytes) -> str:
    return base64.b64encode(gzip.compress(image, compresslevel=6)).decode()


def _unpack(packed: bytes) -> bytes:
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(base64.b64decode(packed))) as file:
            image = file.read(MAX_SIZE + 1)
    except (ValueError, OSError, EOFError, zlib.error) as error:
        raise Invalid("The config drive is not gzipped and base64-encoded.") from error
    if not 0 < len(image) <= MAX_SIZE:
        raise Invalid("The config drive is empty, or larger than 64 MiB.")
    return image


def _build(parts: JsonObject, node: Node) -> bytes:
    """Make a config drive from `meta_data`, `user_data`, `network_data` and `vendor_data`."""
    user_data = parts.get("user_data")
    documents = {
        "meta_data.json": _meta_data(parts.get("meta_data") or {}, node),
        "network_data.json": parts.get("network_data") or node.network_data or None,
        "vendor_data2.json": parts.get("vendor_data") or None,
    }
    contents = {name: json.dumps(body) for name, body in documents.items() if body is not None}
    if user_data:
        contents["user_data"] = user_data if isinstance(user_data, str) else json.dumps(user_data)
    image = io.BytesIO()
    files = {
        f"openstack/{version}/{name}": text.encode()
        for version in ("2012-08-10", "latest")
        for name, text in contents.items()
    }
    write_iso(image, CONFIG_DRIVE_LABEL, files)
    return image.getvalue()


def _meta_data(given: object, node: Node) -> JsonObject:
    """cloud-init rejects the whole drive if it has no `uuid`."""
    if not isinstance(given, dict):
        raise Invalid("The config drive's meta_data must be a JSON object.")
    ours = {"uuid": node.uuid, "name": node.name}
    return given | {key: value for key, value in ours.items() if value and not given.get(key)}
