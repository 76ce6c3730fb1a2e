"""A cached file that holds a tenant's secrets, and so is encrypted on disk."""

import hmac
import os
from collections.abc import Callable
from pathlib import Path

from baremetal_ha.db.keys import Key
from baremetal_ha.images.cache import Cached, FileCache
from baremetal_ha.model.json import JsonObject


def open_sealed(cache: FileCache, name: str, secret: str, make: Callable[[], bytes]) -> Cached:
    """The key comes from `secret`, so every host's copy is useless once that is forgotten."""
    key = Key(hmac.digest(secret.encode(), b"at rest/", "sha256"))

    def produce(path: Path) -> JsonObject:
        path.write_bytes(key.seal(make()))
        return {}

    with cache.open(name, produce) as stored:
        content = key.unseal(stored.file.read())
    in_memory = os.fdopen(os.memfd_create("unsealed"), "w+b")
    in_memory.write(content)
    in_memory.seek(0)
    return Cached(in_memory, {})
