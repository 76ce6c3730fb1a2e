"""Replaces what names a machine, a site or a person in a Redfish tree.

A value gets the same stand-in wherever it appears, so that the tree's parts still fit together.
"""

import hashlib
import ipaddress
import re
import secrets
import string
from collections.abc import Iterator
from typing import Any, Final

from baremetal_ha.drivers.redfish.documents import text
from baremetal_ha.drivers.redfish.nics import mac_address
from baremetal_ha.model.identity import real_uuid
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.masking import MASK

# These match the end of a property's name, without its signs and its trailing number.
_SECRET: Final = re.compile(
    r"(passw(or)?d(hash|salt)?|pwd|passphrase|secret|token|community(name|string|names)?|key|keys"
    r"|keystring|certificate(string)?|salt|hash|credentials?|httpheaders|license(string|list)?|entitlementid)$"
)
_NAMING: Final = re.compile(
    r"(serial(num(ber)?|no)?|^sn|sku|(asset|service|svc)tag|servicecode|ppid|uuid|guid|nodeid"
    r"|wwn|wwnn|wwpn|eui|nqn|iqn|durablename|(host|dns|rac|domain|node|server|initiator|target)name"
    r"|fqdn|domain|(user|login|contact|admin|owner)(name)?|email|phone(number)?|addr(ess(es)?)?|servers?"
    r"|contactname|organization|building|room|roomname|row|rack|rackname|aisle|aislename|datacenter(name)?"
    r"|street|city|postalcode|latitude|longitude|community|chassisid|portid|systemname|engineid"
    r"|systemdescription|connection(id)?|duid|identifier|basedn|binddn|realm|ppin|url|imagename"
    r"|ntp|commonname|locality|organization(al)?unit|receivers?|resolvers?)$"
)
# A server, a receiver and a resolver end in "ver" too.
_VERSION: Final = re.compile(r"(version|revision|rev|(?<!ser|cei|sol)ver|versionstring)$")
# A switch's state can be the value of a property of any name.
_PLAIN: Final = re.compile(r"(en|dis)abled?|on|off|auto|default|yes|no( link)?|true|false|[0:.\W]*")
_SHAPES: Final = re.compile(
    r"(?P<uuid>\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b)"
    r"|(?P<mac>(?<![0-9a-f:-])[0-9a-f]{2}(?P<sign>[:-])([0-9a-f]{2}(?P=sign)){4}[0-9a-f]{2}(?![0-9a-f:])"
    r"|(?<=MAC\()[0-9a-f]{12}|(?<=MAC:)[0-9a-f]{12}\b|(?<=_)[0-9a-f]{12}(?=_))"
    # An InfiniBand GUID, and bytes that may spell a name, as those of an SNMP engine do.
    r"|(?P<hex>(?<![\w:])([0-9a-f]{4}:){3}[0-9a-f]{4}(?![\w:])|\b([0-9a-f]{2} ){7,}[0-9a-f]{2}\b)"
    r"|(?P<mail>\b[\w.+-]+@(?!odata\.|redfish\.|message\.)[a-z][\w-]*(\.[\w-]+)*\.[a-z]{2,}\b)"
    r"|(?<=://)(?P<host>[^/\s\"]+)"
    r"|(?P<ip>(?<![\w.])(\d{1,3}\.){3}\d{1,3}(?!\w|\.\d)"
    r"|(?<![\w:])[0-9a-f]{0,4}(:[0-9a-f]{0,4}){2,7}(?![\w:]))",
    re.IGNORECASE,
)
_NUMBERS: Final = ("serialnumber", "latitude", "longitude", "servicecode", "password")


def scrub(pages: JsonObject, *, host: str, login: tuple[str, str]) -> JsonObject:
    return _Scrubber(pages, host, *login).pages()


def _bare(name: str) -> str:
    return re.sub(r"[^a-z]", "", name.lower().rpartition(".")[2] or name.lower())


