"""Old and new values as the audit keeps them: short, and without secrets."""

import json
import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any, Final

from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.masking import MASK, is_secret, mask_secrets

LONGEST_VALUE: Final = 1000
# The audit is not encrypted, so of an encrypted column it shows only keys that are known to be
# harmless.
_HARMLESS_KEY: Final = re.compile(
    r".*_(address|port|username|system_id|verify_ca|auth_type|protocol_version|priv_level)"
    r"|.*(kernel|ramdisk|_iso|_network)|image_(source|checksum|type|os_hash_(algo|value))"
    r"|traits|capabilities|display_name|root_device|root_gb|pdu_outlets"
)
# The query of a signed URL is a password.
_URL_QUERY: Final = re.compile(r'(://[^\s?"]*\?)[^\s"]+')


def change(field: str, old: Any, new: Any) -> JsonObject:
    return {"field": field, "old": _shown(old), "new": _shown(new)}


def differences(field: str, old: Any, new: Any, *, encrypted: bool) -> Iterator[JsonObject]:
    """A JSON object gives one change for each of its keys. A secret shows that it has changed."""
    if not (isinstance(old, dict | None) and isinstance(new, dict | None)):
        yield _guarded(field, old, new, secret=encrypted or is_secret(field))
        return
    old, new = old or {}, new or {}
    for key in {**old, **new}:
        if repr(old.get(key)) != repr(new.get(key)):
            unknown = encrypted and not _HARMLESS_KEY.fullmatch(key)
            secret = unknown or is_secret(field) or is_secret(key)
            yield _guarded(f"{field}.{key}"[:255], old.get(key), new.get(key), secret=secret)


def _guarded(field: str, old: Any, new: Any, *, secret: bool) -> JsonObject:
    if secret:
        old, new = (each if isinstance(each, bool | None) else MASK for each in (old, new))
    return change(field, old, new)


def _shown(value: Any) -> Any:
    if isinstance(value, bool | int | float | None):
        return value
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, str):
        return _cut(_URL_QUERY.sub(rf"\1{MASK}", mask_secrets(value[: 16 * LONGEST_VALUE])))
    text = json.dumps(mask_secrets(value), ensure_ascii=False, default=str)
    masked = _URL_QUERY.sub(rf"\1{MASK}", text[: 16 * LONGEST_VALUE])
    return json.loads(text) if masked == text and len(text) <= LONGEST_VALUE else _cut(masked)


def _cut(text: str) -> str:
    return text if len(text) <= LONGEST_VALUE else f"{text[: LONGEST_VALUE - 3]}..."
