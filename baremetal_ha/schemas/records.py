"""What several kinds of record declare alike, such as how a node is named."""

import re
from collections.abc import Callable
from typing import Any, Final

from oslo_utils.uuidutils import is_uuid_like

from baremetal_ha.model.capabilities import is_trait
from baremetal_ha.model.errors import NotAcceptable, NotFound
from baremetal_ha.schemas.fields import Field, Object, Write
from baremetal_ha.schemas.types import (
    JsonObject,
    ListOf,
    LogicalName,
    Nullable,
    Text,
    Timestamp,
    Uuid,
)
from baremetal_ha.schemas.versions import Version, needs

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


def node_ident(text: str, version: Version) -> str:
    if _PLAIN_UUID.fullmatch(text):  # as most are, and quicker to tell
        return text
    ident: str = _NODE.parse(text, version)
    if version < NAMES_SINCE and not is_uuid_like(ident):
        raise NotFound(needs(f"Finding node {ident} by its name", NAMES_SINCE, version))
    return ident


class Trait(Text):
    _HINT = "a standard trait, or CUSTOM_ followed by capitals, digits and underscores"

    def __init__(self) -> None:
        super().__init__(255, 1, "[A-Z0-9_]+", self._HINT)

    def parse(self, value: Any, version: Version) -> Any:
        if not is_trait(super().parse(value, version)):
            raise ValueError(f"It must be {self._HINT}")
        return value


TRAITS: Final = Object(Field("traits", ListOf(Trait()), required=True))


TIMESTAMPS: Final = (Field("created_at", Timestamp()), Field("updated_at", Nullable(Timestamp())))
EVERY_RECORD: Final = (
    Field("uuid", Nullable(Uuid()), write=Write.ON_CREATE, brief=True),
    Field("extra", JsonObject(), write=Write.ALWAYS),
    *TIMESTAMPS,
)


class _NodeFilter(NodeIdent):
    def parse(self, value: Any, version: Version) -> Any:
        if version < NAMES_SINCE and not is_uuid_like(value):
            raise NotAcceptable(needs("A node's name", NAMES_SINCE, version))
        return super().parse(value, version)


NODE_FILTER: Final = Field("node", _NodeFilter())


def links_to(path: str, child: str) -> Callable[[Any, Any], Any]:
    """The `read` of a field that links to a sub-resource."""
    return lambda record, call: call.links(path, record.uuid, child)
