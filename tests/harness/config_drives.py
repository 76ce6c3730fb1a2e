"""Reads the config drive that a simulated server's agent has written."""

import base64
import gzip
import io
import json

import pycdlib
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

_PRIVATE = Ed25519PrivateKey.from_private_bytes(bytes(32))
_OPENSSH = serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH
KEY = _PRIVATE.public_key().public_bytes(*_OPENSSH).decode() + " me@desk"


def files_on(packed):
    iso = pycdlib.PyCdlib()
    iso.open_fp(io.BytesIO(gzip.decompress(base64.b64decode(packed))))
    files = {}
    for folder, _, names in iso.walk(rr_path="/"):
        for name in names:
            iso.get_file_from_iso_fp(content := io.BytesIO(), rr_path=f"{folder}/{name}")
            files[f"{folder}/{name}".lstrip("/")] = content.getvalue()
    return files


def config_drive_of(server):
    """Maps `meta_data`, `user_data` and the others to their content."""
    return {
        path.rpartition("/")[2].removesuffix(".json"): (
            json.loads(content) if path.endswith(".json") else content.decode()
        )
        for path, content in files_on(server.disk.config_drive).items()
        if "/latest/" in path
    }
