"""What a BMC or an inspection says of a machine, without placeholder values."""

import re
import uuid
from dataclasses import asdict, dataclass, replace
from typing import Final

from baremetal_ha.model.json import JsonObject

# Factory placeholders. A UUID of one repeated digit is a placeholder too.
_FILLER_UUIDS: Final = (
    "03000200-0400-0500-0006-000700080009",
    "12345678-1234-5678-90ab-cddeefaabbcc",
    "01234567-89ab-cdef-0123-456789abcdef",
    "00112233-4455-6677-8899-aabbccddeeff",
    # A Dell board that has not been given its service tag.
    "4c4c4544-0000-2010-8020-80c04f202020",
)
# Those of the DMTF's mockup, sushy-tools and ipmi_sim, which every copy of the emulator gives.
_SAMPLE_UUIDS: Final = (
    "38947555-7742-3448-3784-823347823834",
    "27946b59-9e44-4fa7-8e91-f3527a1ef094",
    "a1234567-89ab-cdef-a123-456789abcdef",
)
# Matched against the letters and digits alone, in lower case.
_FILLER_SERIAL: Final = re.compile(
    r".{0,3}|(.)\1*|0?1234(5(6(7(8(90?)?)?)?)?)?[a-f]*|none|null|empty|unset|invalid|unknown|dummy"
    r"|437xr1138r2|.*(serial|default|tobefilled|oem$|specified|available|applicable|present"
    r"|defined|settable|placeholder|provided).*"
)
LONGEST_SERIAL: Final = 64
MOST_MACS: Final = 256


def _swapped(value: bytes) -> bytes:
    """SMBIOS stores a UUID's first three fields in the other byte order, and not all undo that."""
    return uuid.UUID(bytes=value).bytes_le


def _keys(text: str) -> set[str]:
    value = uuid.UUID(text).bytes
    # IPMI's own order is the reverse of the whole, though most BMCs send SMBIOS's.
    return {min(each, _swapped(each)).hex() for each in (value, _swapped(value)[::-1])}


_FILLER_KEYS: Final = {key for each in _FILLER_UUIDS for key in _keys(each)}
_SAMPLE_KEYS: Final = {key for each in _SAMPLE_UUIDS for key in _keys(each)}


def real_uuid(text: object) -> str | None:
    try:
        value = uuid.UUID(str(text).strip())
    except ValueError:
        return None
    filler = len(set(value.hex)) == 1 or _keys(value.hex) & _FILLER_KEYS
    return None if filler else str(value)


def real_serial(text: object) -> str | None:
    if isinstance(text, bool) or not isinstance(text, str | int):
        return None
    serial = str(text).strip()
    if len(serial) > LONGEST_SERIAL or not serial.isprintable():
        return None
    return None if _FILLER_SERIAL.fullmatch(re.sub(r"[\W_]", "", serial.lower())) else serial


@dataclass(frozen=True, kw_only=True)
class Identity:
    uuid: str | None = None
    serial: str | None = None
    # What the BMC itself calls the system.
    system: str | None = None
    macs: tuple[str, ...] = ()
    # The IP addresses that the BMC's name stood for.
    addresses: tuple[str, ...] = ()

    @classmethod
    def from_json(cls, stored: JsonObject) -> "Identity":
        lists: JsonObject = {name: tuple(stored.get(name, ())) for name in ("macs", "addresses")}
        return cls(**stored | lists)

    def to_json(self) -> JsonObject:
        lists = {"macs": sorted(self.macs)[:MOST_MACS], "addresses": sorted(self.addresses)}
        return asdict(self) | lists

    def anonymous(self) -> "Identity":
        return replace(self, uuid=None, serial=None)

    def uuid_keys(self, port: int | None = None) -> set[str]:
        """Two byte orders of one UUID have a key in common."""
        keys = _keys(self.uuid) if self.uuid else set()
        if keys & _SAMPLE_KEYS:
            return {f"{key} on port {port}" for key in keys} if port else set()
        return keys

    def confirms(self, other: "Identity") -> bool:
        return self._agrees(other) is True

    def contradicts(self, other: "Identity") -> bool:
        return self._agrees(other) is False

    def _agrees(self, other: "Identity") -> bool | None:
        if self.uuid and other.uuid:
            return bool(_keys(self.uuid) & _keys(other.uuid))
        if self.serial and other.serial:
            return self.serial.casefold() == other.serial.casefold()
        return None
