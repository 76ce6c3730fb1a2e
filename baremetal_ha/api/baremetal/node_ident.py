"""How a URL names a node, and what a node may be called."""

import re
from typing import Any, Final

from oslo_utils.uuidutils import is_uuid_like

from baremetal_ha.api.call import Call
from baremetal_ha.api.fields import Field
from baremetal_ha.api.types import LogicalName, Uuid
from baremetal_ha.api.versions import Version, needs
from baremetal_ha.model.errors import NotFound

NAMES_SINCE: Final = (1, 5)
_RESERVED: Final = ("detail", "maintenance", "management", "states", "validate", "vendor_passthru")
_PLAIN_UUID: Final = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_HOST_NAME: Final = re.compile(
    r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?(\.[a-z0-9_-]{0,62}[a-z0-9])*\.?"
)


class NodeIdent(LogicalName):
    """A UUID in any spelling, or a name."""

    def parse(self, value: Any, version: Version) -> Any:
        if isinstance(value, str) and is_uuid_like(value):
            return Uuid().parse(value, version)
        super().parse(value, version)
        if NAMES_SINCE <= version < (1, 10) and not _HOST_NAME.fullmatch(value):
            raise ValueError("Before API version 1.10 it must be a host name in lower case")
        return value


class NodeName(NodeIdent):
    def parse(self, value: Any, version: Version) -> Any:
        if is_uuid_like(super().parse(value, version)):
            raise ValueError("It may not look like a UUID")
        if value in _RESERVED:
            raise ValueError(f"These words are reserved: {', '.join(_RESERVED)}")
        return value


_NODE: Final = Field("node", NodeIdent())


def node_ident(call: Call, text: str) -> str:
    if _PLAIN_UUID.fullmatch(text):  # as most are, and quicker to tell
        return text
    ident: str = _NODE.parse(text, call.version)
    if call.version < NAMES_SINCE and not is_uuid_like(ident):
        raise NotFound(needs(f"Finding node {ident} by its name", NAMES_SINCE, call.version))
    return ident