def _values(value: object, name: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _values(inner, "" if "@" in key else _bare(key))
    elif isinstance(value, list):
        for inner in value:
            yield from _values(inner, name)
    elif isinstance(value, str):
        yield name, value.strip()


def _says_something(value: str) -> bool:
    return bool(text(value)) and not _PLAIN.fullmatch(value.lower())


class _Scrubber:
    def __init__(self, pages: JsonObject, host: str, username: str, password: str) -> None:
        self._pages = pages
        # It is thrown away, so that nobody can test a guess at a value against its stand-in.
        self._key = secrets.token_bytes()
        self._login = {username, password} - {""}
        found = list(_values(pages))
        # 28.37.10.14 is a version.
        self._versions = {value for name, value in found if _VERSION.search(name)}
        named = {value for name, value in found if _NAMING.search(name) and _says_something(value)}
        # These turn up in paths, device names and messages too. A plain word might be anything.
        telling = {v for v in named if len(v) > 5 and re.search(r"\d|\w\.\w", v) and "/" not in v}
        telling = {v for v in telling | {host} if not _SHAPES.fullmatch(v)} - self._versions
        telling |= {mac.replace(":", "") for value in named if (mac := mac_address(value))}
        hidden = {v for n, v in found if _SECRET.search(n) and len(v) > 11 and re.search(r"\d", v)}
        self._secrets = self._any_of(hidden | ({password} if len(password) > 5 else set()))
        self._telling = self._any_of(telling)

    def pages(self) -> JsonObject:
        return {self._text(path): self._value(page, "") for path, page in self._pages.items()}

    def _value(self, value: Any, name: str) -> Any:
        if isinstance(value, dict):
            # A registry may repeat the value of the setting that it describes.
            described = _bare(str(value.get("AttributeName", "")))
            names = {"CurrentValue": described, "current_value": name}
            return {
                self._name(key): self._value(
                    inner, "" if "@" in key else names.get(key, _bare(key))
                )
                for key, inner in value.items()
            }
        if isinstance(value, list):
            return [self._value(inner, name) for inner in value]
        if isinstance(value, int | float) and value not in (0, 1) and name.endswith(_NUMBERS):
            return 0
        if not isinstance(value, str) or not _says_something(value):
            return value
        if _SECRET.search(name) or (value in self._login and name not in ("id", "name", "roleid")):
            return MASK
        if _VERSION.search(name):
            return value
        if _NAMING.search(name) and not (_SHAPES.fullmatch(value.strip()) or value.startswith("/")):
            return self._scrambled(value)
        return self._text(value)

    def _name(self, key: str) -> str:
        """A BIOS may name an adapter's settings after its MAC address."""
        name, sign, annotation = key.partition("@")
        return self._text(name) + sign + annotation

    def _text(self, value: str) -> str:
        value = _SHAPES.sub(self._shape, self._secrets.sub(MASK, value))
        return self._telling.sub(lambda found: self._scrambled(found[0]), value)

    def _shape(self, found: re.Match[str]) -> str:
        value = found[0]
        if found["host"]:
            return "host.example"
        if found["mail"]:
            return "somebody@host.example"
        if found["uuid"]:
            return self._scrambled(value) if real_uuid(value) else value
        if found["hex"]:
            return self._scrambled(value) if value.strip("0: ") else value
        if found["mac"]:
            return self._scrambled(value) if mac_address(value) else value
        try:
            address = ipaddress.ip_address(value)
        except ValueError:
            return value
        if value in self._versions or address.is_unspecified or value.startswith("255."):
            return value
        number = int.from_bytes(self._digest(str(address), 2))
        # From the ranges that are kept for tests and for documents.
        return (
            f"198.18.{number >> 8}.{number & 255}"
            if address.version == 4
            else f"2001:db8::{number:x}"
        )

    def _scrambled(self, value: str) -> str:
        """Of the same shape, and the same whatever its letter case and its signs."""
        letters = "".join(filter(str.isalnum, value)).lower()
        is_hex = all(letter in string.hexdigits for letter in letters)
        alphabet = "0123456789abcdef" if is_hex else string.digits + string.ascii_lowercase
        drawn = [alphabet[byte % len(alphabet)] for byte in self._digest(letters, len(letters))]
        if mac := mac_address(letters):
            # Its first byte says whether it is burnt in.
            drawn[:2] = mac[:2]
        new = iter("".join(drawn).upper() if value.upper() == value else drawn)
        return "".join(next(new, "x") if letter.isalnum() else letter for letter in value)

    def _digest(self, value: str, length: int) -> bytes:
        return hashlib.shake_256(self._key + value.encode(errors="replace")).digest(length)

    @staticmethod
    def _any_of(values: set[str]) -> re.Pattern[str]:
        longest_first = sorted(filter(None, values), key=len, reverse=True)
        return re.compile("|".join(map(re.escape, longest_first)) or "(?!)", re.IGNORECASE)
