"""Saves a BMC's Redfish tree in one file, which `simulate --recording` serves."""

import json
import lzma
import os
import re
import sys
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Final
from urllib.parse import urldefrag

from baremetal_ha.cli.bmc.scrubbing import scrub
from baremetal_ha.cli.progress import ProgressLines
from baremetal_ha.drivers.redfish.access import ROOT, Service
from baremetal_ha.drivers.redfish.bmc import Bmc
from baremetal_ha.drivers.redfish.transport import local_path
from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.json import JsonObject

MAX_PAGES: Final = 10_000
_LINKS: Final = ("@odata.id", "@Redfish.ActionInfo", "Members@odata.nextLink", "Uri")
# No driver reads these. They are large, or full of names, or a read consumes them.
_LEFT_OUT: Final = re.compile(
    r"/(\$metadata|JsonSchemas?|Schemas?(?!/Registries)|SchemaStore|Entries|Logs?|LogServices"
    r"|AccountService|Accounts|Sessions|\w*Certificates?\w*|\w*Licenses?\w*|Subscriptions|SSE"
    r"|Keys?|KeyService|SecureBootDatabases|TaskMonitors?|TelemetryService|SubProcessors)(/|$)",
    re.IGNORECASE,
)


def check_free(path: Path) -> None:
    if path.exists():
        raise Invalid(f"{path} exists already. Name a new file for the recording.")
    if not os.access(path.parent, os.W_OK):
        raise Invalid(f"Cannot create {path}: its folder is missing, or is not writable.")


def save(path: Path, bmc: Bmc, service: Service) -> None:
    pages = _crawl(bmc, service.root)
    pages = scrub(pages, host=service.host, login=(service.username or "", service.password))
    content = json.dumps(pages, indent=1, sort_keys=True).encode()
    try:
        with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(lzma.compress(content, preset=1) if path.suffix == ".xz" else content)
    except OSError as error:
        raise Invalid(f"Cannot write {path}: {error.strerror}.") from None
    print(
        f"Saved {len(pages)} resources in {path}. A vendor may keep a name where we do not look, "
        "so read the file before you send it.",
        file=sys.stderr,
    )


def _crawl(bmc: Bmc, root: str) -> JsonObject:
    pages: JsonObject = {ROOT: bmc.root}
    waiting, seen, progress = deque(_links(bmc.root)), {root.casefold()}, ProgressLines()
    with bmc.tolerant():
        while waiting and len(seen) < MAX_PAGES:
            path = waiting.popleft()
            key = path.rstrip("/").casefold()
            if key not in seen and not _LEFT_OUT.search(path):
                seen.add(key)
                if page := bmc.follow({"@odata.id": path}):
                    pages[path.rstrip("/")] = page
                    waiting += [
                        new for new in _links(page) if new.rstrip("/").casefold() not in seen
                    ]
                if len(seen) % 100 == 0:
                    progress("resources read", len(seen), len(seen) + len(set(waiting)))
    if waiting:
        print(f"The recording ends at its limit of {MAX_PAGES} resources.", file=sys.stderr)
    return pages


def _links(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        for name, inner in value.items():
            if name in _LINKS and isinstance(inner, str) and inner.startswith(("/", "http")):
                yield local_path(urldefrag(inner).url)
            else:
                yield from _links(inner)
    elif isinstance(value, list):
        for inner in value:
            yield from _links(inner)
