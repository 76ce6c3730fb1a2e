"""Reads Redfish JSON, in which any property may be missing or null.

sushy's resources serve where one resource is changed: the boot override, secure boot, virtual
media and the clock. They cannot serve for walking a tree, because one member that is missing or
lacks a field fails its whole collection, and they ignore paging. Nor can they send resets, updates
and RAID changes, whose address must be stored before they are sent once, and whose tasks are
followed without a thread.
"""

import re
from typing import Any, Final

from sushy.exceptions import HTTPError

from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.masking import mask_secrets

MAX_MESSAGE: Final = 500
# What BMCs write where the standard wants null.
_PLACEHOLDER: Final = re.compile(
    r"n/?a|nil|null|none|unknown|undefined|-+|(.* )?not (available|present|applicable|specified)",
    re.IGNORECASE,
)


def dig(document: object, *names: str) -> Any:
    for name in names:
        document = document.get(name) if isinstance(document, dict) else None
    return document


def link(document: object, *names: str) -> str | None:
    path = dig(document, *names, "@odata.id")
    return path if isinstance(path, str) and path else None


def links(document: object, *names: str) -> list[str]:
    return [path for each in entries(document, *names) if (path := link(each))]


def entries(document: object, *names: str) -> list[JsonObject]:
    """The objects of an array."""
    found = dig(document, *names)
    return [each for each in found if isinstance(each, dict)] if isinstance(found, list) else []


def same(path: object, other: object) -> bool:
    """Whether two links lead to one resource. One BMC may spell a path in several ways."""
    if not (isinstance(path, str) and isinstance(other, str)):
        return False
    return path.rstrip("/").casefold() == other.rstrip("/").casefold()


def text(document: object, *names: str, limit: int = 255, placeholders: bool = False) -> str:
    """Empty if the property is missing, is no text or number, or is a placeholder such as N/A."""
    value = dig(document, *names)
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return ""
    written = "".join(filter(str.isprintable, str(value))).strip()[:limit]
    return written if placeholders or not _PLACEHOLDER.fullmatch(written) else ""


def texts(document: object, *names: str) -> list[str]:
    found = dig(document, *names)
    return [each for each in found if isinstance(each, str)] if isinstance(found, list) else []


def known(**facts: object) -> JsonObject:
    return {name: value for name, value in facts.items() if value not in (None, "")}


def amount(document: object, *names: str) -> float:
    """0 if unknown. Some BMCs put their numbers in quotes."""
    try:
        value = float(dig(document, *names))
    except (TypeError, ValueError, OverflowError):
        return 0
    return value if 0 < value < 2**63 else 0


def count(document: object, *names: str) -> int:
    return int(amount(document, *names))


def is_present(part: object) -> bool:
    """False for an empty socket or bay."""
    return bool(dig(part, "Status", "State") != "Absent")


def is_password(setting: str) -> bool:
    """SetupPassword is; PasswordStatus and IommuPassThrough are not."""
    return (
        re.search(r"(password|passwd|pwd|passphrase|secret)\d*$", setting, re.IGNORECASE)
        is not None
    )


def messages(given: object) -> str:
    """The text of a list of Redfish messages, or of the single one that some BMCs send."""
    listed = given if isinstance(given, list) else [given]
    said = (dig(each, "Message") or dig(each, "MessageId") for each in listed)
    return _masked(" ".join(str(each) for each in said if each))[-MAX_MESSAGE:]


def reason(refusal: HTTPError) -> str:
    said = messages(refusal.extended_info) or _masked(refusal.detail or "")[:MAX_MESSAGE]
    return f"HTTP {refusal.status_code}: {said}" if said else f"HTTP {refusal.status_code}"


def _masked(message: object) -> str:
    """A BMC may quote an image's URL, with its password."""
    return str(mask_secrets(str(message)))
